/* Run what the target has set to run on some event. See edlab/ct/sites/handlers.py. */
#ifndef EDLAB_CT_HANDLERS_H
#define EDLAB_CT_HANDLERS_H

#include <stdbool.h>

/* The native engine sets this, since it puts its own in the place of a signal's handler. */
extern void *(*edlab_ct_handler_behind)(int number, void *handler);

void edlab_ct_choose_handlers(int event);

/* False if the signal has none. The process goes on, even after a call of `exit`. */
bool edlab_ct_run_handlers(void);

#endif
