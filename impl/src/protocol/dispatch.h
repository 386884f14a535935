/* The one place that chooses between the backends. Each dispatch_* name stands for the best version
 * of an operation of curve/operations.h on this processor. A build without the x86-64 backends
 * calls its one version directly. */
#ifndef EDLAB_DISPATCH_H
#define EDLAB_DISPATCH_H

#include "../arm/operations.h"
#include "../curve/half_size.h"
#include "../x86/operations.h"

/* On x86-64, each needs all that the one before it needs. */
typedef enum {
    BACKEND_PORTABLE = 1,
    BACKEND_ADX,
    BACKEND_AVX2,
    BACKEND_AVX512,
    BACKEND_IFMA,
    BACKEND_NEON
} backend;

/* The last backend that the processor can run. */
#define backend_current edlab_backend_current
backend backend_current(void);

/* The same, except that it stops at ADX if the vector multipliers would first have to wake up. */
#define backend_for_one_call edlab_backend_for_one_call
backend backend_for_one_call(void);

/* As for one call, except that it also stops at ADX where that verifies faster than AVX2. */
#define backend_for_one_check edlab_backend_for_one_check
backend backend_for_one_check(void);

/* The last backend, except that eight lanes count only once they have passed their self-check. */
#define backend_for_batches edlab_backend_for_batches
backend backend_for_batches(void);

#if TUNED_X86
#define ADX_OR_PORTABLE(name) (backend_current() >= BACKEND_ADX ? edlab_adx_##name : edlab_##name)
#else
#define ADX_OR_PORTABLE(name) edlab_##name
#endif
#if HAVE_AVX2
#define AVX2_OR(best, name, other) ((best) >= BACKEND_AVX2 ? edlab_avx2_##name : (other))
#else
#define AVX2_OR(best, name, other) other
#endif
#if HAVE_IFMA
#define IFMA_OR(best, name, other) ((best) >= BACKEND_IFMA ? edlab_ifma_##name : (other))
#else
#define IFMA_OR(best, name, other) other
#endif

/* For one call. No secret goes beyond AVX2, where valgrind could not follow it. */
#if HAVE_NEON
#define UP_TO_AVX2(best, name) edlab_neon_##name
#else
#define UP_TO_AVX2(best, name) AVX2_OR(best, name, ADX_OR_PORTABLE(name))
#endif
#define FOR_SECRETS(name) UP_TO_AVX2(backend_for_one_call(), name)
#define FOR_PUBLIC(name)                                                                           \
    IFMA_OR(backend_for_one_check(), name, UP_TO_AVX2(backend_for_one_check(), name))

#define dispatch_mul_base               FOR_SECRETS(curve_mul_base)
#define dispatch_contains               ADX_OR_PORTABLE(curve_contains)
#define dispatch_check_vartime          FOR_PUBLIC(curve_check_vartime)
#define dispatch_prepare_vartime        ADX_OR_PORTABLE(curve_prepare_vartime)
#define dispatch_check_prepared_vartime FOR_PUBLIC(curve_check_prepared_vartime)
#define dispatch_sha512_compress        AVX2_OR(backend_current(), sha512_compress, sha512_compress)

#if !VERIFY_ONLY

#define MAX_LANES (HAVE_AVX2 ? 8 : HAVE_NEON && HAVE_HALF_SIZE ? 4 : 1)

/* The operations of a batch, which must come from the same backend. With one lane, there is no
 * `check_each_vartime` or `hash_each`. */
typedef struct {
    check_batch_operation *check_sum_vartime;
    work_size_operation *work_size;
    check_each_operation *check_each_vartime;
    hash_each_operation *hash_each;
    check_operation *check_vartime;
    size_t lanes;
    size_t least_each; /* for fewer signatures, `check_vartime` on each is faster than the lanes */
    size_t least_sum;  /* for fewer, checking them apart is faster than one equation */
} batch_method;

#define VECTOR_BATCH(name, single)                                                                 \
    edlab_##name##_pippenger_check_vartime, edlab_##name##_pippenger_work_size,                    \
        edlab_##name##_check_each_vartime, edlab_##name##_hash_each,                               \
        edlab_##single##_curve_check_vartime

/* Vector Pippenger beats Bos-Coster at every size that is worth an equation. */
static inline batch_method dispatch_batch(void) {
#if HAVE_IFMA
    if (backend_for_batches() == BACKEND_IFMA) {
        return (batch_method){VECTOR_BATCH(ifma, ifma), .lanes = 8, .least_each = 4,
                              .least_sum = 17};
    }
#endif
#if HAVE_AVX512
    if (backend_for_batches() == BACKEND_AVX512) {
        return (batch_method){VECTOR_BATCH(avx512, avx2), .lanes = 8, .least_each = 5,
                              .least_sum = 11};
    }
#endif
#if HAVE_AVX2
    if (backend_for_batches() == BACKEND_AVX2) {
        return (batch_method){VECTOR_BATCH(avx2, avx2), .lanes = 4, .least_each = 4,
                              .least_sum = 13};
    }
#endif
#if HAVE_NEON && HAVE_HALF_SIZE
    return (batch_method){VECTOR_BATCH(neon, neon), .lanes = 4, .least_each = 4, .least_sum = 13};
#elif HAVE_NEON
    return (batch_method){
        .check_sum_vartime = edlab_neon_pippenger_check_vartime,
        .work_size = edlab_neon_pippenger_work_size,
        .check_vartime = edlab_neon_curve_check_vartime,
        .lanes = 1,
        .least_each = 2,
        .least_sum = 6,
    };
#else
    return (batch_method){
        .check_sum_vartime = ADX_OR_PORTABLE(bos_coster_check_vartime),
        .work_size = ADX_OR_PORTABLE(bos_coster_work_size),
        .check_vartime = ADX_OR_PORTABLE(curve_check_vartime),
        .lanes = 1,
        .least_each = 2,
        .least_sum = HAVE_HALF_SIZE ? 7 : 4,
    };
#endif
}
#endif

#endif
