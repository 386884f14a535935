/* The variables that the target has looked for in its environment in vain. */
#ifndef EDLAB_SETTINGS_H
#define EDLAB_SETTINGS_H

enum { MAX_SETTINGS = 256, LONGEST_SETTING = 256 };

/* The first empty name ends the list. */
extern char edlab_ct_unset[MAX_SETTINGS][LONGEST_SETTING];

#endif
