/* What signing and the ways of verifying share above the curve: hashes and policy checks. */
#ifndef EDLAB_PROTOCOL_H
#define EDLAB_PROTOCOL_H

#include "dispatch.h"
#include "sha512.h"

#ifdef EDLAB_PHASE_HOOKS
#include <edlab/phase.h>
#define PHASE_BEGIN(phase) edlab_phase(EDLAB_PHASE_##phase, 1)
#define PHASE_END(phase)   edlab_phase(EDLAB_PHASE_##phase, 0)
#else
#define PHASE_BEGIN(phase) ((void)0)
#define PHASE_END(phase)   ((void)0)
#endif

typedef enum { VARIANT_PURE, VARIANT_CTX, VARIANT_PH } signature_variant;

/* What is signed. For Ed25519ph, the bytes are the digest of the message. */
typedef struct {
    const uint8_t *bytes;
    size_t length;
    signature_variant variant;
    const uint8_t *context;
    size_t context_length;
} signed_message;

#define hash_to_scalar  edlab_hash_to_scalar
#define sign_message    edlab_sign_message
#define check_message   edlab_check_message
#define admit_key       edlab_admit_key
#define admit_encodings edlab_admit_encodings
#define admit_equation  edlab_admit_equation

/* r = SHA-512(dom2 || first || second || message) mod L, where dom2 is empty for pure Ed25519 and
 * `second` may be NULL. This is the nonce with the prefix, and the challenge with R and A. */
void hash_to_scalar(scalar *r, const uint8_t first[32], const uint8_t second[32],
                    const signed_message *message);

/* Signs. The caller must then call burn_stack. */
void sign_message(uint8_t signature[64], const edlab_keypair *keypair,
                  const signed_message *message);

edlab_reason check_message(const uint8_t public_key[32], const uint8_t signature[64],
                           const signed_message *message, edlab_policy policy);

/* The checks of a policy that need no curve arithmetic. If a signature passes them, `claim` is the
 * equation that remains to be checked, except that admit_encodings leaves h unset. */
edlab_reason admit_key(const uint8_t public_key[32], edlab_policy policy);
edlab_reason admit_encodings(equation *claim, const uint8_t public_key[32],
                             const uint8_t signature[64], edlab_policy policy);
edlab_reason admit_equation(equation *claim, const uint8_t public_key[32],
                            const uint8_t signature[64], const signed_message *message,
                            edlab_policy policy);

#endif
