/* Each operation of libedlab once, for bench/arm_counts.py, which counts the instructions between
 * two calls of `mark`. Standard input has the signed cases. The arguments are sizes of batches. */
#include <edlab/ed25519.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASES 64

static struct {
    uint8_t seed[32], key[32], signature[64], message[59];
} cases[CASES];

static __attribute__((noinline)) void mark(bool is_right) {
    if (!is_right) {
        abort();
    }
    __asm__ volatile("");
}

#define COUNTED(call) (mark(true), mark(call))

int main(int argc, char **argv) {
    static edlab_prepared_key prepared;
    static uint8_t scratch[1 << 18];
    const edlab_policy policy = EDLAB_POLICY_STRICT;
    const size_t length = sizeof cases->message;
    edlab_batch_item items[CASES];
    edlab_keypair keypair;
    uint8_t signature[64];
    if (fread(cases, sizeof cases, 1, stdin) != 1) {
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < CASES; i++) {
        items[i] = (edlab_batch_item){cases[i].key, cases[i].signature, cases[i].message, length};
    }
    edlab_keypair_from_seed(&keypair, cases->seed);
    if (!edlab_prepare_key(&prepared, cases->key, policy)) {
        return EXIT_FAILURE;
    }
    COUNTED((edlab_sign(signature, &keypair, cases->message, length),
             memcmp(signature, cases->signature, 64) == 0));
    COUNTED(edlab_verify(cases->key, signature, cases->message, length));
    COUNTED(edlab_verify_prepared(&prepared, signature, cases->message, length));
    for (int i = 1; i < argc; i++) {
        const size_t count = strtoul(argv[i], NULL, 10) % (CASES + 1);
        COUNTED(edlab_verify_batch(NULL, items, count, policy, NULL, scratch, sizeof scratch));
    }
    return EXIT_SUCCESS;
}
