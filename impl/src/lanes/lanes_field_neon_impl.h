/* The field of lanes_field_25_impl.h, which derives its formulas and bounds, for NEON.
 *
 * The ten columns of two lanes fill ten registers, so each function does two lanes at a time. A
 * multiplication reads its factors from half-size registers, and adds its product for nothing. */
#ifndef EDLAB_LANES_FIELD_NEON_IMPL_H
#define EDLAB_LANES_FIELD_NEON_IMPL_H

#include "lanes_field.h"

/* Half h of r = the columns, carried in two chains. */
LANES_INLINE void pair_carry(lanes_fe *r, int h, pair column[10]) {
    UNROLL for (int step = 0; step < 12; step++) {
        int i = (step / 2 + 5 * (step % 2)) % 10;
        if (i == 9) {
            pair carry = {0}, sixteen_times;
            PAIR_ADD_SHIFTED(carry, column[9], 25);
            PAIR_SHIFT_LEFT(sixteen_times, carry, 4);
            PAIR_ADD_SHIFTED(column[0], sixteen_times, 3);
            column[0] += carry + sixteen_times;
        } else if (i % 2) {
            PAIR_ADD_SHIFTED(column[i + 1], column[i], 25);
        } else {
            PAIR_ADD_SHIFTED(column[i + 1], column[i], 26);
        }
        column[i] &= LIMB_MASK(i);
    }
    EACH_LIMB(i) {
        HALF(r->limb[i], h) = column[i];
    }
}

LANES_INLINE void lanes_fe_carry(lanes_fe *r, const lanes_fe *a) {
    for (int h = 0; h < 2; h++) {
        pair column[10];
        EACH_LIMB(i) {
            column[i] = HALF(a->limb[i], h);
        }
        pair_carry(r, h, column);
    }
    CHECK(lanes_within(r, TIGHT));
}

LANES_INLINE void lanes_fe_settle(lanes_fe *r) {
    (void)r;
}

/* b_j wraps round from row 10 - j on, so it is multiplied by 19 there, in place. */
LANES_FUNCTION void lanes_fe_mul(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    CHECK(lanes_within(a, LOOSE) && lanes_within(b, LOOSE));
    for (int h = 0; h < 2; h++) {
        pair column[10];
        narrow_pair factor[10];
        EACH_LIMB(j) {
            factor[j] = pair_narrow(HALF(b->limb[j], h));
        }
        EACH_LIMB(i) {
            narrow_pair row = pair_narrow(HALF(a->limb[i], h));
            if (i > 0) {
                factor[10 - i] = pair_scale(factor[10 - i], (narrow_pair){19, 19});
            }
            UNROLL for (int j = 0; j < 10; j += 2) {
                pair_mul_add(&column[(i + j) % 10], row, factor[j], i == 0);
            }
            row = i % 2 ? row + row : row;
            UNROLL for (int j = 1; j < 10; j += 2) {
                pair_mul_add(&column[(i + j) % 10], row, factor[j], i == 0);
            }
        }
        pair_carry(r, h, column);
    }
    CHECK(lanes_within(r, TIGHT));
}

/* The columns of the square of half h. */
LANES_INLINE void pair_square(pair column[10], const lanes_fe *a, int h) {
    narrow_pair factor[10], wrapped[10];
    EACH_LIMB(j) {
        factor[j] = pair_narrow(HALF(a->limb[j], h));
    }
    EACH_LIMB(i) {
        const narrow_pair twice = factor[i] + factor[i];
        const narrow_pair scaled[3] = {factor[i], twice, twice + twice};
        if (1 <= i && i <= 5) {
            wrapped[10 - i] = pair_scale(factor[10 - i], (narrow_pair){19, 19});
        }
        UNROLL for (int j = i; j < 10; j++) {
            pair_mul_add(&column[(i + j) % 10], scaled[(i < j) + (i & j & 1)],
                         i + j < 10 ? factor[j] : wrapped[j], i == 0);
        }
    }
}

LANES_INLINE void lanes_fe_square_columns(lanes_fe *r, const lanes_fe *a) {
    CHECK(lanes_within(a, LOOSE));
    for (int h = 0; h < 2; h++) {
        pair column[10];
        pair_square(column, a, h);
        EACH_LIMB(i) {
            HALF(r->limb[i], h) = column[i];
        }
    }
}

#endif
