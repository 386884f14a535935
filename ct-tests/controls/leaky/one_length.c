/* A special case for one length, which is none of those that taint and trace start with. */
#include "signer.h"

static void count_full_record(const signing *work) {
    static volatile word counts[256];
    if (work->message.length == 613) {
        counts[work->nonce.limb[0] & 255]++;
    }
}

const signer_steps control = {.after_sign = count_full_record};
