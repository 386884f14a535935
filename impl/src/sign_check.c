/* A signer's check of its own signature, in constant time. */
#include "curve/comb.h"
#include "protocol/countermeasures.h"

#if !VERIFY_ONLY

/* p = [k]p for an odd k < 2^255, with no branch or address that depends on either. As in
 * curve/comb.h, k is a sum of terms +-2^i; taken in pairs they give the digits +-1 and +-3. */
static NOINLINE void mul_fixed_window(point *p, const scalar *k) {
    comb_signs signs;
    point_cached once, thrice, entry;
    point_completed next;
    comb_recode(&signs, k, 256);
    point_cache(&once, p);
    point_double(p, p);
    point_add_cached(&next, p, &once, false);
    point_extend(p, &next);
    point_cache(&thrice, p);
    point_identity(p);
    for (unsigned pair = 128; pair-- > 0;) {
        comb_digit digit = comb_read(&signs, pair, 0, 2, 1);
        for (int i = 0; i < 2; i++) {
            point_double_projective(&next, &p->xyz);
            point_extend(p, &next);
        }
        word three = mask_from_bit(digit.index), negative = mask_from_bit(digit.negative);
        entry = once;
        fe_select(&entry.sum, &thrice.sum, three);
        fe_select(&entry.difference, &thrice.difference, three);
        fe_select(&entry.z2, &thrice.z2, three);
        fe_select(&entry.product, &thrice.product, three);
        words_swap(entry.sum.limb, entry.difference.limb, FE_LIMBS, negative);
        point_add_cached(&next, p, &entry, false);
        words_swap(next.f.limb, next.g.limb, FE_LIMBS, negative);
        point_extend(p, &next);
    }
}

NOINLINE word check_own_signature(const uint8_t signature[64], const uint8_t public_key[32],
                                  const signed_message *message) {
    if (IS_OFF(SELF_CHECK)) {
        return ~(word)0;
    }
    scalar k, other;
    point sum, term;
    uint8_t r[32];
    hash_to_scalar(&k, signature, public_key, message);
    /* Our own key has order L, so an even h can be replaced by h + L. */
    words_add(other.limb, k.limb, group_order.limb, WORDS);
    words_select(k.limb, other.limb, WORDS, ~mask_from_bit(k.limb[0] & 1));
    word good = mask_from_bit((point_decode_many(&sum, &public_key, 1) & 1) ^ 1);
    point_negate(&sum);
    mul_fixed_window(&sum, &k);

    scalar_load(&k, signature + 32);
    good &= mask_from_bit(words_sub(other.limb, k.limb, group_order.limb, WORDS));
    comb_mul_base(&term, &k);
    point_add(&sum, &sum, &term);
    point_encode(r, &sum);
    return good & mask_if_equal_32(r, signature);
}

#endif
