/* RFC 8032's signatures, computed on two shares of every secret. masked/masked.h has the rules.
 *
 * The prefix is in Boolean shares, and so is its hash. The nonce r, the secret scalar a and the
 * challenge h are each a sum of two shares modulo L. Then
 *
 *     R = [r0]B + [r1]B,    S = (r0 + h0 a0 + h1 a0) + (r1 + h0 a1 + h1 a1).
 *
 * Each multiple of B starts from coordinates with its own random factor, which hides the sum too.
 * The challenge is public, but in shares it gives an attack on the products no known operand. R and
 * S stay masked until they are the signature's very bytes, so nothing else is ever unmasked.
 *
 * Against faults it does as sign_hardened.c does: it derives the nonce twice, once for R and once
 * for S, and verifies the signature. A deterministic signer needs the first all the more, since a
 * valid signature whose nonce is nearly the usual one gives the key away.
 *
 * The key pair has a copy of the prefix for each derivation. A fault in the refresh lasts, so with
 * one copy an attacker could zero a word of it in each of four valid signatures, and would then
 * know every nonce. */
#include "curve/comb.h"
#include "masked/masked.h"

#include <edlab/masked.h>

#if HAVE_MASKED

#define PREFIX_WORDS         4
#define PREFIXES_OF(keypair) ((masked64 *)(keypair)->private_prefix)
#define SCALAR_OF(keypair)   ((masked_scalar *)(keypair)->private_scalar)

/* ---- The key ---- */

/* offsets = two random shares of zero. */
static NOINLINE void offsets_step(masked_scalar *offsets, mask_source *masks) {
    uint8_t bytes[64];
    masks_fill(masks, bytes, sizeof bytes);
    scalar_reduce(&offsets->share[0], bytes);
    scalar_sub(&offsets->share[1], &(scalar){{0}}, &offsets->share[0]);
}

static NOINLINE void subtract_step(scalar *r, const scalar *a) {
    scalar_sub(r, r, a);
}

static NOINLINE void refresh_key(edlab_masked_keypair *keypair, mask_source *masks) {
    masked_scalar offsets;
    for (int i = 0; i < 2 * PREFIX_WORDS; i++) {
        gadget_refresh(&PREFIXES_OF(keypair)[i], &PREFIXES_OF(keypair)[i], masks_draw(masks, 2));
    }
    offsets_step(&offsets, masks);
    end_step();
    for (int i = 0; i < 2; i++) {
        subtract_step(&SCALAR_OF(keypair)->share[i], &offsets.share[i]);
        end_step();
    }
}

static NOINLINE void split_key(edlab_masked_keypair *keypair, const uint8_t seed[32],
                               const uint8_t random[32]) {
    edlab_keypair whole;
    mask_source masks;
    edlab_keypair_from_seed(&whole, seed);
    masks_start(&masks, random, MASKS_FOR_A_KEY);
    *keypair = (edlab_masked_keypair){.private_prefix = {0}};
    for (int i = 0; i < 2 * PREFIX_WORDS; i++) {
        const uint64_t value = load_big_endian(whole.private_prefix + 8 * (i % PREFIX_WORDS));
        PREFIXES_OF(keypair)[i].half[0].share[1] = (uint32_t)value;
        PREFIXES_OF(keypair)[i].half[1].share[1] = (uint32_t)(value >> 32);
    }
    scalar_load(&SCALAR_OF(keypair)->share[1], whole.private_scalar);
    edlab_keypair_public(keypair->private_public_key, &whole);
    refresh_key(keypair, &masks);
}

void edlab_masked_keypair_from_seed(edlab_masked_keypair *keypair, const uint8_t seed[32],
                                    const uint8_t random[32]) {
    split_key(keypair, seed, random);
    burn_masked_stack();
}

void edlab_masked_keypair_public(uint8_t public_key[32], const edlab_masked_keypair *keypair) {
    bytes_copy(public_key, keypair->private_public_key, 32);
}

/* ---- The nonce ---- */

static NOINLINE void derive_nonce(masked_scalar *nonce, const masked64 prefix[PREFIX_WORDS],
                                  const signed_message *message, mask_source *masks) {
    masked64 digest[9];
    masked_nonce_digest(digest, prefix, message->bytes, message->length, masks);
    masked_to_scalar(nonce, digest, masks);
}

/* ---- R ---- */

static NOINLINE void mul_base_step(point *r, const scalar *k, mask_source *masks) {
    uint8_t z[32];
    masks_fill(masks, z, sizeof z);
    comb_mul_base_randomised(r, k, z);
}

