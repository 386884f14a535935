/* One point across four lanes, as (X, Y, Z, T), for verification.
 *
 * An addition or a doubling is two rounds of four independent products (Hisil, Wong, Carter and
 * Dawson, 2008, section 4), so each round is one vector multiplication. The letters A to H are
 * derived at the head of curve/point_impl.h. Below, a row of four values lists lanes 0 to 3.
 *
 * The first round differs between adding and doubling, and leads to E, F, G and H. The second round
 * is the same for both:
 *
 *     left        E      G      G      E
 *     right       F      H      F      H
 *     product     X      Y      Z      T
 *
 * The words tight, loose and product are those of lanes_field.h. */
#ifndef EDLAB_LANES_PARALLEL_IMPL_H
#define EDLAB_LANES_PARALLEL_IMPL_H

#include "../curve/curve.h"
#include "../curve/half_size.h"
#include "../curve/window.h"
#include "lanes_decode_impl.h"

/* In a mask, a lane that is chosen. */
#define ALL ~(lane)0

/* (X, Y, Z, T), a product. */
typedef struct {
    lanes_fe coordinates;
} parallel_point;

/* (Y - X, Y + X, 2Z, 2dT), in any scale. Loose. */
typedef struct {
    lanes_fe factors;
} parallel_addend;

static const uint256 one = {{1}}, two = {{2}}, zero = {{0}};

/* r = (a, b, c, d), each below 2^255. */
LANES_INLINE void parallel_load(lanes_fe *r, const uint256 *a, const uint256 *b, const uint256 *c,
                                const uint256 *d) {
    void *const from[4] = {(void *)a, (void *)b, (void *)c, (void *)d};
    lanes_fe_load(r, from, 0);
}

LANES_INLINE void parallel_store(point *r, const parallel_point *p) {
    void *const to[4] = {&r->xyz.x, &r->xyz.y, &r->xyz.z, &r->t};
    lanes_fe_store(to, 0, &p->coordinates);
}

/* r = (Y - X, Y + X, Z, T) times the factors, lane by lane.
 *
 *     p, with lane 0 negated                -X       Y        Z      T
 *     neighbours swapped, lanes 0 and 1      Y       X        0      0
 *     their sum                              Y - X   Y + X    Z      T
 */
LANES_INLINE void parallel_first_round(lanes_fe *r, const parallel_point *p,
                                       const lanes_fe *factors) {
    const lanes only_x = {ALL, 0, 0, 0}, x_and_y = {ALL, ALL, 0, 0};
    EACH_LIMB(i) {
        lanes limb = p->coordinates.limb[i];
        r->limb[i] =
            lanes_negate(limb, only_x, PRODUCT_BIAS(i)) + (lanes_swap_neighbours(limb) & x_and_y);
    }
    lanes_fe_settle(r);
    lanes_fe_mul(r, r, factors);
}

/* p += q. D comes before C because Z comes before T.
 *
 *     products of the first round            A       B       D       C
 *
 *     neighbours swapped                     B       A       C       D
 *     A and C negated                       -A       B       D      -C
 *     their sum                              E       H       G       F
 */
LANES_FUNCTION void parallel_add(parallel_point *p, const parallel_addend *q) {
    enum { E, H, G, F }; /* their lanes in `sums` */
    const lanes a_and_c = {ALL, 0, 0, ALL};
    lanes_fe sums, left, right;
    parallel_first_round(&sums, p, &q->factors);
    EACH_LIMB(i) {
        lanes products = sums.limb[i];
        sums.limb[i] =
            lanes_swap_neighbours(products) + lanes_negate(products, a_and_c, PRODUCT_BIAS(i));
    }
    lanes_fe_settle(&sums);
    EACH_LIMB(i) {
        left.limb[i] = lanes_pick(sums.limb[i], E, G, G, E);
        right.limb[i] = lanes_pick(sums.limb[i], F, H, F, H);
    }
    lanes_fe_mul(&p->coordinates, &left, &right);
}

