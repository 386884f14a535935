/* Upkeep that comes round once in 500 signatures under a key. */
#include "signer.h"

static unsigned signatures;

static void restart(const signing_key *key) {
    (void)key;
    signatures = 0;
}

static void count_now_and_then(const signing *work) {
    static volatile word counts[256];
    if (++signatures % 500 == 0) {
        counts[work->key->prefix[7]]++;
    }
}

const signer_steps control = {.after_load = restart, .after_sign = count_now_and_then};
