/* The layouts whose limbs have spare bits: five of 51 bits in the backend of that name and with
 * IFMA, and otherwise ten of 26 and 25 bits in turn, which the other vector backends use too. */
#ifndef EDLAB_LIMBS_H
#define EDLAB_LIMBS_H

#include "field.h"

#ifdef LANES
#define LIMB_ONE UINT64_C(1)
#else
#define LIMB_ONE ((word)1)
#endif

#if (FIELD == 51 && !defined(LANES)) || defined(LANES_IFMA)
#define LIMB_BITS(i)         51
#define LIMB_POSITION(i)     (51 * (i))
#define LIMB_BOUND(i, tight) ((tight) ? (LIMB_ONE << 51) + (1 << 18) : LIMB_ONE << 53)
#else
#define LIMB_BITS(i)         (26 - ((i) & 1))
#define LIMB_POSITION(i)     ((51 * (i) + 1) / 2)
#define LIMB_BOUND(i, tight) ((LIMB_ONE << (LIMB_BITS(i) - 6)) * ((tight) ? 65 : 196))
#endif

#define LIMB_MASK(i)  ((LIMB_ONE << LIMB_BITS(i)) - 1)
#define PRIME_LIMB(i) ((i) == 0 ? LIMB_MASK(0) - 18 : LIMB_MASK(i))

#if FE_LIMBS != WORDS && !defined(LANES)
/* Any limbs become tight: 19 times a carry is below 2^18 with five limbs, and 2^12 with ten. */
INLINE void carry_once(fe *r, const word t[FE_LIMBS]) {
    word carry = 19 * (t[FE_LIMBS - 1] >> LIMB_BITS(FE_LIMBS - 1));
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        word next = t[i] >> LIMB_BITS(i);
        r->limb[i] = (t[i] & LIMB_MASK(i)) + carry;
        carry = next;
    }
    CHECK(fe_is_tight(r));
}
#endif

#endif
