/* A signer whose phase `nonce` only handles two shares of a bit of the seed. */
#include "edlab_target.h"

#include <edlab/ed25519.h>
#include <string.h>

void edlab_phase(int phase, int begin);
void planted(const uint32_t shares[2], uint32_t cells[2]);

static edlab_keypair keypair;
static uint32_t secret, shares[2];

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    memcpy(&secret, seed, sizeof secret);
    edlab_keypair_from_seed(&keypair, seed);
    edlab_keypair_public(public_key, &keypair);
    return EDLAB_OK;
}

edlab_status edlab_target_reseed(const uint8_t entropy[32]) {
    memcpy(&shares[0], entropy, sizeof shares[0]);
    shares[1] = shares[0] ^ -(secret & 1); /* One bit fills the word, so that few traces show it. */
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    uint32_t cells[2];
    edlab_phase(1, 1);
    planted(shares, cells);
    edlab_phase(1, 0);
    edlab_sign(signature, &keypair, message, length);
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    (void)public_key, (void)public_key_length, (void)signature, (void)signature_length;
    (void)message, (void)length;
    return EDLAB_UNSUPPORTED;
}
