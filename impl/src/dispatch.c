/* Detection of the processor. Its cached results and the caller's word on the load are the
 * library's only mutable globals. Threads that race to fill a cache all store the same value. */
#include "protocol/dispatch.h"

#if defined(EDLAB_BACKEND_ADX)
#define FORCED_BACKEND BACKEND_ADX
#elif defined(EDLAB_BACKEND_AVX2)
#define FORCED_BACKEND BACKEND_AVX2
#elif defined(EDLAB_BACKEND_AVX512)
#define FORCED_BACKEND BACKEND_AVX512
#elif defined(EDLAB_BACKEND_IFMA)
#define FORCED_BACKEND BACKEND_IFMA
#elif HAVE_NEON
#define FORCED_BACKEND BACKEND_NEON
#elif !TUNED_X86
#define FORCED_BACKEND BACKEND_PORTABLE
#endif

#ifdef FORCED_BACKEND

backend backend_current(void) {
    return FORCED_BACKEND;
}

backend backend_for_one_call(void) {
    return FORCED_BACKEND;
}

backend backend_for_one_check(void) {
    return FORCED_BACKEND;
}

backend backend_for_batches(void) {
    return FORCED_BACKEND;
}

void edlab_expect_steady_load(bool steady) {
    (void)steady;
}

#else

#include <cpuid.h>

#define YMM_STATE     0x06u
#define ZMM_STATE     0xe6u
#define HAS_SERIALIZE (1u << 14) /* in EDX of leaf 7 */

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* The registers that the operating system preserves. */
static unsigned enabled_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static backend detect(void) {
    unsigned eax, ebx, ecx, edx, basic, extended;
    if (!__get_cpuid(1, &eax, &ebx, &basic, &edx) ||
        !__get_cpuid_count(7, 0, &eax, &extended, &ecx, &edx) ||
        !has_all(extended, bit_BMI | bit_BMI2 | bit_ADX)) {
        return BACKEND_PORTABLE;
    }
    unsigned state = has_all(basic, bit_OSXSAVE | bit_AVX) ? enabled_state() : 0;
    if (!has_all(state, YMM_STATE) || !has_all(extended, bit_AVX2)) {
        return BACKEND_ADX;
    }
#if defined(EDLAB_EMULATE_IFMA)
    return BACKEND_IFMA;
#elif defined(EDLAB_EMULATE_AVX512)
    return BACKEND_AVX512;
#else
    if (!has_all(state, ZMM_STATE) || !has_all(extended, bit_AVX512F)) {
        return BACKEND_AVX2;
    }
    return has_all(extended, bit_AVX512IFMA | bit_AVX512VL) ? BACKEND_IFMA : BACKEND_AVX512;
#endif
}

typedef enum { NOT_INTEL, OLDER_INTEL, NEWER_INTEL } core_kind;

/* The cores from Golden Cove on are known by the SERIALIZE instruction, which came with them. */
static core_kind detect_core(void) {
    unsigned eax, vendor, ebx, ecx, edx;
    if (!__get_cpuid(0, &eax, &vendor, &ecx, &edx) || vendor != signature_INTEL_ebx ||
        !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
        return NOT_INTEL;
    }
    return edx & HAS_SERIALIZE ? NEWER_INTEL : OLDER_INTEL;
}

/* After a pause, Intel's older cores run their vector multipliers slowly for about as long as a
 * whole verification takes. */
static backend detect_awake(void) {
    backend best = backend_current();
    return best > BACKEND_ADX && detect_core() == OLDER_INTEL ? BACKEND_ADX : best;
}

/* Its newer cores verify faster with their integer units than with AVX2. */
static backend detect_verifier(void) {
    return detect_core() == NEWER_INTEL ? BACKEND_ADX : BACKEND_AVX2;
}

static backend detect_checked(void) {
    backend best = backend_current();
#if !VERIFY_ONLY
    if ((best == BACKEND_IFMA && !edlab_ifma_passes_self_check()) ||
        (best == BACKEND_AVX512 && !edlab_avx512_passes_self_check())) {
        return BACKEND_AVX2;
    }
#endif
    return best;
}

INLINE backend remembered(backend *cached, backend (*find)(void)) {
    backend found = __atomic_load_n(cached, __ATOMIC_RELAXED);
    if (!found) {
        found = find();
        __atomic_store_n(cached, found, __ATOMIC_RELAXED);
    }
    return found;
}

static bool steady_load;

void edlab_expect_steady_load(bool steady) {
    __atomic_store_n(&steady_load, steady, __ATOMIC_RELAXED);
}

backend backend_current(void) {
    static backend cached;
    return remembered(&cached, detect);
}

backend backend_for_one_call(void) {
    static backend cached;
    return __atomic_load_n(&steady_load, __ATOMIC_RELAXED) ? backend_current()
                                                           : remembered(&cached, detect_awake);
}

backend backend_for_one_check(void) {
    static backend cached;
    const backend awake = backend_for_one_call();
    return awake == BACKEND_AVX2 ? remembered(&cached, detect_verifier) : awake;
}

backend backend_for_batches(void) {
    static backend cached;
    return remembered(&cached, detect_checked);
}

#endif

const char *edlab_backend(void) {
    static const char names[][9] = {"portable", "adx", "avx2", "avx512", "ifma", "neon"};
    return names[backend_for_batches() - BACKEND_PORTABLE];
}
