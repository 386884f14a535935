/* The threads and processes that a target starts for itself. */
#ifndef EDLAB_TASKS_H
#define EDLAB_TASKS_H

#include <stdbool.h>

/* Whether it has started none. That is not seen after the harness's own first thread, or after one
 * that ended during the start-up. */
bool edlab_ct_is_alone(void);
extern bool edlab_ct_was_alone;

/* With the caller's. */
int edlab_ct_count_threads(void);

/* Whether the start-up has left a process behind. It is asked once. */
bool edlab_ct_started_children(void);

/* Wait for the others to fall asleep, for a few seconds at most. A library may start up on a thread
 * of its own, as Go's runtime does, and a fork that came first would wait for it for ever. */
void edlab_ct_await_threads(void);

#endif
