/* Variable-time work on the limbs of a point's affine y, which the encoding is about to publish. */
#include "signer.h"

static void branch_on_affine_y(const fe *y) {
    for (unsigned bits = y->limb[0] & 255; bits; bits >>= 1) {
        signer_sink = bits;
    }
}

const signer_steps control = {.before_encoding = branch_on_affine_y};
