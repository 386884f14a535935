/* Field operations that are the same over every backend. */
#include "divsteps.h"
#include "field.h"
#include "limbs.h"
#include "power_chain.h"

#ifdef EDLAB_CHECKED
static bool within_bounds(const fe *a, bool tight) {
#if FE_LIMBS == WORDS
    static const uint256 limit = {{W(1 << 11), W(0), W(0), W(0x8000000000000000)}};
    return !tight || HAVE_UMAAL_FIELD || words_compare_vartime(a->limb, limit.limb, WORDS) < 0;
#else
    for (int i = 0; i < FE_LIMBS; i++) {
        if (a->limb[i] > LIMB_BOUND(i, tight)) {
            return false;
        }
    }
    return true;
#endif
}

bool fe_is_tight(const fe *a) {
    return within_bounds(a, true);
}

bool fe_is_loose(const fe *a) {
    return within_bounds(a, false);
}
#endif

void fe_set(fe *r, word value) {
    r->limb[0] = value;
    UNROLL for (int i = 1; i < FE_LIMBS; i++) {
        r->limb[i] = 0;
    }
}

void fe_from_bytes(fe *r, const uint8_t bytes[32]) {
    uint256 packed;
    words_load(packed.limb, bytes, WORDS);
    packed.limb[WORDS - 1] &= ~(word)0 >> 1;
    fe_unpack(r, &packed);
}

void fe_to_bytes(uint8_t bytes[32], const fe *a) {
    uint256 packed;
    fe_pack(&packed, a);
    words_store(bytes, packed.limb, WORDS);
}

void fe_negate(fe *r, const fe *a) {
    fe zero;
    fe_set(&zero, 0);
    fe_sub_loose(r, &zero, a);
    fe_carry(r, r);
}

word fe_mask_if_zero(const fe *a) {
    uint256 packed;
    fe_pack(&packed, a);
    word any = 0;
    for (int i = 0; i < WORDS; i++) {
        any |= packed.limb[i];
    }
    return mask_if_zero(any);
}

word fe_parity(const fe *a) {
    uint256 packed;
    fe_pack(&packed, a);
    return packed.limb[0] & 1;
}

INLINE void follow_power_chain(fe *r, const fe *a, int count) {
    fe saved[POWER_SLOTS][FE_POW_MAX], running[FE_POW_MAX];
    for (int i = 0; i < count; i++) {
        running[i] = saved[0][i] = a[i];
    }
    for (const power_step *step = power_chain; step < power_chain + POWER_STEPS; step++) {
        for (int n = 0; n < step->squarings; n++) {
            UNROLL for (int i = 0; i < count; i++) {
                fe_square(&running[i], &running[i]);
            }
        }
        UNROLL for (int i = 0; i < count; i++) {
            fe_mul(&r[i], &running[i], &saved[step->factor_slot][i]);
            running[i] = saved[step->result_slot][i] = r[i];
        }
    }
}

void fe_pow_p58(fe *r, const fe *a, int count) {
    CHECK(1 <= count && count <= FE_POW_MAX);
    if (FE_POW_MAX > 1 && count > 1) {
        follow_power_chain(r, a, FE_POW_MAX);
    } else {
        follow_power_chain(r, a, 1);
    }
}

void fe_invert(fe *r, const fe *a) {
#if HAVE_DIVSTEPS
    uint256 packed;
    fe_pack(&packed, a);
    divsteps_invert(&packed);
    fe_unpack(r, &packed);
#else
    /* Fermat: p - 2 = 8 (p - 5) / 8 + 3. */
    fe t;
    fe_pow_p58(&t, a, 1);
    fe_square(&t, &t);
    fe_square(&t, &t);
    fe_mul(&t, &t, a);
    fe_square(&t, &t);
    fe_mul(r, &t, a);
#endif
}
