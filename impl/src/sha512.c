/* SHA-512, from FIPS 180-4, with the message schedule kept in a ring of 16 words.
 * The portable compression function comes first; the padding after it serves every backend. */
#include "protocol/sha512.h"
#include "protocol/dispatch.h"
#include "tables/tables.h"

/* Unrolling renames the eight variables away. With 32-bit registers they live in memory anyway. */
#if WORD_BITS == 64
#define UNROLL_ROUNDS UNROLL
#else
#define UNROLL_ROUNDS
#endif

INLINE void store_big_endian(uint8_t bytes[8], uint64_t value) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && WORD_BITS == 64
    value = __builtin_bswap64(value);
    words_store(bytes, &value, 1);
#else
    UNROLL for (int i = 7; i >= 0; i--) {
        bytes[i] = (uint8_t)value;
        value >>= 8;
    }
#endif
}

INLINE void sha512_rounds(uint64_t state[8], const uint8_t block[128]) {
    uint64_t w[16];
    uint64_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint64_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 16; i++) {
        w[i] = load_big_endian(block + 8 * i);
    }
    for (int round = 0; round < 80; round += 16) {
        UNROLL_ROUNDS for (int i = 0; i < 16; i++) {
            if (round > 0) {
                sha512_schedule(w, i);
            }
            uint64_t first = h + sha512_round_constants[round + i] + w[i] + (g ^ (e & (f ^ g))) +
                             (ROTATE(e, 14) ^ ROTATE(e, 18) ^ ROTATE(e, 41));
            uint64_t second =
                (b ^ ((a ^ b) & (b ^ c))) + (ROTATE(a, 28) ^ ROTATE(a, 34) ^ ROTATE(a, 39));
            h = g, g = f, f = e, e = d + first;
            d = c, c = b, b = a, a = first + second;
        }
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

static void sha512_compress(uint64_t state[8], const uint8_t block[128]) {
    sha512_rounds(state, block);
}

void sha512_init(sha512_state *prehash) {
    for (int i = 0; i < 8; i++) {
        prehash->private_state[i] = sha512_initial_state[i];
    }
    prehash->private_length = 0;
}

void sha512_update(sha512_state *prehash, const uint8_t *piece, size_t length) {
    size_t used = (size_t)prehash->private_length % 128;
    prehash->private_length += length;
    while (length > 0) {
        size_t taken = length < 128 - used ? length : 128 - used;
        if (taken == 128) {
            dispatch_sha512_compress(prehash->private_state, piece);
        } else {
            bytes_copy(prehash->private_block + used, piece, taken);
            if (used + taken == 128) {
                dispatch_sha512_compress(prehash->private_state, prehash->private_block);
            }
        }
        used = 0;
        piece += taken;
        length -= taken;
    }
}

void sha512_final(sha512_state *state, uint8_t digest[64]) {
    uint8_t *block = state->private_block;
    size_t used = (size_t)state->private_length % 128;
    block[used++] = 0x80;
    if (used > 112) {
        bytes_zero(block + used, 128 - used);
        dispatch_sha512_compress(state->private_state, block);
        used = 0;
    }
    bytes_zero(block + used, 120 - used);
    block[119] = (uint8_t)(state->private_length >> 61);
    store_big_endian(block + 120, state->private_length << 3);
    dispatch_sha512_compress(state->private_state, block);
    for (int i = 0; i < 8; i++) {
        store_big_endian(digest + 8 * i, state->private_state[i]);
    }
}

void sha512(uint8_t digest[64], const uint8_t *data, size_t length) {
    sha512_state state;
    sha512_init(&state);
    sha512_update(&state, data, length);
    sha512_final(&state, digest);
}
