/* The hook that runs before each instruction, and completes the sample of the one before.
 *
 * An instruction leaks the Hamming weight of the registers that it writes and of the values that it
 * loads or stores. It also leaks Hamming distances: of a register from its old value, of a transfer
 * from the bus's last, of a cell of RAM from its old value, and of each operand from the last at
 * the same port of the ALU.
 *
 * Which registers those are is decoded, not found by comparing: a register that is written with the
 * value that it had still leaks its weight, and one read is cheaper than fifteen. */
#include "internal.h"

#include <string.h>

/* The compiler's own is a library call unless the host's CPU is named. */
static unsigned weight(uint32_t x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static uint32_t lanes_of(uint64_t effect) {
    return UINT32_MAX >> (32 - 8 * EFFECT_WIDTH(effect));
}

static unsigned operand_leakage(recorder *r, uint64_t detail) {
    unsigned total = 0;
    for (unsigned port = 0; port < PORTS; port++) {
        if (DETAIL_PORT(detail, port) != NO_REGISTER) {
            const uint32_t value = r->registers[DETAIL_PORT(detail, port)];
            total += weight(value ^ r->ports[port]);
            r->ports[port] = value;
        }
    }
    return total;
}

/* A store has not happened yet, so its cells still hold their old values. */
static unsigned cell_leakage(const machine *m, uint64_t effect, uint64_t detail) {
    const uint32_t *registers = m->recorder.registers;
    if (DETAIL_BASE(detail) == NO_REGISTER) {
        return 0;
    }
    uint32_t at = registers[DETAIL_BASE(detail)] + (uint32_t)DETAIL_OFFSET(detail);
    if (DETAIL_INDEX(detail) != NO_REGISTER) {
        at += registers[DETAIL_INDEX(detail)] << DETAIL_SHIFT(detail);
    }
    at = physical(m, at) + 4 * DETAIL_IS_REVERSED(detail) - m->config.ram_start;
    unsigned total = 0;
    bool repeats = DETAIL_IS_REPEATED(detail);
    for (unsigned left = EFFECT_MOVED(effect); left; left &= left - !repeats, repeats = false) {
        uint32_t old = 0;
        if (at <= m->config.ram_size - EFFECT_WIDTH(effect)) {
            memcpy(&old, m->config.ram + at, EFFECT_WIDTH(effect));
            total += weight((old ^ registers[__builtin_ctz(left)]) & lanes_of(effect));
        }
        at = DETAIL_IS_REVERSED(detail) ? at - 4 : at + 4;
    }
    return total;
}

/* What can be seen only before the instruction runs. */
static void begin_leakage(machine *m, uint32_t pc) {
    recorder *r = &m->recorder;
    uint64_t *detail = &r->details[(pc - m->config.flash_start) / 2];
    if (!*detail) {
        *detail = m->config.detail(pc);
    }
    r->leaked[LEAK_OPERAND] = operand_leakage(r, *detail);
    r->leaked[LEAK_CELL] = cell_leakage(m, r->pending, *detail);
}

static void complete_leakage(recorder *r, uc_engine *engine) {
    unsigned weights = 0, registers = 0, bus = 0;
    const bool has_distance = r->recording->kinds >> LEAK_REGISTER;
    for (unsigned left = EFFECT_WRITTEN(r->pending); left; left &= left - 1) {
        const unsigned number = (unsigned)__builtin_ctz(left);
        const uint32_t value = read_register(engine, number);
        weights += weight(value);
        registers += has_distance ? weight(value ^ r->registers[number]) : 0;
        r->registers[number] = value;
    }
    for (unsigned left = EFFECT_MOVED(r->pending); left; left &= left - 1) {
        const uint32_t value = r->registers[__builtin_ctz(left)] & lanes_of(r->pending);
        weights += weight(value);
        bus += has_distance ? weight(value ^ r->bus) : 0;
        r->bus = value;
    }
    r->leaked[LEAK_WEIGHT] = r->recording->kinds & 1 << LEAK_WEIGHT ? weights : 0;
    r->leaked[LEAK_REGISTER] = registers;
    r->leaked[LEAK_BUS] = bus;
}

static void complete_sample(recorder *r, uc_engine *engine) {
    machine_recording *out = r->recording;
    const uint32_t index = out->count - 1;
    complete_leakage(r, engine);
    r->pending = 0;
    if (index < out->capacity) {
        unsigned sum = 0;
        for (size_t kind = 0; kind < LEAK_KINDS; kind++) {
            sum += r->leaked[kind];
        }
        out->samples[index] = (int16_t)sum;
        for (size_t kind = 0; out->apart && kind < LEAK_KINDS; kind++) {
            out->samples[kind * out->capacity + index] = (int16_t)r->leaked[kind];
        }
    }
    if (out->flip_mask && index == out->flip_index) {
        const uint32_t value = read_register(engine, out->flip_register) ^ out->flip_mask;
        uc_reg_write(engine, register_id(out->flip_register), &value);
    }
}

static void begin_sample(machine_recording *out, uint32_t address, unsigned slot) {
    if (out->count < out->capacity) {
        out->addresses[out->count] = address;
        out->slots[out->count] = (uint8_t)slot;
    }
    out->count++;
}

/* The place of the instruction at `address` in an IT block, or 0. Unicorn calls no hook for one
 * whose condition fails, though it takes its cycle on a chip; each of those gets an empty sample.
 */
static unsigned follow_block(machine *m, uint32_t address) {
    recorder *r = &m->recorder;
    while (r->block_place < r->block_length) {
        const uint32_t next = r->block_next;
        r->block_next += instruction_size(m, next);
        r->block_place++;
        if (next == address) {
            return r->block_place;
        }
        begin_sample(r->recording, next, r->block_place | SLOT_NOT_EXECUTED);
    }
    return 0;
}

static void note_block(recorder *r, uint32_t address, unsigned halfword) {
    const unsigned mask = halfword & 0xf;
    if (halfword >> 8 == 0xbf && mask) {
        r->block_next = address + 2;
        r->block_place = 0;
        r->block_length = 4 - (unsigned)__builtin_ctz(mask);
    }
}

void recorder_start(machine *m, machine_recording *recording) {
    recorder *r = &m->recorder;
    *r = (recorder){.recording = recording, .effects = r->effects, .details = r->details};
    recording->count = recording->mark_count = 0;
    for (unsigned number = 0; number < DATA_REGISTERS; number++) {
        r->registers[number] = read_register(m->active, number);
    }
}

void recorder_on_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *context) {
    (void)size;
    machine *m = context;
    recorder *r = &m->recorder;
    machine_recording *out = r->recording;
    const uint32_t pc = (uint32_t)address, offset = pc - m->config.flash_start;
    if (m->ended) {
        return;
    }
    if (r->pending) {
        complete_sample(r, engine);
    }
    const unsigned place = follow_block(m, pc);
    /* Unicorn cannot stop inside an IT block. */
    if (!place && (m->due || out->count >= out->limit)) {
        stop_before(m, pc, m->due ? m->due : MACHINE_FULL);
        return;
    }
    if (m->config.arrival && is_watched_edge(m, pc)) {
        stop_before(m, pc, MACHINE_EDGE);
        return;
    }
    if (pc == m->config.phase_hook && out->mark_count < MACHINE_MAX_MARKS) {
        out->marks[out->mark_count++] =
            (machine_mark){out->count, r->registers[0], r->registers[1]};
    }
    begin_sample(out, pc, place);
    uint64_t *effect = &r->effects[offset / 2]; /* Only flash is executable. */
    if (!*effect) {
        *effect = m->config.decode(pc);
    }
    r->pending = *effect;
    if (out->kinds >> LEAK_CELL) {
        begin_leakage(m, pc);
    }
    note_block(r, pc, m->config.flash[offset] | (unsigned)m->config.flash[offset + 1] << 8);
}
