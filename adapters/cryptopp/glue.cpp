#include "edlab_target.h"

#include <algorithm>
#include <cryptopp/xed25519.h>
#include <memory>
#include <string>

static uint8_t own_seed[32];
/* Crypto++ wants an object for each thread. Each is kept for as long as its key stays the same. */
static thread_local std::unique_ptr<CryptoPP::ed25519Signer> signer;
static thread_local std::unique_ptr<CryptoPP::ed25519Verifier> verifier;
static thread_local uint8_t peer[32];

const char *edlab_target_version() {
    const int number = CryptoPP::LibraryVersion();
    static const std::string version =
        std::to_string(number / 100) + "." + std::to_string(number / 10 % 10);
    return version.c_str();
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    std::copy_n(seed, 32, own_seed);
    signer = std::make_unique<CryptoPP::ed25519Signer>(seed);
    const auto &key = dynamic_cast<const CryptoPP::ed25519PrivateKey &>(signer->GetPrivateKey());
    std::copy_n(key.GetPublicKeyBytePtr(), 32, public_key);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    if (!signer) {
        signer = std::make_unique<CryptoPP::ed25519Signer>(own_seed);
    }
    const size_t written = signer->SignMessage(CryptoPP::NullRNG(), message, length, signature);
    return written == 64 ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32) {
        return EDLAB_UNSUPPORTED;
    }
    try {
        if (!verifier || !std::equal(peer, peer + 32, public_key)) {
            verifier = std::make_unique<CryptoPP::ed25519Verifier>(public_key);
            std::copy_n(public_key, 32, peer);
        }
        const bool valid = verifier->VerifyMessage(message, length, signature, signature_length);
        return valid ? EDLAB_OK : EDLAB_REJECT;
    } catch (const CryptoPP::Exception &) {
        return EDLAB_ERROR;
    }
}