/* p = [2]p. The first round is a squaring, since E = 2 X Y = (X + Y)^2 - H.
 *
 * E and F each combine three squares, which would exceed the loose bound. So all four letters are
 * formed from the 64-bit columns of the squares, and carried once. Subtraction is by complement,
 * ~x = -x - 1, and a later row puts the missing ones back.
 *
 *     columns of the squares          X^2          Y^2      Z^2          (X + Y)^2
 *     `xy_squares`                    X^2          Y^2      X^2          Y^2
 *
 *     those, neighbours swapped       Y^2          X^2      Y^2          X^2
 *     those, X^2 complemented        -X^2 - 1      Y^2     -X^2 - 1      Y^2
 *     their sum, `g_and_h`            G - 1        H        G - 1        H
 *
 *     that, upper half complemented   G - 1        H       -G           -H - 1
 *     the columns, weighed            0            0        2 Z^2        (X + Y)^2
 *     `missing_ones`                  1            0        0            1
 *     their sum                       G            H        F            E
 *
 * A column of that sum may be negative, so COLUMN_BIAS is added. */
LANES_FUNCTION void parallel_double(parallel_point *p) {
    enum { X, Y };       /* their lanes in p, and those of their squares in `column` */
    enum { G, H, F, E }; /* their lanes in `sums` */
    const lanes x_lanes = {ALL, 0, ALL, 0}, upper_half = {0, 0, ALL, ALL};
    const lanes missing_ones = {1, 0, 0, 1};
    lanes_fe left, right, columns;
    lanes *column = columns.limb;
    EACH_LIMB(i) {
        lanes limb = p->coordinates.limb[i], xy = lanes_pick(limb, X, Y, X, Y);
        lanes x_plus_y = xy + lanes_swap_neighbours(xy);
        left.limb[i] = lanes_replace_last(limb, x_plus_y);
    }
    lanes_fe_settle(&left);
    lanes_fe_square_columns(&columns, &left);
    EACH_LIMB(i) {
        lanes xy_squares = lanes_pick(column[i], X, Y, X, Y);
        lanes g_and_h = lanes_swap_neighbours(xy_squares) + (xy_squares ^ x_lanes);
        column[i] = (g_and_h ^ upper_half) + lanes_weigh_upper_half(column[i]) +
                    (missing_ones + COLUMN_BIAS(i));
    }
    lanes_fe_carry(&right, &columns);
    EACH_LIMB(i) {
        lanes sums = right.limb[i];
        left.limb[i] = lanes_pick(sums, E, G, G, E);
        right.limb[i] = lanes_pick(sums, F, H, F, H);
    }
    lanes_fe_mul(&p->coordinates, &left, &right);
}

/* p += q or p -= q. A table entry is an addend with Z = 1, scaled by one half, so its third factor
 * is 1. Negating a point negates X and T: the first two factors change places, and the last changes
 * sign. */
LANES_FUNCTION void parallel_add_affine(parallel_point *p, const point_affine *q, bool subtract) {
    const uint256 *const factors[2] = {&q->difference, &q->sum};
    const lanes t_if_subtracting = {0, 0, 0, 0 - (lane)subtract};
    parallel_addend addend;
    parallel_load(&addend.factors, factors[subtract], factors[!subtract], &one, &q->product);
    EACH_LIMB(i) {
        addend.factors.limb[i] =
            lanes_negate(addend.factors.limb[i], t_if_subtracting, TIGHT_BIAS(i));
    }
    parallel_add(p, &addend);
}

/* A first round with the factors (1, 1, 2, 2d) turns a point into an addend, which is tight. */
LANES_FUNCTION void parallel_to_addend(parallel_addend *r, const parallel_point *p,
                                       const lanes_fe *scales) {
    parallel_first_round(&r->factors, p, scales);
    lanes_fe_settle(&r->factors);
}

