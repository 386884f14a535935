/* The engines, the memory map, the busy peripherals and snapshots. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#define PERIPHERALS_START 0x40000000u
#define PERIPHERALS_SIZE  0x20000000u
#define SYSTEM_CONTROL    0xe000e000u
#define TRANSLATION_BYTES (64u << 20)
/* So that a tight loop spends its budget in about the time that other code does. */
#define BLOCK_COST 16u

/* A context of Unicorn's holds pointers into its engine, so state moves as plain registers. With no
 * interrupts, these are all that matter. */
enum { FLOAT_REGISTERS = 16 };
typedef struct {
    uint32_t registers[DATA_REGISTERS], status, float_status;
    uint64_t floats[FLOAT_REGISTERS];
} cpu_state;

struct machine_snapshot {
    cpu_state cpu;
    uint32_t pc;
    bool trigger;
    watch watch;
    queue input;
    uint8_t ram[];
};

static uint32_t other_register(machine *m, uint32_t address, bool is_write, uint32_t value) {
    const int64_t result = m->config.peripheral(address, is_write, value);
    if (result < 0) {
        m->error = is_write ? UC_ERR_WRITE_UNMAPPED : UC_ERR_READ_UNMAPPED;
        stop_before(m, address, MACHINE_CRASHED);
    }
    return (uint32_t)result;
}

static uint64_t on_read(uc_engine *engine, uint64_t offset, unsigned size, void *context) {
    (void)engine, (void)size;
    machine *m = context;
    const uint32_t address = PERIPHERALS_START + (uint32_t)offset;
    const bool has_input = m->input.start < m->input.end;
    if (address == m->config.uart_status) {
        /* A writer reads the status once for each byte. Only a reader asks twice running. */
        if (!has_input && m->is_polling) {
            m->due = MACHINE_IDLE;
        }
        m->is_polling = !has_input;
        return m->config.uart_can_transmit | (has_input ? m->config.uart_can_receive : 0);
    }
    if (address == m->config.uart_receive) {
        return has_input ? m->input.bytes[m->input.start++] : 0;
    }
    return other_register(m, address, false, 0);
}

static void set_trigger(machine *m, bool level) {
    const bool is_edge = m->config.arrival ? m->watch.back != 0 : level != m->trigger;
    if (m->stop_at_edge && is_edge) {
        m->due = MACHINE_EDGE;
    }
    m->watch = (watch){.left = level ? m->config.arrival : 0};
    m->trigger = level;
}

static void on_write(uc_engine *engine, uint64_t offset, unsigned size, uint64_t value,
                     void *context) {
    (void)engine, (void)size;
    machine *m = context;
    const machine_config *c = &m->config;
    const uint32_t address = PERIPHERALS_START + (uint32_t)offset;
    if (address == c->uart_transmit) {
        m->is_polling = false;
        if (m->output.end < MACHINE_UART_BYTES) {
            m->output.bytes[m->output.end++] = (uint8_t)value;
        }
    } else if (address == c->trigger_set && value & c->trigger_set_mask) {
        set_trigger(m, true);
    } else if (address == c->trigger_clear && value & c->trigger_clear_mask) {
        set_trigger(m, false);
    } else {
        other_register(m, address, true, (uint32_t)value);
    }
}

/* Only flash is executable. Unicorn would otherwise check each store for changed code, which takes
 * longer than all the rest. */
static bool on_translate(uc_engine *engine, uint64_t address, uc_mem_type access,
                         uc_tlb_entry *entry, void *context) {
    (void)engine;
    const machine *m = context;
    entry->paddr = physical(m, (uint32_t)address);
    const bool in_flash = entry->paddr - m->config.flash_start < m->config.flash_size;
    entry->perms = in_flash ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_WRITE;
    return in_flash || access != UC_MEM_FETCH;
}

static void on_block(uc_engine *engine, uint64_t address, uint32_t size, void *context) {
    (void)engine;
    machine *m = context;
    if (m->ended) {
        return;
    }
    if (m->due || m->budget < size + BLOCK_COST) {
        stop_before(m, (uint32_t)address, m->due ? m->due : MACHINE_HUNG);
    } else if (m->config.arrival && is_watched_edge(m, (uint32_t)address) && m->stop_at_edge) {
        stop_before(m, (uint32_t)address, MACHINE_EDGE);
    } else {
        m->budget -= size + BLOCK_COST;
    }
}

/* The chips also show their flash at address 0, so a null pointer can be read. */
static bool mirror_flash(uc_engine *engine, const machine_config *c) {
    return c->flash_start < c->flash_size ||
           !(uc_mem_map(engine, 0, c->flash_size, UC_PROT_READ | UC_PROT_WRITE) ||
             uc_mem_write(engine, 0, c->flash, c->flash_size) ||
             uc_mem_protect(engine, 0, c->flash_size, UC_PROT_READ));
}

