/* Which operations each x86-64 backend has a version of. Their contracts are with their types, in
 * curve/operations.h. */
#ifndef EDLAB_X86_OPERATIONS_H
#define EDLAB_X86_OPERATIONS_H

#include "../curve/operations.h"

mul_base_operation edlab_adx_curve_mul_base;
contains_operation edlab_adx_curve_contains;
check_operation edlab_adx_curve_check_vartime;
prepare_operation edlab_adx_curve_prepare_vartime;
check_prepared_operation edlab_adx_curve_check_prepared_vartime;
check_batch_operation edlab_adx_bos_coster_check_vartime;
work_size_operation edlab_adx_bos_coster_work_size;

mul_base_operation edlab_avx2_curve_mul_base;
check_operation edlab_avx2_curve_check_vartime;
check_prepared_operation edlab_avx2_curve_check_prepared_vartime;
compress_operation edlab_avx2_sha512_compress;

check_operation edlab_ifma_curve_check_vartime;
check_prepared_operation edlab_ifma_curve_check_prepared_vartime;

/* Batches, in each of the three vector backends. */
check_batch_operation edlab_avx2_pippenger_check_vartime, edlab_avx512_pippenger_check_vartime,
    edlab_ifma_pippenger_check_vartime;
work_size_operation edlab_avx2_pippenger_work_size, edlab_avx512_pippenger_work_size,
    edlab_ifma_pippenger_work_size;
check_each_operation edlab_avx2_check_each_vartime, edlab_avx512_check_each_vartime,
    edlab_ifma_check_each_vartime;
hash_each_operation edlab_avx2_hash_each, edlab_avx512_hash_each, edlab_ifma_hash_each;

/* Whether the eight lanes accept a true batch equation and refuse a false one. */
bool edlab_avx512_passes_self_check(void), edlab_ifma_passes_self_check(void);

#endif
