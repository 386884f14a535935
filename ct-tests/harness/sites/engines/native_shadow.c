/* Taint on the real processor, for the paths that valgrind cannot or does not take.
 *
 * Each byte of memory and of a register is secret or not, and so is each flag. That is coarser than
 * memcheck, which knows single bits: it may taint more, and never taints less. */
#include "native.h"
#include "x86_vectors.h"

enum { SMALLEST_SECRET = 16, LEGACY_VECTORS = 16 };

register_taint tainted_registers;

static uint64_t seen[SEEN_SLOTS];

void declassify(uint64_t address, uint32_t size) {
    store_taint(address, size, 0);
}

bool publish(uint64_t address, uint32_t size) {
    const uint64_t bits = size < LONGEST_MOVE ? load_taint(address, size) : 0;
    bool is_whole = bits;
    for (uint32_t i = 0; is_whole && i < size; i++) {
        is_whole = bits >> i & 1 || !((const uint8_t *)address)[i];
    }
    declassify(address, size);
    return is_whole;
}

EXPORTED uint64_t set_taint(const void *start, size_t size, taint_source source) {
    if (source == SOURCE_SECRETS && self.buffer->mode == MODE_SHADOW) { /* Each run starts so. */
        forget_other_sources();
    }
    if (source == SOURCE_MESSAGE) {
        message_start = (uint64_t)start, message_size = size;
    }
    if (self.buffer->mode != MODE_SHADOW ||
        (source != SOURCE_NONE && source != self.buffer->source)) {
        return 0;
    }
    const uint64_t before = load_taint((uint64_t)start, size);
    self.buffer->tainted_output |= source == SOURCE_NONE ? before : 0;
    store_taint((uint64_t)start, size, -(uint64_t)(source != SOURCE_NONE));
    return before;
}

void report(uint32_t kind, uint32_t index) {
    const bool is_wanted = self.buffer->source != SOURCE_VARIABLES || kind >= NOTE_FALSE;
    if (is_watched() && is_wanted) {
        self.buffer->reports++;
        note_once(self.buffer, handled_signal ? seen_by_handlers() : seen, kind, index,
                  &self.stack);
        const uint64_t address = self.buffer->instructions[index].address;
        if (self.buffer->extras & DUMPS_TAINT && address == self.buffer->focus) {
            dump_taint();
            abandon(0);
        }
    }
}

uint64_t accessed_by(const rule_access *access, uint64_t next) {
    uint64_t sum = (uint64_t)access->displacement + (access->flags & FROM_COUNTER ? next : 0);
    sum += access->flags & FROM_THREAD ? thread_pointer() : 0;
    sum += access->base == NONE ? 0 : target_registers[access->base];
    return sum + (access->index == NONE ? 0 : target_registers[access->index] * access->scale);
}

static bool is_any_tainted(uint64_t numbers) {
    uint64_t bits = 0;
    for (; numbers; numbers &= numbers - 1) {
        bits |= tainted_registers.bytes[__builtin_ctzll(numbers)];
    }
    return bits;
}

/* A position or the message may choose a pointer from a table. */
static bool is_chosen(const rule_access *access, uint64_t address) {
    const uint64_t *registers = tainted_registers.bytes;
    const bool by_index = access->index != NONE && registers[access->index];
    const bool by_base = access->base != NONE && registers[access->base];
    return access->size == sizeof(void *) && (by_index || by_base) &&
           ((by_index && access->scale == sizeof(void *)) || !is_writable(address));
}

/* One run finds the reads that pick a pointer, and the next taints what that points to. */
static void follow_pick(uint8_t *flags, uint64_t address) {
    if (self.buffer->source == SOURCE_ROAMING) {
        if (*flags & PICKS_POINTER && is_readable(address)) {
            store_taint(*(const uint64_t *)address, SMALLEST_SECRET, UINT64_MAX);
        }
    } else if (!(*flags & PICKS_POINTER) && could_point_to_secret(address)) {
        *flags |= PICKS_POINTER;
    }
}

