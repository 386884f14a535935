/* SHA-512 (FIPS 180-4) of one public input in each lane. A lane whose input has ended keeps its
 * state while the others go on. */
#ifndef EDLAB_LANES_SHA512_IMPL_H
#define EDLAB_LANES_SHA512_IMPL_H

#include "../curve/operations.h"
#include "lanes.h"

/* Compresses blocks[i] into lane i of the state, for the lanes of the mask. */
LANES_FUNCTION void lanes_compress(lanes state[8], void *const blocks[LANES], const lanes *mask) {
    lanes w[16], v[8];
    for (size_t i = 0; i < 16; i += 4) {
        lanes_gather(w + i, blocks, i * sizeof(lane));
        UNROLL for (size_t j = 0; j < 4; j++) {
            lanes_reverse_bytes(&w[i + j]);
        }
    }
    UNROLL for (int i = 0; i < 8; i++) {
        v[i] = state[i];
    }
    for (int round = 0; round < 80; round += 16) {
        /* The variables a to h stay in place, and their names move down by one in each round. */
        UNROLL for (int i = 0; i < 16; i++) {
            const lanes a = v[(16 - i) & 7], b = v[(17 - i) & 7], c = v[(18 - i) & 7];
            const lanes e = v[(20 - i) & 7], f = v[(21 - i) & 7], g = v[(22 - i) & 7];
            lanes *d = &v[(19 - i) & 7], *h = &v[(23 - i) & 7];
            *h += sha512_round_constants[round + i] + w[i] + (g ^ (e & (f ^ g))) +
                  (ROTATE(e, 14) ^ ROTATE(e, 18) ^ ROTATE(e, 41));
            *d += *h;
            *h += (b ^ ((a ^ b) & (b ^ c))) + (ROTATE(a, 28) ^ ROTATE(a, 34) ^ ROTATE(a, 39));
            if (round < 64) {
                const lanes early = w[(i + 1) & 15], late = w[(i + 14) & 15];
                w[i] += (ROTATE(early, 1) ^ ROTATE(early, 8) ^ early >> 7) + w[(i + 9) & 15] +
                        (ROTATE(late, 19) ^ ROTATE(late, 61) ^ late >> 6);
            }
        }
    }
    UNROLL for (int i = 0; i < 8; i++) {
        state[i] += v[i] & *mask;
    }
}

/* The padding is a byte 0x80, zeros, and the length in bits as 16 bytes. */
static size_t padded_blocks(const hash_input *input) {
    return (64 + input->rest_length + 17 + 127) / 128;
}

/* Block number `index` of the padded input: in place if it lies within `rest`, or else in `spare`.
 */
static const uint8_t *padded_block(uint8_t spare[128], const hash_input *input, size_t index) {
    const size_t length = 64 + input->rest_length, start = 128 * index;
    if (index > 0 && start + 128 <= length) {
        return input->rest + (start - 64);
    }
    bytes_zero(spare, 128);
    if (index == 0) {
        bytes_copy(spare, input->first, 32);
        bytes_copy(spare + 32, input->second, 32);
        bytes_copy(spare + 64, input->rest, length < 128 ? length - 64 : 64);
    } else if (start < length) {
        bytes_copy(spare, input->rest + (start - 64), length - start);
    }
    if (length / 128 == index) {
        spare[length % 128] = 0x80;
    }
    if (index + 1 == padded_blocks(input)) {
        const lane bytes = length;
        const lane bits[2] = {__builtin_bswap64(bytes >> 61), __builtin_bswap64(bytes << 3)};
        __builtin_memcpy(spare + 112, bits, sizeof bits);
    }
    return spare;
}

LANES_TARGET void BACKEND(hash_each)(uint8_t digests[][64], const hash_input *inputs,
                                     size_t count) {
    uint8_t spare[LANES][128];
    void *places[LANES];
    lanes state[8];
    size_t blocks = 0;
    for (size_t i = 0; i < count; i++) {
        blocks = padded_blocks(&inputs[i]) > blocks ? padded_blocks(&inputs[i]) : blocks;
    }
    UNROLL for (int i = 0; i < 8; i++) {
        state[i] = lanes_splat(sha512_initial_state[i]);
    }
    for (size_t index = 0; index < blocks; index++) {
        lanes active = {0};
        for (size_t i = 0; i < LANES; i++) {
            /* An idle lane needs any 128 bytes to read. */
            places[i] = (void *)sha512_round_constants;
            if (i < count && index < padded_blocks(&inputs[i])) {
                places[i] = (void *)padded_block(spare[i], &inputs[i], index);
                active[i] = ~(lane)0;
            }
        }
        lanes_compress(state, places, &active);
    }
    for (size_t i = 0; i < LANES; i++) {
        places[i] = i < count ? digests[i] : spare[i];
    }
    UNROLL for (int i = 0; i < 8; i++) {
        lanes_reverse_bytes(&state[i]);
    }
    lanes_scatter(places, 0, state);
    lanes_scatter(places, 32, state + 4);
}

#endif
