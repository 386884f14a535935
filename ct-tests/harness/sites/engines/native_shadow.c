/* Taint on the real processor, for the paths that valgrind cannot or does not take.
 *
 * Each byte of memory and of a register is secret or not, and so is each flag. That is coarser than
 * memcheck, which knows single bits: it may taint more, and never taints less. */
#include "native.h"

enum { SHADOW_PAGES = 1 << 16, LONGEST_MOVE = 64, VDSO_REACH = 16 * PAGE };
enum { MET_SUBNORMAL = 2 }; /* A flag in MXCSR, which <fenv.h> does not show to the target. */

register_taint tainted_registers;

static uint8_t pages[SHADOW_PAGES][PAGE];
static uint64_t page_names[SHADOW_PAGES], seen[SEEN_SLOTS];
static uint32_t page_count;
static bool has_read_taint; /* In the stretch that is running. */

/* Null for a page that has never held a secret, unless it is about to. */
static uint8_t *shadow_of(uint64_t address, bool is_needed) {
    const uint64_t name = address / PAGE + 1;
    uint32_t slot = name % SHADOW_PAGES;
    while (page_names[slot] && page_names[slot] != name) {
        slot = (slot + 1) % SHADOW_PAGES;
    }
    if (!page_names[slot] && is_needed) {
        page_names[slot] = name;
        if (++page_count == SHADOW_PAGES / 2) {
            abandon(TROUBLE_FULL);
        }
    }
    return page_names[slot] ? &pages[slot][address % PAGE] : NULL;
}

/* A bit for each byte. Those past the last bit share it. */
static uint64_t load(uint64_t address, uint64_t size) {
    const uint8_t *shadow = NULL;
    uint64_t bits = 0;
    for (uint64_t i = 0; i < size; i++) {
        shadow = i == 0 || (address + i) % PAGE == 0 ? shadow_of(address + i, false)
                 : shadow                            ? shadow + 1
                                                     : NULL;
        bits |= (uint64_t)(shadow ? *shadow : 0) << (i < LONGEST_MOVE ? i : LONGEST_MOVE - 1);
    }
    return bits;
}

static void store(uint64_t address, uint64_t size, uint64_t bits) {
    uint8_t *shadow = NULL;
    for (uint64_t i = 0; i < size; i++) {
        shadow = i == 0 || (address + i) % PAGE == 0 ? shadow_of(address + i, bits)
                 : shadow                            ? shadow + 1
                                                     : NULL;
        if (shadow) {
            *shadow = bits >> (i < LONGEST_MOVE ? i : LONGEST_MOVE - 1) & 1;
        }
    }
}

void declassify(uint64_t address, uint32_t size) {
    store(address, size, 0);
}

EXPORTED uint64_t set_taint(const void *start, size_t size, taint_source source) {
    if (self.buffer->mode != MODE_SHADOW ||
        (source != SOURCE_NONE && source != self.buffer->source)) {
        return 0;
    }
    const uint64_t before = load((uint64_t)start, size);
    store((uint64_t)start, size, -(uint64_t)(source != SOURCE_NONE));
    return before;
}

static void report(uint32_t kind, uint32_t index) {
    if (self.inside) {
        note_once(self.buffer, seen, kind, index, &self.stack);
    }
}

static uint64_t mask_of(const rule_part *part) {
    return UINT64_MAX >> (LONGEST_MOVE - part->size) << part->first;
}

static uint64_t address_of(const rule_access *access, uint64_t next) {
    uint64_t sum = (uint64_t)access->displacement + (access->flags & FROM_COUNTER ? next : 0);
    sum += access->flags & FROM_THREAD ? thread_pointer() : 0;
    sum += access->base == NONE ? 0 : target_registers[access->base];
    return sum + (access->index == NONE ? 0 : target_registers[access->index] * access->scale);
}

/* All that the vDSO reads from beside its own code is the kernel's account of the time. */
static uint64_t read_taint(uint64_t address, uint64_t size) {
    if (self.buffer->source == SOURCE_PROGRESS) {
        if (is_in_vdso && address - counter + VDSO_REACH < 2 * (uint64_t)VDSO_REACH) {
            return UINT64_MAX;
        }
        if (is_counter(address, size)) {
            store(address, size, UINT64_MAX);
        }
    }
    return load(address, size);
}

