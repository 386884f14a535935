/* Masked signing, against first-order power analysis and single faults. Only a library that was
 * built with -DEDLAB_MASKED has these calls. The conventions are those of <edlab/ed25519.h>. */
#ifndef EDLAB_MASKED_API_H
#define EDLAB_MASKED_API_H

#include <edlab/ed25519.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* A key pair whose secrets are each kept as two random shares. Signing changes the shares, so one
 * object serves one thread at a time. Its members are private, and it is not a storage format. */
typedef struct edlab_masked_keypair {
    uint32_t private_prefix[32];
    uint64_t private_scalar[8];
    uint8_t private_public_key[32];
} edlab_masked_keypair;

/* This call is not masked: it handles the seed and the secrets whole before it splits them. */
void edlab_masked_keypair_from_seed(edlab_masked_keypair *keypair, const uint8_t seed[32],
                                    const uint8_t random[32]);

void edlab_masked_keypair_public(uint8_t public_key[32], const edlab_masked_keypair *keypair);

/* The signature that edlab_sign gives, computed on shares. The masks come from `random`, which must
 * be fresh and secret; if it is not, the signature is the same, but the masking is lost. Returns
 * false and a zeroed signature if the result does not verify. The key pair may then be damaged, so
 * do not sign with it again. The signature must not overlap any input. */
EDLAB_MUST_USE bool edlab_sign_masked(uint8_t signature[64], edlab_masked_keypair *keypair,
                                      const uint8_t *message, size_t length,
                                      const uint8_t random[32]);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
