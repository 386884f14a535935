/* The field in eight full words of 32 bits: the smallest code, and the fastest on Arm, where
 * word_mul_add is the single instruction UMAAL. Unless the profile is small or C is forced, Arm
 * takes its arithmetic from assembly. Reduction uses 2^256 = 38 and 2^255 = 19. */
#include "field/field.h"

#if FIELD == 32

#define LOW_31 0x7fffffffu

void fe_unpack(fe *r, const uint256 *a) {
    *r = *a;
}

/* r = t + addend, for a sum below 2^256. */
INLINE void add_word(word r[8], const word t[8], word addend) {
    UNROLL for (int i = 0; i < 8; i++) {
        word limb = t[i];
#ifdef __ARM_FEATURE_DSP
        word_mul_add(&limb, &addend, 0, 0);
#else
        double_word sum = (double_word)limb + addend;
        limb = (word)sum;
        addend = (word)(sum >> 32);
#endif
        r[i] = limb;
    }
}

/* r = t + 2^256 top, for top <= 38. What is added to the low 255 bits is at most 19 * 77 < 2^11. */
INLINE void fold(fe *r, word t[8], word top) {
    word excess = top << 1 | t[7] >> 31;
    t[7] &= LOW_31;
    add_word(r->limb, t, 19 * word_barrier(excess));
    CHECK(fe_is_tight(r));
}

void fe_carry(fe *r, const fe *a) {
    fe t = *a;
    fold(r, t.limb, 0);
}

void fe_pack(uint256 *r, const fe *a) {
    fe t;
    fe_carry(r, a);
    /* Now r < 2p, and r >= p exactly if r + 19 reaches 2^255. */
    add_word(t.limb, r->limb, 19);
    add_word(r->limb, r->limb, 19 & mask_from_bit(t.limb[7] >> 31));
    r->limb[7] &= LOW_31;
}

void fe_sub(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_tight(a) && fe_is_tight(b));
    fe_sub_loose(r, a, b);
}

#if HAVE_UMAAL_FIELD
#include "arm/field_umaal_impl.h"
#else

void fe_add(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_tight(a) && fe_is_tight(b));
    /* A sum that overflows leaves less than 2^12, so the 38 carries no further. */
    word carry = words_add(r->limb, a->limb, b->limb, 8);
    r->limb[0] += 38 & mask_from_bit(carry);
}

/* a + ~b = a - b + 2^256 - 1 = a - b + 37. Adding 2p - 37 = 2^256 - 75 corrects that. */
void fe_sub_loose(fe *r, const fe *a, const fe *b) {
    word t[8];
    double_word carry = 0;
    UNROLL for (int i = 0; i < 8; i++) {
        carry += (double_word)a->limb[i] + word_barrier(~b->limb[i]) + (i == 0 ? 0u - 75 : ~0u);
        t[i] = (word)carry;
        carry >>= 32;
    }
    fold(r, t, (word)carry);
}

INLINE void reduce(fe *r, word product[16]) {
    word top = 0;
    UNROLL for (int i = 0; i < 8; i++) {
        word_mul_add(&product[i], &top, product[8 + i], 38);
    }
    fold(r, product, top);
}

void fe_mul(fe *r, const fe *a, const fe *b) {
    word product[16];
    words_mul(product, 16, a->limb, 8, b->limb, 8);
    reduce(r, product);
}

void fe_square(fe *r, const fe *a) {
    fe_mul(r, a, a);
}

#endif
#endif
