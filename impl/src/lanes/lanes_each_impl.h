/* Verifies one signature in each lane. Each gets its own verdict, with or without the cofactor.
 *
 * A lane checks the half-size equation of curve/check_impl.h, [u S]B - [v]A - [u]R = 0. All lanes
 * must double and add at the same times, so u and v are cut into fixed signed windows, in which a
 * zero digit adds the identity. [u S]B is the wide comb of curve/comb.h, whose few doublings are
 * the last of the sum's. Variable time. */
#ifndef EDLAB_LANES_EACH_IMPL_H
#define EDLAB_LANES_EACH_IMPL_H

#include "../curve/comb.h"
#include "../curve/half_size.h"
#include "../curve/operations.h"
#include "lanes_decode_impl.h"

#define EACH_WIDTH   4
#define EACH_ENTRIES (1 << (EACH_WIDTH - 1))

/* One term of the sum in each lane: [k]P or its negative. */
typedef struct {
    lanes_row multiples[EACH_ENTRIES + 1][LANES]; /* [j]P, cached */
    lanes k[WORDS + 1];                           /* the last word is zero */
    lanes subtract;                               /* a mask */
} each_term;

LANES_FUNCTION void fill_multiples(each_term *term, const lanes_decoded *p) {
    lanes_affine step;
    lanes_point multiple;
    lanes_cached cached;
    lanes_fe two_d;
    lanes_fe_splat(&two_d, &curve_2d);
    lanes_affine_from_decoded(&step, p);
    lanes_point_from_affine(&multiple, &step);
    for (int i = 0; i < LANES; i++) {
        /* Y + X = Y - X = 1, and 2 Z = 2. */
        term->multiples[0][i] = (lanes_row){.words = {[0] = 1, [5] = 1, [15] = 2}};
    }
    for (int j = 1; j <= EACH_ENTRIES; j++) {
        void *places[LANES];
        for (int i = 0; i < LANES; i++) {
            places[i] = &term->multiples[j][i];
        }
        if (j > 1) {
            lanes_point_add_affine(&multiple, &step, &multiple.z);
        }
        lanes_point_cache(&cached, &multiple, &two_d);
        lanes_store_rows(places, &cached, ROW_WORDS);
    }
}

/* Fills the tables of A and of R. Bit i of the result is set if either is no point in lane i. */
LANES_FUNCTION unsigned decode_terms(each_term terms[2], const equation *claims, size_t count) {
    lanes_decoded decoded[2];
    const uint8_t *encodings[2 * LANES];
    for (size_t i = 0; i < LANES; i++) {
        encodings[i] = claims[i < count ? i : 0].key;
        encodings[LANES + i] = claims[i < count ? i : 0].r;
    }
    unsigned bad = lanes_decode(decoded, encodings, 2);
    fill_multiples(&terms[0], &decoded[0]);
    fill_multiples(&terms[1], &decoded[1]);
    return bad | bad >> LANES;
}

/* sum += the term's multiple for the window at `position`. */
LANES_FUNCTION void add_window_vartime(lanes_point *sum, const each_term *term, int position) {
    void *places[LANES];
    lanes_cached addend;
    _Static_assert(64 % EACH_WIDTH == 0, "a window lies within one word");
    const int before = position - 1;
    lanes bits = term->k[position / 64] >> position % 64 << 1;
    if (before >= 0) {
        bits |= term->k[before / 64] >> before % 64 & 1;
    }
    lanes negative, size;
    lanes_signed_window(&size, &negative, &bits, EACH_WIDTH);
    negative ^= term->subtract;
    UNROLL for (int i = 0; i < LANES; i++) {
        places[i] = (void *)&term->multiples[size[i]][i];
    }
    lanes_load_rows(&addend, places);
    lanes_affine_negate(&addend.head, &negative);
    lanes_point_add_cached(sum, &addend);
}

