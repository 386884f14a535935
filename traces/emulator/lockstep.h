/* What lockstep.c and taint.c share. edlab/traces/emulator/lowering.py turns instructions into
 * these operations, and lockstep.py mirrors the types. */
#ifndef EDLAB_LOCKSTEP_H
#define EDLAB_LOCKSTEP_H

#include "machine.h"

enum { WIDTH = 16, MOST_VECTORS = 16, CONSTANT = 15, NOISE_VECTORS = 1024, POWERS = 4 };

typedef uint32_t words __attribute__((vector_size(4 * WIDTH)));
typedef float reals __attribute__((vector_size(4 * WIDTH)));
typedef words lanes[MOST_VECTORS];

/* A shift by 32 or more shifts everything out. BELOW gives 0 or 1. */
enum { MOVE, AND, OR, XOR, ADD, SUB, MUL, MUL_HIGH, LEFT, RIGHT, RIGHT_SIGNED, BELOW, WEIGHT };
/* A transfer is of `b` bytes, between the slot `to` and the address a + constant. */
enum { LOAD = WEIGHT + 1, STORE, EXPECT };

/* to = a (code) b. The operands are slots, except that b may be CONSTANT. */
typedef struct {
    uint8_t code, to, a, b;
    uint32_t constant;
} operation;

typedef struct {
    uint64_t effect, detail;
    uint32_t first, end; /* Its operations. */
} instruction;

/* What is secret: at first by the caller's word, and zero from `ports` on. */
typedef struct {
    const uint8_t *public;         /* `public_bytes` for each lane of the first vector. */
    bool *slots, *registers, *ram; /* One for each byte of RAM. */
    bool *samples;                 /* The result: kinds x samples. */
    uint64_t public_bytes;
    bool ports[PORTS], bus, leaked[LEAK_KINDS];
} taint;

/* Slots and RAM are words, each `vectors` wide, and every vector is aligned. */
typedef struct {
    const operation *operations;
    const instruction *instructions;
    const uint32_t *path; /* Indices of instructions. */
    const bool *is_kept;  /* Whether each step of the path gives a sample. */
    const uint8_t *flash;
    lanes *slots;
    words *ram;
    const reals *noise;   /* NOISE_VECTORS + MOST_VECTORS. */
    const reals *is_real; /* 1, or 0 in a lane that only fills its vector. */
    int16_t *traces;      /* Lanes x samples, each the sum of `kinds`; or null. */
    /* Kinds x samples: the pivots, and the sums of each power about them; or null. With
     * `sets_pivots` they become the first lane's samples without noise. */
    double *pivots, *sums[POWERS];
    taint *taint; /* Or null. */
    uint64_t steps, samples;
    uint32_t vectors, kinds, sets_pivots, flash_start, flash_size, ram_start, ram_size;
} lockstep_job;

/* Whether every lane kept to the path. */
bool lockstep_run(const lockstep_job *given);

/* Each is called after what it follows has run. */
void taint_operation(const lockstep_job *job, const operation *op);
void taint_instruction(const lockstep_job *job, const instruction *one, size_t sample,
                       bool is_kept);

#endif
