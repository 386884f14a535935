/* What is built on the vector fields of lanes_field.h. `fe` is the element of the field under them:
 * the ADX backend's on x86-64, and the portable one on Arm. */
#ifndef EDLAB_LANES_FIELD_IMPL_H
#define EDLAB_LANES_FIELD_IMPL_H

#include "lanes_field.h"

#if HAVE_NEON
#include "lanes_field_neon_impl.h"
#elif defined(LANES_IFMA)
#include "../x86/field_64_impl.h"
#include "lanes_field_51_impl.h"
#else
#include "../x86/field_64_impl.h"
#include "lanes_field_25_impl.h"
#endif

/* A limb, subtracted from `bias` in the lanes of the mask: ~x = -x - 1, so ~x + bias + 1 does it.
 */
#define lanes_negate(limb, mask, bias) (((limb) ^ (mask)) + ((mask) & ((bias) + 1)))
#define TIGHT_BIAS(i)                  (2 * PRIME_LIMB(i))

LANES_INLINE void lanes_fe_set(lanes_fe *r, lane value) {
    EACH_LIMB(i) {
        r->limb[i] = lanes_splat(i == 0 ? value : 0);
    }
}

/* r = the low 255 bits of four words, tight. */
LANES_INLINE void lanes_fe_unpack(lanes_fe *r, const lanes words[4]) {
    EACH_LIMB(i) {
        int index = LIMB_POSITION(i) / 64, shift = LIMB_POSITION(i) % 64;
        lanes limb = words[index] >> shift;
        if (shift + LIMB_BITS(i) > 64) {
            limb |= words[index + 1] << (64 - shift);
        }
        r->limb[i] = limb & LIMB_MASK(i);
    }
}

/* The four words of a product's representative below p. Folding the top limb first leaves a value v
 * below 2p, which is at least p exactly if v + 19 reaches 2^255. */
LANES_FUNCTION void lanes_fe_pack(lanes words[4], const lanes_fe *a) {
    CHECK(lanes_within(a, PRODUCT));
    const int top = LANES_LIMBS - 1;
    const lanes nineteen = lanes_splat(19);
    lanes_fe v = *a;
    v.limb[0] += lanes_mul(v.limb[top] >> LIMB_BITS(top), nineteen);
    v.limb[top] &= LIMB_MASK(top);
    lanes carry = nineteen, packed[4] = {{0}};
    EACH_LIMB(i) {
        carry = (carry + v.limb[i]) >> LIMB_BITS(i);
    }
    carry = (0 - carry) & nineteen;
    EACH_LIMB(i) {
        int index = LIMB_POSITION(i) / 64, shift = LIMB_POSITION(i) % 64;
        carry += v.limb[i];
        lanes limb = carry & LIMB_MASK(i);
        carry >>= LIMB_BITS(i);
        packed[index] |= limb << shift;
        if (shift + LIMB_BITS(i) > 64) {
            packed[index + 1] |= limb >> (64 - shift);
        }
    }
    UNROLL for (int i = 0; i < 4; i++) {
        words[i] = packed[i];
    }
}

/* Every lane takes a value below 2^255. */
LANES_FUNCTION void lanes_fe_splat(lanes_fe *r, const uint256 *a) {
    typedef lane aliasing_lane __attribute__((may_alias, aligned(WORD_BYTES)));
    lanes words[4];
    UNROLL for (int i = 0; i < 4; i++) {
        words[i] = lanes_splat(((const aliasing_lane *)a)[i]);
    }
    lanes_fe_unpack(r, words);
}

/* Lane i takes the low 255 bits at `offset` bytes into from[i]. */
LANES_INLINE void lanes_fe_load(lanes_fe *r, void *const from[LANES], size_t offset) {
    lanes words[4];
    lanes_gather(words, from, offset);
    lanes_fe_unpack(r, words);
}

/* Stores lane i of a product at `offset` bytes into to[i], as an fe below p. */
LANES_FUNCTION void lanes_fe_store(void *const to[LANES], size_t offset, const lanes_fe *a) {
    lanes words[4];
    lanes_fe_pack(words, a);
    lanes_scatter(to, offset, words);
#if FE_LIMBS != WORDS
    for (int i = 0; i < LANES; i++) {
        void *place = (char *)to[i] + offset;
        const uint256 packed = *(uint256 *)place;
        fe_unpack(place, &packed);
    }
#endif
}

/* sum = a + b and difference = a - b, loose, for products a and b. */
LANES_INLINE void lanes_fe_add_sub(lanes_fe *sum, lanes_fe *difference, const lanes_fe *a,
                                   const lanes_fe *b) {
    CHECK(lanes_within(a, PRODUCT) && lanes_within(b, PRODUCT));
    EACH_LIMB(i) {
        lanes x = a->limb[i], y = b->limb[i];
        sum->limb[i] = x + y;
        difference->limb[i] = x + PRODUCT_BIAS(i) - y;
    }
    lanes_fe_settle(sum);
    lanes_fe_settle(difference);
}

/* The same, tight, and not inlined. */
LANES_FUNCTION void lanes_fe_add_sub_tight(lanes_fe *sum, lanes_fe *difference, const lanes_fe *a,
                                           const lanes_fe *b) {
    lanes_fe_add_sub(sum, difference, a, b);
    lanes_fe_carry(sum, sum);
    lanes_fe_carry(difference, difference);
}

/* r = a b, tight, for loose a and b. */
LANES_FUNCTION void lanes_fe_mul_tight(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    lanes_fe_mul(r, a, b);
    lanes_fe_settle(r);
}

/* r = a^2, tight, for a loose a. */
LANES_INLINE void lanes_fe_square(lanes_fe *r, const lanes_fe *a) {
    lanes_fe columns;
    lanes_fe_square_columns(&columns, a);
    lanes_fe_carry(r, &columns);
}

/* A mask of the lanes in which a product is zero. */
LANES_FUNCTION void lanes_fe_mask_if_zero(lanes *r, const lanes_fe *a) {
    lanes words[4];
    lanes_fe_pack(words, a);
    *r = (lanes)((words[0] | words[1] | words[2] | words[3]) == 0);
}

/* Bit i of the result is set if lane i of the mask is clear. */
LANES_INLINE unsigned lanes_clear_in(const lanes *mask) {
    unsigned bits = 0;
    for (int i = 0; i < LANES; i++) {
        bits |= (unsigned)(~(*mask)[i] & 1) << i;
    }
    return bits;
}

#endif
