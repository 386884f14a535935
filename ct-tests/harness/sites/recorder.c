#include "recorder.h"

enum { SPARE_BLOCKS = 1 << 20, FRAMES_SEARCHED = 8 };

static bool is_x86_call(const uint8_t *bytes, size_t size) {
    size_t i = 0;
    while (i + 1 < size && ((bytes[i] & 0xf0) == 0x40 || (bytes[i] & 0xe7) == 0x26 ||
                            (bytes[i] & 0xfc) == 0x64 || bytes[i] == 0xf2)) {
        i++; /* A prefix: REX, a segment, a size or BND. */
    }
    return bytes[i] == 0xe8 || (bytes[i] == 0xff && i + 1 < size && (bytes[i + 1] & 0x38) == 0x10);
}

/* Only the last instruction of a block is asked about. Among those, the forms of BL and BLX in Arm
 * and (within 4 MiB) in Thumb hardly ever match another, and a false call costs only a coarser
 * alignment. */
static bool is_call(uint32_t family, const uint8_t *bytes, size_t size) {
    if (family == FAMILY_X86_64 || family == FAMILY_I386) {
        return is_x86_call(bytes, size);
    }
    uint32_t word = 0;
    for (size_t i = 0; i < size && i < sizeof word; i++) {
        word |= (uint32_t)bytes[i] << 8 * i;
    }
    if (family == FAMILY_AARCH64) {
        return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
    }
    if (size == 2) {
        return (word & 0xff87) == 0x4780;
    }
    return (word & 0xe800f800) == 0xe800f000 || (word & 0xff000000) == 0xeb000000 ||
           (word & 0xfe000000) == 0xfa000000 || (word & 0x0ffffff0) == 0x012fff30;
}

static uint32_t slot_of(const trace_buffer *buffer, uint64_t address) {
    const uint32_t mask = 2 * MAX_INSTRUCTIONS - 1;
    /* Neighbours get neighbouring slots, so that a fork touches few pages. */
    uint32_t slot = (uint32_t)(address + (address >> 12) * 0x9e3779b1u) & mask;
    while (buffer->slots[slot] && buffer->instructions[buffer->slots[slot]].address != address) {
        slot = (slot + 1) & mask;
    }
    return slot;
}

uint32_t recorder_find(const trace_buffer *buffer, uint64_t address) {
    return buffer->slots[slot_of(buffer, address)];
}

uint32_t recorder_add(trace_buffer *buffer, uint64_t address, const uint8_t *bytes, size_t size) {
    uint32_t *slot = &buffer->slots[slot_of(buffer, address)];
    if (*slot == 0 && buffer->instruction_count + 1 == MAX_INSTRUCTIONS) {
        buffer->trouble |= TROUBLE_FULL;
    } else if (*slot == 0) {
        *slot = ++buffer->instruction_count;
        buffer->instructions[*slot] = (instruction){
            .address = address,
            .size = (uint8_t)size,
            .flags = is_call(buffer->family, bytes, size) ? IS_CALL : 0,
        };
        for (size_t i = 0; i < size && i < sizeof buffer->rules->code; i++) {
            buffer->rules[*slot].code[i] = bytes[i];
        }
    }
    return *slot;
}

uint32_t stack_follow(call_stack *stack, const trace_buffer *buffer, uint32_t last,
                      uint32_t first) {
    if (buffer->instructions[last].flags & IS_CALL && stack->depth < MAX_DEPTH) {
        stack->calls[stack->depth++] = last;
    }
    /* Looking below the top copes with long jumps, and with calls that were really jumps. An
     * exception leaves many frames, so the return of x86, its only jump in one byte, tries all. */
    const int searched = buffer->instructions[last].size == 1 ? MAX_DEPTH : FRAMES_SEARCHED;
    for (int i = stack->depth - 1; i >= 0 && i >= stack->depth - searched; i--) {
        const instruction *call = &buffer->instructions[stack->calls[i]];
        if (call->address + call->size == buffer->instructions[first].address) {
            stack->depth = i;
            return stack->calls[i];
        }
    }
    return 0;
}

void add_note(trace_buffer *buffer, uint32_t kind, uint32_t index, const call_stack *stack) {
    if (buffer->note_count >= MAX_NOTES) {
        buffer->trouble |= TROUBLE_UNALIGNED;
        return;
    }
    note *added = &buffer->notes[buffer->note_count++];
    *added = (note){.kind = kind, .instruction = index};
    for (int i = 0; i < CALLERS && i < stack->depth; i++) {
        added->callers[i] = stack->calls[stack->depth - 1 - i];
    }
}

uint64_t in_context(uint64_t number, const call_stack *stack) {
    uint64_t digest = mix(mix(0, (uint32_t)(number >> 32)), (uint32_t)number);
    for (int i = stack->depth - 1; i >= 0 && i >= stack->depth - GATE_CALLERS; i--) {
        digest = mix(digest, stack->calls[i]);
    }
    return digest | 1;
}

