/* The native engine's part in finding gates and forcing them. See edlab/ct/sites/gates.py. */
#include "native.h"

enum { READINGS = 1 << 18, STACK_SIZE = 1 << 23, RED_ZONE = 128, DEAD_STACK = 1 << 14 };

/* What a word held when a step first read it, and how far it had moved since an earlier step. */
typedef struct {
    uint64_t address, value, stride;
    uint32_t step;
} reading;

static reading readings[READINGS];
static uint32_t reading_count, cleared_steps;
static uint64_t forced_ways[MAX_GATES];

static reading *reading_at(uint64_t address) {
    uint32_t slot = address / 4 % READINGS;
    while (readings[slot].address && readings[slot].address != address) {
        slot = (slot + 1) % READINGS;
    }
    if (!readings[slot].address && ++reading_count == READINGS / 2) {
        abandon(TROUBLE_FULL);
    }
    return &readings[slot];
}

/* The harness, which is the outermost call, counts its steps. That is no concern of the target. */
bool is_counter(uint64_t address, uint64_t size) {
    const bool is_on_stack = address + RED_ZONE - target_registers[SP] < STACK_SIZE;
    uint64_t value = 0;
    if (!self.inside || self.stack.depth < 2 || is_on_stack || size > sizeof value ||
        !is_readable(address) || !is_readable(address + size - 1)) {
        return false;
    }
    reading *last = reading_at(address);
    if (last->address && last->step == self.buffer->finished) {
        return false;
    }
    memcpy(&value, (const void *)address, size);
    const uint64_t stride = last->address ? value - last->value : 0;
    const bool is_steady = stride && stride == last->stride;
    *last = (reading){address, value, stride, self.buffer->finished};
    return is_steady && !is_readable(value); /* An allocator hands out evenly spaced addresses. */
}

static bool is_called_from(const uint64_t callers[GATE_CALLERS]) {
    for (int i = 0; i < GATE_CALLERS && i < self.stack.depth; i++) {
        const uint32_t call = self.stack.calls[self.stack.depth - 1 - i];
        if (self.buffer->instructions[call].address != callers[i]) {
            return false;
        }
    }
    return true;
}

uint64_t through_gates(const stretch *now, uint64_t address, uint64_t destination) {
    for (uint32_t i = 0; i < self.buffer->gate_count; i++) {
        const gate *one = &self.buffer->gates[i];
        if (one->address == address && self.inside && is_called_from(one->callers)) {
            const uint64_t jumped = now->next + (uint64_t)(int64_t)now->lead.immediate;
            if (!forced_ways[i]) {
                forced_ways[i] = destination == jumped ? now->next : jumped;
            }
            /* What is left on the stack would taint the C library's reads past a string's end. */
            if (cleared_steps <= self.buffer->finished) {
                cleared_steps = self.buffer->finished + 1;
                declassify(target_registers[SP] - RED_ZONE - DEAD_STACK, DEAD_STACK);
            }
            return forced_ways[i];
        }
    }
    return destination;
}
