/* All of the field but its products, for both layouts of field/limbs.h. */
#include "field/limbs.h"
#include "field/worst_case.h"

#if FE_LIMBS != WORDS

void fe_unpack(fe *r, const uint256 *a) {
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        r->limb[i] = words_window(a->limb, LIMB_POSITION(i)) & LIMB_MASK(i);
    }
}

void fe_carry(fe *r, const fe *a) {
    CHECK(fe_is_loose(a));
    carry_once(r, a->limb);
}

void fe_pack(uint256 *r, const fe *a) {
    fe t;
    fe_carry(&t, a);
    /* Now t < 2p, and t >= p exactly if t + 19 reaches 2^255. */
    word carry = 19;
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        carry = (t.limb[i] + carry) >> LIMB_BITS(i);
    }
    carry = 19 & mask_from_bit(carry);
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        carry += t.limb[i];
        t.limb[i] = carry & LIMB_MASK(i);
        carry >>= LIMB_BITS(i);
    }
    /* Five limbs fill four words, and each word takes its bits from two of them. */
    UNROLL for (int i = 0; i < WORDS; i++) {
        int limb = i + i / 4, skipped = WORD_BITS * i - LIMB_POSITION(limb);
        r->limb[i] = t.limb[limb] >> skipped | t.limb[limb + 1] << (LIMB_BITS(limb) - skipped);
    }
}

void fe_add(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_tight(a) && fe_is_tight(b));
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        r->limb[i] = a->limb[i] + b->limb[i];
    }
    CHECK(mark_as_loose(r));
}

/* r = a + multiple p - b, where the multiple keeps every limb from going negative. */
INLINE void subtract(word r[FE_LIMBS], const fe *a, const fe *b, word multiple) {
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        r[i] = a->limb[i] + multiple * PRIME_LIMB(i) - b->limb[i];
    }
}

void fe_sub(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_tight(a) && fe_is_tight(b));
    subtract(r->limb, a, b, 2);
    CHECK(mark_as_loose(r));
}

void fe_sub_loose(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_loose(a) && fe_is_loose(b));
    word t[FE_LIMBS];
    subtract(t, a, b, 8);
    carry_once(r, t);
    CHECK(mark_as_loose(r));
}

#endif
