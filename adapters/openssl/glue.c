#include "edlab_target.h"

#include <string.h>

const char *OpenSSL_version(int part) __attribute__((weak));
int OBJ_sn2nid(const char *name);
void *EVP_PKEY_new_raw_private_key(int type, void *engine, const uint8_t *seed, size_t length);
void *EVP_PKEY_new_raw_public_key(int type, void *engine, const uint8_t *bytes, size_t length);
int EVP_PKEY_get_raw_public_key(const void *key, uint8_t *bytes, size_t *length);
void EVP_PKEY_free(void *key);
void *EVP_MD_CTX_new(void);
void EVP_MD_CTX_free(void *context);
int EVP_DigestSignInit(void *context, void *inner, const void *hash, void *engine, void *key);
int EVP_DigestVerifyInit(void *context, void *inner, const void *hash, void *engine, void *key);
int EVP_DigestSign(void *context, uint8_t *signature, size_t *signature_length,
                   const uint8_t *message, size_t length);
int EVP_DigestVerify(void *context, const uint8_t *signature, size_t signature_length,
                     const uint8_t *message, size_t length);

static void *key;
/* Each thread keeps its verifier for as long as the public key stays the same. */
static _Thread_local void *peer, *verifier;
static _Thread_local uint8_t peer_bytes[32];
static _Thread_local int is_reusable;

/* OpenSSL and its forks number the algorithm differently, and spell it in two ways. */
static int ed25519(void) {
    const int type = OBJ_sn2nid("ED25519");
    return type ? type : OBJ_sn2nid("Ed25519");
}

const char *edlab_target_version(void) {
    return OpenSSL_version ? OpenSSL_version(0) : "";
}
edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    size_t length = 32;
    EVP_PKEY_free(key);
    key = EVP_PKEY_new_raw_private_key(ed25519(), NULL, seed, 32);
    const int done = key && EVP_PKEY_get_raw_public_key(key, public_key, &length) == 1;
    return done ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    size_t signature_length = 64;
    void *context = EVP_MD_CTX_new();
    const int done = context && EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
                     EVP_DigestSign(context, signature, &signature_length, message, length) == 1;
    EVP_MD_CTX_free(context);
    return done ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (!is_reusable || public_key_length != 32 || memcmp(peer_bytes, public_key, 32) != 0) {
        EVP_MD_CTX_free(verifier);
        EVP_PKEY_free(peer);
        verifier = EVP_MD_CTX_new();
        peer = EVP_PKEY_new_raw_public_key(ed25519(), NULL, public_key, public_key_length);
        is_reusable = public_key_length == 32;
        memcpy(peer_bytes, public_key, is_reusable ? 32 : 0);
    }
    const int valid = peer && verifier &&
                      EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, peer) == 1 &&
                      EVP_DigestVerify(verifier, signature, signature_length, message, length) == 1;
    return valid ? EDLAB_OK : EDLAB_REJECT;
}
