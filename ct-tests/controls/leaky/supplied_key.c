/* A leak in the optional call that takes a public key, and in no other. */
#include "signer.h"

#include "edlab_target.h"

static const signing_key *loaded;

static void remember(const signing_key *key) {
    loaded = key;
}

static void choose_slot_by_prefix(void) {
    static volatile word slots[16];
    slots[loaded->prefix[0] & 15]++;
}

edlab_status edlab_target_sign_with_key(uint8_t signature[64], const uint8_t public_key[32],
                                        const uint8_t *message, size_t length) {
    (void)public_key;
    choose_slot_by_prefix();
    return edlab_target_sign(signature, message, length);
}

const signer_steps control = {.after_load = remember};
