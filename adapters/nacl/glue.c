/* NaCl and SUPERCOP sign by prefixing the message, and as a rule draw the seed from randombytes. */
#include "edlab_target.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

int crypto_sign_keypair(uint8_t *public_key, uint8_t *secret_key);
int crypto_sign(uint8_t *sealed, unsigned long long *sealed_length, const uint8_t *message,
                unsigned long long length, const uint8_t *secret_key);
int crypto_sign_open(uint8_t *message, unsigned long long *length, const uint8_t *sealed,
                     unsigned long long sealed_length, const uint8_t *public_key);

static uint8_t secret_key[64];
static const uint8_t *wanted_seed;

/* Goes before the library's own, if the library calls that through the dynamic linker. */
void randombytes(uint8_t *bytes, unsigned long long length) {
    memset(bytes, 0, length);
    if (wanted_seed && length == 32) {
        memcpy(bytes, wanted_seed, 32);
        wanted_seed = NULL;
    }
}

#ifdef HAS_crypto_sign_seed_keypair
int crypto_sign_seed_keypair(uint8_t *public_key, uint8_t *secret_key, const uint8_t *seed);

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    return crypto_sign_seed_keypair(public_key, secret_key, seed) ? EDLAB_ERROR : EDLAB_OK;
}
#else
edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    wanted_seed = seed;
    const int failed = crypto_sign_keypair(public_key, secret_key);
    const bool seed_was_taken = wanted_seed == NULL;
    wanted_seed = NULL;
    return failed ? EDLAB_ERROR : seed_was_taken ? EDLAB_OK : EDLAB_UNSUPPORTED;
}
#endif

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    unsigned long long written = 0;
    uint8_t *sealed = malloc(64 + length);
    const bool done = sealed && crypto_sign(sealed, &written, message, length, secret_key) == 0;
    if (done) {
        memcpy(signature, sealed, 64);
    }
    free(sealed);
    return done ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64) {
        return EDLAB_UNSUPPORTED;
    }
    unsigned long long written = 0;
    const size_t size = 64 + length;
    uint8_t *sealed = malloc(2 * size); /* Then the opened message, which needs as much room. */
    if (!sealed) {
        abort();
    }
    memcpy(sealed, signature, 64);
    memcpy(sealed + 64, message, length);
    const int failed = crypto_sign_open(sealed + size, &written, sealed, size, public_key);
    free(sealed);
    return failed ? EDLAB_REJECT : EDLAB_OK;
}
