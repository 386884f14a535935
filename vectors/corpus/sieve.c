/* Dismiss, many at a time, the h whose continued fraction against L has no huge quotient.
 *
 * This is Lehmer's method with nearest quotients, in doubles. A round takes steps on the two
 * numbers' approximations, and then applies their cofactors to the limbs, which is exact. It takes
 * no step that would bring a cofactor to 2^24, so a larger quotient holds its lane up for good.
 * Rounding may hold up another lane too, which costs only time. */
#include "records.h"

enum { ROUNDS = 7, STEPS = 10 };

typedef double reals __attribute__((vector_size(8 * LANES)));

typedef struct {
    reals limbs[SCALAR_LIMBS];
    reals value, of[2]; /* `value` is about of[0] a + of[1] b, for the a and b of this round. */
} row;

#define NEAREST(x) ((x) + 0x1.8p52 - 0x1.8p52)
#define RADIX      ((double)(1 << LIMB))

/* The carries leave signed limbs, so no leading bits cancel in the sum. */
INLINE void normalise(row *r, int number) {
    UNROLL for (int i = 0; i + 1 < SCALAR_LIMBS; i++) {
        const reals carry = NEAREST(r->limbs[i] * (1 / RADIX));
        r->limbs[i] -= carry * RADIX;
        r->limbs[i + 1] += carry;
    }
    r->value = r->of[0] = r->of[1] = (reals){0};
    r->of[number] += 1;
    UNROLL for (int i = SCALAR_LIMBS - 1; i >= 0; i--) {
        r->value = r->value * RADIX + r->limbs[i];
    }
}

INLINE void step(row *r, const row *by) {
    reals quotient = NEAREST(r->value / by->value);
    const reals u = r->of[0] - quotient * by->of[0], v = r->of[1] - quotient * by->of[1];
    quotient = (reals)((signed_lanes)quotient & (u * u + v * v < 0x1p48));
    r->value -= quotient * by->value;
    r->of[0] -= quotient * by->of[0];
    r->of[1] -= quotient * by->of[1];
}

INLINE void apply_cofactors(row pair[2]) {
    UNROLL for (int i = 0; i < SCALAR_LIMBS; i++) {
        const reals a = pair[0].limbs[i], b = pair[1].limbs[i];
        pair[0].limbs[i] = pair[0].of[0] * a + pair[0].of[1] * b;
        pair[1].limbs[i] = pair[1].of[0] * a + pair[1].of[1] * b;
    }
    normalise(&pair[0], 0);
    normalise(&pair[1], 1);
}

void sieve(signed_lanes held_up[GROUPS], signed_lanes h[GROUPS][HASH_LIMBS]) {
    row pairs[GROUPS][2];
    for (int g = 0; g < GROUPS; g++) {
        UNROLL for (int i = 0; i < SCALAR_LIMBS; i++) {
            pairs[g][0].limbs[i] = (reals){0} + (double)limb_of(&group_order, i);
            pairs[g][1].limbs[i] = __builtin_convertvector(h[g][i], reals);
        }
        pairs[g][0].limbs[SCALAR_LIMBS - 1] += RADIX; /* Bit 252 of L. */
        normalise(&pairs[g][0], 0);
        normalise(&pairs[g][1], 1);
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < STEPS; i++) {
            for (int g = 0; g < GROUPS; g++) {
                step(&pairs[g][i % 2], &pairs[g][1 - i % 2]);
            }
        }
        for (int g = 0; g < GROUPS; g++) {
            apply_cofactors(pairs[g]);
        }
    }
    for (int g = 0; g < GROUPS; g++) {
        const reals a = pairs[g][0].value, b = pairs[g][1].value;
        held_up[g] = (a * a > 0x1p248) & (b * b > 0x1p248);
    }
}
