/* The AVX-512F backend: batches in eight lanes. No secret comes here: valgrind cannot follow. */
#define X86_BACKEND(name) edlab_avx512_##name
#define LANES             8
#include "x86/operations.h"

#if HAVE_AVX512 && !VERIFY_ONLY
#include "lanes/lanes_each_impl.h"
#include "lanes/lanes_pippenger_impl.h"
#include "lanes/lanes_self_check_impl.h"
#include "lanes/lanes_sha512_impl.h"
#endif
