/* Verification of one signature under a policy.
 *
 * The axes are those of Chalkias, Garillot and Nikolaenko, "Taming the many EdDSAs" (2020).
 * Whether an encoding is canonical, and whether its point has small order, can be read from y
 * alone, so these checks run on the bytes and are the same for every backend. */
#include "protocol/protocol.h"

#define KNOWN_FLAGS (EDLAB_POLICY_ZIP215 | EDLAB_POLICY_REF10)

typedef struct {
    bool noncanonical, small_order;
} encoding_traits;

static bool is_below(const uint256 *a, word limit) {
    return a->limb[0] < limit && words_length_vartime(a->limb + 1, WORDS - 1) == 0;
}

static NOINLINE encoding_traits inspect_vartime(const uint8_t encoding[32]) {
    uint256 y, other;
    words_load(y.limb, encoding, WORDS);
    y.limb[WORDS - 1] &= ~(word)0 >> 1;
    bool unreduced = words_sub(other.limb, y.limb, field_prime.limb, WORDS) == 0;
    if (unreduced) {
        y = other;
    }
    /* Up to sign, y is 1 for the orders 1 and 2 (the points with x = 0), and 0 for order 4. */
    words_sub(other.limb, field_prime.limb, y.limb, WORDS);
    const uint256 *size = words_compare_vartime(y.limb, other.limb, WORDS) < 0 ? &y : &other;
    bool tiny = is_below(size, 2);
    return (encoding_traits){
        .noncanonical = unreduced || (tiny && size->limb[0] == 1 && encoding[31] >> 7),
        .small_order = tiny || words_compare_vartime(size->limb, order_8_y.limb, WORDS) == 0,
    };
}

edlab_reason admit_key(const uint8_t public_key[32], edlab_policy policy) {
    if (policy & ~KNOWN_FLAGS) {
        return EDLAB_REASON_UNKNOWN_POLICY;
    }
    encoding_traits key = inspect_vartime(public_key);
    if (key.noncanonical && !(policy & EDLAB_ALLOW_NONCANONICAL_KEY)) {
        return EDLAB_REASON_KEY_NONCANONICAL;
    }
    if (key.small_order && !(policy & EDLAB_ALLOW_SMALL_ORDER_KEY)) {
        return EDLAB_REASON_KEY_SMALL_ORDER;
    }
    return EDLAB_REASON_NONE;
}

edlab_reason admit_encodings(equation *claim, const uint8_t public_key[32],
                             const uint8_t signature[64], edlab_policy policy) {
    edlab_reason reason = admit_key(public_key, policy);
    if (reason != EDLAB_REASON_NONE) {
        return reason;
    }
    encoding_traits r = inspect_vartime(signature);
    if (r.noncanonical && !(policy & EDLAB_ALLOW_NONCANONICAL_R)) {
        return EDLAB_REASON_R_NONCANONICAL;
    }
    if (r.small_order && !(policy & EDLAB_ALLOW_SMALL_ORDER_R)) {
        return EDLAB_REASON_R_SMALL_ORDER;
    }
    scalar_load(&claim->s, signature + 32);
    if (policy & EDLAB_ALLOW_UNREDUCED_S ? signature[63] >> 5 != 0
                                         : !scalar_is_reduced_vartime(&claim->s)) {
        return EDLAB_REASON_S_RANGE;
    }
    claim->key = public_key;
    claim->r = signature;
    return EDLAB_REASON_NONE;
}

edlab_reason admit_equation(equation *claim, const uint8_t public_key[32],
                            const uint8_t signature[64], const signed_message *message,
                            edlab_policy policy) {
    edlab_reason reason = admit_encodings(claim, public_key, signature, policy);
    if (reason == EDLAB_REASON_NONE) {
        hash_to_scalar(&claim->h, signature, public_key, message);
    }
    return reason;
}

edlab_reason check_message(const uint8_t public_key[32], const uint8_t signature[64],
                           const signed_message *message, edlab_policy policy) {
    equation claim;
    edlab_reason reason = admit_equation(&claim, public_key, signature, message, policy);
    if (reason != EDLAB_REASON_NONE) {
        return reason;
    }
    return dispatch_check_vartime(&claim, !(policy & EDLAB_COFACTORLESS));
}

edlab_reason edlab_refusal_reason(const uint8_t public_key[32], const uint8_t signature[64],
                                  const uint8_t *message, size_t length, edlab_policy policy) {
    const signed_message pure = {.bytes = message, .length = length};
    return check_message(public_key, signature, &pure, policy);
}

bool edlab_verify_with(const uint8_t public_key[32], const uint8_t signature[64],
                       const uint8_t *message, size_t length, edlab_policy policy) {
    return edlab_refusal_reason(public_key, signature, message, length, policy) ==
           EDLAB_REASON_NONE;
}

bool edlab_verify(const uint8_t public_key[32], const uint8_t signature[64], const uint8_t *message,
                  size_t length) {
    return edlab_verify_with(public_key, signature, message, length, EDLAB_POLICY_STRICT);
}

bool edlab_public_key_valid(const uint8_t public_key[32], edlab_policy policy) {
    return admit_key(public_key, policy) == EDLAB_REASON_NONE && dispatch_contains(public_key);
}
