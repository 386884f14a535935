/* The NEON backend: the long runs of point operations in four lanes, over the portable field. */
#define LANES 4
#include "arm/operations.h"
#include "curve/half_size.h"

#if HAVE_NEON
#include "lanes/lanes_parallel_impl.h"

/* These two call the sums of lanes_parallel_impl.h. */
#include "curve/check_impl.h"
#include "curve/check_prepared_impl.h"

#if !VERIFY_ONLY
#include "lanes/lanes_comb_impl.h"
#include "lanes/lanes_pippenger_impl.h"
#if HAVE_HALF_SIZE
#include "lanes/lanes_each_impl.h"
#include "lanes/lanes_sha512_impl.h"
#endif
#endif
#endif
