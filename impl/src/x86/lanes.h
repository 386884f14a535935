/* Vectors of LANES 64-bit lanes: all that the vector code knows about the instruction set.
 *
 * A translation unit defines LANES as 4 or 8 before it includes anything, and LANES_IFMA if it
 * multiplies with AVX-512 IFMA. Without that, four lanes are AVX2 and eight are AVX-512F.
 *
 * With EDLAB_EMULATE_AVX512 or EDLAB_EMULATE_IFMA, all of it is compiled for AVX2 and the
 * multiplications are written out, so that the tests can run its logic on other processors. */
#ifndef EDLAB_LANES_H
#define EDLAB_LANES_H

#include "../base/words.h"

#include <immintrin.h>

#if defined(LANES_IFMA) && !EMULATED_X86
#define LANES_TARGET   __attribute__((target("avx512ifma,avx512vl,avx512f,avx2,bmi,bmi2")))
#define LANES_REGISTER "+v"
#elif LANES == 8 && !EMULATED_X86
#define LANES_TARGET   __attribute__((target("avx512f,avx2,bmi,bmi2")))
#define LANES_REGISTER "+v"
#else
#define LANES_TARGET   __attribute__((target("avx2,bmi,bmi2")))
#define LANES_REGISTER "+x"
#endif
#define LANES_INLINE   INLINE LANES_TARGET
#define LANES_FUNCTION static NOINLINE LANES_TARGET __attribute__((unused))

typedef uint64_t lanes __attribute__((vector_size(8 * LANES), may_alias));

/* The same bits as groups of four lanes. */
typedef union {
    lanes all;
    __m256i quad[LANES / 4];
} lanes_quads;

#define lanes_splat(value) ((lanes){0} + (uint64_t)(value))

/* lanes_mul multiplies the low 32 bits of each lane. LANES_PIN makes the compiler finish a value
 * here; left free, it computes all products first and spills them. */
#if LANES == 4
#define lanes_mul(a, b) ((lanes)_mm256_mul_epu32((__m256i)(a), (__m256i)(b)))
#define LANES_PIN(a)    __asm__ volatile("" : LANES_REGISTER(a))
#elif !EMULATED_X86
#define lanes_mul(a, b) ((lanes)_mm512_mul_epu32((__m512i)(a), (__m512i)(b)))
#define LANES_PIN(a)    __asm__ volatile("" : LANES_REGISTER(a))
#else
#define lanes_mul(a, b) (((a) & 0xffffffff) * ((b) & 0xffffffff))
#define LANES_PIN(a)    ((void)0)
#endif

/* IFMA multiplies the low 52 bits of a and b, and adds the low or the high 52 bits of that product
 * to the variable `sum`. */
#if defined(LANES_IFMA) && EMULATED_X86
LANES_FUNCTION void lanes_add_half(lanes *sum, const lanes *a, const lanes *b, int shift) {
    const word mask = ((word)1 << 52) - 1;
    for (int i = 0; i < LANES; i++) {
        (*sum)[i] += (word)(word_mul((*a)[i] & mask, (*b)[i] & mask) >> shift) & mask;
    }
}
#define lanes_add_low(sum, a, b)  lanes_add_half(&(sum), &(a), &(b), 0)
#define lanes_add_high(sum, a, b) lanes_add_half(&(sum), &(a), &(b), 52)
#elif defined(LANES_IFMA) && LANES == 4
#define lanes_add_low(sum, a, b)                                                                   \
    (sum) = (lanes)_mm256_madd52lo_epu64((__m256i)(sum), (__m256i)(a), (__m256i)(b))
#define lanes_add_high(sum, a, b)                                                                  \
    (sum) = (lanes)_mm256_madd52hi_epu64((__m256i)(sum), (__m256i)(a), (__m256i)(b))
