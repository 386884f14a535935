/* Run what the target has set to run on some event. See edlab/ct/sites/handlers.py. */
#ifndef EDLAB_CT_HANDLERS_H
#define EDLAB_CT_HANDLERS_H

#include <stdbool.h>

/* This comes before a run, in which the native engine puts its own in their place. */
void edlab_ct_note_handlers(void);

void edlab_ct_choose_handlers(int event);

/* False if the signal has none. The process goes on, even after a call of `exit`. */
bool edlab_ct_run_handlers(void);

#endif
