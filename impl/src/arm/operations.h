/* Which operations the NEON backend has a version of. Their contracts are with their types, in
 * curve/operations.h. */
#ifndef EDLAB_ARM_OPERATIONS_H
#define EDLAB_ARM_OPERATIONS_H

#include "../curve/operations.h"

mul_base_operation edlab_neon_curve_mul_base;
check_operation edlab_neon_curve_check_vartime;
check_prepared_operation edlab_neon_curve_check_prepared_vartime;
check_batch_operation edlab_neon_pippenger_check_vartime;
work_size_operation edlab_neon_pippenger_work_size;

/* Only on AArch64, since signatures side by side need half-size scalars. */
check_each_operation edlab_neon_check_each_vartime;
hash_each_operation edlab_neon_hash_each;

#endif
