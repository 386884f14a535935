/* List the target's decisions, and turn those that the lab names. See gates.py and detours.py in
 * edlab/ct/sites. */
#include "native.h"

#include <sys/syscall.h>

enum { IF_CARRY = 2, IF_OPERAND_IS_NEGATIVE = 16, TURNED_SECONDS = 60 };

typedef struct {
    uint64_t passes;
    uint32_t step;
    bool has_side, side;
} holding;

bool has_turned;
int turned_depth;

static holding holdings[MAX_GATES];

static unsigned sign_bit(const x86_instruction *one) {
    return one->is_wide ? 63 : 31;
}

/* A compiler makes a mask of the carry with SBB, or counts it with ADC. It takes a sign with SAR or
 * SHR. */
int condition_of(const x86_instruction *one) {
    if (one->encoding != LEGACY) {
        return NONE;
    }
    if (one->flow == JUMPS_IF || (one->map == 1 && is_among("\x04\x09", one->opcode >> 4))) {
        return one->opcode & 15;
    }
    if (one->map == 0 && one->opcode == 0xc1 && (one->reg & 5) == 5 && one->rm != NONE &&
        (unsigned)one->immediate == sign_bit(one)) {
        return IF_OPERAND_IS_NEGATIVE;
    }
    const bool is_mask = is_among("\x19\x1b", one->opcode) && one->reg == one->rm;
    const bool is_count = one->opcode == 0x83 && (one->reg & 6) == 2;
    return one->map == 0 && (is_mask || is_count) ? IF_CARRY : NONE;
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

/* The number of the gate that takes this pass, or NONE. */
static int gate_here(void) {
    for (uint32_t i = 0; i < self.buffer->gate_count; i++) {
        const gate *one = &self.buffer->gates[i];
        holding *held = &holdings[i];
        if (one->address == counter && is_watched() && is_called_from(one->callers)) {
            held->passes = held->step == self.buffer->finished ? held->passes + 1 : 1;
            held->step = self.buffer->finished;
            if (!has_turned) { /* It may now wait for ever. */
                system_call(SYS_alarm, TURNED_SECONDS, 0, 0, 0, 0);
            }
            has_turned = true;
            turned_depth = self.stack.depth;
            return held->passes <= one->passes ? (int)i : NONE;
        }
    }
    return NONE;
}

/* As a comparison would leave them, so that all the decisions that share it agree. */
static void set_flags(unsigned condition, bool side) {
    static const uint16_t OUTCOMES[] = {0, CARRY | SIGN, ZERO | PARITY, OVERFLOW};
    for (int i = 0; x86_condition_holds(condition, target_flags) != side; i++) {
        target_flags &= ~(uint64_t)(CARRY | PARITY | ZERO | SIGN | OVERFLOW);
        target_flags |= OUTCOMES[i];
    }
}

/* A decision that a secret steers is a site, and as a rule is left alone. */
void decide(const stretch *now) {
    const unsigned condition = (unsigned)now->condition, operand = now->lead.rm;
    const unsigned sign = sign_bit(&now->lead);
    const bool is_shift = condition == IF_OPERAND_IS_NEGATIVE;
    const bool is_tainted =
        is_shift ? tainted_registers.bytes[operand] >> sign / 8 & 1
                 : tainted_registers.flags & self.buffer->rules[now->first].flags_read;
    const bool is_site = is_tainted && self.buffer->source == SOURCE_SECRETS;
    if (is_site && !(self.buffer->extras & TURNS_SITES)) {
        return;
    }
    const bool holds = is_shift ? target_registers[operand] >> sign & 1
                                : x86_condition_holds(condition, target_flags);
    const int number = gate_here();
    const bool is_constant = self.buffer->source == SOURCE_VARIABLES && !is_tainted;
    if (self.buffer->extras & LISTS_DECISIONS && !is_constant) {
        report((is_site ? NOTE_SECRET_FALSE : NOTE_FALSE) + holds, now->first);
    }
    if (number != NONE) {
        holding *held = &holdings[number];
        held->side = held->has_side ? held->side : !holds;
        held->has_side = true;
        const bool side = held->side != (held->passes <= self.buffer->gates[number].prolongs);
        if (is_shift) {
            target_registers[operand] = -(uint64_t)side;
        } else {
            set_flags(condition, side);
        }
    }
}

uint64_t redirect(const stretch *now, uint64_t destination) {
    if (!now->lead.has_modrm) {
        return destination;
    }
    const bool may_be_switch = now->lead.flow == JUMPS && !now->lead.is_relative;
    if (may_be_switch && self.buffer->extras & LISTS_DECISIONS) {
        report(NOTE_SWITCH, now->first);
    }
    const int number = gate_here();
    return number == NONE ? destination : self.buffer->gates[number].destination;
}
