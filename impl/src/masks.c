/* The generator of masks: ChaCha with eight rounds (Bernstein, 2008), keyed by the caller's bytes.
 *
 * A signature needs some 16 KB of masks, which no microcontroller's generator gives quickly. They
 * need only look uniform to an observer who sees them through noise, and no known attack tells
 * eight rounds from random even from their exact output. A linear generator would be cheaper, but
 * then each mask would be a sum of others, and many noisy glimpses could be pooled to solve for
 * all.
 *
 * The generator is not itself masked. So that it meets no known input that varies, which
 * differential analysis needs, the last four words of each block are withheld, and take the place
 * of the next block's counter and nonce. */
#include "masked/masked.h"

#if HAVE_MASKED

INLINE uint32_t rotate_left(uint32_t x, int n) {
    return x << n | x >> (32 - n);
}

INLINE void quarter_round(uint32_t x[16], int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rotate_left(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rotate_left(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rotate_left(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rotate_left(x[b] ^ x[c], 7);
}

NOINLINE void masks_start(mask_source *masks, const uint8_t random[32], mask_use use) {
    *masks = (mask_source){
        .input = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, [15] = (uint32_t)use},
        .used = MASKS_PER_BLOCK,
    };
    for (int i = 0; i < 32; i++) {
        masks->input[4 + i / 4] |= (uint32_t)random[i] << 8 * (i % 4);
    }
}

NOINLINE void masks_refill(mask_source *masks) {
    uint32_t x[16];
    UNROLL for (int i = 0; i < 16; i++) {
        x[i] = masks->input[i];
    }
    for (int round = 0; round < 8; round += 2) {
        UNROLL for (int i = 0; i < 4; i++) {
            quarter_round(x, i, 4 + i, 8 + i, 12 + i);
        }
        UNROLL for (int i = 0; i < 4; i++) {
            quarter_round(x, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
        }
    }
    UNROLL for (int i = 0; i < MASKS_PER_BLOCK; i++) {
        masks->block[i] = IS_OFF(SHARES) ? 0 : masks->input[i] + x[i];
    }
    UNROLL for (int i = MASKS_PER_BLOCK; i < 16; i++) {
        masks->input[i] += x[i];
    }
    masks->used = 0;
}

NOINLINE void masks_fill(mask_source *masks, void *buffer, size_t length) {
    for (size_t i = 0; i < length; i += 4) {
        bytes_copy((uint8_t *)buffer + i, (const uint8_t *)masks_draw(masks, 1), 4);
    }
}

#endif
