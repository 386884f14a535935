/* Verification that no single fault turns into an acceptance.
 *
 * The signature is verified twice, and each success adds half of the bits that tell
 * EDLAB_HARDENED_VALID from EDLAB_HARDENED_INVALID. A fault reaches one of the two, and so gives
 * at most one half. Only a fault in the arguments, before they part ways, reaches both.
 *
 * A skipped instruction leaves an old value in its place, and that may well be a valid answer: the
 * caller keeps one in a register to compare with, and an earlier call left one on the stack. So the
 * answer is kept under a cover that no caller has, and its first value is stored twice. */
#include "protocol/protocol.h"

#define COVER       0x3c3c3c3cu
#define FIRST_HALF  0x0f0f0f0fu
#define SECOND_HALF (EDLAB_HARDENED_VALID ^ EDLAB_HARDENED_INVALID ^ FIRST_HALF)

/* The policy is volatile, so that gcc fetches it from the caller's stack for each verification. */
uint32_t edlab_verify_hardened(const uint8_t public_key[32], const uint8_t signature[64],
                               const uint8_t *message, size_t length,
                               volatile edlab_policy policy) {
    /* Were it not volatile, the compiler could join the two tests into one branch. */
    volatile uint32_t covered = EDLAB_HARDENED_INVALID ^ COVER;
    covered = EDLAB_HARDENED_INVALID ^ COVER;
    if (edlab_verify_with(public_key, signature, message, length, policy)) {
        covered ^= FIRST_HALF;
        if (edlab_verify_with(public_key, signature, message, length, policy)) {
            covered ^= SECOND_HALF;
        }
    }
    return covered ^ COVER;
}
