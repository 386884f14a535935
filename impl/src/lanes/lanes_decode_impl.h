/* Decodes one point in each lane, by the formulas of curve/point_codec_impl.h. */
#ifndef EDLAB_LANES_DECODE_IMPL_H
#define EDLAB_LANES_DECODE_IMPL_H

#include "../field/power_chain.h"
#include "lanes_point_impl.h"

/* Two chains of squarings can run side by side, each filling the other's waits for its carries. */
#define CHAINS 2

/* Tight. */
typedef struct {
    lanes_fe x, y;
} lanes_decoded;

/* a[c] = a[c]^((p - 5) / 8), tight, for each chain. */
LANES_FUNCTION void lanes_pow_p58(lanes_fe *a, int chains) {
    lanes_fe saved[POWER_SLOTS][CHAINS];
    for (int c = 0; c < chains; c++) {
        saved[0][c] = a[c];
    }
    for (const power_step *step = power_chain; step < power_chain + POWER_STEPS; step++) {
        for (int n = 0; n < step->squarings * chains; n++) {
            lanes_fe_square(&a[n & (chains - 1)], &a[n & (chains - 1)]);
        }
        for (int c = 0; c < chains; c++) {
            lanes_fe_mul_tight(&a[c], &a[c], &saved[step->factor_slot][c]);
            saved[step->result_slot][c] = a[c];
        }
    }
}

/* u = y^2 - 1 and v = d y^2 + 1, tight. */
LANES_FUNCTION void lanes_begin_decoding(lanes_fe *u, lanes_fe *v, const lanes_fe *y) {
    lanes_fe_splat(v, &curve_d);
    lanes_fe_mul_tight(u, y, y);
    lanes_fe_mul_tight(v, v, u);
    EACH_LIMB(i) {
        u->limb[i] += TIGHT_BIAS(i) - (i == 0);
    }
    lanes_fe_carry(u, u);
    v->limb[0] += 1;
    lanes_fe_carry(v, v);
}

/* Turns u, which is in x, into the root of u / v whose low bit is `sign`. Overwrites v. Bit i of
 * the result is set if lane i has no root. */
LANES_FUNCTION unsigned lanes_finish_decoding(lanes_fe *x, lanes_fe *v, const lanes_fe *power,
                                              const lanes *sign) {
    lanes direct, rotated, words[4];
    lanes_fe u = *x, other;
    lanes_fe_mul_tight(x, &u, power);
    lanes_fe_mul_tight(v, v, x);
    lanes_fe_mul_tight(v, v, x);
    lanes_fe_add_sub_tight(v, &other, v, &u);
    lanes_fe_mask_if_zero(&direct, &other);
    lanes_fe_mask_if_zero(&rotated, v);

    lanes_fe_splat(&other, &field_sqrt_minus_one);
    lanes_fe_mul_tight(&other, &other, x);
    EACH_LIMB(i) {
        x->limb[i] ^= rotated & (x->limb[i] ^ other.limb[i]);
    }
    lanes_fe_pack(words, x);
    const lanes wrong_sign = 0 - ((words[0] & 1) ^ *sign);
    EACH_LIMB(i) {
        x->limb[i] = lanes_negate(x->limb[i], wrong_sign, TIGHT_BIAS(i));
    }
    lanes_fe_carry(x, x);
    direct |= rotated;
    return lanes_clear_in(&direct);
}

/* Decodes chains * LANES encodings, for chains <= CHAINS. Bit i of the result is set if encoding i
 * is not a point. Its lane then holds field elements that mean nothing. */
LANES_FUNCTION unsigned lanes_decode(lanes_decoded *r, const uint8_t *const *encodings,
                                     int chains) {
    lanes_fe v[CHAINS], power[CHAINS];
    lanes sign[CHAINS];
    unsigned bad = 0;
    for (int c = 0; c < chains; c++) {
        lanes words[4];
        void *places[LANES];
        for (int i = 0; i < LANES; i++) {
            places[i] = (void *)encodings[c * LANES + i];
        }
        lanes_gather(words, places, 0);
        lanes_fe_unpack(&r[c].y, words);
        sign[c] = words[3] >> 63;
        lanes_begin_decoding(&r[c].x, &v[c], &r[c].y);
        lanes_fe_mul_tight(&power[c], &r[c].x, &v[c]);
    }
    lanes_pow_p58(power, chains);
    for (int c = 0; c < chains; c++) {
        bad |= lanes_finish_decoding(&r[c].x, &v[c], &power[c], &sign[c]) << c * LANES;
    }
    return bad;
}

/* The three values are tight. */
LANES_FUNCTION void lanes_affine_from_decoded(lanes_affine *r, const lanes_decoded *p) {
    lanes_fe constant;
    lanes_fe_splat(&constant, &field_half);
    lanes_fe_add_sub(&r->sum, &r->difference, &p->y, &p->x);
    lanes_fe_mul_tight(&r->sum, &r->sum, &constant);
    lanes_fe_mul_tight(&r->difference, &r->difference, &constant);
    lanes_fe_splat(&constant, &curve_d);
    lanes_fe_mul_tight(&r->product, &p->x, &p->y);
    lanes_fe_mul_tight(&r->product, &r->product, &constant);
}

#endif
