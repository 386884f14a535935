/* Read an instruction's operands from the context of a signal. */
#define _GNU_SOURCE
#include "probe.h"

#include <string.h>

enum { LARGEST_OPERAND = 64 };

#ifdef __x86_64__
#include <cpuid.h>

/* The parts of the state that XSAVE writes, by their numbers, and where it says which it wrote. */
enum { YMM_HIGH = 2, ZMM_HIGH = 6, ZMM_UPPER_16 = 7, PARTS = 8, WRITTEN_PARTS = 512 };

/* A part that was not written is all zeros. */
static void read_part(uint8_t *out, const uint8_t *state, unsigned part, size_t at, size_t size) {
    static unsigned starts[PARTS];
    if (state[WRITTEN_PARTS] >> part & 1) {
        for (unsigned unused; !starts[part];) {
            __cpuid_count(0xd, part, unused, starts[part], unused, unused);
        }
        memcpy(out, state + starts[part] + at, size);
    }
}

static void read_wide_register(uint8_t *out, const ucontext_t *context, int32_t name, size_t size) {
    const struct _libc_fpstate *state = context->uc_mcontext.fpregs;
    const size_t number = (size_t)name % FIRST_VECTOR_REGISTER;
    if (name >= FIRST_X87_REGISTER) {
        memcpy(out, &state->_st[number], size);
    } else if (number >= 16) {
        read_part(out, (const uint8_t *)state, ZMM_UPPER_16, 64 * (number - 16), size);
    } else {
        memcpy(out, &state->_xmm[number], size < 16 ? size : 16);
        if (size > 16) {
            read_part(out + 16, (const uint8_t *)state, YMM_HIGH, 16 * number, 16);
        }
        if (size > 32) {
            read_part(out + 32, (const uint8_t *)state, ZMM_HIGH, 32 * number, 32);
        }
    }
}
#else
#define read_wide_register(out, context, name, size) ((void)0)
#endif

static uint64_t register_value(const ucontext_t *context, int32_t number) {
    return number == NO_REGISTER ? 0 : REGISTERS(context)[number];
}

uint64_t edlab_ct_sum(const probe_operand *operand, const ucontext_t *context) {
    return (register_value(context, operand->base) >> operand->shift) +
           register_value(context, operand->index) * operand->scale +
           (uint64_t)operand->displacement;
}

uint64_t edlab_ct_digest(uint64_t digest, const probe_operand *operand, const ucontext_t *context) {
    uint64_t words[LARGEST_OPERAND / 8] = {0};
    if (operand->base >= FIRST_VECTOR_REGISTER) {
        read_wide_register((uint8_t *)words, context, operand->base, operand->size);
    } else {
        const uint64_t sum = edlab_ct_sum(operand, context);
        memcpy(words, operand->in_memory ? (const void *)(uintptr_t)sum : &sum, operand->size);
    }
    for (unsigned i = 0; 8 * i < operand->size; i++) {
        digest = mix_in(digest, words[i]);
    }
    return digest;
}