/* sum += what one comb for B reads at `offset`. */
LANES_FUNCTION void add_comb_vartime(lanes_point *sum, const comb_signs signs[LANES], unsigned comb,
                                     unsigned offset) {
    void *places[LANES];
    lanes negative = {0};
    lanes_affine addend;
    for (int i = 0; i < LANES; i++) {
        comb_digit digit = comb_read(&signs[i], comb, offset, WIDE_COMB_TEETH, WIDE_COMB_SPACING);
        places[i] = (void *)&base_wide_comb[(comb << (WIDE_COMB_TEETH - 1)) + digit.index];
        negative[i] = 0 - digit.negative;
    }
    lanes_affine_load(&addend, places, &negative);
    lanes_point_add_affine(sum, &addend, &sum->z);
}

/* Sets the scalars. A spare lane adds up some points, and its result is dropped. Returns the length
 * of the longest u or v. */
LANES_FUNCTION int halve_claims_vartime(each_term terms[2], comb_signs signs[LANES],
                                        const equation *claims, size_t count) {
    fraction h[LANES] = {0};
    void *places[LANES];
    int longest = 128;
    for (size_t i = 0; i < LANES; i++) {
        scalar s = {{0}};
        if (i < count) {
            half_size_vartime(&h[i], &claims[i].h);
            scalar_mul_add(&s, &h[i].denominator, &claims[i].s, &s);
        }
        comb_recode_base(&signs[i], &s, WIDE_COMB_COUNT * WIDE_COMB_TEETH * WIDE_COMB_SPACING);
        int length = words_length_vartime(h[i].numerator.limb, WORDS);
        longest = length > longest ? length : longest;
        places[i] = &h[i];
        terms[0].subtract[i] = (lane)h[i].negative - 1;
        terms[1].subtract[i] = ~(lane)0;
    }
    lanes_gather(terms[0].k, places, offsetof(fraction, numerator));
    lanes_gather(terms[1].k, places, offsetof(fraction, denominator));
    terms[0].k[WORDS] = terms[1].k[WORDS] = lanes_splat(0);
    return longest;
}

/* Bit i of the result is set if lane i is not the identity or, if `cofactored`, not of small order.
 * The tests are those of curve/point_impl.h. Overwrites p. */
LANES_FUNCTION unsigned judge_lanes(lanes_point *p, bool cofactored) {
    lanes holds;
    if (cofactored) {
        lanes_point_double(p, true);
    } else {
        lanes_fe_add_sub_tight(&p->x, &p->t, &p->y, &p->z);
    }
    lanes_fe_mask_if_zero(&holds, &p->t);
    return lanes_clear_in(&holds);
}

LANES_TARGET unsigned BACKEND(check_each_vartime)(const equation *claims, size_t count,
                                                  bool cofactored) {
    each_term terms[2];
    comb_signs signs[LANES];
    const int length = halve_claims_vartime(terms, signs, claims, count);
    const unsigned refused = decode_terms(terms, claims, count);

    lanes_point sum = {0};
    lanes_fe_set(&sum.y, 1);
    lanes_fe_set(&sum.z, 1);
    /* Signed digits reach one bit above the scalar, so the top window holds bit `length`. */
    for (int position = length - length % EACH_WIDTH;; position--) {
        if (position % EACH_WIDTH == 0) {
            add_window_vartime(&sum, &terms[0], position);
            if (position <= 128) {
                add_window_vartime(&sum, &terms[1], position);
            }
        }
        for (unsigned comb = 0; comb < WIDE_COMB_COUNT && position < WIDE_COMB_SPACING; comb++) {
            add_comb_vartime(&sum, signs, comb, (unsigned)position);
        }
        if (position == 0) {
            break;
        }
        lanes_point_double(&sum, position % EACH_WIDTH == 1 || position <= WIDE_COMB_SPACING);
    }
    return (refused | judge_lanes(&sum, cofactored)) & ((1u << count) - 1);
}

#endif
