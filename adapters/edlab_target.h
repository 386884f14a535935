/* The seam between edlab and a native Ed25519 implementation.
 *
 * Glue defines the three required functions, and whichever optional ones its library has. The lab
 * links the same glue into its protocol server, its timing harnesses and its firmware, and calls it
 * from one thread, with one exception: `classify.state` loads a key, and then signs or verifies
 * from several. So keep any object that a call changes in thread-local storage, and reuse it
 * between calls as a real caller would.
 *
 * Glue should add no check of its own, or the library gets credit for it: where the library's API
 * takes a fixed size, answer EDLAB_UNSUPPORTED to any other length. Pointers are never null, even
 * for an empty message. */
#ifndef EDLAB_TARGET_H
#define EDLAB_TARGET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* None is zero, so that neither a library's 0 nor a forgotten return reads as a verdict. */
typedef enum { /* NOLINT(performance-enum-size) */
               EDLAB_OK = 0x4f,
               EDLAB_REJECT = 0x52,
               EDLAB_UNSUPPORTED = 0x55,
               EDLAB_ERROR = 0x45
} edlab_status;

/* Required. A library that only verifies answers EDLAB_UNSUPPORTED to the first two. */

/* Derive a key pair, and keep it for the signing calls that follow. */
edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]);
edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length);
edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length);

/* Optional. A harness defines EDLAB_TARGET_HARNESS, and sees null for those that the glue lacks. */
#ifdef EDLAB_TARGET_HARNESS
#define EDLAB_OPTIONAL __attribute__((weak))
#else
#define EDLAB_OPTIONAL
#endif

/* The library's version, as one line. */
EDLAB_OPTIONAL const char *edlab_target_version(void);

typedef struct {
    const uint8_t *public_key, *signature, *message;
    size_t public_key_length, signature_length, length;
} edlab_target_item;

/* EDLAB_OK if the library's batch verification accepts all `count` items together. */
EDLAB_OPTIONAL edlab_status edlab_target_batch(const edlab_target_item *items, size_t count);

/* Ed25519ctx and Ed25519ph. The message comes whole: hashing it for ph is the target's work. */
EDLAB_OPTIONAL edlab_status edlab_target_sign_ctx(uint8_t signature[64], const uint8_t *context,
                                                  size_t context_length, const uint8_t *message,
                                                  size_t length);
EDLAB_OPTIONAL edlab_status edlab_target_sign_ph(uint8_t signature[64], const uint8_t *context,
                                                 size_t context_length, const uint8_t *message,
                                                 size_t length);
EDLAB_OPTIONAL edlab_status edlab_target_verify_ctx(const edlab_target_item *item,
                                                    const uint8_t *context, size_t context_length);
EDLAB_OPTIONAL edlab_status edlab_target_verify_ph(const edlab_target_item *item,
                                                   const uint8_t *context, size_t context_length);

/* Sign with the loaded secret and a supplied public key, if the library has a call that takes the
 * two apart. EDLAB_REJECT means that the library noticed a mismatch. */
EDLAB_OPTIONAL edlab_status edlab_target_sign_with_key(uint8_t signature[64],
                                                       const uint8_t public_key[32],
                                                       const uint8_t *message, size_t length);

/* For the benchmark: keep one public key, expanded as the library likes, and verify under it. */
EDLAB_OPTIONAL edlab_status edlab_target_prepare(const uint8_t public_key[32]);
EDLAB_OPTIONAL edlab_status edlab_target_verify_prepared(const uint8_t signature[64],
                                                         const uint8_t *message, size_t length);

/* For the benchmark: a batch with a verdict on each item, 1 or 0. EDLAB_OK once all are written. */
EDLAB_OPTIONAL edlab_status edlab_target_batch_each(uint8_t *valid, const edlab_target_item *items,
                                                    size_t count);

/* For the benchmark: whether the calls will now come back to back, if the library can be told. */
EDLAB_OPTIONAL edlab_status edlab_target_expect_steady_load(int steady);

/* Seed the randomness of a hedged or blinded signer, so that a run can be repeated. */
EDLAB_OPTIONAL edlab_status edlab_target_reseed(const uint8_t entropy[32]);

#ifdef __cplusplus
}
#endif

#endif
