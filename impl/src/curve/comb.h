/* Fixed-base multiplication by signed combs (Hamburg, "Fast and compact elliptic-curve
 * cryptography", 2012).
 *
 * An odd k < 2^n is the sum of n terms +-2^i, where term i is positive if bit i of
 * (k + 2^n - 1) / 2 is set. A comb with t teeth, s bits apart, takes t of these terms at once, from
 * a table of the 2^(t - 1) sums whose top term is positive. With c combs side by side, n = c t s,
 * and a product costs c s additions and s - 1 doublings. No digit is ever zero. */
#ifndef EDLAB_COMB_H
#define EDLAB_COMB_H

#include "point.h"

typedef struct {
    word limb[WORDS + 1];
} comb_signs;

typedef struct {
    word index;    /* into one comb's table */
    word negative; /* 0 or 1 */
} comb_digit;

/* The signs of the n terms of k | 1, for 255 <= n <= 288 and k < 2^255. */
static inline void comb_recode(comb_signs *r, const scalar *k, unsigned n) {
    UNROLL for (int i = 0; i < WORDS; i++) {
        r->limb[i] = words_window(k->limb, i * WORD_BITS + 1);
    }
    r->limb[WORDS] = 0;
    r->limb[(n - 1) / WORD_BITS] |= (word)1 << ((n - 1) % WORD_BITS);
}

/* The same for a multiplier of B, which is reduced, and made odd by adding L if need be. */
static inline void comb_recode_base(comb_signs *r, const scalar *k, unsigned n) {
    scalar odd;
    words_add(odd.limb, k->limb, group_order.limb, WORDS);
    words_select(odd.limb, k->limb, WORDS, mask_from_bit(k->limb[0] & 1));
    comb_recode(r, &odd, n);
}

/* What comb number `comb` reads when its lowest tooth is `offset` bits into its part. */
INLINE comb_digit comb_read(const comb_signs *signs, unsigned comb, unsigned offset, unsigned teeth,
                            unsigned spacing) {
    word bits = 0;
    UNROLL for (unsigned tooth = 0; tooth < teeth; tooth++) {
        bits |= (word)words_bit(signs->limb, (comb * teeth + tooth) * spacing + offset) << tooth;
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): every comb has at least two teeth. */
    word negative = (bits >> (teeth - 1)) ^ 1;
    return (comb_digit){(bits ^ mask_from_bit(negative)) & ((1u << (teeth - 1)) - 1), negative};
}

#define comb_mul_base      PER_FIELD(comb_mul_base)
#define comb_mul_base_from PER_FIELD(comb_mul_base_from)

/* r = [k]B for a reduced k, in constant time. */
void comb_mul_base(point *r, const scalar *k);

/* The same, where r holds the identity on entry, in coordinates of the caller's choice. */
void comb_mul_base_from(point *r, const scalar *k);

/* The same, from the identity as (0 : z : z : 0), so that a random z hides every coordinate. */
static inline void comb_mul_base_randomised(point *r, const scalar *k, uint8_t z[32]) {
    z[0] |= 2; /* neither 0 nor p */
    point_identity(r);
    fe_from_bytes(&r->xyz.z, z);
    r->xyz.y = r->xyz.z;
    comb_mul_base_from(r, k);
}

#endif
