/* Run what the target has set to run on some event. See edlab/ct/sites/handlers.py. */
#ifndef EDLAB_CT_HANDLERS_H
#define EDLAB_CT_HANDLERS_H

#include <stdint.h>

enum { LISTED_SIGNALS = 64 };

/* The native engine sets this, since it puts its own in the place of a signal's handler. */
extern void *(*edlab_ct_handler_behind)(int number, void *handler);

void edlab_ct_choose_handlers(int event);

/* The process goes on, even after a call of `exit`. The answer's first byte is 0 if the signal has
 * none. A listing fills all of it. */
void edlab_ct_run_handlers(uint8_t answer[LISTED_SIGNALS]);

#endif
