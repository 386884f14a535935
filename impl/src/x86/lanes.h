/* The lanes of x86-64: what lanes/lanes.h asks of an instruction set.
 *
 * A translation unit defines LANES as 4 or 8 before it includes anything, and LANES_IFMA if it
 * multiplies with AVX-512 IFMA. Without that, four lanes are AVX2 and eight are AVX-512F.
 *
 * With EDLAB_EMULATE_AVX512 or EDLAB_EMULATE_IFMA, all of it is compiled for AVX2 and the
 * multiplications are written out, so that the tests can run its logic on other processors. */
#ifndef EDLAB_X86_LANES_H
#define EDLAB_X86_LANES_H

#include "../base/vector.h"
#include "../tables/tables.h"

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

/* The same bits as groups of four lanes. */
typedef union {
    lanes all;
    __m256i quad[LANES / 4];
} lanes_quads;

/* Without LANES_PIN, the compiler computes all products first and spills them. */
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

/* One word holds the bits of four windows. */
LANES_INLINE void lanes_windows(lanes *r, const scalar *k, int at, int width) {
    const __m256i shifts = {0, width, 2 * width, 3 * width};
    lanes_quads bits;
    UNROLL for (int q = 0; q < LANES / 4; q++) {
        word four = words_window(k->limb, at + 4 * q * width);
        bits.quad[q] = _mm256_srlv_epi64(_mm256_set1_epi64x((long long)four), shifts);
    }
    *r = bits.all;
}

LANES_INLINE void lanes_reverse_bytes(lanes *a) {
    const __m256i order = {0x0001020304050607, 0x08090a0b0c0d0e0f, 0x0001020304050607,
                           0x08090a0b0c0d0e0f};
    lanes_quads bits = {*a};
    UNROLL for (int q = 0; q < LANES / 4; q++) {
        bits.quad[q] = _mm256_shuffle_epi8(bits.quad[q], order);
    }
    *a = bits.all;
}

#if LANES == 4

#define lanes_pick(a, i, j, k, l)                                                                  \
    ((lanes)_mm256_permute4x64_epi64((__m256i)(a), (i) | (j) << 2 | (k) << 4 | (l) << 6))
#define lanes_swap_neighbours(a) ((lanes)_mm256_shuffle_epi32((__m256i)(a), 0x4e))
#define lanes_replace_last(a, b) ((lanes)_mm256_blend_epi32((__m256i)(a), (__m256i)(b), 0xc0))
/* A shift by 64 gives zero. */
#define lanes_weigh_upper_half(a) ((lanes)_mm256_sllv_epi64((__m256i)(a), (__m256i){64, 64, 1, 0}))
#define lanes_clear_registers     _mm256_zeroall

/* The masks go through memory, since a load spreads one over a vector without any arithmetic. */
LANES_INLINE void lanes_comb_scan(point_affine *r, const point_affine *table, word index) {
    typedef int32_t eight __attribute__((vector_size(32)));
    union {
        eight vectors[COMB_ENTRIES / 8];
        int32_t each[COMB_ENTRIES];
    } masks;
    UNROLL for (int i = 0; i < COMB_ENTRIES / 8; i++) {
        masks.vectors[i] = (eight){0, 1, 2, 3, 4, 5, 6, 7} + 8 * i == (int32_t)index;
    }
    __asm__ volatile("" : "+m"(masks));
    lanes sum = {0}, difference = {0}, product = {0};
    UNROLL for (int i = 0; i < COMB_ENTRIES; i++) {
        lanes mask = (lanes)_mm256_set1_epi32(masks.each[i]);
        LANES_PIN(mask);
        sum |= mask & *(const lanes *)&table[i].sum;
        difference |= mask & *(const lanes *)&table[i].difference;
        product |= mask & *(const lanes *)&table[i].product;
        __asm__ volatile("" : "+x"(sum), "+x"(difference), "+x"(product));
    }
    _mm256_storeu_si256((__m256i *)&r->sum, (__m256i)sum);
    _mm256_storeu_si256((__m256i *)&r->difference, (__m256i)difference);
    _mm256_storeu_si256((__m256i *)&r->product, (__m256i)product);
}

#endif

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
