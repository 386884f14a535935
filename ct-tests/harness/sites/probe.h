/* Breakpoints that a process sets on itself, so that they work natively and under valgrind.
 *
 * A probed instruction is replaced by a trap, and a copy of it runs in a stub that ends in another
 * trap. Only instructions that fall through to the next can be probed in that way. */
#ifndef EDLAB_PROBE_H
#define EDLAB_PROBE_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#if defined(__x86_64__) || defined(__i386__)
#define IS_X86             1
#define REGISTERS(context) ((uintptr_t *)(context)->uc_mcontext.gregs)
#ifdef __x86_64__
#define PROGRAM_COUNTER REG_RIP
#else
#define PROGRAM_COUNTER REG_EIP
#endif
#elif defined(__aarch64__)
#define IS_X86             0
#define REGISTERS(context) ((uintptr_t *)(context)->uc_mcontext.regs)
#define PROGRAM_COUNTER    32
#elif defined(__arm__)
#define IS_X86             0
#define REGISTERS(context) ((uintptr_t *)&(context)->uc_mcontext.arm_r0)
#define PROGRAM_COUNTER    15
#else
#error "taint and trace support x86-64, i386, AArch64 and Arm"
#endif

enum {
    PROBE_OPERANDS, /* Hash the operands each time that it runs. */
    PROBE_STORE,    /* Declassify a public value that it has just completed. */
    PROBE_WATCH,    /* Note the step in which it first runs. Any instruction will do. */
    PROBE_BRANCH    /* Note the step in which a jump of x86 first goes a new way. */
};

enum { MAX_OPERANDS = 3, NO_REGISTER = -1, FIRST_VECTOR_REGISTER = 64, FIRST_X87_REGISTER = 128 };

/* (base >> shift) + index * scale + displacement; if `in_memory`, what lies at that address.
 * Registers are numbered as in the signal context. */
typedef struct {
    int64_t displacement;
    int32_t base, index;
    uint8_t shift, scale, size, in_memory;
    uint32_t unused;
} probe_operand;

/* For a store, `values` and `offsets` are the masks that edlab_ct_declassify takes. For a branch,
 * they are its condition and whether the new way is to jump. */
typedef struct {
    uint64_t address, values;
    uint8_t kind, size, is_thumb;
    uint8_t relative; /* Where the instruction holds a 32-bit offset from itself, or 0. */
    uint32_t offsets;
    probe_operand operands[MAX_OPERANDS];
} probe_request;

typedef struct {
    probe_request request;
    uint64_t hits, digest;
    uint8_t *stub;
    uint8_t original[16];
} probe;

/* They are shared with later forks, so what a child of the target's does counts too. */
extern probe *edlab_ct_probes;
extern size_t edlab_ct_probe_count;
extern struct sigaction edlab_ct_displaced; /* What SIGTRAP did before the first probe. */

/* Both end the process if they fail. An instruction that has a probe gets no second one. */
void edlab_ct_patch(uintptr_t address, const uint8_t *bytes, size_t length);
void edlab_ct_arm(const probe_request *request);
/* Put back the watches that something other than a step has set off. */
void edlab_ct_rearm(void);

static inline uint64_t mix_in(uint64_t digest, uint64_t word) {
    digest ^= word;
    return (digest ^ digest >> 32) * 0x9e3779b97f4a7c15u + 1;
}

/* From operands.c: the sum that an operand names, and a digest with its value mixed in. */
uint64_t edlab_ct_sum(const probe_operand *operand, const ucontext_t *context);
uint64_t edlab_ct_digest(uint64_t digest, const probe_operand *operand, const ucontext_t *context);

#endif
