/* Gives the Python tests the vector field that LANES and LANES_IFMA choose. Elements come in as
 * limbs of 64 bits, lane by lane, and go out as those of the ADX backend. */
#define X86_BACKEND(name) shim_##name
#ifndef LANES
#define LANES 4
#endif
#include "lanes/lanes_field_impl.h"

typedef uint64_t limbs[LANES][LANES_LIMBS];

LANES_INLINE void from_limbs(lanes_fe *r, const limbs a) {
    for (int i = 0; i < LANES; i++) {
        for (int j = 0; j < LANES_LIMBS; j++) {
            r->limb[j][i] = a[i][j];
        }
    }
}

LANES_FUNCTION void store(fe *r, int stride, const lanes_fe *a) {
    void *places[LANES];
    for (int i = 0; i < LANES; i++) {
        places[i] = r + i * stride;
    }
    lanes_fe_store(places, 0, a);
}

/* For each lane: a b, a^2 and the carried a. */
LANES_TARGET void shim_lanes_products(fe r[LANES][3], const limbs a, const limbs b) {
    lanes_fe x, y, result;
    from_limbs(&x, a);
    from_limbs(&y, b);
    lanes_fe_mul(&result, &x, &y);
    store(&r[0][0], 3, &result);
    lanes_fe_square(&result, &x);
    store(&r[0][1], 3, &result);
    lanes_fe_carry(&result, &x);
    store(&r[0][2], 3, &result);
}

/* For each lane: a itself, a + b and a - b. */
LANES_TARGET void shim_lanes_sums(fe r[LANES][3], const limbs a, const limbs b) {
    lanes_fe x, y;
    from_limbs(&x, a);
    from_limbs(&y, b);
    store(&r[0][0], 3, &x);
    lanes_fe_add_sub_tight(&x, &y, &x, &y);
    store(&r[0][1], 3, &x);
    store(&r[0][2], 3, &y);
}

#include "lanes/lanes_point_impl.h"

/* For each lane: the sum of a point and a cached point, and then twice the point. */
LANES_TARGET void shim_lanes_formulas(fe r[LANES][8], const limbs p[4], const limbs q[4]) {
    lanes_point results[2];
    lanes_cached addend;
    for (int i = 0; i < 4; i++) {
        from_limbs((lanes_fe *)&results[0] + i, p[i]);
        from_limbs((lanes_fe *)&addend + i, q[i]);
    }
    results[1] = results[0];
    lanes_point_add_cached(&results[0], &addend);
    lanes_point_double(&results[1], true);
    for (int i = 0; i < 8; i++) {
        store(&r[0][i], 8, (lanes_fe *)results + i);
    }
}

#if LANES == 4
#include "lanes/lanes_parallel_impl.h"

/* The same for one point across the lanes. */
LANES_TARGET void shim_parallel_formulas(point r[2], const limbs p, const limbs q) {
    parallel_point sum;
    parallel_addend addend;
    from_limbs(&sum.coordinates, p);
    from_limbs(&addend.factors, q);
    parallel_point doubled = sum;
    parallel_add(&sum, &addend);
    parallel_double(&doubled);
    parallel_store(&r[0], &sum);
    parallel_store(&r[1], &doubled);
}
#endif
