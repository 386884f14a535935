/* The sources of taint that the native engine finds for itself, by comparing one step's reads with
 * those of the steps before. See gates.py and roaming.py in edlab/ct/sites. */
#include "native.h"

enum { READINGS = 1 << 18, STACK_SIZE = 1 << 23, VDSO_REACH = 16 * PAGE };
enum { LARGEST_SETTING = 4096 };

/* A run has one source, so its readings are all of one kind. */
typedef struct {
    uint64_t name;
    uint32_t step;
    union {
        struct { /* What a word held when a step first read it, and how far it had moved. */
            uint64_t value, stride;
        };
        struct { /* Where an instruction read, in the first two steps from `step` on. */
            uint64_t lowest, highest;
        };
    };
} reading;

uint64_t message_start, message_size;

static reading readings[READINGS];
static uint32_t reading_count;

static reading *reading_of(uint64_t name) {
    uint32_t slot = name / 4 % READINGS;
    while (readings[slot].name && readings[slot].name != name) {
        slot = (slot + 1) % READINGS;
    }
    if (!readings[slot].name && ++reading_count == READINGS / 2) {
        abandon(TROUBLE_FULL);
    }
    return &readings[slot];
}

bool is_on_stack(uint64_t address) {
    return address + RED_ZONE - target_registers[SP] < STACK_SIZE;
}

/* A word that has now moved by the same amount between three steps. The harness, which is the
 * outermost call, counts its steps. That is no concern of the target. */
static bool is_counter(uint64_t address, uint64_t size) {
    uint64_t value = 0;
    if (!self.inside || self.stack.depth < 2 || is_on_stack(address) || size > sizeof value ||
        !is_readable(address) || !is_readable(address + size - 1)) {
        return false;
    }
    reading *last = reading_of(address);
    if (last->name && last->step == self.buffer->finished) {
        return false;
    }
    memcpy(&value, (const void *)address, size);
    const uint64_t stride = last->name ? value - last->value : 0;
    const bool is_steady = stride && stride == last->stride;
    *last = (reading){address, self.buffer->finished, .value = value, .stride = stride};
    return is_steady && !is_readable(value); /* An allocator hands out evenly spaced addresses. */
}

/* All that the vDSO reads from beside its own code is the kernel's account of the time. */
bool is_progress(uint64_t address, uint64_t size) {
    return (is_in_vdso && address - counter + VDSO_REACH < 2 * (uint64_t)VDSO_REACH) ||
           is_counter(address, size);
}

/* The harness, which is the outermost call, reads its own input. */
bool is_setting(uint64_t address, uint64_t size) {
    uint64_t value = 0;
    if (!self.inside || self.stack.depth < 2 || size > sizeof value || is_written(address) ||
        address - message_start < message_size || is_on_stack(address) || !is_readable(address) ||
        !is_readable(address + size - 1)) {
        return false;
    }
    memcpy(&value, (const void *)address, size);
    return value && value <= LARGEST_SETTING && is_writable(address);
}

/* Past what two steps read: the first may find nothing to work on yet. Each key may have an object
 * of its own, which is no step further. */
static bool is_further(uint32_t index, uint64_t address) {
    const uint64_t name = in_context(index, &self.stack);
    reading *first = reading_of(name);
    if (!first->name) {
        *first = (reading){name, self.buffer->finished, .lowest = address, .highest = address};
    } else if (self.buffer->finished - first->step < 2) {
        first->lowest = address < first->lowest ? address : first->lowest;
        first->highest = address > first->highest ? address : first->highest;
    }
    const uint64_t edge = address < first->lowest ? first->lowest : first->highest;
    return (address < first->lowest || address > first->highest) && is_writable(address) &&
           is_in_one_block(address, edge);
}

/* A read may move on by one node of a list with each call. It then counts as steered. */
void look_for_list(uint32_t index, uint64_t address) {
    uint8_t *flags = &self.buffer->instructions[index].flags;
    if (!self.inside || !(*flags & MAY_ROAM) || is_on_stack(address)) {
        return;
    }
    const uint64_t name = in_context(~(uint64_t)index, &self.stack);
    reading *last = reading_of(name);
    if (last->name && last->step == self.buffer->finished) {
        return;
    }
    const bool has_moved = last->name && last->value != address && !is_fresh(address);
    const uint8_t found = has_moved ? what_list_leads_to(last->value, address) : 0;
    *flags |= found ? found | IS_STEERED : 0;
    *last = (reading){name, self.buffer->finished, .value = address};
}

/* A read at a place that changes from call to call. Unless the lab has seen what steers it, it must
 * be of what an earlier call left. */
bool is_roaming(uint32_t index, uint64_t address) {
    const uint8_t flags = self.buffer->instructions[index].flags;
    return self.inside && flags & MAY_ROAM && address - message_start >= message_size &&
           (flags & IS_STEERED ? is_writable(address)
                               : !is_fresh(address) && is_further(index, address));
}
