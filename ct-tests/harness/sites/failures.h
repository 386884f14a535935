/* Make the C library really fail in one step, as it does when memory or a disk is full. */
#ifndef EDLAB_FAILURES_H
#define EDLAB_FAILURES_H

#include <stdbool.h>

/* For the functions that the harness supplies: whether this call is to fail. It sets `errno`. */
bool edlab_ct_fails(const void *function, int error);

/* The thread of a step calls this first, and is cancelled if the step asks for that. */
void edlab_ct_offer_thread(void);

#endif
