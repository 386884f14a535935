/* libedlab as a target. The variants in target.toml set GLUE_POLICY and GLUE_HARDENED. */
#include "edlab_target.h"

#include <edlab/ed25519.h>
#ifdef EDLAB_MASKED
#include <edlab/masked.h>
#endif

#ifndef GLUE_POLICY
#define GLUE_POLICY EDLAB_POLICY_STRICT
#endif

/* With no branch: the hardened signer's result is computed from secrets. */
static edlab_status status_of(bool success, edlab_status failure) {
    unsigned mask = 0u - success;
    __asm__("" : "+r"(mask));
    return (edlab_status)(failure ^ (mask & (failure ^ EDLAB_OK)));
}

static bool has_exact_lengths(const edlab_target_item *item) {
    return item->public_key_length == 32 && item->signature_length == 64;
}

static void hash_whole(edlab_prehash *prehash, const uint8_t *message, size_t length) {
    edlab_prehash_init(prehash);
    edlab_prehash_update(prehash, message, length);
}

const char *edlab_target_version(void) {
    return EDLAB_VERSION;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64) {
        return EDLAB_UNSUPPORTED;
    }
#if defined(GLUE_HARDENED) || defined(EDLAB_MASKED)
    /* EDLAB_OK is made from the answer, so no skipped branch can leave it in its place. */
    uint32_t answer = edlab_verify_hardened(public_key, signature, message, length, GLUE_POLICY);
    return answer == EDLAB_HARDENED_INVALID
               ? EDLAB_REJECT
               : (edlab_status)(answer ^ EDLAB_HARDENED_VALID ^ EDLAB_OK);
#else
    return status_of(edlab_verify_with(public_key, signature, message, length, GLUE_POLICY),
                     EDLAB_REJECT);
#endif
}

edlab_status edlab_target_verify_ctx(const edlab_target_item *item, const uint8_t *context,
                                     size_t context_length) {
    if (!has_exact_lengths(item)) {
        return EDLAB_UNSUPPORTED;
    }
    return status_of(edlab_verify_ctx(item->public_key, item->signature, item->message,
                                      item->length, context, context_length, GLUE_POLICY),
                     EDLAB_REJECT);
}

edlab_status edlab_target_verify_ph(const edlab_target_item *item, const uint8_t *context,
                                    size_t context_length) {
    if (!has_exact_lengths(item)) {
        return EDLAB_UNSUPPORTED;
    }
    edlab_prehash prehash;
    hash_whole(&prehash, item->message, item->length);
    return status_of(edlab_verify_ph(item->public_key, item->signature, &prehash, context,
                                     context_length, GLUE_POLICY),
                     EDLAB_REJECT);
}

#ifdef EDLAB_VERIFY_ONLY

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    (void)public_key, (void)seed;
    return EDLAB_UNSUPPORTED;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    (void)signature, (void)message, (void)length;
    return EDLAB_UNSUPPORTED;
}

#else

#ifdef __unix__
#define PER_THREAD static _Thread_local
#else
#define PER_THREAD static
#endif

#if defined(GLUE_HARDENED) || defined(EDLAB_MASKED)

PER_THREAD uint8_t random_state[32];

static void copy_32(uint8_t to[32], const uint8_t from[32]) {
    for (int i = 0; i < 32; i++) {
        to[i] = from[i];
    }
}

/* The library hashes these bytes, so counting up from the seed gives fresh randomness. */
static const uint8_t *next_random(void) {
    unsigned carry = 1;
    for (int i = 0; i < 32; i++) {
        carry += random_state[i];
        random_state[i] = (uint8_t)carry;
        carry >>= 8;
    }
    return random_state;
}

#endif

#ifdef EDLAB_MASKED

/* Signing changes the shares, so each thread makes its own from the seed that was loaded last. */
static uint8_t loaded_seed[32];
static unsigned loads;
PER_THREAD edlab_masked_keypair keypair;
PER_THREAD unsigned shared_load;

static void share_key(void) {
    edlab_masked_keypair_from_seed(&keypair, loaded_seed, next_random());
    shared_load = loads;
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    copy_32(loaded_seed, seed);
    loads++;
    share_key();
    edlab_masked_keypair_public(public_key, &keypair);
    return EDLAB_OK;
}

