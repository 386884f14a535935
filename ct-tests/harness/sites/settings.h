/* The variables that the target has looked for in its environment in vain. */
#ifndef EDLAB_SETTINGS_H
#define EDLAB_SETTINGS_H

#include <stdbool.h>

enum { MAX_SETTINGS = 256, LONGEST_SETTING = 256 };

typedef char setting_name[LONGEST_SETTING];

/* The first empty name ends the list. Once this has been called, forks add to the same list. */
setting_name *edlab_ct_unset(void);

/* While this holds, each variable and each file that is absent reads as 1. */
extern bool edlab_ct_has_every_setting;

#endif
