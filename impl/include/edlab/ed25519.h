/* libedlab: Ed25519, Ed25519ctx and Ed25519ph (RFC 8032).
 *
 * Conventions, for every call:
 * - Nothing is allocated, and any call may run on any thread.
 * - A pointer may be NULL only where its length is zero, or where its comment says so.
 * - A bool result is true for success or for a valid signature.
 * - Key generation and signing take no branch and touch no address that depends on a secret, and
 *   erase the stack that they used. Verification handles public data, in variable time.
 * - The members of edlab_keypair, edlab_prehash and edlab_prepared_key are private. These objects
 *   may be copied, but are not a storage format.
 */
#ifndef EDLAB_ED25519_H
#define EDLAB_ED25519_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#define EDLAB_MUST_USE __attribute__((warn_unused_result))
#else
#define EDLAB_MUST_USE
#endif

#define EDLAB_VERSION "0.1.0"

/* ---- Keys ---- */

/* A secret key together with the public key derived from it. No call accepts the two apart, since
 * signing one message under two public keys reveals the secret. */
typedef struct edlab_keypair {
    uint8_t private_scalar[32];
    uint8_t private_prefix[32];
    uint8_t private_public_key[32];
} edlab_keypair;

/* The seed is RFC 8032's private key: 32 uniformly random bytes. */
void edlab_keypair_from_seed(edlab_keypair *keypair, const uint8_t seed[32]);

/* Draws a seed from the operating system and writes it to `seed` for storage, unless that is NULL.
 * On failure both outputs are zeroed. Hosted builds only. */
EDLAB_MUST_USE bool edlab_keypair_generate(edlab_keypair *keypair, uint8_t seed[32]);

void edlab_keypair_public(uint8_t public_key[32], const edlab_keypair *keypair);

/* Zeroes a key pair, a seed or any other secret, in a way that the compiler cannot drop. */
void edlab_wipe(void *secret, size_t length);

/* ---- Signing ---- */

/* Deterministic Ed25519. The signature may overlap the message.
 *
 * The message is read twice, here and in edlab_sign_ctx. If it changes in between, as shared memory
 * or a mapped file can, the signature can reveal the key. Copy such a message first, or use
 * edlab_sign_ph or edlab_sign_hardened. */
void edlab_sign(uint8_t signature[64], const edlab_keypair *keypair, const uint8_t *message,
                size_t length);

/* Ed25519 with countermeasures against power analysis and faults. `random` should be fresh and
 * secret; if it is not, the signature is still sound, but the power countermeasures are lost.
 * Returns false and a zeroed signature if the result does not verify. The signature must not
 * overlap any input. */
EDLAB_MUST_USE bool edlab_sign_hardened(uint8_t signature[64], const edlab_keypair *keypair,
                                        const uint8_t *message, size_t length,
                                        const uint8_t random[32]);

/* ---- Verification ---- */

/* A policy is a set of the flags below. With none, S must be below the group order, both points
 * must be canonical and not of small order, and the equation is [8]([S]B - [h]A - R) = 0.
 * An encoding is non-canonical if y >= p, or if x = 0 and the sign bit is set. */
typedef uint32_t edlab_policy;

#define EDLAB_ALLOW_SMALL_ORDER_KEY  0x01u
#define EDLAB_ALLOW_SMALL_ORDER_R    0x02u
#define EDLAB_ALLOW_NONCANONICAL_KEY 0x04u
#define EDLAB_ALLOW_NONCANONICAL_R   0x08u
#define EDLAB_ALLOW_UNREDUCED_S      0x10u /* any S below 2^253: signatures become malleable */
#define EDLAB_COFACTORLESS           0x20u /* the equation is [S]B - [h]A - R = 0 */

#define EDLAB_POLICY_STRICT  EDLAB_ALLOW_SMALL_ORDER_R
#define EDLAB_POLICY_RFC8032 (EDLAB_ALLOW_SMALL_ORDER_KEY | EDLAB_ALLOW_SMALL_ORDER_R)
#define EDLAB_POLICY_ZIP215                                                                        \
    (EDLAB_POLICY_RFC8032 | EDLAB_ALLOW_NONCANONICAL_KEY | EDLAB_ALLOW_NONCANONICAL_R)
#define EDLAB_POLICY_LIBSODIUM EDLAB_COFACTORLESS
#define EDLAB_POLICY_OPENSSL                                                                       \
    (EDLAB_POLICY_RFC8032 | EDLAB_ALLOW_NONCANONICAL_KEY | EDLAB_COFACTORLESS)
#define EDLAB_POLICY_REF10 (EDLAB_POLICY_OPENSSL | EDLAB_ALLOW_UNREDUCED_S)

/* Why a signature was refused. Of several faults, the first in this order is named. */
typedef enum edlab_reason {
    EDLAB_REASON_NONE = 0, /* the signature is valid */
    EDLAB_REASON_UNKNOWN_POLICY = 1,
    EDLAB_REASON_KEY_NONCANONICAL = 2,
    EDLAB_REASON_KEY_SMALL_ORDER = 3,
    EDLAB_REASON_R_NONCANONICAL = 4,
    EDLAB_REASON_R_SMALL_ORDER = 5,
    EDLAB_REASON_S_RANGE = 6,
    EDLAB_REASON_KEY_OFF_CURVE = 7,
    EDLAB_REASON_R_OFF_CURVE = 8,
    EDLAB_REASON_EQUATION = 9
} edlab_reason;

