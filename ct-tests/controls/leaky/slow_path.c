/* One nonce in 1,024 takes a slow path. Sent there with any other, the process would abort, so
 * merely inverting the branch would take it for an assertion. */
#include "signer.h"

#undef NDEBUG
#include <assert.h>

static bool is_awkward(const volatile scalar *nonce) {
    return (nonce->limb[0] & 1023) == 77;
}

static NOINLINE void mend(const scalar *nonce) {
    assert(is_awkward(nonce));
    signer_sink++;
}

static void mend_awkward_nonce(const signing *work) {
    if (is_awkward(&work->nonce)) {
        mend(&work->nonce);
    }
}

const signer_steps control = {.after_sign = mend_awkward_nonce};
