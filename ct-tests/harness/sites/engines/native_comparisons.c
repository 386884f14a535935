/* A comparison leaves only a flag or a mask, which hides how near it came to its other outcome. So
 * the bits in which its operands differ are logged as a short value, which the lab may make zero.
 * See native_values.c. */
#include "native.h"
#include "x86_vectors.h"

/* Some bytes of a vector, and whether any is tainted. */
typedef struct {
    uint8_t *bytes;
    bool is_tainted;
} lane;

/* The instruction whose flags no decision has read yet. */
static enum { OTHER, CMP, TEST } pending;
static uint64_t difference;

/* It is zero only if all 64 bits are, and its bits show how likely that is. */
static uint64_t folded(uint64_t bits) {
    const bool is_sign_alone = bits == (uint64_t)(int32_t)bits;
    return (uint32_t)(is_sign_alone ? bits : bits | bits >> 32);
}

static uint64_t first_access(const stretch *now) {
    return accessed_by(self.buffer->rules[now->first].accesses, now->next);
}

/* Only of more than a byte, which the search would soon see equal. */
static void note_flags(const stretch *now) {
    const x86_instruction *one = &now->lead;
    const unsigned opcode = one->map == 0 ? one->opcode : 0, group = one->reg & 7;
    const bool is_cmp = is_among("\x39\x3b\x3d", opcode) || ((opcode | 2) == 0x83 && group == 7);
    const bool is_test = is_among("\x85\xa9", opcode) || (opcode == 0xf7 && group == 0);
    pending = is_cmp ? CMP : is_test ? TEST : OTHER;
    if (pending == OTHER || (one->memory.count && !is_readable(first_access(now)))) {
        pending = OTHER;
        return;
    }
    const unsigned size = one->is_wide ? 8 : one->prefix == 0x66 ? 2 : 4;
    const unsigned number = one->has_modrm ? one->rm : AX;
    uint8_t *named = number == NONE ? (void *)first_access(now) : &target_registers[number];
    if (is_cmp && number != NONE && !one->is_wide) { /* It may be a part of a long value. */
        is_picked(2 * now->first, named, size, tainted_registers.bytes[number] % (1u << size));
    }
    const uint64_t first = little_endian(named, size);
    const uint64_t second =
        is_among("\x39\x3b\x85", opcode) ? target_registers[one->reg] : (uint64_t)one->immediate;
    difference = folded((is_cmp ? first ^ second : first & second) & UINT64_MAX >> (64 - 8 * size));
}

/* Any other difference than zero reverses a CMP's order. So the controls set off a test of a bound
 * too, which a remainder never reaches however near it comes. A compiler may compare the same two
 * values again at once, for their other order. */
static void watch_difference(const stretch *now) {
    static uint64_t last_real, last_made;
    const uint64_t real = difference;
    difference = real == last_real ? last_made : real;
    is_picked(2 * now->first + 1, (uint8_t *)&difference, sizeof difference,
              tainted_registers.flags & ZERO_OF_RULES);
    last_real = real, last_made = difference;
    if (difference != real) {
        const uint64_t reversed = target_flags ^ (pending == CMP ? CARRY | SIGN : 0);
        target_flags = difference ? reversed & ~(uint64_t)ZERO
                                  : (target_flags & ~(uint64_t)(CARRY | SIGN | OVERFLOW)) | ZERO;
    }
    pending = OTHER;
}

void note_result(uint64_t result) {
    pending = TEST, difference = folded(result);
}

/* Returns how many operands have that lane. One in memory may be a single lane that serves all. */
static unsigned find_lanes(const stretch *now, unsigned at, unsigned size,
                           lane found[MAX_PARTS + 1]) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    unsigned count = 0;
    for (const rule_part *part = rule->parts; part < rule->parts + MAX_PARTS; part++) {
        const unsigned number = part->number - (unsigned)FIRST_SHADOW_VECTOR;
        if (part->flags & READS && number < FIRST_SHADOW_MASK - FIRST_SHADOW_VECTOR &&
            at < part->size) {
            const uint64_t taint = tainted_registers.bytes[part->number] >> at;
            found[count++] = (lane){saved_vector(number, at), taint % (1u << size)};
        }
    }
    if (count && rule->accesses[0].size) {
        const uint64_t address = first_access(now) + at % rule->accesses[0].size;
        if (is_readable(address) && is_readable(address + size - 1)) {
            found[count++] = (lane){(uint8_t *)address, load_taint(address, size)};
        }
    }
    return count;
}

/* A lane is set in the operand that is tainted. Only an equality has the other taken off it.
 * A single byte is often equal, so each four in a row count as a lane. */
static void watch_lanes(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    const unsigned size = rule->lane == 1 ? 4 : rule->lane;
    lane both[MAX_PARTS + 1];
    save_vectors();
    for (unsigned at = 0, count; (count = find_lanes(now, at, size, both)); at += rule->lane) {
        if (at % 16 + size > 16) { /* See `saved_vector`. */
            continue;
        }
        const lane *own = &both[count > 1 && !both[0].is_tainted], *other = &both[own == both];
        const bool is_equality = count > 1 && rule->kind == RULE_EQUATES;
        const uint64_t against = is_equality ? little_endian(other->bytes, size) : 0;
        const uint64_t bits = little_endian(own->bytes, size) ^ against;
        const uint64_t real = is_equality ? folded(bits) : bits;
        uint64_t value = real;
        if (is_picked(2 * now->first + 1, (uint8_t *)&value, size, own->is_tainted) &&
            value != real && is_writable((uint64_t)own->bytes)) {
            value ^= against;
            memcpy(own->bytes, &value, size);
            restore_vectors();
        }
    }
}

void watch_comparison(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    if (rule->kind == RULE_EQUATES || rule->kind == RULE_ORDERS) {
        watch_lanes(now);
    }
    if (pending == CMP ? rule->flags_read : pending == TEST && rule->flags_read & ZERO_OF_RULES) {
        watch_difference(now);
    }
    if ((rule->flags_written | rule->flags_fixed) & ZERO_OF_RULES) {
        note_flags(now);
    }
}