static uc_engine *open_engine(machine *m, uc_hook_type type, uc_cb_hookcode_t callback) {
    const machine_config *c = &m->config;
    const int model = c->is_armv6 ? UC_CPU_ARM_CORTEX_M0 : UC_CPU_ARM_CORTEX_M4;
    uc_engine *engine = NULL;
    uc_hook hook;
    if (uc_open(UC_ARCH_ARM, UC_MODE_THUMB, &engine)) {
        return NULL;
    }
    /* Unicorn's floating-point unit is always on, so the store that turns it on goes nowhere. */
    if (uc_ctl_set_cpu_model(engine, model) ||
        uc_ctl_set_tcg_buffer_size(engine, TRANSLATION_BYTES) ||
        uc_ctl_tlb_mode(engine, UC_TLB_VIRTUAL) || uc_ctl_exits_enable(engine) ||
        uc_mem_map_ptr(engine, c->flash_start, c->flash_size, UC_PROT_READ | UC_PROT_EXEC,
                       c->flash) ||
        !mirror_flash(engine, c) ||
        (c->has_fpu && uc_mem_map(engine, SYSTEM_CONTROL, 0x1000, UC_PROT_READ | UC_PROT_WRITE)) ||
        uc_mem_map_ptr(engine, c->ram_start, c->ram_size, UC_PROT_READ | UC_PROT_WRITE, c->ram) ||
        uc_mmio_map(engine, PERIPHERALS_START, PERIPHERALS_SIZE, on_read, m, on_write, m) ||
        uc_hook_add(engine, &hook, UC_HOOK_TLB_FILL, on_translate, m, 1, 0) ||
        uc_hook_add(engine, &hook, type, callback, m, 1, 0)) {
        uc_close(engine);
        return NULL;
    }
    return engine;
}

static bool keep_context(uc_engine *engine, uc_context **context) {
    return engine && !uc_context_alloc(engine, context) && !uc_context_save(engine, *context);
}

static void close_engine(uc_engine *engine, uc_context *context) {
    if (context) {
        uc_context_free(context);
    }
    if (engine) {
        uc_close(engine);
    }
}

machine *machine_open(const machine_config *config) {
    machine *m = calloc(1, sizeof *m);
    if (!m) {
        return NULL;
    }
    m->config = *config;
    m->active = m->fast = open_engine(m, UC_HOOK_BLOCK, on_block);
    m->hooked = open_engine(m, UC_HOOK_CODE, recorder_on_instruction);
    m->recorder.effects = calloc(config->flash_size / 2, sizeof *m->recorder.effects);
    m->recorder.details = calloc(config->flash_size / 2, sizeof *m->recorder.details);
    if (!keep_context(m->fast, &m->fast_at_reset) ||
        !keep_context(m->hooked, &m->hooked_at_reset) || !m->recorder.effects ||
        !m->recorder.details) {
        machine_close(m);
        return NULL;
    }
    uint32_t vectors[2];
    memcpy(vectors, config->flash + (config->vectors - config->flash_start), sizeof vectors);
    uc_reg_write(m->active, UC_ARM_REG_SP, &vectors[0]);
    m->pc = vectors[1] & ~1u;
    return m;
}

void machine_close(machine *m) {
    close_engine(m->fast, m->fast_at_reset);
    close_engine(m->hooked, m->hooked_at_reset);
    free(m->recorder.effects);
    free(m->recorder.details);
    free(m);
}

void machine_send(machine *m, const uint8_t *bytes, size_t length) {
    m->input.start = 0;
    m->input.end = length < MACHINE_UART_BYTES ? length : MACHINE_UART_BYTES;
    memcpy(m->input.bytes, bytes, m->input.end);
}

size_t machine_receive(machine *m, uint8_t bytes[MACHINE_UART_BYTES]) {
    const size_t length = m->output.end;
    memcpy(bytes, m->output.bytes, length);
    m->output.end = 0;
    return length;
}

static cpu_state read_state(const machine *m) {
    cpu_state state = {0};
    for (unsigned number = 0; number < DATA_REGISTERS; number++) {
        state.registers[number] = read_register(m->active, number);
    }
    uc_reg_read(m->active, UC_ARM_REG_CPSR, &state.status);
    if (m->config.has_fpu) {
        uc_reg_read(m->active, UC_ARM_REG_FPSCR, &state.float_status);
        for (int number = 0; number < FLOAT_REGISTERS; number++) {
            uc_reg_read(m->active, UC_ARM_REG_D0 + number, &state.floats[number]);
        }
    }
    return state;
}

