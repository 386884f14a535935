/* The values that the lab looks for in a target's memory, such as R, or R's y in five limbs. Each
 * watched step of a run has its own, and a number stands for the same kind of value in all. */
#ifndef EDLAB_PATTERN_H
#define EDLAB_PATTERN_H

#include <stdint.h>

enum { MAX_WATCHED_STEPS = 32, MAX_PATTERNS = 64, MAX_PATTERN_SIZE = 128, ENCODING_SIZE = 32 };

/* The unit of a store's offset within a value. There are at most 32 offsets, so they fit a mask. */
static inline uint32_t stride_of(uint32_t size) {
    return size > ENCODING_SIZE ? 4 : 1;
}

#endif
