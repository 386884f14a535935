/* Log a digest of each value that a run reads from memory or leaves in a general register; or,
 * in a second run, take the taint from some of them. See edlab/ct/sites/slices.py. */
#include "native.h"

/* As iced-x86 numbers them: the sign, zero and parity flags say only what the result is. */
enum { FLAGS_OF_RESULT = 2 | 4 | 32, GENERAL_REGISTERS = 16 };

/* A digest is a remainder, followed by the low bits. */
enum { LOW_BITS = 6, MODULUS = (1 << 26) - 5 };

static uint32_t count;

/* True if the value is one to clear. Both runs come to the same values in the same order. */
static bool is_cleared(uint32_t name, const uint8_t *bytes, size_t size) {
    event *entry = &self.buffer->compared[count];
    if (++count == MAX_EVENTS) {
        abandon(TROUBLE_FULL);
    }
    if (self.buffer->extras & LOGS_VALUES) {
        uint64_t value = 0;
        while (size--) {
            value = value << 8 | bytes[size];
        }
        *entry = (event){name, (uint32_t)(value % MODULUS << LOW_BITS | value % (1 << LOW_BITS))};
        self.buffer->event_count = count;
        return false;
    }
    return entry->instruction == name;
}

void watch_operand(const stretch *now) {
    const rule_access *access = self.buffer->rules[now->first].accesses;
    if (!is_in_vdso && access->flags & READS && access->size && access->size <= sizeof(uint64_t)) {
        const uint64_t address = accessed_by(access, now->next);
        if (is_readable(address) && is_readable(address + access->size - 1) &&
            is_cleared(2 * now->first, (const uint8_t *)address, access->size)) {
            declassify(address, access->size);
        }
    }
}

void watch_result(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    for (const rule_part *part = rule->parts; part < rule->parts + MAX_PARTS; part++) {
        if (!is_in_vdso && part->size && part->flags & WRITES && part->number < GENERAL_REGISTERS &&
            is_cleared(2 * now->first + 1,
                       (const uint8_t *)&target_registers[part->number] + part->first,
                       part->size)) {
            tainted_registers.bytes[part->number] &= ~mask_of(part);
            tainted_registers.flags &= ~(uint64_t)(rule->flags_written & FLAGS_OF_RESULT);
        }
    }
}
