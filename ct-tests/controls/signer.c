/* Ed25519 signing by a fixed window of four bits, over libedlab's field and scalars. */
#include "signer.h"

#include "edlab_target.h"

#define STEP(name, plain) (control.name ? control.name : (plain))

point_cached signer_multiples[MULTIPLES];
volatile word signer_sink;

static signing_key key;

word signer_digit(const scalar *k, unsigned position) {
    return words_window(k->limb, (int)position * DIGIT_BITS) & (MULTIPLES - 1);
}

void signer_select(point_cached *r, word digit) {
    *r = signer_multiples[0];
    for (word i = 1; i < MULTIPLES; i++) {
        const word mask = mask_if_zero(i ^ digit);
        fe_select(&r->sum, &signer_multiples[i].sum, mask);
        fe_select(&r->difference, &signer_multiples[i].difference, mask);
        fe_select(&r->z2, &signer_multiples[i].z2, mask);
        fe_select(&r->product, &signer_multiples[i].product, mask);
    }
}

void signer_add(point *r, const point_cached *q) {
    point_completed sum;
    point_add_cached(&sum, r, q, false);
    point_extend(r, &sum);
}

void signer_add_digit(point *r, word digit) {
    point_cached multiple;
    STEP(select, signer_select)(&multiple, digit);
    signer_add(r, &multiple);
}

void signer_product(scalar *r, const scalar *h, const scalar *a) {
    scalar_mul_add(r, h, a, &(scalar){{0}});
}

static void fill_multiples(void) {
    point multiple;
    point_completed next;
    point_identity(&multiple);
    for (int i = 0; i < MULTIPLES; i++) {
        point_cache(&signer_multiples[i], &multiple);
        point_add_affine(&next, &multiple, &base_multiples[0], false);
        point_extend(&multiple, &next);
    }
}

static void mul_base(point *r, const scalar *k) {
    point_identity(r);
    for (unsigned position = DIGITS; position-- > 0;) {
        for (int i = 0; i < DIGIT_BITS; i++) {
            point_double(r, r);
        }
        STEP(add_digit, signer_add_digit)(r, STEP(digit, signer_digit)(k, position));
    }
}

static void commit(uint8_t encoding[32], const scalar *k) {
    point p;
    fe inverse;
    STEP(mul_base, mul_base)(&p, k);
    STEP(invert, fe_invert)(&inverse, &p.xyz.z);
    fe_mul(&p.xyz.x, &p.xyz.x, &inverse);
    fe_mul(&p.xyz.y, &p.xyz.y, &inverse);
    if (control.before_encoding) {
        control.before_encoding(&p.xyz.y);
    }
    fe_to_bytes(encoding, &p.xyz.y);
    encoding[31] |= (uint8_t)(fe_parity(&p.xyz.x) << 7);
}

static void derive_nonce(signing *work) {
    hash_to_scalar(&work->nonce, work->key->prefix, NULL, &work->message);
}

static NOINLINE void load(const uint8_t seed[32]) {
    uint8_t digest[64], clamped[64] = {0};
    sha512(digest, seed, 32);
    bytes_copy(key.seed, seed, 32);
    bytes_copy(key.prefix, digest + 32, 32);
    bytes_copy(clamped, digest, 32);
    clamped[0] &= 248;
    clamped[31] = (clamped[31] & 127) | 64;
    scalar_reduce(&key.a, clamped);
    commit(key.public_key, &key.a);
    if (control.after_load) {
        control.after_load(&key);
    }
}

static NOINLINE void sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    signing work = {.key = &key, .message = {.bytes = message, .length = length}};
    scalar h, s;
    STEP(nonce, derive_nonce)(&work);
    commit(work.signature, &work.nonce);
    hash_to_scalar(&h, work.signature, key.public_key, &work.message);
    STEP(respond, scalar_mul_add)(&s, &h, &key.a, &work.nonce);
    scalar_store(work.signature + 32, &s);
    if (control.after_sign) {
        control.after_sign(&work);
    }
    bytes_copy(signature, work.signature, 64);
}

static edlab_status finish(void) {
    if (!control.skips_wipe) {
        burn_deep_stack();
    }
    return EDLAB_OK;
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    fill_multiples();
    load(seed);
    bytes_copy(public_key, key.public_key, 32);
    return finish();
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    sign(signature, message, length);
    return finish();
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (public_key_length == 32 && signature_length == 64) {
        return edlab_verify(public_key, signature, message, length) ? EDLAB_OK : EDLAB_REJECT;
    }
    return EDLAB_UNSUPPORTED;
}