/* Verifies under EDLAB_POLICY_STRICT. */
EDLAB_MUST_USE bool edlab_verify(const uint8_t public_key[32], const uint8_t signature[64],
                                 const uint8_t *message, size_t length);

EDLAB_MUST_USE bool edlab_verify_with(const uint8_t public_key[32], const uint8_t signature[64],
                                      const uint8_t *message, size_t length, edlab_policy policy);

/* For secure boot: the same decision, as a value that no single fault in the verification turns
 * into VALID. Any other answer than these two means that a fault was noticed. It takes twice as
 * long on a valid signature. A fault in the arguments, or in the caller's test of the answer, is
 * for the caller to stop, as examples/secure_boot.c shows. */
#define EDLAB_HARDENED_VALID   0x6a35c95cu
#define EDLAB_HARDENED_INVALID 0x95ca36a3u
EDLAB_MUST_USE uint32_t edlab_verify_hardened(const uint8_t public_key[32],
                                              const uint8_t signature[64], const uint8_t *message,
                                              size_t length, edlab_policy policy);

/* The same decision as edlab_verify_with, with its cause. */
EDLAB_MUST_USE edlab_reason edlab_refusal_reason(const uint8_t public_key[32],
                                                 const uint8_t signature[64],
                                                 const uint8_t *message, size_t length,
                                                 edlab_policy policy);

/* A short English phrase, in static storage. */
const char *edlab_reason_text(edlab_reason reason);

/* Whether the key is a point on the curve that the policy admits. */
EDLAB_MUST_USE bool edlab_public_key_valid(const uint8_t public_key[32], edlab_policy policy);

/* ---- Ed25519ctx and Ed25519ph ----
 * A context has 1 to 255 bytes for Ed25519ctx, and 0 to 255 for Ed25519ph. Any other length gives
 * false, and a zeroed signature. */

EDLAB_MUST_USE bool edlab_sign_ctx(uint8_t signature[64], const edlab_keypair *keypair,
                                   const uint8_t *message, size_t length, const uint8_t *context,
                                   size_t context_length);

EDLAB_MUST_USE bool edlab_verify_ctx(const uint8_t public_key[32], const uint8_t signature[64],
                                     const uint8_t *message, size_t length, const uint8_t *context,
                                     size_t context_length, edlab_policy policy);

/* A message that arrives in pieces. Signing and verifying leave it as it is. */
typedef struct edlab_prehash {
    uint64_t private_state[8];
    uint64_t private_length;
    uint8_t private_block[128];
} edlab_prehash;

void edlab_prehash_init(edlab_prehash *prehash);
void edlab_prehash_update(edlab_prehash *prehash, const uint8_t *piece, size_t length);

EDLAB_MUST_USE bool edlab_sign_ph(uint8_t signature[64], const edlab_keypair *keypair,
                                  const edlab_prehash *prehash, const uint8_t *context,
                                  size_t context_length);

EDLAB_MUST_USE bool edlab_verify_ph(const uint8_t public_key[32], const uint8_t signature[64],
                                    const edlab_prehash *prehash, const uint8_t *context,
                                    size_t context_length, edlab_policy policy);

/* ---- Many signatures under one key ---- */

typedef struct edlab_prepared_key {
    uint64_t private_table[3084];
    uint8_t private_public_key[32];
    edlab_policy private_policy;
    uint32_t private_usable;
} edlab_prepared_key;

/* Returns edlab_public_key_valid(public_key, policy). After false, it verifies nothing. */
EDLAB_MUST_USE bool edlab_prepare_key(edlab_prepared_key *prepared, const uint8_t public_key[32],
                                      edlab_policy policy);

/* The same decision as edlab_verify_with, under the prepared key and policy. */
EDLAB_MUST_USE bool edlab_verify_prepared(const edlab_prepared_key *prepared,
                                          const uint8_t signature[64], const uint8_t *message,
                                          size_t length);

/* ---- Many signatures under any keys ---- */

typedef struct edlab_batch_item {
    const uint8_t *public_key; /* 32 bytes */
    const uint8_t *signature;  /* 64 bytes */
    const uint8_t *message;
    size_t length;
} edlab_batch_item;

/* The scratch memory with which `count` signatures verify fastest. It never exceeds 4 MiB. */
size_t edlab_batch_scratch_size(size_t count);

/* Whether edlab_verify_with accepts every item; true for an empty batch.
 *
 * valid    NULL, or `count` results, one for each item.
 * random   NULL, or 32 fresh bytes that are hashed into the coefficients with the inputs.
 * scratch  Memory of any size and alignment, or NULL. With less than edlab_batch_scratch_size, the
 *          batch is verified in pieces, and with very little, one by one. */
EDLAB_MUST_USE bool edlab_verify_batch(bool *valid, const edlab_batch_item *items, size_t count,
                                       edlab_policy policy, const uint8_t random[32], void *scratch,
                                       size_t scratch_size);

/* ---- The processor ---- */

/* The best code of this build that runs on this processor: "portable", "adx", "avx2", "avx512",
 * "ifma" or "neon". */
const char *edlab_backend(void);

/* Says whether this process signs or verifies back to back, with pauses well under a millisecond.
 * Some processors take longer to wake their vector multipliers than a lone call gains from them, so
 * on those, single calls use them only after edlab_expect_steady_load(true). No result changes. */
void edlab_expect_steady_load(bool steady);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