/* On a device, each signature leaves new shares for the next. The emulated board goes back to a
 * snapshot instead, and would start every signature from the same ones. */
edlab_status edlab_target_reseed(const uint8_t entropy[32]) {
    copy_32(random_state, entropy);
    share_key();
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    if (shared_load != loads) {
        share_key();
    }
    return status_of(edlab_sign_masked(signature, &keypair, message, length, next_random()),
                     EDLAB_ERROR);
}

#else

static edlab_keypair keypair;

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    edlab_keypair_from_seed(&keypair, seed);
    edlab_keypair_public(public_key, &keypair);
    return EDLAB_OK;
}

#endif

#ifdef GLUE_HARDENED

edlab_status edlab_target_reseed(const uint8_t entropy[32]) {
    copy_32(random_state, entropy);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    return status_of(edlab_sign_hardened(signature, &keypair, message, length, next_random()),
                     EDLAB_ERROR);
}

#elif !defined(EDLAB_MASKED)

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    edlab_sign(signature, &keypair, message, length);
    return EDLAB_OK;
}

edlab_status edlab_target_sign_ctx(uint8_t signature[64], const uint8_t *context,
                                   size_t context_length, const uint8_t *message, size_t length) {
    return status_of(edlab_sign_ctx(signature, &keypair, message, length, context, context_length),
                     EDLAB_ERROR);
}

edlab_status edlab_target_sign_ph(uint8_t signature[64], const uint8_t *context,
                                  size_t context_length, const uint8_t *message, size_t length) {
    edlab_prehash prehash;
    hash_whole(&prehash, message, length);
    return status_of(edlab_sign_ph(signature, &keypair, &prehash, context, context_length),
                     EDLAB_ERROR);
}

#endif

/* Firmware has no room for a prepared key, and no heap to take scratch memory from. */
#ifdef __unix__
#include <stdlib.h>

static edlab_prepared_key prepared;

edlab_status edlab_target_prepare(const uint8_t public_key[32]) {
    return status_of(edlab_prepare_key(&prepared, public_key, GLUE_POLICY), EDLAB_REJECT);
}

edlab_status edlab_target_verify_prepared(const uint8_t signature[64], const uint8_t *message,
                                          size_t length) {
    return status_of(edlab_verify_prepared(&prepared, signature, message, length), EDLAB_REJECT);
}

#pragma weak edlab_expect_steady_load /* A prebuilt library may be older than this call. */

edlab_status edlab_target_expect_steady_load(int steady) {
    if (!edlab_expect_steady_load) {
        return EDLAB_UNSUPPORTED;
    }
    edlab_expect_steady_load(steady);
    return EDLAB_OK;
}

static edlab_status verify_items(bool *valid, const edlab_target_item *items, size_t count) {
    size_t scratch_size = edlab_batch_scratch_size(count);
    edlab_batch_item *own = malloc((count + 1) * sizeof *own + scratch_size);
    edlab_status status = own ? EDLAB_OK : EDLAB_ERROR;
    for (size_t i = 0; i < count && status == EDLAB_OK; i++) {
        status = has_exact_lengths(&items[i]) ? EDLAB_OK : EDLAB_UNSUPPORTED;
        own[i] = (edlab_batch_item){items[i].public_key, items[i].signature, items[i].message,
                                    items[i].length};
    }
    if (status == EDLAB_OK) {
        status = status_of(
            edlab_verify_batch(valid, own, count, GLUE_POLICY, NULL, own + count, scratch_size),
            EDLAB_REJECT);
    }
    free(own);
    return status;
}

edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {
    return verify_items(NULL, items, count);
}

edlab_status edlab_target_batch_each(uint8_t *valid, const edlab_target_item *items, size_t count) {
    _Static_assert(sizeof(bool) == sizeof *valid, "the verdicts are written in place");
    edlab_status status = verify_items((bool *)valid, items, count);
    return status == EDLAB_REJECT ? EDLAB_OK : status;
}
#endif

#endif
