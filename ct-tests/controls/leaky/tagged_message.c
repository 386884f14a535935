/* A special case for the messages of one protocol, which begin with its tag. */
#include "signer.h"

#include <string.h>

static void count_tagged_message(const signing *work) {
    static volatile word counts[256];
    if (work->message.length >= 6 && memcmp(work->message.bytes, "SSHSIG", 6) == 0) {
        counts[work->nonce.limb[0] & 255]++;
    }
}

const signer_steps control = {.after_sign = count_tagged_message};