/* Returns the taint of all that it read. `shift` moves its accesses on, in a string. */
static uint64_t apply(const taint_rule *rule, uint64_t next, uint64_t shift) {
    uint64_t *registers = tainted_registers.bytes;
    const rule_part *parts = rule->parts;
    uint64_t bits = (tainted_registers.flags & rule->flags_read) || rule->kind == RULE_GATHERS;
    for (int i = 0; i < MAX_PARTS && parts[i].size; i++) {
        if (parts[i].flags & READS) {
            bits |= (registers[parts[i].number] & mask_of(&parts[i])) >> parts[i].first;
        }
    }
    for (const rule_access *one = rule->accesses; one < rule->accesses + MAX_RULE_ACCESSES; one++) {
        bits |= one->flags & READS ? read_taint(address_of(one, next) + shift, one->size) : 0;
    }
    has_read_taint |= bits != 0;
    bits = bits && rule->kind != RULE_MOVES ? UINT64_MAX : bits;
    for (int i = 0; i < MAX_PARTS && parts[i].size; i++) {
        const uint64_t mask = parts[i].flags & WRITES ? mask_of(&parts[i]) : 0;
        registers[parts[i].number] &= parts[i].flags & KEEPS ? UINT64_MAX : ~mask;
        registers[parts[i].number] |= bits << parts[i].first & mask;
    }
    for (const rule_access *one = rule->accesses; one < rule->accesses + MAX_RULE_ACCESSES; one++) {
        if (one->flags & WRITES && (bits || !(one->flags & KEEPS))) {
            store(address_of(one, next) + shift, one->size, bits);
        }
    }
    tainted_registers.flags &= ~(uint64_t)(rule->flags_written | rule->flags_fixed);
    tainted_registers.flags |= bits ? rule->flags_written : 0;
    return bits;
}

static bool is_any_tainted(uint64_t numbers) {
    uint64_t bits = 0;
    for (; numbers; numbers &= numbers - 1) {
        bits |= tainted_registers.bytes[__builtin_ctzll(numbers)];
    }
    return bits;
}

/* A scan is given a count far past its end, and stops at a byte that the rule cannot know. */
static void follow_string(const taint_rule *rule, uint32_t index, uint64_t next) {
    const uint64_t size = rule->accesses[0].size, backwards = target_flags >> 10 & 1;
    const bool scans = rule->kind == RULE_JUMPS;
    const uint64_t count = scans && target_registers[CX] > PAGE ? PAGE : target_registers[CX];
    for (uint64_t i = 0; i < count; i++) {
        if (apply(rule, next, backwards ? -i * size : i * size) && scans) {
            report(NOTE_BRANCH, index);
        }
    }
}

static void follow(uint32_t index) {
    const taint_rule *rule = &self.buffer->rules[index];
    const instruction *one = &self.buffer->instructions[index];
    if (rule->kind == RULE_MISSING) {
        self.buffer->trouble |= TROUBLE_NO_RULE;
    } else if (rule->kind == RULE_UNKNOWN) {
        self.buffer->stopped_at = one->address;
        abandon(TROUBLE_INSTRUCTION);
    }
    if (is_any_tainted(rule->steers)) {
        report(NOTE_ADDRESS, index);
    }
    if (rule->kind == RULE_SWAPS) {
        uint64_t *first = &tainted_registers.bytes[rule->parts[0].number], kept = *first;
        const uint8_t second = rule->parts[rule->parts[1].size != 0].number;
        *first = tainted_registers.bytes[second];
        tainted_registers.bytes[second] = kept;
    } else if (rule->accesses[0].flags & REPEATS) {
        follow_string(rule, index, one->address + one->size);
    } else if (apply(rule, one->address + one->size, 0) &&
               (rule->kind == RULE_JUMPS || rule->kind == RULE_DIVIDES)) {
        report(rule->kind == RULE_JUMPS ? NOTE_BRANCH : NOTE_DIVISION, index);
    }
}

void follow_taint(const stretch *now) {
    const x86_instruction *lead = &now->lead;
    has_read_taint = false;
    if (now->uses_vectors && lead->mask &&
        tainted_registers.bytes[FIRST_SHADOW_MASK + lead->mask]) {
        report(NOTE_ADDRESS, now->first);
    }
    if (is_system_call(lead)) {
        if (is_any_tainted(argument_registers())) {
            report(NOTE_ADDRESS, now->first);
        }
        tainted_registers.bytes[AX] = 0;
    }
    for (uint32_t index = now->first; index;) {
        const instruction *one = &self.buffer->instructions[index];
        follow(index);
        index = index == now->last ? 0 : recorder_find(self.buffer, one->address + one->size);
    }
}

void follow_subnormals(const stretch *now) {
    uint32_t status;
    __asm__ volatile("stmxcsr %0" : "=m"(status));
    if (status & MET_SUBNORMAL) {
        status ^= MET_SUBNORMAL;
        __asm__ volatile("ldmxcsr %0" : : "m"(status));
        if (has_read_taint) {
            report(NOTE_SUBNORMAL, now->first);
        }
    }
}
