/* The randomness that the target draws from the C library, made repeatable. */
#ifndef EDLAB_DRAWS_H
#define EDLAB_DRAWS_H

#include <stddef.h>
#include <stdint.h>

/* The bytes drawn in this run. */
extern uint64_t edlab_ct_draws;

void edlab_ct_draw(void *buffer, size_t length);

#endif
