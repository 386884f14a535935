/* A test of the eight lanes on the processor at hand, which is run before their first batch. */
#ifndef EDLAB_LANES_SELF_CHECK_IMPL_H
#define EDLAB_LANES_SELF_CHECK_IMPL_H

#include "../x86/operations.h"
#include "lanes_pippenger_impl.h"

#define CHECK_TERMS (CHAINS * LANES)

static void arbitrary_scalar(scalar *r, size_t index) {
    scalar_reduce(r, (const uint8_t *)&sha512_round_constants[index]);
}

/* The points are [a_i]B, made by the AVX2 backend, so the sum of the [k_i a_i]B is known. */
bool BACKEND(passes_self_check)(void) {
    static const scalar zero = {{0}};
    _Alignas(64) uint8_t work[8704];
    uint8_t encodings[CHECK_TERMS][32];
    batch_term terms[CHECK_TERMS + 1];
    scalar a, sum = zero;
    for (size_t i = 0; i < CHECK_TERMS; i++) {
        arbitrary_scalar(&a, i);
        arbitrary_scalar(&terms[i].k, CHECK_TERMS + i);
        edlab_avx2_curve_mul_base(encodings[i], &a);
        terms[i].encoding = encodings[i];
        scalar_mul_add(&sum, &terms[i].k, &a, &sum);
    }
    scalar_sub(&terms[CHECK_TERMS].k, &zero, &sum);
    if (BACKEND(pippenger_work_size)(CHECK_TERMS) > sizeof work ||
        !BACKEND(pippenger_check_vartime)(terms, CHECK_TERMS, work)) {
        return false;
    }
    terms[0].k.limb[0] ^= 1;
    return !BACKEND(pippenger_check_vartime)(terms, CHECK_TERMS, work);
}

#endif
