/* LANES field elements at once: the contract that every vector field meets. Limb i of every element
 * shares one vector. All is constant time, and any output may alias any input.
 *
 * IFMA reads only 52 bits of a limb, so even a sum of two carried elements must be carried again
 * before it is multiplied. Its products therefore stay uncarried until they have been added. One
 * more word than in field/field.h lets the same formulas serve both layouts:
 *
 *               meaning                    ten limbs of 25.5 bits    five of 51, with IFMA
 *   loose       can be multiplied          <= (3 + 1/16) radix       < 2^52
 *   product     can be added, subtracted   <= (1 + 1/64) radix       <= 2^10 (2^51 - 19)
 *   tight       both, and 2p - a is loose  <= (1 + 1/64) radix       <= 2^51 + 2^18
 *
 * Two multiples of p, limb by limb, keep differences positive. PRODUCT_BIAS is at least any
 * product, and COLUMN_BIAS at least the columns of two squares of tight elements. It stays below
 * 2^63 when it gains three of those, or the square of a settled sum of two products. */
#ifndef EDLAB_LANES_FIELD_H
#define EDLAB_LANES_FIELD_H

#include "../field/limbs.h"
#include "lanes.h"

typedef enum { TIGHT, LOOSE, PRODUCT } lanes_bound;

#ifdef LANES_IFMA
#define LIMBS_PER_WORD 1
#define LANES_BOUND(i, bound)                                                                      \
    ((bound) == PRODUCT ? PRODUCT_BIAS(0)                                                          \
     : (bound) == LOOSE ? ((lane)1 << 52) - 1                                                      \
                        : LIMB_BOUND(i, true))
#define PRODUCT_BIAS(i) (PRIME_LIMB(i) << 10)
#define COLUMN_BIAS(i)  (PRIME_LIMB(i) << 11)
#define LANES_MUL       LANES_INLINE
#else
#define LIMBS_PER_WORD        2
#define LANES_BOUND(i, bound) LIMB_BOUND(i, (bound) != LOOSE)
#define PRODUCT_BIAS(i)       (2 * PRIME_LIMB(i))
#define COLUMN_BIAS(i)        (PRIME_LIMB(i) << 36)
#define LANES_MUL             LANES_FUNCTION
#endif

#define LANES_LIMBS  (5 * LIMBS_PER_WORD)
#define EACH_LIMB(i) UNROLL for (int(i) = 0; (i) < LANES_LIMBS; (i)++)

typedef struct {
    lanes limb[LANES_LIMBS];
} lanes_fe;

#ifdef EDLAB_CHECKED
LANES_FUNCTION bool lanes_within(const lanes_fe *a, lanes_bound bound) {
    for (int i = 0; i < LANES_LIMBS * LANES; i++) {
        if (a->limb[i / LANES][i % LANES] > LANES_BOUND(i / LANES, bound)) {
            return false;
        }
    }
    return true;
}
#endif

/* r = a b, a product, for loose a and b. */
LANES_MUL void lanes_fe_mul(lanes_fe *r, const lanes_fe *a, const lanes_fe *b);

/* r = a^2 for a loose a, as columns: limbs of up to 64 bits that have not been carried. */
LANES_INLINE void lanes_fe_square_columns(lanes_fe *r, const lanes_fe *a);

/* r = a, tight, for limbs below 2^63. */
LANES_INLINE void lanes_fe_carry(lanes_fe *r, const lanes_fe *a);

/* Makes a product tight, and the sum or difference of two products loose. It is a carry with IFMA,
 * and otherwise nothing. */
LANES_INLINE void lanes_fe_settle(lanes_fe *r);

#endif
