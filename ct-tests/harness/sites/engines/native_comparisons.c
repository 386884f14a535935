/* A comparison leaves only a flag or a mask, which hides how near it came to its other outcome. So
 * the bits in which its operands differ are logged as a short value, which the lab may make zero.
 * See native_values.c. */
#include "native.h"
#include "x86_vectors.h"

enum { IF_EQUAL = 4, IF_UNEQUAL = 5 };

/* Some bytes of a vector, and their taint. */
typedef struct {
    uint8_t *bytes;
    bool is_tainted;
} lane;

static bool is_compared; /* Whether the zero flag is that of a CMP, with this difference. */
static uint64_t difference;

static uint64_t first_access(const stretch *now) {
    return accessed_by(self.buffer->rules[now->first].accesses, now->next);
}

static bool has_register(const x86_instruction *one) {
    return is_among("\x39\x3b", one->opcode);
}

/* Of more than a byte, which the search would soon see equal. */
static bool is_cmp(const x86_instruction *one) {
    const bool is_in_group = is_among("\x81\x83", one->opcode) && (one->reg & 7) == 7;
    return one->map == 0 && (has_register(one) || is_in_group || one->opcode == 0x3d);
}

static uint64_t difference_in(const stretch *now) {
    const x86_instruction *one = &now->lead;
    const unsigned size = one->is_wide ? 8 : one->prefix == 0x66 ? 2 : 4;
    const void *first = one->memory.count ? (const void *)first_access(now)
                                          : &target_registers[one->has_modrm ? one->rm : AX];
    const uint64_t second =
        has_register(one) ? target_registers[one->reg] : (uint64_t)one->immediate;
    return little_endian(first, size) ^ (second & UINT64_MAX >> (64 - 8 * size));
}

/* Returns how many operands have that lane. One in memory may be a single lane that serves all. */
static unsigned find_lanes(const stretch *now, unsigned at, lane found[MAX_PARTS + 1]) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    unsigned count = 0;
    for (const rule_part *part = rule->parts; part < rule->parts + MAX_PARTS; part++) {
        const unsigned number = part->number - (unsigned)FIRST_SHADOW_VECTOR;
        if (part->flags & READS && number < FIRST_SHADOW_MASK - FIRST_SHADOW_VECTOR &&
            at < part->size) {
            const uint64_t taint = tainted_registers.bytes[part->number] >> at;
            found[count++] = (lane){saved_vector(number, at), taint % (1u << rule->lane)};
        }
    }
    if (count && rule->accesses[0].size) {
        const uint64_t address = first_access(now) + at % rule->accesses[0].size;
        if (is_readable(address)) {
            found[count++] = (lane){(uint8_t *)address, load_taint(address, rule->lane)};
        }
    }
    return count;
}

/* A lane is set in the operand that is tainted. Only an equality has the other taken off it. */
static void watch_lanes(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    lane both[MAX_PARTS + 1];
    save_vectors();
    for (unsigned at = 0, count; (count = find_lanes(now, at, both)); at += rule->lane) {
        const lane *own = &both[count > 1 && !both[0].is_tainted], *other = &both[own == both];
        const bool is_equality = count > 1 && rule->kind == RULE_EQUATES;
        const uint64_t against = is_equality ? little_endian(other->bytes, rule->lane) : 0;
        uint64_t value = little_endian(own->bytes, rule->lane) ^ against;
        if (is_picked(2 * now->first + 1, (uint8_t *)&value, rule->lane, own->is_tainted) &&
            is_writable((uint64_t)own->bytes)) {
            value ^= against;
            memcpy(own->bytes, &value, rule->lane);
            restore_vectors();
        }
    }
}

/* A CMP's difference is logged where it is tested for equality. To be at a bound is another
 * matter, since a remainder never is. */
void watch_comparison(const stretch *now) {
    const taint_rule *rule = &self.buffer->rules[now->first];
    if (rule->kind == RULE_EQUATES || rule->kind == RULE_ORDERS) {
        watch_lanes(now);
    } else if (now->condition == IF_EQUAL || now->condition == IF_UNEQUAL) {
        if (is_compared && is_picked(2 * now->first + 1, (uint8_t *)&difference, sizeof difference,
                                     tainted_registers.flags & ZERO_OF_RULES)) {
            set_zero_flag(!difference);
        }
    } else if ((rule->flags_written | rule->flags_fixed) & ZERO_OF_RULES) {
        is_compared =
            is_cmp(&now->lead) && (!now->lead.memory.count || is_readable(first_access(now)));
        difference = is_compared ? difference_in(now) : 0;
    }
}
