#include "declassify.h"

#include "operation.h"

#include <string.h>

static public_value values[MAX_WATCHED_STEPS][MAX_PATTERNS];

void edlab_ct_publish(const public_value *value) {
    values[value->step % MAX_WATCHED_STEPS][value->number % MAX_PATTERNS] = *value;
}

static void declassify_if_equal(uint8_t *start, const public_value *value) {
#if HAS_VALGRIND
    uint8_t copy[MAX_PATTERN_SIZE];
    if (VALGRIND_GET_VBITS(start, copy, value->size) == 1) { /* It can be read. */
        memcpy(copy, start, value->size);
        ct_unpoison(copy, value->size);
        if (memcmp(copy, value->bytes, value->size) == 0) {
            ct_unpoison(start, value->size);
        }
    }
#endif
    (void)start, (void)value;
}

void edlab_ct_declassify(uint8_t *address, uint64_t numbers, uint32_t offsets) {
    for (; numbers; numbers &= numbers - 1) {
        const public_value *value = &values[edlab_ct_state.watched_steps][__builtin_ctzll(numbers)];
        for (uint32_t left = offsets; left; left &= left - 1) {
            const size_t offset = (size_t)__builtin_ctz(left) * stride_of(value->size);
            if (offset < value->size) {
                declassify_if_equal(address - offset, value);
            }
        }
    }
}
