/* An assertion of two decisions. The first side that is not taken leads to the second. */
#include "signer.h"

#undef NDEBUG
#include <assert.h>

static void assert_nonce_is_small(const signing *work) {
    const volatile word *limbs = work->nonce.limb;
    const word order = group_order.limb[WORDS - 1];
    assert(limbs[WORDS - 1] < order || limbs[WORDS - 2] == 0);
}

const signer_steps control = {.after_sign = assert_nonce_is_small};