/* A parser finds its next state, or the class of a letter, in a table of small numbers. */
static bool taints_entries(uint32_t source, const rule_access *access) {
    return source == SOURCE_DRAWS || ((source == SOURCE_MESSAGE || source == SOURCE_PROGRESS) &&
                                      access->size <= sizeof(uint16_t));
}

static uint64_t read_taint(uint32_t index, const rule_access *access, uint64_t address) {
    const uint32_t source = self.buffer->source;
    if (handled_signal) {
        note_handlers_read(address, access->size);
    }
    if ((source == SOURCE_PROGRESS || source == SOURCE_POSITION) &&
        is_progress(address, access->size)) {
        store_taint(address, access->size, UINT64_MAX);
    }
    uint8_t *flags = &self.buffer->instructions[index].flags;
    if (self.buffer->extras & FINDS_ROAMERS) {
        if (is_roaming(index, address) && !(*flags & ROAMS_NEAR_SECRET) &&
            is_near_secret(address)) {
            *flags |= ROAMS_NEAR_SECRET;
        }
        look_for_list(index, address);
    }
    if (*flags & IS_STEERED && access->size == sizeof(void *)) {
        follow_pick(flags, address);
    }
    if (((source == SOURCE_POSITION || source == SOURCE_MESSAGE) && is_chosen(access, address)) ||
        (source == SOURCE_ROAMING && is_roaming(index, address)) ||
        (source == SOURCE_SETTINGS && is_setting(address, access->size)) ||
        (source == SOURCE_VARIABLES && !is_on_stack(address)) ||
        (taints_entries(source, access) && is_any_tainted(self.buffer->rules[index].steers))) {
        return UINT64_MAX;
    }
    return load_taint(address, access->size);
}

static uint64_t mixed(const taint_rule *rule, uint64_t bits) {
    if (rule->kind != RULE_LANES) {
        return UINT64_MAX;
    }
    for (uint64_t lane = (1u << rule->lane) - 1; lane; lane <<= rule->lane) {
        bits |= bits & lane ? lane : 0;
    }
    return bits;
}

/* The C library's `memset` writes a few bytes through a mask, over what may be a stale secret. */
static void write_taint(const rule_access *access, uint64_t address, uint64_t bits,
                        uint64_t bytes) {
    if (bytes != UINT64_MAX) {
        for (; bytes; bytes &= bytes - 1) {
            const int at = __builtin_ctzll(bytes);
            store_taint(address + (uint64_t)at, 1, bits >> at & 1);
        }
    } else if (bits || !(access->flags & KEEPS)) {
        store_taint(address, access->size, bits);
    }
}

/* Returns the taint of all that it read. `shift` moves its accesses on, in a string or a gather.
 * Of those, only some `bytes` may count. */
static uint64_t apply(uint32_t index, uint64_t next, uint64_t shift, uint64_t bytes) {
    const taint_rule *rule = &self.buffer->rules[index];
    uint64_t *registers = tainted_registers.bytes;
    const rule_part *parts = rule->parts;
    uint64_t bits = (tainted_registers.flags & rule->flags_read) || rule->kind == RULE_DRAWS;
    for (int i = 0; i < MAX_PARTS && parts[i].size; i++) {
        if (parts[i].flags & READS) {
            bits |= (registers[parts[i].number] & mask_of(&parts[i])) >> parts[i].first;
        }
    }
    for (const rule_access *one = rule->accesses; one < rule->accesses + MAX_RULE_ACCESSES; one++) {
        if (one->flags & READS) {
            bits |= read_taint(index, one, accessed_by(one, next) + shift) & bytes;
        }
    }
    bits = bits && rule->kind != RULE_MOVES ? mixed(rule, bits) : bits;
    for (int i = 0; i < MAX_PARTS && parts[i].size; i++) {
        const uint64_t mask = parts[i].flags & WRITES ? mask_of(&parts[i]) : 0;
        registers[parts[i].number] &= parts[i].flags & KEEPS ? UINT64_MAX : ~mask;
        registers[parts[i].number] |= bits << parts[i].first & mask;
    }
    for (const rule_access *one = rule->accesses; one < rule->accesses + MAX_RULE_ACCESSES; one++) {
        if (one->flags & WRITES) {
            const uint64_t address = accessed_by(one, next) + shift;
            if (self.buffer->extras & DELIVERS_SIGNALS) {
                interrupt_at_store(index, address, one->size, bits);
            }
            write_taint(one, address, bits, bytes);
        }
    }
    tainted_registers.flags &= ~(uint64_t)(rule->flags_written | rule->flags_fixed);
    tainted_registers.flags |= bits ? rule->flags_written : 0;
    return bits;
}

