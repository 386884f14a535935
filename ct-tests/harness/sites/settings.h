/* The variables that the target has looked for in its environment in vain. */
#ifndef EDLAB_SETTINGS_H
#define EDLAB_SETTINGS_H

#include <stdbool.h>

enum { MAX_SETTINGS = 256, LONGEST_SETTING = 256 };

/* The first empty name ends the list. */
extern char edlab_ct_unset[MAX_SETTINGS][LONGEST_SETTING];

/* While this holds, each variable and each file that is absent reads as 1. */
extern bool edlab_ct_has_every_setting;

#endif
