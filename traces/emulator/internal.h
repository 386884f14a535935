/* What machine.c and leakage.c share. */
#ifndef EDLAB_MACHINE_INTERNAL_H
#define EDLAB_MACHINE_INTERNAL_H

#include "machine.h"

#include <unicorn/unicorn.h>

enum { DATA_REGISTERS = 15, SP = 13, LR = 14, PC = 15 };

typedef struct {
    uint8_t bytes[MACHINE_UART_BYTES];
    size_t start, end;
} queue;

typedef struct {
    machine_recording *recording;
    uint64_t *effects; /* One for each halfword of flash; 0 until it is decoded. */
    uint64_t pending;  /* The effect of the instruction that is executing, or 0. */
    uint64_t *details; /* Likewise. */
    uint32_t registers[DATA_REGISTERS], bus, ports[PORTS];
    unsigned leaked[LEAK_KINDS]; /* By the instruction that is executing. */
    uint32_t block_next;         /* The address of the next instruction of an IT block. */
    unsigned block_place, block_length;
} recorder;

/* The arrivals that are still to come, and then the return address and the stack of the call. */
typedef struct {
    uint32_t left, back, stack;
} watch;

struct machine {
    machine_config config;
    uc_engine *fast, *hooked, *active;
    uc_context *fast_at_reset, *hooked_at_reset;
    queue input, output;
    recorder recorder;
    watch watch;
    uint64_t budget;
    uint32_t pc;
    int due, ended; /* Why the run should end at the next chance, and why it did. */
    bool trigger, stop_at_edge, is_polling;
    uc_err error;
};

static inline int register_id(unsigned number) {
    static const int special[] = {UC_ARM_REG_SP, UC_ARM_REG_LR, UC_ARM_REG_PC};
    return number < SP ? UC_ARM_REG_R0 + (int)number : special[number - SP];
}

static inline uint32_t read_register(uc_engine *engine, unsigned number) {
    uint32_t value = 0;
    uc_reg_read(engine, register_id(number), &value);
    return value;
}

static inline unsigned halfword_at(const machine *m, uint32_t address) {
    const uint32_t offset = (address - m->config.flash_start) % m->config.flash_size;
    return m->config.flash[offset] | (unsigned)m->config.flash[offset | 1] << 8;
}

static inline uint32_t instruction_size(const machine *m, uint32_t address) {
    return halfword_at(m, address) >= 0xe800 ? 4 : 2;
}

/* Where an address is in the memory that Unicorn has mapped. */
static inline uint32_t physical(const machine *m, uint32_t address) {
    for (uint32_t i = 0; i < m->config.window_count; i++) {
        const machine_window *window = &m->config.windows[i];
        if (address - window->address < window->size) {
            return m->config.ram_start + window->offset + (address - window->address);
        }
    }
    return address;
}

/* Whether the watched call begins or has ended here. Ask once, before the instruction runs. */
static inline bool is_watched_edge(machine *m, uint32_t pc) {
    watch *w = &m->watch;
    if (w->back && pc == w->back && read_register(m->active, SP) >= w->stack) {
        w->back = 0;
        return true;
    }
    if (pc != m->config.watched || !w->left) {
        return false;
    }
    if (--w->left) {
        return false;
    }
    w->back = read_register(m->active, LR) & ~1u;
    w->stack = read_register(m->active, SP);
    return true;
}

/* From a hook: end the run before the instruction at `address`. */
static inline void stop_before(machine *m, uint32_t address, int reason) {
    m->pc = address;
    m->ended = reason;
    uc_emu_stop(m->active);
}

void recorder_start(machine *m, machine_recording *recording);
void recorder_on_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *context);

#endif
