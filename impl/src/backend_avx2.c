/* The AVX2 backend: the long runs of point operations in four lanes, over the ADX backend. */
#define X86_BACKEND(name) edlab_avx2_##name
#define LANES             4
#include "x86/operations.h"

#if HAVE_AVX2
#include "lanes/lanes_parallel_impl.h"

/* These two call the sums of lanes_parallel_impl.h. */
#include "curve/check_impl.h"
#include "curve/check_prepared_impl.h"

#if !VERIFY_ONLY
#include "lanes/lanes_comb_impl.h"
#include "lanes/lanes_each_impl.h"
#include "lanes/lanes_pippenger_impl.h"
#include "lanes/lanes_sha512_impl.h"
#endif
#endif