void note_once(trace_buffer *buffer, uint64_t *seen, uint32_t kind, uint32_t index,
               const call_stack *stack) {
    const uint64_t digest = in_context((uint64_t)kind << 32 | index, stack);
    uint32_t slot = (digest >> 32) % SEEN_SLOTS;
    while (seen[slot] && seen[slot] != digest) {
        slot = (slot + 1) % SEEN_SLOTS;
    }
    if (!seen[slot]) {
        seen[slot] = buffer->note_count < MAX_NOTES ? digest : 0;
        add_note(buffer, kind, index, stack);
    }
}

void recorder_abandon(recorder *self, uint32_t trouble) {
    self->buffer->trouble |= trouble | TROUBLE_ABANDONED;
    self->abandoned = true;
}

/* Each watched step goes on where the one before it ended. */
static void start(recorder *self) {
    trace_buffer *buffer = self->buffer;
    if (buffer->finished == 0) {
        /* A run that has been tampered with may never end. */
        const bool is_tampered =
            buffer->pattern_count || buffer->gate_count || buffer->mode == MODE_PATCHED;
        self->blocks_left = is_tampered && !(buffer->extras & IS_FAITHFUL)
                                ? 2 * (uint64_t)buffer->usual_events + SPARE_BLOCKS
                                : UINT64_MAX;
        self->count = 0;
        self->abandoned = false;
    }
    self->inside = true;
    self->is_past_focus = false;
    self->previous = 0;
    self->stack.depth = 0;
    self->mode = buffer->mode;
    self->events = self->mode == MODE_REFERENCE ? buffer->reference
                   : self->mode == MODE_COMPARE ? buffer->compared
                                                : NULL;
    recorder_index_patterns(self);
}

static void finish(recorder *self) {
    trace_buffer *buffer = self->buffer;
    buffer->event_count = self->count;
    if (self->mode == MODE_REFERENCE) {
        buffer->reference_count = self->count;
    }
    if (self->count > buffer->usual_events) {
        buffer->usual_events = self->count;
    }
    self->inside = false;
    self->events = NULL;
    self->pattern_count = 0;
    buffer->finished++;
}

static inline void record(recorder *self, event now) {
    if (self->count == MAX_EVENTS) {
        recorder_abandon(self, TROUBLE_FULL);
    } else {
        self->events[self->count++] = now;
    }
}

static void mark_as_run(trace_buffer *buffer, uint32_t first, uint32_t last) {
    if (buffer->instructions[first].flags & STARTS_STRETCH) {
        return;
    }
    buffer->instructions[first].flags |= STARTS_STRETCH;
    for (uint32_t index = first; index;) {
        instruction *one = &buffer->instructions[index];
        one->flags |= WAS_RUN;
        index = index == last ? 0 : recorder_find(buffer, one->address + one->size);
    }
}

static void keep(recorder *self, uint32_t first, uint32_t last, bool continues) {
    mark_as_run(self->buffer, first, last);
    if (continues) {
        self->events[self->open_block].instruction = last | BLOCK_MARK;
        return;
    }
    uint32_t *successors = self->buffer->instructions[self->previous].successors;
    if (successors[0] != first && successors[1] == 0) {
        successors[successors[0] != 0] = first;
    }
    record(self, (event){last | BLOCK_MARK, first});
    self->open_block = self->count - 1;
}

static void locate(recorder *self, uint32_t first, uint32_t last, bool continues) {
    trace_buffer *buffer = self->buffer;
    if (!continues) {
        stack_follow(&self->stack, buffer, self->previous, first);
    }
    if (buffer->instructions[first].address <= buffer->focus &&
        buffer->focus <= buffer->instructions[last].address) {
        add_note(buffer, NOTE_BLOCK, recorder_find(buffer, buffer->focus), &self->stack);
    }
}

static void follow(recorder *self, uint32_t first, uint32_t last) {
    trace_buffer *buffer = self->buffer;
    const instruction *end = &buffer->instructions[last];
    if (self->is_past_focus && buffer->note_count < MAX_NOTES) {
        note *added = &buffer->notes[buffer->note_count++];
        added->instruction = last;
        added->callers[0] = buffer->finished;
    }
    self->is_past_focus |=
        buffer->instructions[first].address <= buffer->focus && buffer->focus <= end->address;
}

void recorder_stretch(recorder *self, uint32_t first, uint32_t last, bool continues) {
    const trace_buffer *buffer = self->buffer;
    const uint64_t address = buffer->instructions[first].address;
    if (!self->inside) {
        if (address != buffer->begin) {
            return;
        }
        start(self);
        continues = false;
    } else if (address == buffer->end) {
        finish(self);
        return;
    }
    if (self->events) {
        keep(self, first, last, continues);
    } else if (self->mode == MODE_LOCATE) {
        locate(self, first, last, continues);
    } else if (self->mode == MODE_PATCHED) {
        follow(self, first, last);
    } else if (self->mode == MODE_SHADOW && !continues) {
        stack_follow(&self->stack, buffer, self->previous, first);
    }
    self->previous = last;
    if (!continues && --self->blocks_left == 0) {
        recorder_abandon(self, 0);
    }
}

void recorder_access(recorder *self, uint32_t index, uint64_t address) {
    if (self->events) {
        record(self, (event){index, (uint32_t)address ^ (uint32_t)(address >> 32) * 0x9e3779b1u});
    }
}
