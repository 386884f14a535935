/* The IFMA backend's batches, in eight lanes. No secret comes here: valgrind cannot follow. */
#define X86_BACKEND(name) edlab_ifma_##name
#define LANES             8
#define LANES_IFMA
#include "x86/operations.h"

#if HAVE_IFMA && !VERIFY_ONLY
#include "lanes/lanes_each_impl.h"
#include "lanes/lanes_pippenger_impl.h"
#include "lanes/lanes_self_check_impl.h"
#include "lanes/lanes_sha512_impl.h"
#endif
