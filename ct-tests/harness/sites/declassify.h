/* Under memcheck, take the taint off a public value as soon as a store has completed it. */
#ifndef EDLAB_DECLASSIFY_H
#define EDLAB_DECLASSIFY_H

#include "pattern.h"

/* One form of a public value, for one of the watched steps. */
typedef struct {
    uint32_t step, number, size;
    uint8_t bytes[MAX_PATTERN_SIZE];
} public_value;

void edlab_ct_publish(const public_value *value);

/* A store at `address` may have completed the values in the mask `numbers`, at any of `offsets`. */
void edlab_ct_declassify(uint8_t *address, uint64_t numbers, uint32_t offsets);

#endif
