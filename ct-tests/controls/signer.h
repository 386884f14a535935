/* A plain constant-time signer whose steps can be replaced. Each control defines `control`, and
 * names in it the one step that it does its own way. None of this is fit to sign with. */
#ifndef CONTROL_SIGNER_H
#define CONTROL_SIGNER_H

#include "curve/point.h"
#include "protocol/protocol.h"

#define DIGIT_BITS 4
#define DIGITS     (256 / DIGIT_BITS)
#define MULTIPLES  (1 << DIGIT_BITS)

typedef struct {
    uint8_t seed[32], prefix[32], public_key[32];
    scalar a;
} signing_key;

/* All that goes into a signature, and the signature: R, then S. */
typedef struct {
    const signing_key *key;
    signed_message message;
    scalar nonce;
    uint8_t signature[64];
} signing;

/* A step that is left null is done in constant time. Scalars are reduced. */
typedef struct {
    /* Sets work->nonce. */
    void (*nonce)(signing *work);
    /* r = [k]B. It takes the digits of k from the top, and calls the next two for each. */
    void (*mul_base)(point *r, const scalar *k);
    word (*digit)(const scalar *k, unsigned position);
    /* r = r + [digit]B, by way of the next. */
    void (*add_digit)(point *r, word digit);
    /* r = signer_multiples[digit]. */
    void (*select)(point_cached *r, word digit);
    /* r = 1 / z, when a point is encoded. */
    void (*invert)(fe *r, const fe *z);
    /* Extra work on a point's affine y. */
    void (*before_encoding)(const fe *y);
    /* s = h a + nonce. */
    void (*respond)(scalar *s, const scalar *h, const scalar *a, const scalar *nonce);
    /* Extra work once a key is loaded, and once a signature is made. */
    void (*after_load)(const signing_key *key);
    void (*after_sign)(const signing *work);
    bool skips_wipe;
} signer_steps;

extern const signer_steps control;

/* 0, B, 2B and so on. */
extern point_cached signer_multiples[MULTIPLES];
/* A store to this cannot be dropped, nor made unconditional. */
extern volatile word signer_sink;

/* The constant-time steps, for controls to build on. */
word signer_digit(const scalar *k, unsigned position);
void signer_select(point_cached *r, word digit);
void signer_add(point *r, const point_cached *q);
void signer_add_digit(point *r, word digit);
/* r = h a, reduced. */
void signer_product(scalar *r, const scalar *h, const scalar *a);

#endif
