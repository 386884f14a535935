/* Test the hardened verifier's answer so that one fault in the test cannot start a false image. */
#include <edlab/ed25519.h>
#include <stdio.h>

static const uint8_t image[] = "the next stage";

static void start_image(void) {
    puts("started");
}

static void boot(const uint8_t public_key[32], const uint8_t signature[64]) {
    /* It is volatile, so each test reads it again, and one skipped branch leaves the other. */
    volatile uint32_t answer = EDLAB_HARDENED_INVALID;
    answer = edlab_verify_hardened(public_key, signature, image, sizeof image, EDLAB_POLICY_STRICT);
    if (answer == EDLAB_HARDENED_VALID && ~answer == (uint32_t)~EDLAB_HARDENED_VALID) {
        start_image();
    } else {
        puts("refused");
    }
}

int main(void) {
    uint8_t public_key[32], signature[64];
    edlab_keypair keypair;
    if (!edlab_keypair_generate(&keypair, NULL)) {
        return 1;
    }
    edlab_keypair_public(public_key, &keypair);
    edlab_sign(signature, &keypair, image, sizeof image);
    edlab_wipe(&keypair, sizeof keypair);

    boot(public_key, signature);
    signature[40] ^= 1;
    boot(public_key, signature);
    return 0;
}
