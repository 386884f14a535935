/* Log each value that a run reads from memory or leaves in a general register; or, in a second
 * run, change some of them. Both runs come to the same values in the same order. See slices.py and
 * coincidences.py in edlab/ct/sites. */
#include "native.h"

/* As iced-x86 numbers them: the sign, zero and parity flags say only what the result is. */
enum { FLAGS_OF_RESULT = 2 | ZERO_OF_RULES | 32 };

/* A digest is a remainder, followed by the low bits. */
enum { LOW_BITS = 6, MODULUS = (1 << 26) - 5 };

static uint32_t count;
static bool is_set_to_zero;

/* The log's next entry. Only a run that logs may write it. */
static event *next_entry(void) {
    if (++count == MAX_EVENTS) {
        abandon(TROUBLE_FULL);
    }
    return &self.buffer->compared[count - 1];
}

static void keep(event *entry, uint32_t name, uint32_t value) {
    *entry = (event){name, value};
    self.buffer->event_count = count;
}

/* A word with no sign is hardly ever asked to be one of these. It is asked to be all ones. */
static bool is_small_and_negative(uint64_t word) {
    return INT16_MIN <= (int32_t)word && (int32_t)word < -1;
}

bool is_picked(uint32_t name, uint8_t *bytes, unsigned size, bool is_tainted) {
    const uint16_t extras = self.buffer->extras;
    if (extras & WATCHES_SHORT && !is_tainted) {
        return false;
    }
    event *entry = next_entry();
    uint64_t value = little_endian(bytes, size);
    const bool is_negative = value >> 31 == UINT64_MAX >> 31; /* And no longer than a word. */
    const uint64_t high = is_negative ? 0 : value >> 32;
    const trial *tried = extras & TRIES_SHORT ? start_trial(count - 1) : NULL;
    if (extras & LOGS_VALUES) {
        keep(entry, name, (uint32_t)(value % MODULUS << LOW_BITS | value % (1 << LOW_BITS)));
    } else if (extras & LOGS_SHORT) {
        keep(entry, high ? name | NOT_SHORT : name, (uint32_t)(high ? high : value));
    } else if (tried || (extras & SETS_SHORT && count - 1 == self.buffer->set_row)) {
        const uint64_t wanted = tried ? tried->value : self.buffer->set_value;
        const bool is_signed = is_negative || is_small_and_negative(wanted);
        const uint64_t whole = is_signed ? (uint64_t)(int32_t)wanted : wanted;
        value = high ? wanted << 32 | (uint32_t)value : whole;
        is_set_to_zero = !value;
        memcpy(bytes, &value, is_writable((uint64_t)bytes) ? size : 0);
        return true;
    }
    return extras & CLEARS_VALUES && entry->instruction == name;
}

/* Its value is whether it is taken. */
static void watch_jump(const stretch *now) {
    event *entry = next_entry();
    const event jump = {2 * now->first | NOT_SHORT,
                        now->lead.flow == JUMPS_IF &&
                            x86_condition_holds((unsigned)now->condition, target_flags)};
    if (self.buffer->extras & LOGS_SHORT) {
        keep(entry, jump.instruction, jump.value);
    }
    compare_jump(count - 1, jump);
}

void watch_operand(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    const rule_access *access = rule->accesses;
    const uint16_t extras = self.buffer->extras;
    if (!is_in_vdso && access->flags & READS && access->size && access->size <= sizeof(uint64_t)) {
        const uint64_t address = accessed_by(access, now->next);
        if (is_readable(address) && is_readable(address + access->size - 1) &&
            is_picked(2 * now->first, (uint8_t *)address, access->size,
                      load_taint(address, access->size)) &&
            extras & CLEARS_VALUES) {
            declassify(address, access->size);
        }
    }
    if (!is_in_vdso && extras & WATCHES_SHORT) {
        watch_comparison(now);
        if (rule->kind == RULE_JUMPS || rule->kind == RULE_DIVIDES) {
            watch_jump(now);
        }
    }
    if (is_system_call(&now->lead)) {
        keep_trial_from_kernel();
    }
}

void watch_result(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    for (const rule_part *part = rule->parts; part < rule->parts + MAX_PARTS; part++) {
        if (is_in_vdso || !part->size || !(part->flags & WRITES) ||
            part->number >= FIRST_SHADOW_VECTOR) {
            continue;
        }
        uint64_t *taint = &tainted_registers.bytes[part->number];
        uint8_t *bytes = (uint8_t *)&target_registers[part->number] + part->first;
        const bool is_set =
            is_picked(2 * now->first + 1, bytes, part->size, *taint & mask_of(part));
        if (now->lead.is_wide && rule->flags_written & ZERO_OF_RULES) {
            note_result(target_registers[part->number]);
        }
        if (!is_set) {
            continue;
        }
        if (self.buffer->extras & CLEARS_VALUES) {
            *taint &= ~mask_of(part);
            tainted_registers.flags &= ~(uint64_t)(rule->flags_written & FLAGS_OF_RESULT);
        } else if (rule->flags_written & ZERO_OF_RULES) {
            target_flags = (target_flags & ~(uint64_t)ZERO) | (is_set_to_zero ? ZERO : 0);
        }
    }
}
