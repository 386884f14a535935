/* The IFMA backend's single verification, with a point's coordinates in four lanes. */
#define X86_BACKEND(name) edlab_ifma_##name
#define LANES             4
#define LANES_IFMA
#include "x86/operations.h"

#if HAVE_IFMA
#include "lanes/lanes_parallel_impl.h"

/* These two call the sums of lanes_parallel_impl.h. */
#include "curve/check_impl.h"
#include "curve/check_prepared_impl.h"
#endif
