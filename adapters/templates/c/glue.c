/* Put your library's calls in place of libsodium's. Add no check that the library lacks.
 * If it has verifier or signer objects, reuse them between calls, one for each thread. */
#include "edlab_target.h"

#include <sodium.h>

static uint8_t secret_key[64];

/* Derive a key pair from the seed, and keep it for signing. */
edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    return crypto_sign_seed_keypair(public_key, secret_key, seed) ? EDLAB_ERROR : EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    const int failed = crypto_sign_detached(signature, NULL, message, length, secret_key);
    return failed ? EDLAB_ERROR : EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64) {
        return EDLAB_UNSUPPORTED; /* The API takes fixed sizes, so it cannot be asked. */
    }
    const int failed = crypto_sign_verify_detached(signature, message, length, public_key);
    return failed ? EDLAB_REJECT : EDLAB_OK;
}
