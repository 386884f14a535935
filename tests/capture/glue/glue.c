/* A library as a third party would bring it: with a heap, without phase hooks, and with a fault
 * that the address of `planted` chooses. */
#include "edlab_target.h"

#include <edlab/ed25519.h>
#include <stdlib.h>
#include <string.h>

enum {
    PLAIN = 1,
    WRONG,
    SELDOM_WRONG,
    UNSEEDED,
    DEEP,
    STUCK,
    BRANCHY,
    VERIFIED,
    MUTE,
    SECRET_BRANCH,
    RARE_BRANCH,
    BRANCH_ON_S,
    BEHIND_PUBLIC,
    GATED,
    SOME_CALLS
};

extern const char planted[];
static volatile uintptr_t fault;
static edlab_keypair *keypair;
static uint8_t own_key[32];

void known(void);

void __wrap_edlab_phase(int phase, int begin) {
    (void)phase, (void)begin;
}

__attribute__((constructor)) static void start(void) {
    fault = (uintptr_t)planted;
    keypair = malloc(sizeof *keypair);
}

static void descend(volatile uint8_t *above) {
    volatile uint8_t frame[64] = {*above};
    if (fault == DEEP) {
        descend(frame);
    }
    *above = frame[0];
}

__attribute__((noinline)) static void branch_on(unsigned value) {
    for (volatile int i = 0; value == 0 && i < 3; i++) {
    }
}

/* What a byte of the message does to a secret's handling. */
static void mingle(unsigned byte) {
    const volatile uint8_t mask = (uint8_t)-(byte & 1), secret = keypair->private_prefix[0];
    if (fault == GATED) {
        static volatile uint8_t sink;
        sink = secret & mask;
        sink = secret & (uint8_t)~mask;
        (void)sink;
    } else if (fault == BEHIND_PUBLIC) {
        branch_on(byte & 1);
        branch_on(secret & 7);
    } else {
        for (unsigned i = 0; i <= (~byte & 1); i++) {
            branch_on(1);
        }
    }
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    if (fault == MUTE) {
        return EDLAB_UNSUPPORTED;
    }
    edlab_keypair_from_seed(keypair, seed);
    edlab_keypair_public(own_key, keypair);
    memcpy(public_key, own_key, 32);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    static uint8_t counter[32];
    known();
    descend(signature);
    while (fault == STUCK) {
    }
    for (volatile int i = 0; fault == BRANCHY && length && i < message[0]; i++) {
    }
    if (fault == SECRET_BRANCH || fault == RARE_BRANCH) {
        branch_on(keypair->private_prefix[0] & (fault == RARE_BRANCH ? 31 : 1));
    }
    if (fault >= BEHIND_PUBLIC && length) {
        mingle(message[0]);
    }
    if (fault == UNSEEDED) {
        counter[0]++;
        return edlab_sign_hardened(signature, keypair, message, length, counter) ? EDLAB_OK
                                                                                 : EDLAB_ERROR;
    }
    /* In memory, since a fault can overwrite the registers that signing has saved. */
    const volatile bool verifies = fault == VERIFIED;
    edlab_sign(signature, keypair, message, length);
    signature[40] ^= fault == WRONG || (fault == SELDOM_WRONG && length && message[0] < 8);
    if (fault == BRANCH_ON_S) {
        branch_on(signature[40] & 1);
    }
    if (verifies && !edlab_verify(own_key, signature, message, length)) {
        return EDLAB_ERROR;
    }
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64) {
        return EDLAB_UNSUPPORTED;
    }
    descend(own_key);
    return edlab_verify(public_key, signature, message, length) ? EDLAB_OK : EDLAB_REJECT;
}
