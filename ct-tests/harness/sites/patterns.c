/* The recorder's watch on stores: find the values that the lab names, or replace them.
 *
 * A value is replaced once it stands whole in memory, and by then the target may hold parts of it
 * elsewhere: a compiler copies one half early, or a reduction writes its bytes again one by one.
 * What then lands in memory is a mixture of the old value and the new. A store that is known to
 * write that part of the value repairs it. */
#include "recorder.h"

enum { SMALLEST_PAGE = 4096, SIGN = 0x80, PADDING = 0x80 };

typedef enum { HOLDS_OTHER, HOLDS_OLD, HOLDS_NEW, HOLDS_MIXTURE } contents;

/* The sign of x comes from elsewhere than the rest of its byte, so it may be either. */
static uint8_t loose_bits(const pattern *one, uint32_t at) {
    return one->has_sign && at == one->size - 1 ? SIGN : 0;
}

static void index_byte(recorder *self, uint8_t byte, uint32_t number, uint32_t offset) {
    if (!(self->holders[byte] >> number & 1)) {
        self->offsets[byte][number] = 0;
    }
    self->holders[byte] |= (uint64_t)1 << number;
    self->offsets[byte][number] |= 1u << offset;
}

void recorder_index_patterns(recorder *self) {
    const trace_buffer *buffer = self->buffer;
    self->pattern_count = buffer->pattern_count;
    self->patterns = buffer->patterns[buffer->finished % MAX_WATCHED_STEPS];
    for (int byte = 0; byte < 256; byte++) {
        self->holders[byte] = 0;
    }
    for (uint32_t number = 0; number < self->pattern_count; number++) {
        const pattern *one = &self->patterns[number];
        for (uint32_t at = 0, offset = 0; at < one->size; at += stride_of(one->size), offset++) {
            index_byte(self, one->from[at], number, offset);
            index_byte(self, one->to[at], number, offset);
            index_byte(self, one->from[at] ^ loose_bits(one, at), number, offset);
            index_byte(self, one->to[at] ^ loose_bits(one, at), number, offset);
        }
    }
}

/* Only the page of the store is known to be mapped. */
static contents contents_at(const recorder *self, uint64_t address, const pattern *one) {
    if (address % SMALLEST_PAGE > SMALLEST_PAGE - one->size &&
        !(self->is_readable(address) && self->is_readable(address + one->size - 1))) {
        return HOLDS_OTHER;
    }
    const uint8_t *place = (const uint8_t *)(self->memory + address);
    bool is_old = true, is_new = true;
    for (uint32_t at = 0; at < one->size; at++) {
        const uint8_t from_old = place[at] ^ one->from[at], from_new = place[at] ^ one->to[at];
        if (from_old & ~loose_bits(one, at) && from_new & ~loose_bits(one, at)) {
            return HOLDS_OTHER;
        }
        is_old &= !from_old;
        is_new &= !from_new;
    }
    return is_new ? HOLDS_NEW : is_old ? HOLDS_OLD : HOLDS_MIXTURE;
}

static void note_store(trace_buffer *buffer, uint32_t index, uint32_t number, uint32_t offset) {
    if (buffer->note_count < MAX_NOTES) {
        note *added = &buffer->notes[buffer->note_count++];
        added->kind = NOTE_STORE;
        added->instruction = index;
        added->callers[0] = buffer->finished;
        added->callers[1] = number;
        added->callers[2] = offset;
    }
}

/* True if the value there is now the new one. */
static bool replace(recorder *self, const pattern *one, uint64_t start, bool repairs) {
    const contents found = contents_at(self, start, one);
    if (found == HOLDS_OLD || (found == HOLDS_MIXTURE && repairs)) {
        for (uint32_t at = 0; at < one->size; at++) {
            ((uint8_t *)(self->memory + start))[at] = one->to[at];
        }
        return true;
    }
    return found == HOLDS_NEW;
}

/* The padding of a hash may begin at `end`, in a block that opens with the first pattern. */
static void glean(recorder *self, uint64_t end) {
    trace_buffer *buffer = self->buffer;
    const pattern *one = &self->patterns[0];
    for (uint32_t length = 0; one->size && one->size + length < MAX_PATTERN_SIZE; length++) {
        const uint64_t start = end - length - one->size;
        if (self->is_readable(start) && contents_at(self, start, one) == HOLDS_NEW) {
            uint8_t *kept = buffer->gleaned[buffer->gleaned_count++ % MAX_GLEANED];
            kept[0] = (uint8_t)length;
            for (uint32_t at = 0; at < length; at++) {
                kept[1 + at] = *(const uint8_t *)(self->memory + end - length + at);
            }
        }
    }
}

/* Of two patterns that match, the first counts. Where nothing is replaced, a pattern's two values
 * are equal. */
void recorder_stored(recorder *self, uint32_t index, uint64_t address) {
    trace_buffer *buffer = self->buffer;
    const instruction *store = &buffer->instructions[index];
    const uint8_t byte = *(const uint8_t *)(self->memory + address);
    if (self->mode == MODE_GLEAN && self->pattern_count && byte == PADDING) {
        glean(self, address);
    }
    const uint64_t wanted = store->replaces | buffer->replace_anywhere;
    uint64_t numbers = self->pattern_count ? self->holders[byte] & wanted : 0;
    for (; numbers; numbers &= numbers - 1) {
        const uint32_t number = (uint32_t)__builtin_ctzll(numbers);
        const pattern *one = &self->patterns[number];
        for (uint32_t left = self->offsets[byte][number]; left; left &= left - 1) {
            const uint32_t offset = (uint32_t)__builtin_ctz(left);
            const uint64_t start = address - (uint64_t)offset * stride_of(one->size);
            if (self->mode == MODE_SHADOW) {
                if (replace(self, one, start, false)) {
                    const uint32_t step = buffer->finished % MAX_WATCHED_STEPS;
                    buffer->reached[step] |= (uint64_t)self->declassify(start, one->size) << number;
                    buffer->declassified[step] |= 1ull << number;
                }
            } else if (self->mode != MODE_FIND) {
                const bool repairs = store->replaces >> number & store->offsets >> offset & 1;
                if (replace(self, one, start, repairs)) {
                    return;
                }
            } else if (contents_at(self, start, one) == HOLDS_NEW) {
                note_store(buffer, index, number, offset);
            }
        }
    }
}
