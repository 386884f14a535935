/* What the native taint starts from. edlab/ct/sites/buffer.py mirrors this. */
#ifndef EDLAB_SOURCE_H
#define EDLAB_SOURCE_H

typedef enum {
    SOURCE_SECRETS,
    SOURCE_MESSAGE,
    SOURCE_PROGRESS, /* Counters and the clock, which the engine finds for itself. */
    SOURCE_NONE
} taint_source;

#endif
