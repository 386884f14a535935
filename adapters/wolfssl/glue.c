#include "edlab_target.h"

#include <stdbool.h>
#include <string.h>

/* Room for an ed25519_key, whose size depends on how the library was configured. */
typedef struct {
    _Alignas(64) uint8_t opaque[2048];
} wolf_key;

const char *wolfSSL_lib_version(void) __attribute__((weak));
int wc_ed25519_init(wolf_key *key);
void wc_ed25519_free(wolf_key *key);
int wc_ed25519_import_private_only(const uint8_t *seed, uint32_t length, wolf_key *key);
int wc_ed25519_import_public(const uint8_t *bytes, uint32_t length, wolf_key *key);
int wc_ed25519_make_public(wolf_key *key, uint8_t *bytes, uint32_t length);
int wc_ed25519_sign_msg(const uint8_t *message, uint32_t length, uint8_t *signature,
                        uint32_t *signature_length, wolf_key *key);
int wc_ed25519_verify_msg(const uint8_t *signature, uint32_t signature_length,
                          const uint8_t *message, uint32_t length, int *valid, wolf_key *key);

static uint8_t own_seed[32];
/* A key may hold the state of its hash, so each thread has its own, and keeps them between calls.
 */
static _Thread_local wolf_key key, peer;
static _Thread_local uint8_t peer_bytes[32];
static _Thread_local bool has_key, has_peer;

const char *edlab_target_version(void) {
    return wolfSSL_lib_version ? wolfSSL_lib_version() : "";
}

static bool make_key(uint8_t public_key[32]) {
    has_key = !(wc_ed25519_init(&key) || wc_ed25519_import_private_only(own_seed, 32, &key) ||
                wc_ed25519_make_public(&key, public_key, 32) ||
                wc_ed25519_import_public(public_key, 32, &key));
    return has_key;
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    memcpy(own_seed, seed, 32);
    return make_key(public_key) ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    if (length != (uint32_t)length) {
        return EDLAB_UNSUPPORTED;
    }
    uint8_t public_key[32];
    uint32_t room = 64;
    const bool failed = !(has_key || make_key(public_key)) ||
                        wc_ed25519_sign_msg(message, (uint32_t)length, signature, &room, &key);
    return failed ? EDLAB_ERROR : EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (length != (uint32_t)length) {
        return EDLAB_UNSUPPORTED;
    }
    if (!has_peer || public_key_length != 32 || memcmp(peer_bytes, public_key, 32) != 0) {
        has_peer = false;
        wc_ed25519_free(&peer);
        if (wc_ed25519_init(&peer) ||
            wc_ed25519_import_public(public_key, (uint32_t)public_key_length, &peer)) {
            return EDLAB_REJECT;
        }
        has_peer = public_key_length == 32;
        memcpy(peer_bytes, public_key, has_peer ? 32 : 0);
    }
    int valid = 0;
    const int failed = wc_ed25519_verify_msg(signature, (uint32_t)signature_length, message,
                                             (uint32_t)length, &valid, &peer);
    return !failed && valid ? EDLAB_OK : EDLAB_REJECT;
}
