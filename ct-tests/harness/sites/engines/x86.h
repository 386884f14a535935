/* The length, addresses and jump of an x86 instruction, from the opcode maps in Intel's manual.
 *
 * Nothing here knows what an instruction computes. The encodings are regular enough that one from a
 * newer extension decodes rightly, and any other is refused. */
#ifndef EDLAB_X86_H
#define EDLAB_X86_H

#include "addressing.h"

#include <stdbool.h>

enum { AX, CX, DX, BX, SP, BP, SI, DI, R8, R9, R10 };
enum { LONGEST_INSTRUCTION = 15 };

typedef enum { LEGACY, VEX, EVEX } x86_encoding;

typedef enum {
    GOES_ON,
    JUMPS,
    JUMPS_IF,
    LOOPS, /* LOOP and JRCXZ. */
    CALLS,
    RETURNS,
    ENTERS_KERNEL /* A system call or a trap. */
} x86_flow;

typedef struct {
    uint8_t size, encoding, flow;
    uint8_t map, opcode; /* The maps are 0, then 1 for 0F, 2 for 0F 38 and 3 for 0F 3A. */
    uint8_t prefix;      /* 0x66, 0xf3 or 0xf2, however it is encoded; or 0. */
    uint8_t reg, rm;     /* ModRM's registers. `rm` is NONE for an operand in memory. */
    uint8_t second;      /* The register in vvvv. */
    uint8_t mask;        /* The k register, or 0. */
    uint8_t vector_index, vector_size; /* Of a gather or a scatter; otherwise the index is NONE. */
    uint8_t displacement_at, displacement_size;
    bool is_wide, is_relative, is_thread_local, has_short_address;
    bool broadcasts;        /* EVEX's bit b. */
    bool has_modrm, writes; /* If it writes, it does so at its first address. */
    int32_t displacement, immediate;
    accesses memory; /* That of an explicit operand comes first. */
} x86_instruction;

/* False for an instruction that is not known. It reads no byte past the instruction's end. */
bool x86_decode(x86_instruction *out, const uint8_t *bytes, bool is_64_bit);

/* Whether a string of opcodes, of which none is 0, has this one. */
static inline bool is_among(const char *opcodes, unsigned opcode) {
    while (*opcodes && (uint8_t)*opcodes != opcode) {
        opcodes++;
    }
    return *opcodes;
}

static inline uint64_t little_endian(const uint8_t *bytes, unsigned size) {
    uint64_t value = 0;
    while (size--) {
        value = value << 8 | bytes[size];
    }
    return value;
}

/* Whether it is a string instruction with a REP prefix. */
static inline bool x86_repeats(const x86_instruction *one) {
    return one->map == 0 && one->opcode >> 4 == 0xa && one->prefix > 0x66;
}

/* `condition` is the low four bits of a conditional jump's opcode. */
static inline bool x86_condition_holds(unsigned condition, uint64_t flags) {
    const bool c = flags & 1, p = flags >> 2 & 1, z = flags >> 6 & 1, s = flags >> 7 & 1,
               o = flags >> 11 & 1;
    const bool holds[8] = {o, c, z, c || z, s, p, s != o, s != o || z};
    return holds[condition >> 1] != (condition & 1);
}

#endif
