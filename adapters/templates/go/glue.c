// clang-format off
//go:build ignore
// clang-format on

/* The seam, over the functions of main.go. The lab compiles this file, and Go does not. */
#include "edlab_target.h"

#include <stdbool.h>

void load(uint8_t *public_key, const uint8_t *seed);
void sign(uint8_t *signature, const uint8_t *message, size_t length);
bool verify(const uint8_t *public_key, const uint8_t *signature, size_t signature_length,
            const uint8_t *message, size_t length);

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    load(public_key, seed);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    sign(signature, message, length);
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32) {
        return EDLAB_UNSUPPORTED;
    }
    const bool valid = verify(public_key, signature, signature_length, message, length);
    return valid ? EDLAB_OK : EDLAB_REJECT;
}