static void write_state(machine *m, const cpu_state *state) {
    uc_reg_write(m->active, UC_ARM_REG_CPSR, &state->status);
    for (unsigned number = 0; number < DATA_REGISTERS; number++) {
        uc_reg_write(m->active, register_id(number), &state->registers[number]);
    }
    if (m->config.has_fpu) {
        uc_reg_write(m->active, UC_ARM_REG_FPSCR, &state->float_status);
        for (int number = 0; number < FLOAT_REGISTERS; number++) {
            uc_reg_write(m->active, UC_ARM_REG_D0 + number, &state->floats[number]);
        }
    }
}

static void switch_to(machine *m, uc_engine *engine) {
    if (m->active != engine) {
        const cpu_state state = read_state(m);
        m->active = engine;
        write_state(m, &state);
    }
}

static int run(machine *m, bool stop_at_edge) {
    m->due = m->ended = MACHINE_RUNNING;
    m->stop_at_edge = stop_at_edge;
    m->is_polling = false;
    const uc_err error = uc_emu_start(m->active, m->pc | 1, 0, 0, 0);
    if (error || !m->ended) { /* The second is a wait for an interrupt, and none will come. */
        m->error = error ? error : UC_ERR_EXCEPTION;
        m->ended = MACHINE_CRASHED;
    }
    if (m->ended == MACHINE_CRASHED) {
        m->pc = read_register(m->active, PC);
    }
    return m->ended;
}

int machine_run(machine *m, uint64_t *budget, bool stop_at_edge) {
    switch_to(m, m->fast);
    m->budget = *budget;
    const int reason = run(m, stop_at_edge);
    *budget = m->budget;
    return reason;
}

int machine_record(machine *m, machine_recording *recording) {
    switch_to(m, m->hooked);
    recorder_start(m, recording);
    return run(m, true);
}

void machine_skip(machine *m, unsigned place) {
    if (place) {
        /* Do the IT's work for it. Bit 5 - place of its low byte is that place's sense, and the
         * status register holds the byte's low two bits at 25 and the others at 10. */
        const uint32_t state = (halfword_at(m, m->pc) & 0xff) ^ 1u << (5 - place);
        uint32_t status = 0;
        uc_reg_read(m->active, UC_ARM_REG_CPSR, &status);
        status |= (state & 3) << 25 | (state >> 2) << 10;
        uc_reg_write(m->active, UC_ARM_REG_CPSR, &status);
    }
    m->pc += instruction_size(m, m->pc);
}

uint32_t machine_register(machine *m, unsigned number) {
    return number < PC ? read_register(m->active, number) : m->pc;
}

void machine_get_registers(machine *m, uint32_t registers[16]) {
    for (unsigned number = 0; number < DATA_REGISTERS; number++) {
        registers[number] = read_register(m->active, number);
    }
    uc_reg_read(m->active, UC_ARM_REG_APSR_NZCV, &registers[DATA_REGISTERS]);
}

void machine_set_registers(machine *m, const uint32_t registers[16]) {
    for (unsigned number = 0; number < DATA_REGISTERS; number++) {
        uc_reg_write(m->active, register_id(number), &registers[number]);
    }
    uc_reg_write(m->active, UC_ARM_REG_APSR_NZCV, &registers[DATA_REGISTERS]);
}

const char *machine_crash_reason(const machine *m) {
    return uc_strerror(m->error);
}

machine_snapshot *machine_save(machine *m) {
    machine_snapshot *snapshot = malloc(sizeof *snapshot + m->config.ram_size);
    if (!snapshot) {
        return NULL;
    }
    snapshot->cpu = read_state(m);
    snapshot->pc = m->pc;
    snapshot->watch = m->watch;
    snapshot->trigger = m->trigger;
    snapshot->input = m->input;
    memcpy(snapshot->ram, m->config.ram, m->config.ram_size);
    return snapshot;
}

void machine_restore(machine *m, const machine_snapshot *snapshot) {
    /* A crash may have left either engine in any mode. */
    uc_context_restore(m->fast, m->fast_at_reset);
    uc_context_restore(m->hooked, m->hooked_at_reset);
    write_state(m, &snapshot->cpu);
    m->watch = snapshot->watch;
    m->pc = snapshot->pc;
    m->trigger = snapshot->trigger;
    memcpy(m->config.ram, snapshot->ram, m->config.ram_size);
    m->input = snapshot->input;
    m->output.end = 0;
}

void machine_discard(machine_snapshot *snapshot) {
    free(snapshot);
}
