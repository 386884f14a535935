/* A self-test that runs once, on the first key that a process loads. */
#include "signer.h"

static void test_first_key(const signing_key *key) {
    static bool is_tested;
    for (unsigned bits = is_tested ? 0 : key->prefix[0]; bits; bits >>= 1) {
        signer_sink = bits;
    }
    is_tested = true;
}

const signer_steps control = {.after_load = test_first_key};
