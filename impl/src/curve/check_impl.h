/* The group equation of one signature, for any backend.
 *
 * With half-size scalars, nearly all the time goes into two functions, which the backend defines
 * before it includes this template:
 *
 *     static unsigned decode_two(point points[2], const uint8_t *const encodings[2]);
 *     static void sum_four_vartime(point points[2], window_term terms[4]);
 *
 * The first does what point_decode_many does. The second sets points[0] to the sum of the terms.
 * The first two terms are multiples of the two points, which have Z = 1, and the other two come
 * with their tables. Without half-size scalars it defines one, which does what
 * window_double_mul_vartime does:
 *
 *     static void sum_two_vartime(point *p, const scalar *s, const scalar *h);
 */
#include "curve.h"
#include "half_size.h"

#if HAVE_HALF_SIZE

/* With u h = v modulo 8L, the equation times u is [u S]B - [v]A - [u]R = 0, whose scalars need half
 * the doublings (Antipa et al., 2005; Pornin, 2020). 8L is the order of the whole curve, and u is
 * odd and below L, so this is equivalent to the original with or without the cofactor. */
edlab_reason BACKEND(curve_check_vartime)(const equation *claim, bool cofactored) {
    point points[2];
    unsigned bad = decode_two(points, (const uint8_t *[]){claim->key, claim->r});
    if (bad) {
        return bad & 1 ? EDLAB_REASON_KEY_OFF_CURVE : EDLAB_REASON_R_OFF_CURVE;
    }
    fraction h;
    scalar low = {{0}};
    half_size_vartime(&h, &claim->h);
    scalar_mul_add(&low, &h.denominator, &claim->s, &low);
    const scalar high = {{low.limb[2], low.limb[3]}};
    low.limb[2] = low.limb[3] = 0;

    window_term terms[4] = {
        {.k = &h.numerator, .subtract = !h.negative},
        {.k = &h.denominator, .subtract = true},
        {.k = &low, .affine = base_multiples},
        {.k = &high, .affine = base_high_multiples},
    };
    sum_four_vartime(points, terms);
    return judge_difference(points, cofactored);
}

#else

edlab_reason BACKEND(curve_check_vartime)(const equation *claim, bool cofactored) {
    point p;
    if (!point_decode(&p, claim->key)) {
        return EDLAB_REASON_KEY_OFF_CURVE;
    }
    sum_two_vartime(&p, &claim->s, &claim->h);
    return curve_compare_vartime(&p, claim->r, cofactored);
}

#endif
