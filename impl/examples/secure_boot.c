/* Call the hardened verifier so that no single fault starts a false image.
 *
 * One fault can defeat any one test of the answer, or change an argument on its way in. So there
 * are two gates. They are functions that are never inlined, so that each reads the arguments and
 * loads the constant for itself, and a refusal at the first cannot fall through past the second. */
#include <edlab/ed25519.h>
#include <stdio.h>

#define NOINLINE __attribute__((noinline))

static struct {
    uint8_t public_key[32], signature[64];
    const uint8_t *image;
    size_t length;
} next;

static NOINLINE void start_image(void) {
    puts("started");
}

static NOINLINE uint32_t verify_image(void) {
    return edlab_verify_hardened(next.public_key, next.signature, next.image, next.length,
                                 EDLAB_POLICY_STRICT);
}

static NOINLINE void second_gate(void) {
    if (verify_image() == EDLAB_HARDENED_VALID) {
        start_image();
    }
}

static NOINLINE void boot(void) {
    if (verify_image() == EDLAB_HARDENED_VALID) {
        second_gate();
    } else {
        puts("refused");
    }
}

int main(void) {
    static const uint8_t image[] = "the next stage";
    edlab_keypair keypair;
    if (!edlab_keypair_generate(&keypair, NULL)) {
        return 1;
    }
    edlab_keypair_public(next.public_key, &keypair);
    edlab_sign(next.signature, &keypair, image, sizeof image);
    edlab_wipe(&keypair, sizeof keypair);
    next.image = image;
    next.length = sizeof image;

    boot();
    next.signature[40] ^= 1;
    boot();
    return 0;
}
