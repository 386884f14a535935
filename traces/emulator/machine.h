/* A Cortex-M microcontroller under Unicorn, with a UART, a trigger pin and a leakage model.
 *
 * Two engines share the memory. One has a hook on every instruction, and records leakage; the other
 * has none, and runs the rest several times as fast. The CPU's state moves between them.
 *
 * edlab/traces/emulator/machine.py mirrors these types. */
#ifndef EDLAB_MACHINE_H
#define EDLAB_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What an instruction does to data, packed into a word: a bit for each of r0 to r14 that it writes,
 * the same for those that it loads or stores, and the width of each such transfer. */
#define EFFECT_WRITTEN(effect) ((unsigned)(effect) & 0x7fff)
#define EFFECT_MOVED(effect)   ((unsigned)((effect) >> 16) & 0x7fff)
#define EFFECT_WIDTH(effect)   ((unsigned)((effect) >> 32) & 0xff)

/* The rest of what it does, in a second word. Four ports of the ALU each take a register, and a
 * store goes to base + (index << shift) + offset. A register's number is NO_REGISTER if it has
 * none. A store of two registers IS_REVERSED if the higher one goes first, and
 * IS_REPEATED if they are the same. */
#define DETAIL_PORT(detail, port)  ((unsigned)((detail) >> 4 * (port)) & 15)
#define DETAIL_BASE(detail)        ((unsigned)((detail) >> 16) & 15)
#define DETAIL_INDEX(detail)       ((unsigned)((detail) >> 20) & 15)
#define DETAIL_SHIFT(detail)       ((unsigned)((detail) >> 24) & 3)
#define DETAIL_IS_REVERSED(detail) ((unsigned)((detail) >> 26) & 1)
#define DETAIL_IS_REPEATED(detail) ((unsigned)((detail) >> 27) & 1)
#define DETAIL_OFFSET(detail)      ((int16_t)((detail) >> 32))
enum { PORTS = 4, NO_REGISTER = 15 };

/* The kinds of leakage. A recording has a bit for each that it wants. */
enum { LEAK_WEIGHT, LEAK_REGISTER, LEAK_BUS, LEAK_CELL, LEAK_OPERAND, LEAK_KINDS };

/* A part of the RAM, from `offset` on, that also shows at another address, in place of all else. */
typedef struct {
    uint32_t address, size, offset;
} machine_window;
enum { MACHINE_MAX_WINDOWS = 8 };

typedef struct {
    uint8_t *flash, *ram; /* The caller's, each a whole number of 4 KiB pages. */
    uint32_t flash_start, flash_size, ram_start, ram_size;
    uint32_t vectors; /* The address of the vector table. */
    uint32_t is_armv6, has_fpu;
    uint32_t window_count;
    machine_window windows[MACHINE_MAX_WINDOWS];
    /* If `arrival` is not 0, a call takes the trigger's place: its edges are that arrival at
     * `watched`, counted from 1 at the pin's rise, and the return from there. */
    uint32_t watched, arrival;
    /* The registers that are used too often for a callback. */
    uint32_t uart_status, uart_can_receive, uart_can_transmit, uart_receive, uart_transmit;
    uint32_t trigger_set, trigger_set_mask, trigger_clear, trigger_clear_mask;
    uint32_t phase_hook; /* The address of edlab_phase, or 0. */
    /* Any other register's access. A negative result is a bus fault. */
    int64_t (*peripheral)(uint32_t address, int32_t is_write, uint32_t value);
    /* An instruction's effect and its detail, never 0. Each is asked once for an address. */
    uint64_t (*decode)(uint32_t address);
    uint64_t (*detail)(uint32_t address);
} machine_config;

/* Why a run ended. IDLE is a wait for input, and HUNG an exhausted budget. */
enum { MACHINE_RUNNING, MACHINE_IDLE, MACHINE_EDGE, MACHINE_FULL, MACHINE_HUNG, MACHINE_CRASHED };

enum { MACHINE_MAX_MARKS = 64, MACHINE_UART_BYTES = 4096 };
/* An entry of `slots`: the place, from 1, in an IT block, and whether the condition failed. */
enum { SLOT_PLACE = 7, SLOT_NOT_EXECUTED = 0x80 };

typedef struct {
    uint32_t index, phase, begin;
} machine_mark;

/* One sample for each instruction, those of an IT block that do not execute included. */
typedef struct {
    /* The run ends after `limit` instructions, or else at the end of their IT block. The first
     * `capacity` are stored. */
    uint32_t limit, capacity;
    /* The kinds of leakage are summed, or with `apart` each has a row of `capacity` samples. */
    uint32_t kinds, apart;
    /* After the instruction `flip_index`, that register is xored with the mask. */
    uint32_t flip_index, flip_register, flip_mask;
    int16_t *samples; /* Zeroed by the caller. */
    uint32_t *addresses;
    uint8_t *slots;
    /* Results. A mark is a call of the phase hook. */
    uint32_t count, mark_count;
    machine_mark marks[MACHINE_MAX_MARKS];
} machine_recording;

typedef struct machine machine;
typedef struct machine_snapshot machine_snapshot;

/* A machine just out of reset, or null. */
machine *machine_open(const machine_config *config);
void machine_close(machine *m);

/* Queue at most MACHINE_UART_BYTES for the UART, in place of any that are unread. */
void machine_send(machine *m, const uint8_t *bytes, size_t length);
/* Take what the UART has sent. */
size_t machine_receive(machine *m, uint8_t bytes[MACHINE_UART_BYTES]);

/* Run until the machine waits for input, or has spent `*budget`, roughly in bytes of code run.
 * With `stop_at_edge`, a change of the trigger pin ends the run too. */
int machine_run(machine *m, uint64_t *budget, bool stop_at_edge);
/* Run and record until the machine waits for input, the trigger pin changes or the limit is met. */
int machine_record(machine *m, machine_recording *recording);

/* Pass over the next instruction. With a place from 1 to 4 the next one must be an IT, and the
 * instruction at that place in its block gets the opposite condition. */
void machine_skip(machine *m, unsigned place);
uint32_t machine_register(machine *m, unsigned number);
/* r0 to r14, and a word with the four flags at its top. */
void machine_get_registers(machine *m, uint32_t registers[16]);
void machine_set_registers(machine *m, const uint32_t registers[16]);
const char *machine_crash_reason(const machine *m);

/* The CPU, the RAM, the trigger pin and the UART's unread input. Restoring drops its output. */
machine_snapshot *machine_save(machine *m);
void machine_restore(machine *m, const machine_snapshot *snapshot);
void machine_discard(machine_snapshot *snapshot);

#endif
