/* The randomness that the target draws from the C library, made repeatable. */
#ifndef EDLAB_DRAWS_H
#define EDLAB_DRAWS_H

#include <stdint.h>

/* The bytes drawn in this run. */
extern uint64_t edlab_ct_draws;

#endif
