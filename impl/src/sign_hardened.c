/* Signing with countermeasures against power analysis and faults, in constant time.
 *
 * Power. The first block of the nonce hash holds only random bytes and the prefix, so the prefix
 * never meets known data (Samwel, Batina, Bertoni, Daemen and Susella, 2018). The nonce is the
 * sum of that hash and a random share, and is never formed: each part is multiplied apart, from
 * random coordinates, and enters S apart. The secret scalar is split for the product in S.
 *
 * Faults. The signature is verified before it is released. That alone would let through a valid
 * signature with a damaged nonce, so the nonce is derived twice, once for R and once for S: if the
 * two differ, the signature is invalid. The challenge is hashed between the two and again for the
 * check, so a message pointer or length that changes midway is noticed too.
 *
 * The random bytes come before the prefix. Were they after it, the nonce of a message M would be
 * edlab_sign's nonce for the message (random bytes || M), and knowing them would give the key. */
#include "curve/comb.h"
#include "protocol/countermeasures.h"

#if !VERIFY_ONLY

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

/* The encoding of [nonce[0] + nonce[1]]B. */
static NOINLINE void blinded_commitment(uint8_t r[32], const scalar nonce[2],
                                        const uint8_t random[32]) {
    uint8_t z[64];
    point first, second;
    expand_random(z, random, USE_Z);
    if (IS_OFF(SHARES)) {
        bytes_zero(z, sizeof z);
    }
    comb_mul_base_randomised(&first, &nonce[0], z);
    comb_mul_base_randomised(&second, &nonce[1], z + 32);
    point_add(&first, &first, &second);
    point_encode(r, &first);
}

static NOINLINE void sign_blinded(uint8_t signature[64], const edlab_keypair *keypair,
                                  const signed_message *message, const uint8_t random[32]) {
    uint8_t padding[128];
    scalar nonce[2], h, a, share;
    expand_random(padding, random, USE_PADDING_LOW);
    expand_random(padding + 64, random, USE_PADDING_HIGH);
    random_scalar(&nonce[1], random, USE_NONCE_SHARE);

    PHASE_BEGIN(NONCE);
    hedged_nonce(&nonce[0], keypair, message, padding);
    PHASE_END(NONCE);

    PHASE_BEGIN(SCALARMULT);
    blinded_commitment(signature, nonce, random);
    PHASE_END(SCALARMULT);

    hash_to_scalar(&h, signature, keypair->private_public_key, message);
    if (!IS_OFF(SECOND_NONCE)) {
        hedged_nonce(&nonce[0], keypair, message, padding);
        random_scalar(&nonce[1], random, USE_NONCE_SHARE);
    }
    random_scalar(&share, random, USE_KEY_SHARE);

    PHASE_BEGIN(RESPONSE);
    scalar_load(&a, keypair->private_scalar);
    scalar_sub(&a, &a, &share);
    scalar_mul_add(&nonce[0], &h, &a, &nonce[0]);
    scalar_mul_add(&nonce[1], &h, &share, &nonce[1]);
    scalar_mul_add(&a, &(scalar){{1}}, &nonce[0], &nonce[1]);
    PHASE_END(RESPONSE);

    scalar_store(signature + 32, &a);
}

bool edlab_sign_hardened(uint8_t signature[64], const edlab_keypair *keypair,
                         const uint8_t *message, size_t length, const uint8_t random[32]) {
    const signed_message pure = {.bytes = message, .length = length};
    sign_blinded(signature, keypair, &pure, random);
    /* The check reads the caller's buffer, so it also covers the writes to it. */
    word good = check_own_signature(signature, keypair->private_public_key, &pure);
    burn_deep_stack();
    return release_signature(signature, good);
}

#endif
