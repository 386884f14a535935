/* SHA-512 and arithmetic modulo L on eight inputs side by side.
 *
 * These are GNU C's vectors of integers, so the results are the same on every processor, and only
 * the speed follows its registers. */
#ifndef CORPUS_LANES_H
#define CORPUS_LANES_H

#include "tables/tables.h"

enum { LANES = 8, LIMB = 28, SCALAR_LIMBS = 9, HASH_LIMBS = 19 };

typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));
typedef int64_t signed_lanes __attribute__((vector_size(8 * LANES)));

#define TURN(x, count) ((x) >> (count) | (x) << (64 - (count)))
#define LIMB_ONES      ((1 << LIMB) - 1)

/* The hashes of `head`, a whole number of words, followed by each of the big-endian counters from
 * `first` on. All must fit one block. The digests are little-endian integers. */
INLINE void lanes_hash(lanes digest[8], const uint8_t *head, int head_words, uint64_t first) {
    lanes w[16] = {0}, v[8];
    UNROLL for (int i = 0; i < head_words; i++) {
        word little;
        words_load(&little, head + 8 * i, 1);
        w[i] += __builtin_bswap64(little);
    }
    w[head_words] = (lanes){0, 1, 2, 3, 4, 5, 6, 7} + first;
    w[head_words + 1] += UINT64_C(1) << 63;
    w[15] += 64 * (head_words + 1);
    UNROLL for (int i = 0; i < 8; i++) {
        v[i] = (lanes){0} + sha512_initial_state[i];
    }
    for (int round = 0; round < 80; round += 16) {
        UNROLL for (int i = 0; i < 16; i++) {
            if (round > 0) {
                const lanes early = w[(i + 1) & 15], late = w[(i + 14) & 15];
                w[i] += (TURN(early, 1) ^ TURN(early, 8) ^ early >> 7) + w[(i + 9) & 15] +
                        (TURN(late, 19) ^ TURN(late, 61) ^ late >> 6);
            }
            const lanes a = v[-i & 7], b = v[(1 - i) & 7], c = v[(2 - i) & 7];
            const lanes e = v[(4 - i) & 7], f = v[(5 - i) & 7], g = v[(6 - i) & 7];
            const lanes sum = v[(7 - i) & 7] + w[i] + sha512_round_constants[round + i] +
                              (TURN(e, 14) ^ TURN(e, 18) ^ TURN(e, 41)) + (g ^ (e & (f ^ g)));
            v[(3 - i) & 7] += sum;
            v[(7 - i) & 7] =
                sum + (TURN(a, 28) ^ TURN(a, 34) ^ TURN(a, 39)) + (b ^ ((a ^ b) & (b ^ c)));
        }
    }
    UNROLL for (int i = 0; i < 8; i++) {
        const uint64_t even_bytes = UINT64_C(0x00ff00ff00ff00ff);
        const uint64_t even_pairs = UINT64_C(0x0000ffff0000ffff);
        lanes x = v[i] + sha512_initial_state[i];
        x = (x & even_bytes) << 8 | (x >> 8 & even_bytes);
        x = (x & even_pairs) << 16 | (x >> 16 & even_pairs);
        digest[i] = TURN(x, 32);
    }
}

INLINE int64_t limb_of(const scalar *k, int i) {
    return (int64_t)(words_window(k->limb, LIMB * i) & LIMB_ONES);
}

/* Leaves every limb but the last in range. */
INLINE void lanes_carry(signed_lanes *x, int count) {
    UNROLL for (int i = 0; i + 1 < count; i++) {
        x[i + 1] += x[i] >> LIMB;
        x[i] &= LIMB_ONES;
    }
}

/* Nine limbs are 252 bits, and 2^252 = -(L - 2^252), which has five. So the upper ones of `count`
 * limbs fold down, and leave `left`. */
INLINE void lanes_fold(signed_lanes *x, int count, int left) {
    UNROLL for (int i = 0; i < count - SCALAR_LIMBS; i++) {
        const signed_lanes high = x[SCALAR_LIMBS + i];
        x[SCALAR_LIMBS + i] = (signed_lanes){0};
        UNROLL for (int j = 0; j < 5; j++) {
            x[i + j] -= high * limb_of(&group_order, j);
        }
    }
    lanes_carry(x, left);
}

/* x = the digests modulo L, in its first nine limbs. One result in 2^120 comes out negative. */
INLINE void lanes_reduce(signed_lanes x[HASH_LIMBS], const lanes digest[8]) {
    UNROLL for (int i = 0; i < HASH_LIMBS; i++) {
        const int at = LIMB * i / 64, shift = LIMB * i % 64;
        lanes bits = digest[at] >> shift;
        if (shift + LIMB > 64 && at < 7) {
            bits |= digest[at + 1] << (64 - shift);
        }
        x[i] = (signed_lanes)(bits & LIMB_ONES);
    }
    lanes_fold(x, HASH_LIMBS, 14);
    lanes_fold(x, 14, 10);
    lanes_fold(x, 10, SCALAR_LIMBS);
}

/* x = factor x + addend modulo L, for a factor of one limb. */
INLINE void lanes_mul_add(signed_lanes x[HASH_LIMBS], int64_t factor, const scalar *addend) {
    UNROLL for (int i = 0; i < SCALAR_LIMBS; i++) {
        x[i] = x[i] * factor + limb_of(addend, i);
    }
    lanes_carry(x, 10);
    lanes_fold(x, 10, SCALAR_LIMBS);
}

INLINE void lanes_pack(lanes value[4], const signed_lanes x[SCALAR_LIMBS]) {
    UNROLL for (int i = 0; i < 4; i++) {
        value[i] = (lanes){0};
    }
    UNROLL for (int i = 0; i < SCALAR_LIMBS; i++) {
        const int at = LIMB * i / 64, shift = LIMB * i % 64;
        value[at] |= (lanes)x[i] << shift;
        if (shift + LIMB > 64) {
            value[at + 1] |= (lanes)x[i] >> (64 - shift);
        }
    }
}

INLINE scalar lane_of(const lanes value[4], int lane) {
    return (scalar){{value[0][lane], value[1][lane], value[2][lane], value[3][lane]}};
}

#endif
