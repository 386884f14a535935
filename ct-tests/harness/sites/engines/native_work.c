/* Count the work of a run under the taint, and keep it to the lab's limit.
 *
 * Behind a turn, code may hash a chunk of a gibibyte before it does anything else. So a run that
 * comes to its limit, or to the end of its memory, first returns from the innermost call that no
 * recorded run has made. */
#include "native.h"

enum { MOST_ESCAPES = 3, WORK_AFTER_ESCAPE = 1 << 17, LONGEST_SCAN = PAGE };
/* A turn may make a count wrap. The taint would go through all of it before the processor faults.
 */
enum { LONGEST_TURNED_STRING = 1 << 25 };

/* As they were when the call at each depth was made. */
static uint64_t registers[MAX_DEPTH][16];
static register_taint taints[MAX_DEPTH];
static int escapes;

/* A scan is given a count far past its end, and stops at a byte that the engine cannot know. */
uint64_t repetitions(const stretch *now) {
    const bool scans = is_among("\xa6\xa7\xae\xaf", now->lead.opcode);
    return scans && target_registers[CX] > LONGEST_SCAN ? LONGEST_SCAN : target_registers[CX];
}

static bool is_new(uint32_t index) {
    return !(self.buffer->instructions[index].flags & WAS_RUN);
}

static void escape(void) {
    int depth = self.inside ? self.stack.depth - 1 : -1;
    while (depth >= 0 && !is_new(self.stack.calls[depth])) {
        depth--;
    }
    if (depth < 0 || escapes++ == MOST_ESCAPES) {
        abandon(0);
    }
    const instruction *call = &self.buffer->instructions[self.stack.calls[depth]];
    memcpy(target_registers, registers[depth], sizeof target_registers);
    tainted_registers = taints[depth];
    counter = call->address + call->size;
    self.stack.depth = depth;
    self.previous = 0;
    self.buffer->most_work = self.buffer->work + WORK_AFTER_ESCAPE;
    self.buffer->trouble |= TROUBLE_ABANDONED;
}

/* A turn may have passed the test for an optional object, which is then given an empty one. A
 * function that it calls, such as `fgets`, would take that for a damaged one, and is left instead.
 */
static bool would_fault(const stretch *now) {
    static _Alignas(PAGE) uint8_t empty[2 * PAGE];
    const rule_access *access = self.buffer->rules[now->first].accesses;
    if (!has_turned || !access->size || now->uses_vectors || x86_repeats(&now->lead)) {
        return false;
    }
    const uint64_t address = accessed_by(access, counter + now->lead.size);
    if (address < PAGE && access->base != NONE && !target_registers[access->base] &&
        now->lead.flow == GOES_ON && self.stack.depth <= turned_depth) {
        target_registers[access->base] = (uint64_t)empty;
        return false;
    }
    return !is_readable(address);
}

bool affords(const stretch *now) {
    trace_buffer *buffer = self.buffer;
    const uint64_t work = x86_repeats(&now->lead) ? repetitions(now) : 1;
    if (buffer->most_work && (work > buffer->most_work - buffer->work || would_fault(now))) {
        escape();
        return false;
    }
    if (has_turned && work > LONGEST_TURNED_STRING) {
        abandon(0);
    }
    buffer->work += work;
    if (now->lead.flow == CALLS && self.stack.depth < MAX_DEPTH && is_new(now->first)) {
        memcpy(registers[self.stack.depth], target_registers, sizeof target_registers);
        taints[self.stack.depth] = tainted_registers;
    }
    return true;
}
