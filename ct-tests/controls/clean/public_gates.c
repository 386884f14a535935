/* The special cases of tagged_message.c and distant_refresh.c, with only public work in them. */
#include "signer.h"

#include <string.h>

static void count_public_values(const signing *work) {
    static volatile word counts[256];
    static unsigned signatures;
    if (work->message.length >= 6 && memcmp(work->message.bytes, "SSHSIG", 6) == 0) {
        counts[work->signature[0]]++;
    }
    if (++signatures % 50000000 == 0) {
        counts[work->key->public_key[7]]++;
    }
}

const signer_steps control = {.after_sign = count_public_values};
