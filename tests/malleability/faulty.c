/* A sound library behind glue with one fault, which the variable FAULT names at run time. */
#include "edlab_target.h"

#include <sodium.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint8_t pair[64];

static bool has(const char *fault) {
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void touch(const uint8_t *byte) {
    (void)*(const volatile uint8_t *)byte;
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    if (sodium_init() < 0 || crypto_sign_seed_keypair(public_key, pair, seed)) {
        return EDLAB_ERROR;
    }
    /* Bits 64 to 83 of y are all ones. */
    if (has("carry-in-key") && (public_key[8] & public_key[9] & (public_key[10] | 0xf0)) == 0xff) {
        public_key[10] ^= 0x10;
    }
    if (has("writes-past-key")) {
        public_key[32] = 0;
    }
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    static uint8_t scratch[64];
    uint8_t own[64], *made = has("shared-scratch") ? scratch : own;
    if (has("early-output")) {
        made = signature;
    }
    if (has("length-in-24-bits")) {
        length %= 1 << 24;
    }
    crypto_sign_detached(made, NULL, message, length, pair);
    /* The top 20 bits of S are zero. */
    if (has("short-s") && !(made[63] | made[62] | made[61])) {
        made[61] = 1;
    }
    memmove(signature, made, 64);
    return EDLAB_OK;
}

static void trespass(const uint8_t *signature, const uint8_t *message, size_t length) {
    if (has("reads-before-signature")) {
        touch(signature - 1);
    }
    if (has("reads-past-message") && length % 4 == 3) {
        touch(message + length);
    }
    if (has("writes-to-signature")) {
        *(volatile uint8_t *)signature = signature[0];
    }
    if (has("needs-alignment") && (uintptr_t)signature % 4 != 0) {
        fputs("glue.c:1:2: runtime error: load of misaligned address\n#0\n#1\n#2\n#3\n", stderr);
        abort();
    }
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length != 32 || signature_length != 64 || getenv("ONLY_SIGNS")) {
        return EDLAB_UNSUPPORTED;
    }
    trespass(signature, message, length);
    static uint8_t last_key[32];
    if (has("shared-key")) {
        public_key = memcpy(last_key, public_key, 32);
    }
    const bool valid = !crypto_sign_verify_detached(signature, message, length, public_key);
    return valid ? EDLAB_OK : EDLAB_REJECT;
}

/* It leaves the supplied key in the pair, and counts on the next signing request to load again. */
edlab_status edlab_target_sign_with_key(uint8_t signature[64], const uint8_t public_key[32],
                                        const uint8_t *message, size_t length) {
    memcpy(pair + 32, public_key, 32);
    return edlab_target_sign(signature, message, length);
}
