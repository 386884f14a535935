/* The vector field in five limbs of 51 bits, for AVX-512 IFMA.
 *
 * IFMA splits the product of two limbs at bit 52. The low half of a_i b_j goes to column i + j. The
 * high half goes to the next column, where it counts twice, since 2^52 is twice the radix. Columns
 * 5 to 9 then fold onto columns 0 to 4 by 2^255 = 19.
 *
 * In units of 2^52, which no half reaches, column k is below min(k + 1, 9 - k) + 2 min(k, 10 - k).
 * The largest after folding is column 0, below 1 + 19 (4 + 2 * 5) = 267, or 2^60.1 in all. For
 * tight factors a high half is below 0.26, and the same sum is below 127, or 2^59. */
#ifndef EDLAB_LANES_FIELD_51_IMPL_H
#define EDLAB_LANES_FIELD_51_IMPL_H

#include "lanes_field.h"

/* A carry is at most 2^12, and 19 times that is below 2^17. */
LANES_INLINE void lanes_fe_carry(lanes_fe *r, const lanes_fe *a) {
    const lanes nineteen = lanes_splat(19);
    lanes carry = {0};
    EACH_LIMB(i) {
        lanes limb = a->limb[i];
        r->limb[i] = (limb & LIMB_MASK(i)) + carry;
        carry = limb >> 51;
    }
    lanes_add_low(r->limb[0], carry, nineteen);
    CHECK(lanes_within(r, TIGHT));
}

LANES_INLINE void lanes_fe_settle(lanes_fe *r) {
    lanes_fe_carry(r, r);
}

/* `sum` gains the low or the high halves of the a_i b_j with i + j = k and j - i >= `least`. */
LANES_INLINE void add_halves(lanes *sum, bool high, const lanes_fe *a, const lanes_fe *b, int k,
                             int least) {
    EACH_LIMB(i) {
        int j = k - i;
        if (0 <= j && j < 5 && j - i >= least && high) {
            lanes_add_high(*sum, a->limb[i], b->limb[j]);
        } else if (0 <= j && j < 5 && j - i >= least) {
            lanes_add_low(*sum, a->limb[i], b->limb[j]);
        }
    }
}

enum { LOW_HALVES, HIGH_HALVES };
enum { ALL_PAIRS = -4, ABOVE_DIAGONAL = 1 };

/* The fold is shared with the doubling of the high halves: with z for column k + 5,
 * 19 z + 2 high + low = 16 z + 2 (z + high) + z + low. */
LANES_INLINE void lanes_fe_mul(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    CHECK(lanes_within(a, LOOSE) && lanes_within(b, LOOSE));
    lanes column[10];
    UNROLL for (int n = 0; n < 10; n++) {
        int k = (n + 5) % 10;
        lanes low = {0}, high = {0};
        add_halves(&high, HIGH_HALVES, a, b, k - 1, ALL_PAIRS);
        add_halves(&low, LOW_HALVES, a, b, k, ALL_PAIRS);
        if (k < 5) {
            high += column[k + 5];
            low += column[k + 5] + (column[k + 5] << 4);
        }
        column[k] = low + high + high;
    }
    EACH_LIMB(k) {
        r->limb[k] = column[k];
    }
    CHECK(lanes_within(r, PRODUCT));
}

/* Only the products with i <= j are taken, and those with i < j count twice. So a half counts
 * once, twice or four times, and each kind has its own sum. */
LANES_INLINE void lanes_fe_square_columns(lanes_fe *r, const lanes_fe *a) {
    CHECK(lanes_within(a, LOOSE));
    lanes column[10];
    UNROLL for (int n = 0; n < 10; n++) {
        int k = (n + 5) % 10;
        lanes once = {0}, twice = {0}, fourfold = {0};
        add_halves(&fourfold, HIGH_HALVES, a, a, k - 1, ABOVE_DIAGONAL);
        add_halves(&twice, LOW_HALVES, a, a, k, ABOVE_DIAGONAL);
        if (k % 2) {
            lanes_add_high(twice, a->limb[k / 2], a->limb[k / 2]);
        } else {
            lanes_add_low(once, a->limb[k / 2], a->limb[k / 2]);
        }
        twice += fourfold + fourfold;
        if (k < 5) {
            twice += column[k + 5];
            once += column[k + 5] + (column[k + 5] << 4);
        }
        column[k] = once + twice + twice;
    }
    EACH_LIMB(k) {
        r->limb[k] = column[k];
    }
}

#endif
