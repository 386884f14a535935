/* The vocabulary for secrets: masks, selection and erasure.
 *
 * A mask is all ones or all zeros. Each one passes the value barrier, so that the compiler cannot
 * see that it has only two values and replace the arithmetic with a branch or an indexed load.
 * Nothing is ever declassified: no code that signs branches even on R, S or the public key. */
#ifndef EDLAB_SECRET_H
#define EDLAB_SECRET_H

#include "words.h"

/* All ones if bit is 1, zero if it is 0. */
INLINE word mask_from_bit(word bit) {
    return word_barrier(0 - word_barrier(bit));
}

INLINE word mask_if_zero(word value) {
    return mask_from_bit((~value & word_barrier(value - 1)) >> (WORD_BITS - 1));
}

/* r = a where the mask is set; otherwise r is kept. */
INLINE void words_select(word *r, const word *a, int count, word mask) {
    UNROLL for (int i = 0; i < count; i++) {
        r[i] ^= mask & (r[i] ^ a[i]);
    }
}

/* Exchanges a and b where the mask is set. */
INLINE void words_swap(word *a, word *b, int count, word mask) {
    UNROLL for (int i = 0; i < count; i++) {
        word difference = mask & (a[i] ^ b[i]);
        a[i] ^= difference;
        b[i] ^= difference;
    }
}

/* All ones if the two strings of 32 bytes are equal. */
static inline word mask_if_equal_32(const uint8_t a[32], const uint8_t b[32]) {
    word difference = 0;
    for (int i = 0; i < 32; i++) {
        difference |= (word)(a[i] ^ b[i]);
    }
    return mask_if_zero(difference);
}

/* Erases the dead stack below the caller's frame and, where the compiler can, the scratch
 * registers. Wiping named variables would miss the compiler's own spills, so each public call does
 * its secret work in a NOINLINE function and then burns all that the function can have used.
 * The depths are checked against measurement by test_lib_residue.py and test_lib_cortex_m.py. */
#define burn_stack        edlab_burn_stack
#define burn_deep_stack   edlab_burn_deep_stack
#define burn_masked_stack edlab_burn_masked_stack
void burn_stack(void);        /* after key generation and plain signing */
void burn_deep_stack(void);   /* after hardened signing */
void burn_masked_stack(void); /* after masked signing */

#endif
