/* Make the C library really fail in one step, as it does when memory or a disk is full. */
#ifndef EDLAB_FAILURES_H
#define EDLAB_FAILURES_H

#include <stdbool.h>
#include <stddef.h>

/* For the functions that the harness supplies: whether this call is to fail. It sets `errno`.
 * One that moves data gives its `size`, which may come back smaller. */
bool edlab_ct_fails(const void *function, int error, size_t *size);

/* The thread of a step calls this first, and is cancelled if the step asks for that. */
void edlab_ct_offer_thread(void);

#endif
