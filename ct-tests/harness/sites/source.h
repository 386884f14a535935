/* What the native taint starts from. edlab/ct/sites/buffer.py mirrors this. */
#ifndef EDLAB_SOURCE_H
#define EDLAB_SOURCE_H

typedef enum {
    SOURCE_SECRETS,
    SOURCE_MESSAGE,
    SOURCE_PROGRESS,  /* Counters and the clock, which the engine finds for itself. */
    SOURCE_POSITION,  /* Those, and the lengths that the calls are given. */
    SOURCE_ROAMING,   /* What is read at a place that changes from call to call. */
    SOURCE_VARIABLES, /* All that is read from off the stack, or given by a function or CPUID. */
    SOURCE_DRAWS,     /* The randomness alone, and all that is looked up by it. */
    SOURCE_SETTINGS,  /* The small numbers that the start-up left in writable memory. */
    SOURCE_NONE
} taint_source;

#endif
