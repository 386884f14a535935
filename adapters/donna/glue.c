#include "edlab_target.h"

#include <stdlib.h>
#include <string.h>

void ed25519_publickey(const uint8_t *seed, uint8_t *public_key);
void ed25519_sign(const uint8_t *message, size_t length, const uint8_t *seed,
                  const uint8_t *public_key, uint8_t *signature);
int ed25519_sign_open(const uint8_t *message, size_t length, const uint8_t *public_key,
                      const uint8_t *signature);

static uint8_t own_seed[32], own_public_key[32];

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    memcpy(own_seed, seed, 32);
    ed25519_publickey(seed, own_public_key);
    memcpy(public_key, own_public_key, 32);
    return EDLAB_OK;
}

edlab_status edlab_target_sign_with_key(uint8_t signature[64], const uint8_t public_key[32],
                                        const uint8_t *message, size_t length) {
    ed25519_sign(message, length, own_seed, public_key, signature);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    return edlab_target_sign_with_key(signature, own_public_key, message, length);
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64) {
        return EDLAB_UNSUPPORTED;
    }
    return ed25519_sign_open(message, length, public_key, signature) ? EDLAB_REJECT : EDLAB_OK;
}

#ifdef HAS_ed25519_sign_open_batch
int ed25519_sign_open_batch(const uint8_t **messages, size_t *lengths, const uint8_t **public_keys,
                            const uint8_t **signatures, size_t count, int *valid);

edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {
    const uint8_t **columns = (const uint8_t **)calloc(3 * count + 1, sizeof *columns);
    size_t *lengths = calloc(count + 1, sizeof *lengths);
    int *valid = calloc(count + 1, sizeof *valid);
    edlab_status status = columns && lengths && valid ? EDLAB_OK : EDLAB_ERROR;
    for (size_t i = 0; i < count && status == EDLAB_OK; i++) {
        if (items[i].public_key_length != 32 || items[i].signature_length != 64) {
            status = EDLAB_UNSUPPORTED;
        }
        columns[i] = items[i].message;
        columns[count + i] = items[i].public_key;
        columns[2 * count + i] = items[i].signature;
        lengths[i] = items[i].length;
    }
    if (status == EDLAB_OK) {
        /* Its result also says whether it had to verify one by one, so the verdicts decide. */
        ed25519_sign_open_batch(columns, lengths, columns + count, columns + 2 * count, count,
                                valid);
        for (size_t i = 0; i < count; i++) {
            status = valid[i] ? status : EDLAB_REJECT;
        }
    }
    free((void *)columns);
    free(lengths);
    free(valid);
    return status;
}
#endif
