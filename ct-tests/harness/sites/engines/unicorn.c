/* Feed the recorder from Unicorn. Python registers the functions named on_* as its hooks.
 *
 * A memory hook costs Unicorn about two microseconds an access. So addresses are worked out from
 * the registers instead, and stores are hooked only in the runs that look for patterns. */
#include "../recorder.h"
#include "arm.h"
#include "x86.h"

#include <stdlib.h>
#include <string.h>

enum { REGISTERS = 32, THUMB_BIT = 1 << 5, MAX_BLOCKS = 1 << 26 };

/* What Python tells of one run. */
typedef struct {
    int (*read_register)(void *engine, int number, void *value);
    int (*stop)(void *engine);
    uint8_t *memory;          /* The guest's, from its address 0, with a spare page at each end. */
    int registers[REGISTERS]; /* Unicorn's number for each. */
    int status_register;      /* Likewise, if the processor can run A32 code; or else 0. */
} guest;

typedef struct {
    guest guest;
    recorder recorder;
    uint32_t blocks, current;
    uint32_t pending, pending_address; /* Unicorn reports a store before it makes it. */
    accesses accesses[MAX_INSTRUCTIONS];
    uint64_t heads[MAX_INSTRUCTIONS];
} hooks;

static bool is_readable(uint64_t address) {
    (void)address;
    return true;
}

hooks *hooks_open(void) {
    return calloc(1, sizeof(hooks));
}

void hooks_close(hooks *self) {
    free(self);
}

void hooks_start(hooks *self, trace_buffer *buffer, const guest *run) {
    self->guest = *run;
    self->recorder =
        (recorder){.buffer = buffer, .memory = (uintptr_t)run->memory, .is_readable = is_readable};
    self->blocks = self->pending = 0;
}

static uint64_t read_register(void *engine, const hooks *self, int number) {
    uint64_t value = 0;
    self->guest.read_register(engine, number, &value);
    return value;
}

static uint64_t value_of(void *engine, const hooks *self, unsigned number) {
    return number == NONE ? 0 : read_register(engine, self, self->guest.registers[number]);
}

/* Returns the instruction's size, or 0 if it is not known. */
static size_t decode(void *engine, const hooks *self, const uint8_t *bytes, accesses *found) {
    const int status = self->guest.status_register;
    const uint32_t family = self->recorder.buffer->family;
    x86_instruction one;
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    switch (family) {
    case FAMILY_X86_64:
    case FAMILY_I386:
        if (!x86_decode(&one, bytes, family == FAMILY_X86_64) || one.encoding != LEGACY) {
            return 0; /* Unicorn would run AVX's instructions as if they were SSE's. */
        }
        *found = one.memory;
        return one.size;
    case FAMILY_AARCH64:
        *found = a64_accesses(word);
        return sizeof word;
    default:
        if (status && !(read_register(engine, self, status) & THUMB_BIT)) {
            *found = a32_accesses(word);
            return sizeof word;
        }
        *found = thumb_accesses(bytes);
        return thumb_size(bytes);
    }
}

/* The first bytes of an instruction, which are those that its accesses were decoded from. */
static uint64_t head_of(const hooks *self, const instruction *one) {
    uint64_t bytes;
    memcpy(&bytes, self->guest.memory + one->address, sizeof bytes);
    return one->size < sizeof bytes ? bytes & ~(UINT64_MAX << 8 * one->size) : bytes;
}

static uint32_t index_at(void *engine, hooks *self, uint64_t address) {
    trace_buffer *buffer = self->recorder.buffer;
    uint32_t index = recorder_find(buffer, address);
    if (!index) {
        accesses found;
        const size_t size = decode(engine, self, self->guest.memory + address, &found);
        if (!size) {
            buffer->stopped_at = address;
            recorder_abandon(&self->recorder, TROUBLE_INSTRUCTION);
            return 0;
        }
        index = recorder_add(buffer, address, self->guest.memory + address, size);
        self->accesses[index] = found;
        self->heads[index] = head_of(self, &buffer->instructions[index]);
    }
    return index;
}

static void settle(hooks *self) {
    if (self->pending) {
        recorder_stored(&self->recorder, self->pending, self->pending_address);
        self->pending = 0;
    }
}

void on_block(void *engine, uint64_t address, uint32_t size, hooks *self) {
    const instruction *table = self->recorder.buffer->instructions;
    const uint32_t first = index_at(engine, self, address);
    uint32_t last = first;
    settle(self);
    while (last && table[last].address + table[last].size < address + size) {
        const uint64_t next = table[last].address + table[last].size;
        last = table[last + 1].address == next ? last + 1 : index_at(engine, self, next);
    }
    recorder_stretch(&self->recorder, first, last, false);
    if (self->recorder.abandoned || ++self->blocks > MAX_BLOCKS) {
        self->guest.stop(engine);
    }
}

/* An access whose condition fails is not recorded, so a conditional one shows as a difference. In
 * Thumb code, Unicorn does not call this for it. */
void on_instruction(void *engine, uint64_t address, uint32_t size, hooks *self) {
    (void)size;
    trace_buffer *buffer = self->recorder.buffer;
    settle(self);
    self->current = buffer->instructions[self->current + 1].address == address
                        ? self->current + 1
                        : recorder_find(buffer, address);
    if (self->heads[self->current] != head_of(self, &buffer->instructions[self->current])) {
        buffer->stopped_at = address;
        recorder_abandon(&self->recorder, TROUBLE_REWRITTEN);
    }
    const accesses *made = &self->accesses[self->current];
    if (made->count && made->condition != ALWAYS &&
        !arm_condition_holds(made->condition,
                             (uint32_t)read_register(engine, self, self->guest.status_register))) {
        return;
    }
    for (const addressing *form = made->each; form < made->each + made->count; form++) {
        const uint64_t sum = address_from(*form, value_of(engine, self, form->base),
                                          value_of(engine, self, form->index));
        /* All memory lies below 4 GiB. */
        recorder_access(&self->recorder, self->current, (uint32_t)sum);
    }
}

void on_store(void *engine, int type, uint64_t address, int size, int64_t value, hooks *self) {
    (void)engine, (void)type, (void)size, (void)value;
    settle(self);
    self->pending = self->current;
    self->pending_address = (uint32_t)address;
}
