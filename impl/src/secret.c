/* Erasure that the compiler cannot drop. */
#include "base/secret.h"

void edlab_wipe(void *secret, size_t length) {
    volatile uint8_t *bytes = secret;
    for (size_t i = 0; i < length; i++) {
        bytes[i] = 0;
    }
}

#if !VERIFY_ONLY

/* Multiples of 64, above the deepest stack that gcc and clang give signing in each build. */
#if defined(EDLAB_BURN_BYTES)
#define BURN_BYTES EDLAB_BURN_BYTES
#elif (TUNED_X86 || HAVE_NEON) && !defined(__OPTIMIZE__)
#define BURN_BYTES 12288
#elif TUNED_X86 || HAVE_NEON
#define BURN_BYTES 8192
#elif __SIZEOF_POINTER__ == 8 || !defined(__arm__) || PROFILE_LARGE
#define BURN_BYTES 4096
#elif !defined(__OPTIMIZE__) || !PROFILE_SMALL
#define BURN_BYTES 1792
#else
#define BURN_BYTES 1280
#endif

#define DEEP_BURN_BYTES   (BURN_BYTES + 768)
#define MASKED_BURN_BYTES (BURN_BYTES + 1792)

#if (defined(__x86_64__) || defined(__aarch64__)) && __has_attribute(zero_call_used_regs)
#define CLEARS_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define CLEARS_REGISTERS
#endif

/* The widest store that needs no more than the stack's usual alignment. */
#if defined(__SSE2__) || defined(__aarch64__)
typedef uint32_t burn_unit __attribute__((vector_size(16)));
#else
typedef uint32_t burn_unit;
#endif

/* Plain stores, not memset: a lazily bound call would save the registers below the burnt area. */
INLINE void burn(volatile burn_unit *area, size_t bytes) {
    const burn_unit zero = {0};
    for (size_t i = bytes / sizeof zero; i >= 4; i -= 4) {
        area[i - 1] = zero;
        area[i - 2] = zero;
        area[i - 3] = zero;
        area[i - 4] = zero;
    }
}

NOINLINE CLEARS_REGISTERS void burn_stack(void) {
    volatile burn_unit area[BURN_BYTES / sizeof(burn_unit)];
    burn(area, sizeof area);
}

NOINLINE CLEARS_REGISTERS void burn_deep_stack(void) {
    volatile burn_unit area[DEEP_BURN_BYTES / sizeof(burn_unit)];
    burn(area, sizeof area);
}

#if HAVE_MASKED
NOINLINE CLEARS_REGISTERS void burn_masked_stack(void) {
    volatile burn_unit area[MASKED_BURN_BYTES / sizeof(burn_unit)];
    burn(area, sizeof area);
}
#endif

#endif
