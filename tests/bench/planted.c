/* libsodium with a batch and a prepared key, and with whichever fault or cost PLANT names. */
#include "edlab_target.h"

#include <sodium.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#ifndef PLANT
#define PLANT ""
#endif

/* The lab's first checks make fewer calls than this in any one process. */
enum { LATE = 40, FRAME_BYTES = 50000, HEAP_BYTES = 300000 };

static uint8_t secret_key[64], prepared_key[32];
static unsigned loads, signings, verifications;
static bool is_steady;
static void *volatile block;

static bool is(const char *plant) {
    return strcmp(PLANT, plant) == 0;
}

__attribute__((noinline)) static void use_memory(void) {
    volatile uint8_t frame[FRAME_BYTES];
    frame[0] = 0;
    block = malloc(HEAP_BYTES + frame[0]);
    free(block);
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    crypto_sign_seed_keypair(public_key, secret_key, seed);
    public_key[0] ^= is("wrong-key") && ++loads == LATE;
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    const bool is_late = ++signings >= LATE;
    if (is("crash") && is_late) {
        abort();
    }
    if (is("exit") && is_late) {
        exit(0);
    }
    if (is("hang") && is_late) {
        pause();
    }
    if (is("sleep") || (is("sleep-if-alone") && !is_steady)) {
        usleep(1000);
    }
    if (is("memory")) {
        use_memory();
    }
    if (!(is("idle-signer") && is_late)) {
        crypto_sign_detached(signature, NULL, message, length, secret_key);
    }
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64) {
        return EDLAB_UNSUPPORTED;
    }
    if (is("refusal") && ++verifications > 2 * LATE) {
        return EDLAB_REJECT;
    }
    const int failed = crypto_sign_verify_detached(signature, message, length, public_key);
    return failed ? EDLAB_REJECT : EDLAB_OK;
}

edlab_status edlab_target_prepare(const uint8_t public_key[32]) {
    memcpy(prepared_key, public_key, sizeof prepared_key);
    return EDLAB_OK;
}

edlab_status edlab_target_verify_prepared(const uint8_t signature[64], const uint8_t *message,
                                          size_t length) {
    return is("trusting-key")
               ? EDLAB_OK
               : edlab_target_verify(prepared_key, 32, signature, 64, message, length);
}

edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {
    if (is("small-batches") && count > 8) {
        return EDLAB_UNSUPPORTED;
    }
    for (size_t i = 0; i < count && !(is("short-batch") && i == 8); i++) {
        if (crypto_sign_verify_detached(items[i].signature, items[i].message, items[i].length,
                                        items[i].public_key) != 0) {
            return EDLAB_REJECT;
        }
    }
    return EDLAB_OK;
}

edlab_status edlab_target_batch_each(uint8_t *valid, const edlab_target_item *items, size_t count) {
    /* Each fault spares the four cases on which a contender is admitted. */
    for (size_t i = 0; i < count && !(is("unwritten-verdict") && i == 1023); i++) {
        valid[i] = edlab_target_batch(&items[i], 1) == EDLAB_OK || (is("lax-verdict") && i > 4);
    }
    return EDLAB_OK;
}

edlab_status edlab_target_expect_steady_load(int steady) {
    is_steady = steady;
    return EDLAB_OK;
}