static void follow_string(const taint_rule *rule, const stretch *now) {
    const uint64_t size = rule->accesses[0].size, backwards = target_flags >> 10 & 1;
    const uint64_t count = repetitions(now);
    for (uint64_t i = 0; i < count; i++) {
        if (apply(now->first, now->next, backwards ? -i * size : i * size, UINT64_MAX) &&
            rule->kind == RULE_JUMPS) {
            report(NOTE_BRANCH, now->first);
        }
    }
}

static void follow_lanes(const taint_rule *rule, const stretch *now) {
    int64_t indices[MAX_LANES];
    for (unsigned i = 0, count = read_lane_indices(&now->lead, indices); i < count; i++) {
        if (indices[i] != LANE_IS_OFF) {
            apply(now->first, now->next, (uint64_t)indices[i] * rule->accesses[0].scale,
                  UINT64_MAX);
        }
    }
}

static bool is_cpuid(const uint8_t *code) {
    return code[0] == 0x0f && code[1] == 0xa2;
}

static void follow(const stretch *now, uint32_t index) {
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
    } else if (rule->kind == RULE_ZEROES) {
        for (int i = 0; i < LEGACY_VECTORS; i++) {
            tainted_registers.bytes[FIRST_SHADOW_VECTOR + i] &= (1u << rule->lane) - 1;
        }
    } else if (rule->kind == RULE_STATE) {
        follow_state(rule, one->address + one->size);
    } else if (rule->accesses[0].flags & REPEATS) {
        follow_string(rule, now);
    } else if (index == now->first && now->lead.vector_index != NONE) {
        follow_lanes(rule, now);
    } else if (self.buffer->source == SOURCE_VARIABLES && is_cpuid(rule->code)) {
        uint64_t *registers = tainted_registers.bytes;
        registers[AX] = registers[BX] = registers[CX] = registers[DX] = UINT64_MAX;
    } else if (index == now->first && now->uses_vectors && rule->kind == RULE_MOVES) {
        apply(index, one->address + one->size, 0, moved_bytes(&now->lead));
    } else if (apply(index, one->address + one->size, 0, UINT64_MAX)) {
        if (rule->kind == RULE_JUMPS) {
            report(NOTE_BRANCH, index);
        } else if (rule->kind == RULE_DIVIDES || rule->kind == RULE_FLOATS) {
            report(rule->kind == RULE_DIVIDES ? NOTE_DIVISION : NOTE_SUBNORMAL, index);
        }
    }
}

void follow_taint(const stretch *now) {
    if (self.buffer->extras & DELIVERS_SIGNALS) {
        interrupt_before(now);
    }
    const x86_instruction *lead = &now->lead;
    if (now->uses_vectors && lead->mask &&
        tainted_registers.bytes[FIRST_SHADOW_MASK + lead->mask]) {
        report(NOTE_ADDRESS, now->first);
    }
    if (is_system_call(lead)) {
        report_tainted_arguments(now->first);
        tainted_registers.bytes[AX] = 0;
        /* A child has marks of its own, so it tells its parent in this way. */
        has_shared_secret = self.buffer->has_shared_secret |= has_shared_secret;
    }
    if (self.buffer->source == SOURCE_VARIABLES && lead->flow == RETURNS) {
        tainted_registers.bytes[AX] = UINT64_MAX;
    }
    for (uint32_t index = now->first; index;) {
        const instruction *one = &self.buffer->instructions[index];
        follow(now, index);
        if (self.buffer->source == SOURCE_POSITION) { /* Room for a message moves every frame. */
            tainted_registers.bytes[SP] = 0;
        }
        const uint64_t next = one->address + one->size;
        index = index == now->last       ? 0
                : one[1].address == next ? index + 1
                                         : recorder_find(self.buffer, next);
    }
}
