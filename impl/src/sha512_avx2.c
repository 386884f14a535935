/* SHA-512's compression for the AVX2 backend. The vector unit extends the message schedule, two
 * words at a time and sixteen rounds ahead, which leaves the integer unit only the rounds. */
#include "x86/operations.h"

#if HAVE_AVX2
#define LANES 4
#include "x86/lanes.h"

typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));

/* The working variables, and b ^ c, which the round before has already computed. */
typedef struct {
    word a, b, c, d, e, f, g, h, b_xor_c;
} variables;

/* `input` is the round's constant plus its word of the schedule. The barriers fix the order of the
 * additions, so that what depends most on the last round comes last.
 *
 * Ch(e, f, g) is added as (~e & g) + (e & f), whose two parts share no bit. Maj(a, b, c) is b,
 * unless b differs from both others: b ^ ((a ^ b) & (b ^ c)). */
LANES_INLINE void one_round(variables *v, word input) {
    word a = v->a, e = v->e, a_xor_b = word_barrier(a ^ v->b);
    word first = word_barrier(word_barrier(v->h + input) + (~e & v->g));
    first = word_barrier(first + (e & v->f)) + (ROTATE(e, 14) ^ ROTATE(e, 18) ^ ROTATE(e, 41));
    word second = word_barrier(first + (v->b ^ (a_xor_b & v->b_xor_c))) +
                  (ROTATE(a, 28) ^ ROTATE(a, 34) ^ ROTATE(a, 39));
    *v = (variables){second, a, v->b, v->c, v->d + first, e, v->f, v->g, a_xor_b};
}

/* The second word of pair i of the ring, and the first of the next. */
LANES_INLINE pair straddle(const pair w[8], int i) {
    return (pair)_mm_alignr_epi8((__m128i)w[(i + 1) & 7], (__m128i)w[i & 7], 8);
}

/* Replaces pair i of the ring with the pair that comes sixteen words later. */
LANES_INLINE void schedule_pair(pair w[8], int i) {
    pair early = straddle(w, i), late = w[(i + 7) & 7];
    w[i] += (ROTATE(early, 1) ^ ROTATE(early, 8) ^ early >> 7) + straddle(w, i + 4) +
            (ROTATE(late, 19) ^ ROTATE(late, 61) ^ late >> 6);
}

LANES_TARGET void edlab_avx2_sha512_compress(uint64_t state[8], const uint8_t block[128]) {
    const __m128i big_endian = _mm_set_epi64x(0x08090a0b0c0d0e0f, 0x0001020304050607);
    const pair *constants = (const pair *)sha512_round_constants;
    variables v = {state[0], state[1], state[2], state[3],           state[4],
                   state[5], state[6], state[7], state[1] ^ state[2]};
    pair w[8];
    word inputs[16];
    UNROLL for (int i = 0; i < 8; i++) {
        w[i] = (pair)_mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)block + i), big_endian);
        ((pair *)inputs)[i] = w[i] + constants[i];
    }
    for (int ahead = 8; ahead < 40; ahead += 8) {
        UNROLL for (int i = 0; i < 8; i++) {
            __asm__("" : "+m"(inputs)); /* a load is cheaper than a move out of a vector */
            schedule_pair(w, i);
            one_round(&v, inputs[2 * i]);
            one_round(&v, inputs[2 * i + 1]);
            ((pair *)inputs)[i] = w[i] + constants[ahead + i];
        }
    }
    __asm__("" : "+m"(inputs));
    UNROLL for (int i = 0; i < 16; i++) {
        one_round(&v, inputs[i]);
    }
    state[0] += v.a, state[1] += v.b, state[2] += v.c, state[3] += v.d;
    state[4] += v.e, state[5] += v.f, state[6] += v.g, state[7] += v.h;
}
#endif
