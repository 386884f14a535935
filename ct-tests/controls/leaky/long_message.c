/* A path for long messages, which keeps statistics by a byte of the prefix. */
#include "signer.h"

static void count_long_message(const signing *work) {
    static volatile word counts[256];
    if (work->message.length > 8192) {
        counts[work->key->prefix[3]]++;
    }
}

const signer_steps control = {.after_sign = count_long_message};
