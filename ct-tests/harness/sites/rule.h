/* How one instruction passes taint on. edlab/ct/sites/rules.py writes these, and the native engine
 * applies them (see engines/native_shadow.c). */
#ifndef EDLAB_RULE_H
#define EDLAB_RULE_H

#include <stdint.h>

/* The general registers have the numbers that encode them. The vector and mask registers follow,
 * and then one that stands for all those of the x87 and MMX, and in its second byte for MXCSR. */
enum { FIRST_SHADOW_VECTOR = 16, FIRST_SHADOW_MASK = 48, SHADOW_REGISTERS = 57 };
enum { MAX_PARTS = 8, MAX_RULE_ACCESSES = 2 };

enum {
    RULE_MISSING, /* The lab has not yet seen the instruction. */
    RULE_UNKNOWN, /* It has, and cannot say. */
    RULE_MIXES,   /* All that it writes is tainted if anything that it reads is. */
    RULE_MOVES,   /* Each byte keeps its own taint. */
    RULE_JUMPS,   /* It mixes, and what it reads decides where it goes. */
    RULE_DIVIDES, /* It mixes, in a time that may follow what it reads. */
    RULE_DRAWS,   /* It gives randomness, which may become a mask and so is secret. */
    RULE_SWAPS,   /* Its two registers exchange their taint. */
    RULE_FLOATS,  /* It mixes, and may be slow on a subnormal number. */
    RULE_LANES,   /* It mixes within each `lane` of so many bytes. */
    RULE_ZEROES,  /* It clears the first 16 vector registers, but for their lowest `lane` bytes. */
    RULE_STATE,   /* It saves or restores the vector registers. `lane` is the format. */
    RULE_EQUATES, /* It mixes, and tests each `lane` of two vectors for equality. */
    RULE_ORDERS   /* It mixes, and tests each `lane` in some other way. */
};

/* XRSTOR reads from its area which of the last two that has. */
enum { STATE_LEGACY, STATE_STANDARD, STATE_COMPACT };

/* A part or an access that KEEPS may leave what was there, so a write never clears its taint. */
enum { READS = 1, WRITES = 2, KEEPS = 4, FROM_COUNTER = 8, FROM_THREAD = 16, REPEATS = 32 };

/* Some bytes of a register. A list of them ends with one whose size is 0. */
typedef struct {
    uint8_t number, first, size, flags;
} rule_part;

typedef struct {
    int64_t displacement;
    uint32_t size;
    uint8_t base, index, scale, flags;
} rule_access;

typedef struct {
    uint8_t code[16]; /* The instruction, which the recorder puts here for the lab. */
    uint64_t steers;  /* The registers that form its addresses, as a mask. */
    rule_access accesses[MAX_RULE_ACCESSES];
    rule_part parts[MAX_PARTS];
    uint16_t flags_read, flags_written, flags_fixed;
    uint8_t kind, lane;
} taint_rule;

#endif