/* table[i] = [2i + 1]p, then its negative, for a p with Z = 1. */
LANES_FUNCTION void parallel_multiples(parallel_addend table[WINDOW_ENTRIES][2], const point *p) {
    const lanes only_t = {0, 0, 0, ALL};
    uint256 x, y, t;
    lanes_fe scales;
    parallel_point multiple, doubled;
    parallel_addend step;
    fe_pack(&x, &p->xyz.x);
    fe_pack(&y, &p->xyz.y);
    fe_pack(&t, &p->t);
    parallel_load(&multiple.coordinates, &x, &y, &one, &t);
    parallel_load(&scales, &one, &one, &two, &curve_2d);
    doubled = multiple;
    parallel_double(&doubled);
    parallel_to_addend(&step, &doubled, &scales);
    for (int entry = 0; entry < WINDOW_ENTRIES; entry++) {
        if (entry > 0) {
            parallel_add(&multiple, &step);
        }
        parallel_to_addend(&table[entry][0], &multiple, &scales);
        EACH_LIMB(i) {
            lanes swapped = lanes_pick(table[entry][0].factors.limb[i], 1, 0, 2, 3);
            table[entry][1].factors.limb[i] = lanes_negate(swapped, only_t, TIGHT_BIAS(i));
        }
    }
}

#if HAVE_HALF_SIZE
/* The decoding that curve/check_impl.h asks for. It is a chain of squarings, each of which waits
 * for the last, and only with IFMA is that wait shorter in the lanes. */
LANES_FUNCTION unsigned decode_two(point points[2], const uint8_t *const encodings[2]) {
#ifdef LANES_IFMA
    lanes_decoded decoded;
    point spare;
    const uint8_t *const padded[4] = {encodings[0], encodings[1], encodings[0], encodings[1]};
    void *const to[4] = {&points[0], &points[1], &spare, &spare};
    unsigned bad = lanes_decode(&decoded, padded, 1);
    lanes_fe_store(to, offsetof(point, xyz.x), &decoded.x);
    lanes_fe_store(to, offsetof(point, xyz.y), &decoded.y);
    for (int i = 0; i < 2; i++) {
        fe_set(&points[i].xyz.z, 1);
        fe_mul(&points[i].t, &points[i].xyz.x, &points[i].xyz.y);
    }
    return bad & 3;
#else
    return point_decode_many(points, encodings, 2);
#endif
}
#endif

/* points[0] = the sum of the terms. Half are multiples of the points, and half come with tables. */
#define OWN_POINTS (HAVE_HALF_SIZE ? 2 : 1)
LANES_FUNCTION void parallel_sum_vartime(point points[OWN_POINTS],
                                         window_term terms[2 * OWN_POINTS]) {
    parallel_addend multiples[OWN_POINTS][WINDOW_ENTRIES][2];
    parallel_point sum;
    UNROLL for (int i = 0; i < OWN_POINTS; i++) {
        parallel_multiples(multiples[i], &points[i]);
    }
    parallel_load(&sum.coordinates, &zero, &one, &one, &zero);
    for (int position = window_begin_vartime(terms, 2 * OWN_POINTS); position >= 0; position--) {
        for (int i = 0; i < 2 * OWN_POINTS; i++) {
            if (terms[i].position != position) {
                continue;
            }
            window_digit digit = window_take_vartime(&terms[i]);
            if (i < OWN_POINTS) {
                parallel_add(&sum, &multiples[i][digit.index][digit.subtract]);
            } else {
                parallel_add_affine(&sum, &terms[i].affine[digit.index], digit.subtract);
            }
        }
        if (position > 0) {
            parallel_double(&sum);
        }
    }
    parallel_store(points, &sum);
}

/* The sum that curve/check_impl.h asks for. */
#if HAVE_HALF_SIZE
#define sum_four_vartime parallel_sum_vartime
#else
static void sum_two_vartime(point *p, const scalar *s, const scalar *h) {
    window_term terms[2] = {{.k = h, .subtract = true}, {.k = s, .affine = base_multiples}};
    parallel_sum_vartime(p, terms);
}
#endif

/* The sum that curve/check_prepared_impl.h asks for. */
LANES_FUNCTION void run_steps_vartime(point *r, const comb_step *steps, size_t count) {
    parallel_point sum;
    parallel_load(&sum.coordinates, &zero, &one, &one, &zero);
    for (const comb_step *step = steps; step < steps + count; step++) {
        if (step->entry) {
            parallel_add_affine(&sum, step->entry, step->subtract);
        } else {
            parallel_double(&sum);
        }
    }
    parallel_store(r, &sum);
}

#endif
