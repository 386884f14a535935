/* The taint of the vector registers, as FXSAVE or XSAVE puts them in memory and takes them back.
 *
 * The loader does that as it binds a function, and so does code that switches between contexts. */
#include "native.h"

#include <cpuid.h>

enum { X87 = SHADOW_REGISTERS - 1, X87_BYTES = 160, MXCSR_AT = 24, MXCSR_SIZE = 4 };
enum { COMPONENTS = 8, OF_X87 = 1, OF_SSE = 2, FIRST_PLACED = 2, FORMAT_AT = 520, PLACED_AT = 576 };

/* What each component of the state holds: `size` bytes of `count` registers, from byte `first`. */
static const struct {
    uint8_t number, count, first, size;
} HELD[COMPONENTS] = {
    [1] = {FIRST_SHADOW_VECTOR, 16, 0, 16},      [2] = {FIRST_SHADOW_VECTOR, 16, 16, 16},
    [5] = {FIRST_SHADOW_MASK, 8, 0, 8},          [6] = {FIRST_SHADOW_VECTOR, 16, 32, 32},
    [7] = {FIRST_SHADOW_VECTOR + 16, 16, 0, 64},
};

static uint64_t enabled_components(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

/* `packed` has the components of an area in the compact format, and is 0 for the standard one.
 * CPUID is slow in a virtual machine, so it is asked only once. */
static uint64_t offset_of(int component, uint64_t packed) {
    static uint32_t sizes[COMPONENTS], standard[COMPONENTS] = {[1] = X87_BYTES};
    uint32_t compact = PLACED_AT, unused;
    for (int each = FIRST_PLACED; each <= component; each++) {
        const bool is_before = each < component && packed >> each & 1;
        if (!sizes[each] && (is_before || each == component)) {
            __cpuid_count(0xd, each, sizes[each], standard[each], unused, unused);
        }
        compact += is_before ? sizes[each] : 0;
    }
    return packed && component >= FIRST_PLACED ? compact : standard[component];
}

/* A part with a `size` that is not that of its place in memory has one mark for all of that. */
static void move(bool saves, rule_part part, uint64_t address, uint64_t size) {
    uint64_t *taint = &tainted_registers.bytes[part.number];
    const bool is_bytewise = size == part.size;
    if (saves) {
        const uint64_t bits = (*taint & mask_of(&part)) >> part.first;
        store_taint(address, size, bits && !is_bytewise ? UINT64_MAX : bits);
    } else {
        const uint64_t bits = load_taint(address, size);
        *taint &= ~mask_of(&part);
        *taint |= (is_bytewise ? bits : bits != 0) << part.first;
    }
}

void follow_state(const taint_rule *rule, uint64_t next) {
    const uint64_t area = accessed_by(rule->accesses, next);
    const bool saves = rule->accesses->flags & WRITES;
    const uint64_t moved =
        rule->lane == STATE_LEGACY ? OF_X87 | OF_SSE : target_registers[AX] & enabled_components();
    uint64_t packed = rule->lane == STATE_COMPACT ? moved : 0;
    if (!saves && rule->lane != STATE_LEGACY && is_readable(area + FORMAT_AT)) {
        packed = *(const uint64_t *)(area + FORMAT_AT);
    }
    if (moved & OF_X87) { /* The x87's one mark stands for all its bytes but those of MXCSR. */
        const rule_part x87 = {.number = X87, .size = 1};
        const uint64_t rest = MXCSR_AT + 2 * MXCSR_SIZE;
        if (saves) {
            move(saves, x87, area, MXCSR_AT);
        }
        move(saves, x87, area + rest, X87_BYTES - rest);
    }
    if (moved & OF_SSE) {
        move(saves, (rule_part){.number = X87, .first = 1, .size = 1}, area + MXCSR_AT, MXCSR_SIZE);
    }
    for (int i = 0; i < COMPONENTS; i++) {
        const uint8_t count = moved >> i & 1 ? HELD[i].count : 0, size = HELD[i].size;
        const uint64_t start = count ? area + offset_of(i, packed) : 0;
        for (uint64_t n = 0; n < count; n++) {
            const rule_part part = {(uint8_t)(HELD[i].number + n), HELD[i].first, size, 0};
            move(saves, part, start + n * size, size);
        }
    }
}
