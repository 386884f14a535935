/* What hardened and masked signing share. */
#ifndef EDLAB_COUNTERMEASURES_H
#define EDLAB_COUNTERMEASURES_H

#include "../base/secret.h"
#include "protocol.h"

/* For the controls of docs/countermeasures.md alone: each bit switches a countermeasure off. */
#ifndef EDLAB_CONTROL_WITHOUT
#define EDLAB_CONTROL_WITHOUT 0
#endif
#define CONTROL_SHARES       1
#define CONTROL_SELF_CHECK   2
#define CONTROL_SECOND_NONCE 4
#define CONTROL_ASSEMBLY     8
#define IS_OFF(measure)      ((EDLAB_CONTROL_WITHOUT & CONTROL_##measure) != 0)

#define check_own_signature edlab_check_own_signature

/* A mask that is set if S is reduced and [S]B - [h]A encodes to R. A faulty signature is a secret,
 * so unlike the ordinary verifier this is constant time, and the caller must burn the stack. */
word check_own_signature(const uint8_t signature[64], const uint8_t public_key[32],
                         const signed_message *message);

/* Zeroes the signature unless the mask is set, and says which it was. */
static inline bool release_signature(uint8_t signature[64], word good) {
    for (int i = 0; i < 64; i++) {
        signature[i] &= (uint8_t)good;
    }
    return good & 1;
}

#endif
