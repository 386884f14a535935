/* Run one sequence with many keys, at the processor's full speed, until one of them stands out. */
#ifndef EDLAB_SEARCH_H
#define EDLAB_SEARCH_H

#include "operation.h"

enum { MAX_TRIALS = 4096 };

/* `head` takes the place of the first bytes of the input's message. */
typedef struct {
    operation_secrets secrets;
    uint8_t head[8];
} search_trial;

/* The first trial is the usual case, which the others are compared with. */
typedef struct {
    uint32_t count;
    uint32_t per_process; /* A new fork takes over after so many trials. */
    uint32_t seconds;     /* For each trial. */
    search_trial trials[MAX_TRIALS];
} search_request;

/* Returns how many trials passed. If that is not all, the next one ended its process, got another
 * status than the first, or did something else at a probe. */
uint32_t edlab_ct_search(const search_request *request);

#endif