/* The exception to the rule for steps: taken together, the two points give R. But R is public, and
 * every value here has one of the two random factors, or both. */
static NOINLINE void join_step(point p[2], fe *inverse) {
    point_add(&p[0], &p[0], &p[1]);
    fe_invert(inverse, &p[0].xyz.z);
}

/* Draws an offset, and takes it from the affine coordinate c / z. */
static NOINLINE void offset_step(uint256 *offset, fe *c, const fe *z, mask_source *masks) {
    uint8_t bytes[32];
    fe t;
    masks_fill(masks, bytes, sizeof bytes);
    fe_from_bytes(&t, bytes);
    fe_pack(offset, &t);
    fe_mul(&t, &t, z);
    fe_sub(c, c, &t);
}

static NOINLINE void divide_step(uint256 *r, const fe *c, const fe *inverse) {
    fe quotient;
    fe_mul(&quotient, c, inverse);
    fe_pack(r, &quotient);
}

/* r = c / z. Overwrites c. */
static NOINLINE void affine_coordinate(masked64 r[4], fe *c, const fe *z, const fe *inverse,
                                       mask_source *masks) {
    uint256 offset, rest;
    offset_step(&offset, c, z, masks);
    end_step();
    divide_step(&rest, c, inverse);
    end_step();
    masked_sum_modulo(r, offset.limb, rest.limb, field_prime.limb, masks);
}

static NOINLINE void commit(uint8_t r[32], const masked_scalar *nonce, mask_source *masks) {
    point p[2];
    fe inverse;
    masked64 x[4], y[4];
    for (int i = 0; i < 2; i++) {
        mul_base_step(&p[i], &nonce->share[i], masks);
        end_step();
    }
    join_step(p, &inverse);
    end_step();
    affine_coordinate(x, &p[0].xyz.x, &p[0].xyz.z, &inverse, masks);
    end_step();
    affine_coordinate(y, &p[0].xyz.y, &p[0].xyz.z, &inverse, masks);
    end_step();
    masked_publish(r, y, x);
}

/* ---- S ---- */

static NOINLINE void mul_add_step(scalar *sum, const scalar *a, const scalar *b) {
    scalar_mul_add(sum, a, b, sum);
}

/* Overwrites the nonce. */
static NOINLINE void respond(uint8_t s[32], masked_scalar *nonce, const scalar *challenge,
                             const masked_scalar *a, mask_source *masks) {
    masked_scalar h;
    masked64 sum[4];
    masked_from_public(&h, challenge, masks);
    end_step();
    for (int i = 0; i < 4; i++) {
        mul_add_step(&nonce->share[i / 2], &h.share[i % 2], &a->share[i / 2]);
        end_step();
    }
    masked_sum_modulo(sum, nonce->share[0].limb, nonce->share[1].limb, group_order.limb, masks);
    end_step();
    masked_publish(s, sum, NULL);
}

static NOINLINE void sign_on_shares(uint8_t signature[64], edlab_masked_keypair *keypair,
                                    const signed_message *message, const uint8_t random[32]) {
    mask_source masks;
    masked_scalar nonce;
    scalar h;
    masks_start(&masks, random, MASKS_FOR_SIGNING);
    refresh_key(keypair, &masks);
    end_step();

    PHASE_BEGIN(NONCE);
    derive_nonce(&nonce, PREFIXES_OF(keypair), message, &masks);
    end_step();
    PHASE_END(NONCE);

    PHASE_BEGIN(SCALARMULT);
    commit(signature, &nonce, &masks);
    end_step();
    PHASE_END(SCALARMULT);

    hash_to_scalar(&h, signature, keypair->private_public_key, message);
    end_step();
    if (!IS_OFF(SECOND_NONCE)) {
        derive_nonce(&nonce, PREFIXES_OF(keypair) + PREFIX_WORDS, message, &masks);
        end_step();
    }

    PHASE_BEGIN(RESPONSE);
    respond(signature + 32, &nonce, &h, SCALAR_OF(keypair), &masks);
    end_step();
    PHASE_END(RESPONSE);
}

bool edlab_sign_masked(uint8_t signature[64], edlab_masked_keypair *keypair, const uint8_t *message,
                       size_t length, const uint8_t random[32]) {
    const signed_message pure = {.bytes = message, .length = length};
    sign_on_shares(signature, keypair, &pure, random);
    burn_masked_stack();
    word good = check_own_signature(signature, keypair->private_public_key, &pure);
    burn_deep_stack();
    return release_signature(signature, good);
}

#endif
