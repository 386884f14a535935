/* The time that the target reads from the C library, made repeatable. */
#ifndef EDLAB_CLOCKS_H
#define EDLAB_CLOCKS_H

#include <stdbool.h>

/* The lab sets this to see whether a failure is the target's own. */
extern bool edlab_ct_has_real_clocks;

#endif
