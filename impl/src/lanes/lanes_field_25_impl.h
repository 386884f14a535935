/* The vector field of x86-64 in the ten limbs of field_25.c, with the same bounds for tight and
 * loose.
 *
 * The largest column of a square is 124.5 times the square of a 26-bit limb: below 2^59.1 for a
 * tight element, and below 2^62.2 for a loose one. The limbs of COLUMN_BIAS, which is 2^36 p, lie
 * between 2^60.9 and 2^62. */
#ifndef EDLAB_LANES_FIELD_25_IMPL_H
#define EDLAB_LANES_FIELD_25_IMPL_H

#include "lanes_field.h"

/* Two chains of carries run at once, so that each fills the other's waits: one out of limbs 0, 1,
 * 2, 3, 4, 5 and the other out of limbs 5, 6, 7, 8, 9, 0.
 *
 * A carry out of a full column is below 2^38.1. Limb 5 has been masked when it gains limb 4's
 * carry, and limb 0 when it gains 19 times limb 9's, so they stay below 2^42.4. Their second
 * carries, into limbs 6 and 1, are therefore below 2^17, and a tight limb has 2^19 to spare. */
LANES_INLINE void lanes_fe_carry(lanes_fe *r, const lanes_fe *a) {
    lanes column[10];
    EACH_LIMB(i) {
        column[i] = a->limb[i];
    }
    UNROLL for (int step = 0; step < 12; step++) {
        int i = (step / 2 + 5 * (step % 2)) % 10;
        lanes carry = column[i] >> LIMB_BITS(i);
        column[i] &= LIMB_MASK(i);
        if (i == 9) {
            /* 2^255 = 19 = 1 + 2 + 16. The carry is too wide for lanes_mul. */
            lanes twice = carry + carry;
            LANES_PIN(twice);
            carry += twice + (carry << 4);
        }
        column[(i + 1) % 10] += carry;
    }
    UNROLL for (int i = 0; i < 10; i++) {
        r->limb[i] = column[i];
    }
    CHECK(lanes_within(r, TIGHT));
}

LANES_INLINE void lanes_fe_settle(lanes_fe *r) {
    (void)r;
}

/* As in field_25.c, a_i b_j goes to column (i + j) mod 10. It counts twice if i and
 * j are both odd, and 19 times if i + j >= 10, for which `wrapped` holds 19 b. Both factors fit the
 * 32 bits that lanes_mul reads, since 19 times a loose limb is below 58.2 * 2^26.
 *
 * The work goes row by row. The empty assembly makes each row read b and `wrapped` from memory
 * again, so that the ten columns can stay in registers. */
LANES_FUNCTION void lanes_fe_mul(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    CHECK(lanes_within(a, LOOSE) && lanes_within(b, LOOSE));
    lanes_fe columns;
    lanes *column = columns.limb, wrapped[10], nineteen = lanes_splat(19);
    LANES_PIN(nineteen);
    UNROLL for (int j = 0; j < 10; j++) {
        column[j] = lanes_mul(a->limb[0], b->limb[j]);
        if (j > 0) {
            wrapped[j] = lanes_mul(b->limb[j], nineteen);
        }
        LANES_PIN(column[j]);
    }
    UNROLL for (int i = 1; i < 10; i++) {
        __asm__ volatile("" : "+m"(wrapped), "+r"(b));
        lanes once = a->limb[i], twice = once + once;
        UNROLL for (int j = 0; j < 10; j++) {
            column[(i + j) % 10] +=
                lanes_mul(i & j & 1 ? twice : once, i + j < 10 ? b->limb[j] : wrapped[j]);
            LANES_PIN(column[(i + j) % 10]);
        }
    }
    lanes_fe_carry(r, &columns);
}

/* Only the products with i <= j are taken, so those with i < j count twice
 * as much as in lanes_fe_mul. scaled[n] is 2^n a_i, and i + j >= 10 implies j >= 5. */
LANES_INLINE void lanes_fe_square_columns(lanes_fe *r, const lanes_fe *a) {
    CHECK(lanes_within(a, LOOSE));
    lanes column[10], wrapped[10], nineteen = lanes_splat(19);
    LANES_PIN(nineteen);
    UNROLL for (int j = 0; j < 10; j++) {
        column[j] = lanes_splat(0);
    }
    UNROLL for (int j = 5; j < 10; j++) {
        wrapped[j] = lanes_mul(a->limb[j], nineteen);
    }
    UNROLL for (int i = 0; i < 10; i++) {
        __asm__ volatile("" : "+m"(wrapped), "+r"(a));
        lanes scaled[3] = {a->limb[i]};
        scaled[1] = scaled[0] + scaled[0];
        LANES_PIN(scaled[1]);
        scaled[2] = scaled[1] + scaled[1];
        UNROLL for (int j = i; j < 10; j++) {
            column[(i + j) % 10] +=
                lanes_mul(scaled[(i < j) + (i & j & 1)], i + j < 10 ? a->limb[j] : wrapped[j]);
            LANES_PIN(column[(i + j) % 10]);
        }
    }
    EACH_LIMB(i) {
        r->limb[i] = column[i];
    }
}

#endif
