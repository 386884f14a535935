/* SHA-512 (FIPS 180-4), constant time in the data. It erases nothing: see burn_stack. */
#ifndef EDLAB_SHA512_H
#define EDLAB_SHA512_H

#include "../base/words.h"

typedef edlab_prehash sha512_state;

#define sha512_init   edlab_prehash_init
#define sha512_update edlab_prehash_update
#define sha512_final  edlab_sha512_final
#define sha512        edlab_sha512

/* Ends the hash; the state must be initialised again before further use. */
void sha512_final(sha512_state *state, uint8_t digest[64]);

/* The digest may overlap the data. */
void sha512(uint8_t digest[64], const uint8_t *data, size_t length);

INLINE uint64_t load_big_endian(const uint8_t bytes[8]) {
    uint64_t value = 0;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && WORD_BITS == 64
    words_load(&value, bytes, 1);
    value = __builtin_bswap64(value);
#else
    UNROLL for (int i = 0; i < 8; i++) {
        value = value << 8 | bytes[i];
    }
#endif
    return value;
}

/* Replaces word t - 16 of the schedule with word t, where i = t mod 16. */
INLINE void sha512_schedule(uint64_t w[16], int i) {
    uint64_t early = w[(i + 1) & 15], late = w[(i + 14) & 15];
    w[i] += (ROTATE(early, 1) ^ ROTATE(early, 8) ^ early >> 7) + w[(i + 9) & 15] +
            (ROTATE(late, 19) ^ ROTATE(late, 61) ^ late >> 6);
}

#endif
