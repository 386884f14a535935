/* Signing with countermeasures against power analysis and faults, in constant time.
 *
 * Power. The first block of the nonce hash holds only random bytes and the prefix, so the prefix
 * never meets known data (Samwel, Batina, Bertoni, Daemen and Susella, 2018). The nonce is split
 * into two random shares for the multiplication, each of which starts from random coordinates, and
 * the secret scalar is split likewise for the product in S.
 *
 * Faults. The signature is verified before it is released. That alone would let through a valid
 * signature with a damaged nonce, so the nonce is derived twice, once for R and once for S: if the
 * two differ, the signature is invalid. The challenge is hashed between the two and again for the
 * check, so a message pointer or length that changes midway is noticed too.
 *
 * The random bytes come before the prefix. Were they after it, the nonce of a message M would be
 * edlab_sign's nonce for the message (random bytes || M), and knowing them would give the key. */
#include "curve/comb.h"
#include "protocol/protocol.h"

#if !VERIFY_ONLY

/* For the controls of docs/countermeasures.md alone: each bit switches a countermeasure off. */
#ifndef EDLAB_CONTROL_WITHOUT
#define EDLAB_CONTROL_WITHOUT 0
#endif
enum { SHARES = 1, SELF_CHECK = 2, SECOND_NONCE = 4 };
#define IS_OFF(countermeasure) ((EDLAB_CONTROL_WITHOUT & (countermeasure)) != 0)

typedef enum { USE_PADDING_LOW, USE_PADDING_HIGH, USE_NONCE_SHARE, USE_KEY_SHARE, USE_Z } purpose;

/* 64 bytes for one purpose, from the caller's 32. */
static NOINLINE void expand_random(uint8_t bytes[64], const uint8_t random[32], purpose use) {
    bytes_copy(bytes, random, 32);
    bytes[32] = (uint8_t)use;
    sha512(bytes, bytes, 33);
}

static NOINLINE void random_scalar(scalar *r, const uint8_t random[32], purpose use) {
    uint8_t bytes[64];
    expand_random(bytes, random, use);
    scalar_reduce(r, bytes);
    if (IS_OFF(SHARES)) {
        *r = (scalar){{0}};
    }
}

static NOINLINE void hedged_nonce(scalar *nonce, const edlab_keypair *keypair,
                                  const signed_message *message, const uint8_t padding[96]) {
    sha512_state state;
    uint8_t digest[64];
    sha512_init(&state);
    sha512_update(&state, padding, 96);
    sha512_update(&state, keypair->private_prefix, 32);
    sha512_update(&state, message->bytes, message->length);
    sha512_final(&state, digest);
    scalar_reduce(nonce, digest);
}

/* r = [k]B, starting from the identity as (0 : z : z : 0). */
static void mul_base_randomised(point *r, const scalar *k, uint8_t z[32]) {
    z[0] |= 2; /* neither 0 nor p */
    point_identity(r);
    if (!IS_OFF(SHARES)) {
        fe_from_bytes(&r->xyz.z, z);
        r->xyz.y = r->xyz.z;
    }
    comb_mul_base_from(r, k);
}

/* The encoding of [nonce]B. Overwrites the nonce. */
static NOINLINE void blinded_commitment(uint8_t r[32], scalar *nonce, const uint8_t random[32]) {
    scalar share;
    uint8_t z[64];
    point first, second;
    random_scalar(&share, random, USE_NONCE_SHARE);
    expand_random(z, random, USE_Z);
    scalar_sub(nonce, nonce, &share);
    mul_base_randomised(&first, nonce, z);
    mul_base_randomised(&second, &share, z + 32);
    point_add(&first, &first, &second);
    point_encode(r, &first);
}

static NOINLINE void sign_blinded(uint8_t signature[64], const edlab_keypair *keypair,
                                  const signed_message *message, const uint8_t random[32]) {
    uint8_t padding[128];
    scalar nonce, h, a, share;
    expand_random(padding, random, USE_PADDING_LOW);
    expand_random(padding + 64, random, USE_PADDING_HIGH);

    PHASE_BEGIN(NONCE);
    hedged_nonce(&nonce, keypair, message, padding);
    PHASE_END(NONCE);

    if (IS_OFF(SECOND_NONCE)) {
        a = nonce;
    }

    PHASE_BEGIN(SCALARMULT);
    blinded_commitment(signature, IS_OFF(SECOND_NONCE) ? &a : &nonce, random);
    PHASE_END(SCALARMULT);

    hash_to_scalar(&h, signature, keypair->private_public_key, message);
    if (!IS_OFF(SECOND_NONCE)) {
        hedged_nonce(&nonce, keypair, message, padding);
    }
    random_scalar(&share, random, USE_KEY_SHARE);

    PHASE_BEGIN(RESPONSE);
    scalar_load(&a, keypair->private_scalar);
    scalar_sub(&a, &a, &share);
    scalar_mul_add(&nonce, &h, &a, &nonce);
    scalar_mul_add(&nonce, &h, &share, &nonce);
    PHASE_END(RESPONSE);

    scalar_store(signature + 32, &nonce);
}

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

/* A mask that is set if S is reduced and [S]B - [h]A encodes to R. A faulty signature is a secret,
 * so this cannot be the ordinary verifier. */
static NOINLINE word check_signature(const uint8_t signature[64], const uint8_t public_key[32],
                                     const signed_message *message) {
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

bool edlab_sign_hardened(uint8_t signature[64], const edlab_keypair *keypair,
                         const uint8_t *message, size_t length, const uint8_t random[32]) {
    const signed_message pure = {.bytes = message, .length = length};
    sign_blinded(signature, keypair, &pure, random);
    /* The check reads the caller's buffer, so it also covers the writes to it. */
    word good = IS_OFF(SELF_CHECK) ? ~(word)0
                                   : check_signature(signature, keypair->private_public_key, &pure);
    burn_deep_stack();
    for (int i = 0; i < 64; i++) {
        signature[i] &= (uint8_t)good;
    }
    return good & 1;
}

#endif
