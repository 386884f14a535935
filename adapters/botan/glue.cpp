#include "edlab_target.h"

#include <algorithm>
#include <botan/ed25519.h>
#include <botan/mem_ops.h>
#include <botan/pubkey.h>
#include <botan/rng.h>
#include <botan/version.h>
#include <memory>
#include <vector>

/* Botan's allocator must outlive the key, which it frees at exit. */
/* NOLINTNEXTLINE(bugprone-throwing-static-initialization,cert-err58-cpp): that ends the start. */
static const Botan::Allocator_Initializer allocator;
static std::unique_ptr<Botan::Ed25519_PrivateKey> key;
/* Each thread keeps its signer and its verifier for as long as the key stays the same. */
static thread_local std::unique_ptr<Botan::PK_Signer> signer;
static thread_local std::unique_ptr<Botan::Ed25519_PublicKey> peer;
static thread_local std::unique_ptr<Botan::PK_Verifier> verifier;

const char *edlab_target_version() {
    return Botan::short_version_cstr();
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    signer.reset();
    key =
        std::make_unique<Botan::Ed25519_PrivateKey>(Botan::secure_vector<uint8_t>(seed, seed + 32));
    std::copy_n(key->get_public_key().begin(), 32, public_key);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    Botan::Null_RNG unused;
    if (!signer) {
        signer = std::make_unique<Botan::PK_Signer>(*key, unused, "Pure");
    }
    const auto made = signer->sign_message(message, length, unused);
    std::copy_n(made.begin(), 64, signature);
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    try {
        const std::vector<uint8_t> wanted(public_key, public_key + public_key_length);
        if (!verifier || peer->get_public_key() != wanted) {
            verifier.reset();
            peer = std::make_unique<Botan::Ed25519_PublicKey>(wanted);
            verifier = std::make_unique<Botan::PK_Verifier>(*peer, "Pure");
        }
        const bool valid = verifier->verify_message(message, length, signature, signature_length);
        return valid ? EDLAB_OK : EDLAB_REJECT;
    } catch (const Botan::Exception &) {
        return EDLAB_ERROR;
    }
}
