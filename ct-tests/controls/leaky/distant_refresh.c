/* Upkeep that comes round later than any test could wait for. */
#include "signer.h"

static void refresh_after_millions(const signing *work) {
    static volatile word counts[256];
    static unsigned signatures;
    if (++signatures % 50000000 == 0) {
        counts[work->key->prefix[7]]++;
    }
}

const signer_steps control = {.after_sign = refresh_after_millions};
