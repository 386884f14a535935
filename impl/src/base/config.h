/* Build options. Each is a -D macro, and every source file must see the same ones.
 *
 * Profile  EDLAB_PROFILE_LARGE (the default), EDLAB_PROFILE_MEDIUM (the default on Cortex-M),
 *          EDLAB_PROFILE_SMALL; and with any of them EDLAB_VERIFY_ONLY.
 * Backend  EDLAB_BACKEND_PORTABLE, _ADX, _AVX2, _AVX512 or _IFMA replaces the choice at run time.
 *          On ARMv7 and AArch64, EDLAB_BACKEND_NEON adds the vector code.
 * Field    EDLAB_FIELD_51, _25 or _32 picks the limbs of the portable backend, and forces it.
 * Masking  EDLAB_MASKED adds the calls of <edlab/masked.h>.
 * Checks   EDLAB_CHECKED asserts the contracts. It branches on secrets: never ship it.
 *
 * This header turns them into the unprefixed 0-or-1 macros that the sources test. */
#ifndef EDLAB_CONFIG_H
#define EDLAB_CONFIG_H

#include <edlab/ed25519.h>

#ifndef __GNUC__
#error "libedlab needs the value barriers of a compiler that speaks GNU C, such as gcc or clang"
#endif

#if defined(EDLAB_PROFILE_SMALL) + defined(EDLAB_PROFILE_MEDIUM) + defined(EDLAB_PROFILE_LARGE) > 1
#error "choose one EDLAB_PROFILE_*"
#elif defined(EDLAB_PROFILE_SMALL)
#define PROFILE_SMALL 1
#define PROFILE_LARGE 0
#elif defined(EDLAB_PROFILE_MEDIUM) ||                                                             \
    (!defined(EDLAB_PROFILE_LARGE) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M')
#define PROFILE_SMALL 0
#define PROFILE_LARGE 0
#else
#define PROFILE_SMALL 0
#define PROFILE_LARGE 1
#endif

#ifdef EDLAB_VERIFY_ONLY
#define VERIFY_ONLY 1
#else
#define VERIFY_ONLY 0
#endif

#if defined(EDLAB_MASKED) && !VERIFY_ONLY
#define HAVE_MASKED 1
#else
#define HAVE_MASKED 0
#endif

/* The limb size of the portable field. */
#if defined(EDLAB_FIELD_51) + defined(EDLAB_FIELD_25) + defined(EDLAB_FIELD_32) > 1
#error "choose one EDLAB_FIELD_*"
#elif defined(EDLAB_FIELD_51)
#define PORTABLE_FIELD 51
#elif defined(EDLAB_FIELD_25)
#define PORTABLE_FIELD 25
#elif defined(EDLAB_FIELD_32) || defined(__arm__) || PROFILE_SMALL
#define PORTABLE_FIELD 32
#elif defined(__SIZEOF_INT128__) && __SIZEOF_POINTER__ == 8
#define PORTABLE_FIELD 51
#else
#define PORTABLE_FIELD 25
#endif

/* Whether its eight limbs are multiplied and added by arm/field_umaal_impl.h. */
#if defined(__arm__) && defined(__ARM_FEATURE_DSP) && __ARM_ARCH_ISA_THUMB == 2 &&                 \
    !PROFILE_SMALL && PORTABLE_FIELD == 32 && !defined(EDLAB_FIELD_32) &&                          \
    !defined(EDLAB_BACKEND_PORTABLE)
#define HAVE_UMAAL_FIELD 1
#else
#define HAVE_UMAAL_FIELD 0
#endif

/* Whether the x86-64 backends are compiled in. */
#if defined(__x86_64__) && __SIZEOF_POINTER__ == 8 && defined(__SSE2__) && PROFILE_LARGE &&        \
    PORTABLE_FIELD == 51 && !defined(EDLAB_FIELD_51) && !defined(EDLAB_BACKEND_PORTABLE)
#define TUNED_X86 1
#else
#define TUNED_X86 0
#endif

#if defined(EDLAB_BACKEND_ADX) + defined(EDLAB_BACKEND_AVX2) + defined(EDLAB_BACKEND_AVX512) +     \
        defined(EDLAB_BACKEND_IFMA) >                                                              \
    TUNED_X86
#error "force at most one backend; tuned ones need x86-64, the large profile and no EDLAB_FIELD_*"
#endif

#ifndef EDLAB_BACKEND_NEON
#define HAVE_NEON 0
#elif (defined(__AARCH64EL__) && PORTABLE_FIELD == 51) ||                                          \
    (defined(__ARMEL__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'A' &&             \
     defined(__ARM_FP))
#define HAVE_NEON 1
#else
#error "the NEON backend needs little-endian AArch64, or ARMv7-A with floating-point registers"
#endif
#if HAVE_NEON && (!PROFILE_LARGE || defined(EDLAB_BACKEND_PORTABLE))
#error "the NEON backend needs the large profile, and no other backend forced"
#endif

/* Which vector backends of x86-64 are. A forced backend leaves out those that it never calls. */
#if !TUNED_X86 || defined(EDLAB_BACKEND_ADX)
#define HAVE_AVX2 0
#else
#define HAVE_AVX2 1
#endif
#if !HAVE_AVX2 || defined(EDLAB_BACKEND_AVX2) || defined(EDLAB_BACKEND_IFMA)
#define HAVE_AVX512 0
#else
#define HAVE_AVX512 1
#endif
#if !HAVE_AVX2 || defined(EDLAB_BACKEND_AVX2) || defined(EDLAB_BACKEND_AVX512)
#define HAVE_IFMA 0
#else
#define HAVE_IFMA 1
#endif

/* For the tests: see x86/lanes.h. */
#if defined(EDLAB_EMULATE_AVX512) || defined(EDLAB_EMULATE_IFMA)
#define EMULATED_X86 1
#else
#define EMULATED_X86 0
#endif

/* The templates, the files named *_impl.h, are compiled more than once, and two macros keep the
 * external names of the copies apart. PER_FIELD names the arithmetic, of which there is one copy
 * over the portable field and one over the ADX field. BACKEND names the operations of
 * curve/operations.h, of which each backend may have its own.
 *
 * A translation unit of an x86-64 backend defines X86_BACKEND before it includes anything. The
 * NEON backend, which is the only other one with lanes, shares the portable field. */
#ifdef X86_BACKEND
#define FIELD           64
#define PER_FIELD(name) edlab_adx_##name
#define BACKEND(name)   X86_BACKEND(name)
#elif defined(LANES)
#define FIELD           PORTABLE_FIELD
#define PER_FIELD(name) edlab_##name
#define BACKEND(name)   edlab_neon_##name
#else
#define FIELD           PORTABLE_FIELD
#define PER_FIELD(name) edlab_##name
#define BACKEND(name)   edlab_##name
#endif

#ifdef EDLAB_CHECKED
#include <assert.h>
#define CHECK(condition) assert(condition)
#else
#define CHECK(condition) ((void)0)
#endif

#define NOINLINE __attribute__((noinline))

/* A function that is all Thumb assembly. gcc would write a stack canary even in a naked function,
 * which has no frame for it. */
#if __has_attribute(no_stack_protector)
#define NO_CANARY no_stack_protector
#else
#define NO_CANARY optimize("no-stack-protector")
#endif
/* Compilers put coverage and profile counters even in a naked function, over its arguments. */
#if __has_attribute(no_sanitize_coverage)
#define NO_COUNTERS no_instrument_function, no_profile_instrument_function, no_sanitize_coverage
#elif __has_attribute(no_profile_instrument_function)
#define NO_COUNTERS no_instrument_function, no_profile_instrument_function
#else
#define NO_COUNTERS no_instrument_function
#endif
#define ASSEMBLY __attribute__((naked, noinline, NO_COUNTERS, NO_CANARY, target("thumb")))

/* For hot loops with a constant count, and their bodies. Unoptimised builds inline nothing, since
 * they would give every inlined temporary a stack slot of its own. */
#if defined(__OPTIMIZE__) && !PROFILE_SMALL
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLL _Pragma("GCC unroll 32")
#else
#define INLINE static inline __attribute__((unused))
#define UNROLL
#endif

#endif
