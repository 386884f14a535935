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

/* The calls for Ed25519ctx and Ed25519ph have these forms. A plain call is given as null. */
typedef int signing(const uint8_t *message, uint32_t length, uint8_t *signature,
                    uint32_t *signature_length, wolf_key *key, const uint8_t *context,
                    uint8_t context_length);
typedef int verifying(const uint8_t *signature, uint32_t signature_length, const uint8_t *message,
                      uint32_t length, int *valid, wolf_key *key, const uint8_t *context,
                      uint8_t context_length);

static edlab_status sign_by(signing *call, uint8_t signature[64], const uint8_t *context,
                            size_t context_length, const uint8_t *message, size_t length) {
    if (length != (uint32_t)length || context_length > 255) {
        return EDLAB_UNSUPPORTED;
    }
    uint8_t public_key[32];
    if (!has_key && !make_key(public_key)) {
        return EDLAB_ERROR;
    }
    const uint32_t size = (uint32_t)length;
    uint32_t room = 64;
    const int failed =
        call ? call(message, size, signature, &room, &key, context, (uint8_t)context_length)
             : wc_ed25519_sign_msg(message, size, signature, &room, &key);
    return failed ? EDLAB_ERROR : EDLAB_OK;
}

static edlab_status verify_by(verifying *call, const edlab_target_item *item,
                              const uint8_t *context, size_t context_length) {
    if (item->length != (uint32_t)item->length || context_length > 255) {
        return EDLAB_UNSUPPORTED;
    }
    const uint32_t key_size = (uint32_t)item->public_key_length;
    if (!has_peer || key_size != 32 || memcmp(peer_bytes, item->public_key, 32) != 0) {
        has_peer = false;
        wc_ed25519_free(&peer);
        if (wc_ed25519_init(&peer) || wc_ed25519_import_public(item->public_key, key_size, &peer)) {
            return EDLAB_REJECT;
        }
        has_peer = key_size == 32;
        memcpy(peer_bytes, item->public_key, has_peer ? 32 : 0);
    }
    const uint32_t size = (uint32_t)item->length, given = (uint32_t)item->signature_length;
    int valid = 0;
    const int failed =
        call ? call(item->signature, given, item->message, size, &valid, &peer, context,
                    (uint8_t)context_length)
             : wc_ed25519_verify_msg(item->signature, given, item->message, size, &valid, &peer);
    return !failed && valid ? EDLAB_OK : EDLAB_REJECT;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    return sign_by(NULL, signature, NULL, 0, message, length);
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    const edlab_target_item item = {public_key,        signature,        message,
                                    public_key_length, signature_length, length};
    return verify_by(NULL, &item, NULL, 0);
}

#if defined(HAS_wc_ed25519ctx_sign_msg) && defined(HAS_wc_ed25519ctx_verify_msg)
signing wc_ed25519ctx_sign_msg;
verifying wc_ed25519ctx_verify_msg;

edlab_status edlab_target_sign_ctx(uint8_t signature[64], const uint8_t *context,
                                   size_t context_length, const uint8_t *message, size_t length) {
    return sign_by(wc_ed25519ctx_sign_msg, signature, context, context_length, message, length);
}

edlab_status edlab_target_verify_ctx(const edlab_target_item *item, const uint8_t *context,
                                     size_t context_length) {
    return verify_by(wc_ed25519ctx_verify_msg, item, context, context_length);
}
#endif

#if defined(HAS_wc_ed25519ph_sign_msg) && defined(HAS_wc_ed25519ph_verify_msg)
signing wc_ed25519ph_sign_msg;
verifying wc_ed25519ph_verify_msg;

edlab_status edlab_target_sign_ph(uint8_t signature[64], const uint8_t *context,
                                  size_t context_length, const uint8_t *message, size_t length) {
    return sign_by(wc_ed25519ph_sign_msg, signature, context, context_length, message, length);
}

edlab_status edlab_target_verify_ph(const edlab_target_item *item, const uint8_t *context,
                                    size_t context_length) {
    return verify_by(wc_ed25519ph_verify_msg, item, context, context_length);
}
#endif
