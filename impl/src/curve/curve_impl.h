/* The curve operations behind key generation, signing and single verification, except for the
 * check of the equation itself, which is in check_impl.h. */
#include "comb.h"
#include "curve.h"
#include "half_size.h"
#include "window.h"

#if !VERIFY_ONLY
void BACKEND(curve_mul_base)(uint8_t encoding[32], const scalar *k) {
    point p;
    comb_mul_base(&p, k);
    point_encode(encoding, &p);
}
#endif

bool BACKEND(curve_contains)(const uint8_t encoding[32]) {
    point p;
    return point_decode(&p, encoding);
}

NOINLINE edlab_reason curve_compare_vartime(point *p, const uint8_t r[32], bool cofactored) {
#if PROFILE_LARGE
    /* An honest signature ends here, after an inversion, which is cheaper than a square root.
     * Z = 0, which only a fault gives, would encode as zero bytes. */
    uint8_t encoding[32];
    point_encode(encoding, p);
    if (mask_if_equal_32(encoding, r) & ~fe_mask_if_zero(&p->xyz.z)) {
        return EDLAB_REASON_NONE;
    }
#endif
    point claimed;
    if (!point_decode(&claimed, r)) {
        return EDLAB_REASON_R_OFF_CURVE;
    }
    point_negate(&claimed);
    point_add(p, p, &claimed);
    return judge_difference(p, cofactored);
}

#if HAVE_HALF_SIZE

/* The two functions that check_impl.h asks for, one field operation at a time. */
static unsigned decode_two(point points[2], const uint8_t *const encodings[2]) {
    return point_decode_many(points, encodings, 2);
}

static void sum_four_vartime(point points[2], window_term terms[4]) {
    point_cached multiples[2][WINDOW_ENTRIES];
    for (int i = 0; i < 2; i++) {
        window_multiples(multiples[i], &points[i]);
        terms[i].cached = multiples[i];
    }
    window_sum_vartime(points, terms, 4);
    terms[0].cached = terms[1].cached = NULL;
}

#else
#define sum_two_vartime window_double_mul_vartime
#endif
