/* The constant-time comb with one comb in each of four lanes. The large profile's combs have a
 * spacing of one, so there are no doublings, and the four sums are added at the end. */
#ifndef EDLAB_LANES_COMB_IMPL_H
#define EDLAB_LANES_COMB_IMPL_H

#include "../curve/comb.h"
#include "lanes_point_impl.h"

_Static_assert(LANES == 4 && COMB_COUNT % LANES == 0 && COMB_SPACING == 1, "the comb's shape");

/* The entries of four combs, from number `first` on. */
LANES_FUNCTION void lanes_comb_select(lanes_affine *r, const comb_signs *signs, unsigned first) {
    point_affine entries[LANES];
    void *from[LANES];

    /* comb_read, in each lane. With a spacing of one, the four digits are adjacent bits.
     * A digit whose top bit is clear is minus the entry with all its signs reversed: `negative` is
     * then 0 - 1, a full mask, which complements the index. */
    word bits;
    words_load(&bits, (const uint8_t *)signs + first * COMB_TEETH / 8, 1);
    lanes digits = lanes_splat(bits >> first * COMB_TEETH % 8) >> (lanes){0, 1, 2, 3} * COMB_TEETH;
    lanes negative = (digits >> (COMB_TEETH - 1) & 1) - 1;
    LANES_PIN(negative);
    const lanes indices = (digits ^ negative) & (COMB_ENTRIES - 1);

    UNROLL for (unsigned i = 0; i < LANES; i++) {
        lanes_comb_scan(&entries[i], base_comb + (first + i) * COMB_ENTRIES, (word)indices[i]);
        from[i] = &entries[i];
    }
    lanes_affine_load(r, from, &negative);
}

/* sums[i] = the sum of the entries of combs i, i + 4, i + 8 and so on. */
LANES_FUNCTION void lanes_comb_sums(point sums[LANES], const scalar *k) {
    comb_signs signs;
    lanes_affine entry;
    lanes_point sum;
    comb_recode_base(&signs, k, COMB_COUNT * COMB_TEETH);
    lanes_comb_select(&entry, &signs, 0);
    lanes_point_from_affine(&sum, &entry);
    for (unsigned first = LANES; first < COMB_COUNT; first += LANES) {
        lanes_comb_select(&entry, &signs, first);
        lanes_point_add_affine(&sum, &entry, &sum.z);
    }
    lanes_point_store(sums, &sum);
    lanes_clear_registers();
}

void BACKEND(curve_mul_base)(uint8_t encoding[32], const scalar *k) {
    point sums[LANES];
    point_cached half;
    point_completed whole;
    lanes_comb_sums(sums, k);
    point_add(&sums[0], &sums[0], &sums[1]);
    point_add(&sums[2], &sums[2], &sums[3]);
    point_cache(&half, &sums[2]);
    point_add_cached(&whole, &sums[0], &half, false);
    point_project(&sums[0].xyz, &whole); /* encoding does not read T */
    point_encode(encoding, &sums[0]);
}

#endif
