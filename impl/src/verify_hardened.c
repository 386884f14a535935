/* Verification that no single fault turns into an acceptance.
 *
 * The signature is verified twice, and each success adds half of the bits that tell
 * EDLAB_HARDENED_VALID from EDLAB_HARDENED_INVALID. A fault reaches one of the two, and so gives
 * at most one half. The valid answer is in no register and no constant until both have succeeded,
 * so a skipped instruction cannot leave it behind. */
#include "protocol/protocol.h"

#define FIRST_HALF  0x0f0f0f0fu
#define SECOND_HALF (EDLAB_HARDENED_VALID ^ EDLAB_HARDENED_INVALID ^ FIRST_HALF)

uint32_t edlab_verify_hardened(const uint8_t public_key[32], const uint8_t signature[64],
                               const uint8_t *message, size_t length, edlab_policy policy) {
    /* Were it not volatile, the compiler could join the two tests into one branch. */
    volatile uint32_t answer = EDLAB_HARDENED_INVALID;
    if (edlab_verify_with(public_key, signature, message, length, policy)) {
        answer ^= FIRST_HALF;
        if (edlab_verify_with(public_key, signature, message, length, policy)) {
            answer ^= SECOND_HALF;
        }
    }
    return answer;
}
