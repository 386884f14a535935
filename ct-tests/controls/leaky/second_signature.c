/* A check against a repeated nonce, which the first signature under a key does not need. */
#include "signer.h"

static scalar last;
static bool has_last;

static void forget(const signing_key *key) {
    (void)key;
    has_last = false;
}

static void compare_with_last_nonce(const signing *work) {
    if (has_last && work->nonce.limb[0] > last.limb[0]) {
        signer_sink++;
    }
    last = work->nonce;
    has_last = true;
}

const signer_steps control = {.after_load = forget, .after_sign = compare_with_last_nonce};