#elif defined(LANES_IFMA)
#define lanes_add_low(sum, a, b)                                                                   \
    (sum) = (lanes)_mm512_madd52lo_epu64((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#define lanes_add_high(sum, a, b)                                                                  \
    (sum) = (lanes)_mm512_madd52hi_epu64((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#endif

/* scalar_signed_window in each lane, whose bits start with the one before the window. It gives the
 * sizes of the digits, and a mask of those that are negative. */
LANES_INLINE void lanes_signed_window(lanes *size, lanes *negative, const lanes *bits, int width) {
    *negative = 0 - (*bits >> width & 1);
    *size = (((*bits ^ *negative) & (((word)1 << width) - 1)) + 1) >> 1;
}

/* lanes_gather: r[0] to r[3] take, in lane i, the four words at `offset` bytes into from[i].
 * lanes_scatter does the reverse. */
#if LANES == 8 && !EMULATED_X86

/* Transposes the 4 x 4 matrix in each half of four vectors. */
LANES_INLINE void lanes_transpose(__m512i a[4]) {
    const __m512i low = {0, 1, 8, 9, 4, 5, 12, 13}, high = {2, 3, 10, 11, 6, 7, 14, 15};
    const __m512i even[2] = {_mm512_unpacklo_epi64(a[0], a[1]), _mm512_unpacklo_epi64(a[2], a[3])};
    const __m512i odd[2] = {_mm512_unpackhi_epi64(a[0], a[1]), _mm512_unpackhi_epi64(a[2], a[3])};
    a[0] = _mm512_permutex2var_epi64(even[0], low, even[1]);
    a[1] = _mm512_permutex2var_epi64(odd[0], low, odd[1]);
    a[2] = _mm512_permutex2var_epi64(even[0], high, even[1]);
    a[3] = _mm512_permutex2var_epi64(odd[0], high, odd[1]);
}

LANES_INLINE void lanes_gather(lanes r[4], void *const from[LANES], size_t offset) {
    UNROLL for (int i = 0; i < 4; i++) {
        __m256i low = _mm256_loadu_si256((const __m256i *)((const char *)from[i] + offset));
        __m256i high = _mm256_loadu_si256((const __m256i *)((const char *)from[i + 4] + offset));
        r[i] = (lanes)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
    }
    lanes_transpose((__m512i *)r);
}

LANES_INLINE void lanes_scatter(void *const to[LANES], size_t offset, const lanes a[4]) {
    __m512i rows[4] = {(__m512i)a[0], (__m512i)a[1], (__m512i)a[2], (__m512i)a[3]};
    lanes_transpose(rows);
    UNROLL for (int i = 0; i < 4; i++) {
        _mm256_storeu_si256((__m256i *)((char *)to[i] + offset), _mm512_castsi512_si256(rows[i]));
        _mm256_storeu_si256((__m256i *)((char *)to[i + 4] + offset),
                            _mm512_extracti64x4_epi64(rows[i], 1));
    }
}

#else

LANES_INLINE void lanes_gather(lanes r[4], void *const from[LANES], size_t offset) {
    UNROLL for (size_t half = 0; half < 2; half++) {
        lanes_quads first, second;
        UNROLL for (int q = 0; q < LANES / 4; q++) {
            __m128i pair[4];
            UNROLL for (int i = 0; i < 4; i++) {
                pair[i] = _mm_loadu_si128((__m128i *)((char *)from[4 * q + i] + offset) + half);
            }
            __m256i even = _mm256_set_m128i(pair[2], pair[0]);
            __m256i odd = _mm256_set_m128i(pair[3], pair[1]);
            first.quad[q] = _mm256_unpacklo_epi64(even, odd);
            second.quad[q] = _mm256_unpackhi_epi64(even, odd);
        }
        r[2 * half] = first.all;
        r[2 * half + 1] = second.all;
    }
}

LANES_INLINE void lanes_scatter(void *const to[LANES], size_t offset, const lanes a[4]) {
    UNROLL for (size_t half = 0; half < 2; half++) {
        const lanes_quads first = {a[2 * half]}, second = {a[2 * half + 1]};
        UNROLL for (int q = 0; q < LANES / 4; q++) {
            __m256i even = _mm256_unpacklo_epi64(first.quad[q], second.quad[q]);
            __m256i odd = _mm256_unpackhi_epi64(first.quad[q], second.quad[q]);
            const __m128i pair[4] = {_mm256_castsi256_si128(even), _mm256_castsi256_si128(odd),
                                     _mm256_extracti128_si256(even, 1),
                                     _mm256_extracti128_si256(odd, 1)};
            UNROLL for (int i = 0; i < 4; i++) {
                _mm_storeu_si128((__m128i *)((char *)to[4 * q + i] + offset) + half, pair[i]);
            }
        }
    }
}

#endif

#endif
