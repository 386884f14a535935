/* Signs once and verifies once. Usage: one_call STEADY, where STEADY is 0 or 1. */
#include <edlab/ed25519.h>

int main(int argc, char **argv) {
    uint8_t seed[32] = {0}, key[32], signature[64];
    edlab_keypair keypair;
    if (argc > 1 && argv[1][0] == '1') {
        edlab_expect_steady_load(true);
    }
    edlab_keypair_from_seed(&keypair, seed);
    edlab_keypair_public(key, &keypair);
    edlab_sign(signature, &keypair, NULL, 0);
    return !edlab_verify(key, signature, NULL, 0);
}
