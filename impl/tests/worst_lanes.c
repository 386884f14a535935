/* The vector formulas keep every operand within its contract, in the worst case.
 *
 * Between field operations the formulas only add, subtract and move limbs, so their extremes are
 * where each operand is 0 or its bound. Here each field operation asserts what it needs, and
 * returns one of those two in each lane, by a coin. No limb depends on more than eight coins, and
 * ROUNDS draws every combination many times. PLANTED_BIAS makes a bias too small, which must be
 * caught. */
#define X86_BACKEND(name) worst_##name
#define EDLAB_CHECKED
#define LANES 4
#include "lanes/lanes.h"

#include <stdlib.h>

#define ROUNDS 20000

#ifdef LANES_IFMA
/* The most that the low half of a product of such factors can be. A square's columns then grow with
 * its limbs, as they do with ten limbs. */
LANES_FUNCTION void add_largest_low(lanes *sum, const lanes *a, const lanes *b) {
    for (int i = 0; i < LANES; i++) {
        (*sum)[i] += (*a)[i] && (*b)[i] ? ((word)1 << 52) - 1 : 0;
    }
}
#undef lanes_add_low
#define lanes_add_low(sum, a, b) add_largest_low(&(sum), &(a), &(b))
#endif

#include "lanes/lanes_field_impl.h"

static word coin(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return 0 - (state >> 63);
}

LANES_FUNCTION void clear_some_lanes(lanes_fe *r) {
    for (int lane = 0; lane < LANES; lane++) {
        word keep = coin();
        for (int i = 0; i < LANES_LIMBS; i++) {
            r->limb[i][lane] &= keep;
        }
    }
}

LANES_FUNCTION void extreme(lanes_fe *r, lanes_bound bound) {
    for (int i = 0; i < LANES_LIMBS; i++) {
        r->limb[i] = lanes_splat(LANES_BOUND(i, bound));
    }
    clear_some_lanes(r);
}

LANES_FUNCTION void worst_carry(lanes_fe *r, const lanes_fe *a) {
    for (int i = 0; i < LANES_LIMBS * LANES; i++) {
        CHECK(a->limb[i / LANES][i % LANES] >> 63 == 0);
    }
    extreme(r, TIGHT);
}

LANES_FUNCTION void worst_mul(lanes_fe *r, const lanes_fe *a, const lanes_fe *b, lanes_bound to) {
    CHECK(lanes_within(a, LOOSE) && lanes_within(b, LOOSE));
    extreme(r, to);
}

LANES_FUNCTION void worst_columns(lanes_fe *r, const lanes_fe *a) {
    lanes_fe_square_columns(r, a);
    clear_some_lanes(r);
}

LANES_FUNCTION void worst_add_sub(lanes_fe *sum, lanes_fe *difference, const lanes_fe *a,
                                  const lanes_fe *b, lanes_bound to) {
    CHECK(lanes_within(a, PRODUCT) && lanes_within(b, PRODUCT));
    extreme(sum, to);
    extreme(difference, to);
}

#define lanes_fe_carry              worst_carry
#define lanes_fe_square_columns     worst_columns
#define lanes_fe_mul(...)           worst_mul(__VA_ARGS__, PRODUCT)
#define lanes_fe_mul_tight(...)     worst_mul(__VA_ARGS__, TIGHT)
#define lanes_fe_add_sub(...)       worst_add_sub(__VA_ARGS__, LOOSE)
#define lanes_fe_add_sub_tight(...) worst_add_sub(__VA_ARGS__, TIGHT)
#ifdef LANES_IFMA
#define lanes_fe_settle(r) worst_carry(r, r)
#endif
#ifdef PLANTED_BIAS
#undef COLUMN_BIAS
#define COLUMN_BIAS(i) (PRIME_LIMB(i) << (LIMBS_PER_WORD == 1 ? 8 : 33))
#endif

#include "lanes/lanes_parallel_impl.h"

LANES_FUNCTION void extreme_point(lanes_point *p) {
    extreme(&p->x, PRODUCT);
    extreme(&p->y, PRODUCT);
    extreme(&p->z, PRODUCT);
    extreme(&p->t, PRODUCT);
}

LANES_FUNCTION void one_point_in_each_lane(void) {
    lanes_point p;
    lanes_cached q;
    lanes_decoded decoded;
    lanes_fe tight, v;
    const lanes mask = {coin(), coin(), coin(), coin()}, sign = mask & 1;
    extreme(&decoded.y, TIGHT);
    extreme(&tight, TIGHT);
    lanes_begin_decoding(&decoded.x, &v, &decoded.y);
    lanes_finish_decoding(&decoded.x, &v, &tight, &sign);
    lanes_affine_from_decoded(&q.head, &decoded);
    lanes_point_from_affine(&p, &q.head);
    extreme_point(&p);
    lanes_affine_negate(&q.head, &mask);
    lanes_point_add_affine(&p, &q.head, &p.z);
    lanes_point_cache(&q, &p, &tight);
    extreme_point(&p);
    lanes_affine_negate(&q.head, &mask);
    lanes_point_add_cached(&p, &q);
    lanes_point_double(&p, true);
}

LANES_FUNCTION void one_point_across_the_lanes(void) {
    parallel_point p;
    parallel_addend q;
    point_affine entry;
    lanes_fe scales;
    for (int i = 0; i < WORDS; i++) {
        entry.sum.limb[i] = entry.difference.limb[i] = entry.product.limb[i] =
            i ? entry.sum.limb[0] : coin();
    }
    extreme(&p.coordinates, PRODUCT);
    extreme(&q.factors, LOOSE);
    extreme(&scales, TIGHT);
    parallel_add(&p, &q);
    parallel_double(&p);
    parallel_add_affine(&p, &entry, coin() & 1);
    parallel_to_addend(&q, &p, &scales);
    CHECK(lanes_within(&q.factors, TIGHT));
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) {
        one_point_in_each_lane();
        one_point_across_the_lanes();
    }
    return EXIT_SUCCESS;
}
