/* The parts of masked signing above the gadgets.
 *
 * Compiled code cannot be trusted to keep two shares apart, so it works in *steps*. A step is a
 * function that is not inlined, and all that it reads, taken together, is independent of the
 * secrets: masks alone, or one share of each value. Whatever the compiler does inside it therefore
 * leaks nothing at first order. Each step is followed by end_step, so that nothing of it meets the
 * next. Between steps, C handles only pointers, masks and public values, and calls gadgets. */
#ifndef EDLAB_MASKED_H
#define EDLAB_MASKED_H

#include "gadgets.h"

/* A macro, since a function's prologue might save a register before it is flushed. */
#define end_step() (gadget_flush(), burn_stack())

/* The sum of its reduced shares, modulo L. */
typedef struct __attribute__((may_alias)) {
    scalar share[2];
} masked_scalar;

#define masks_start         edlab_masks_start
#define masks_refill        edlab_masks_refill
#define masks_fill          edlab_masks_fill
#define masked_add          edlab_masked_add
#define masked_to_scalar    edlab_masked_to_scalar
#define masked_from_public  edlab_masked_from_public
#define masked_sum_modulo   edlab_masked_sum_modulo
#define masked_publish      edlab_masked_publish
#define masked_nonce_digest edlab_masked_nonce_digest

/* ---- The generator of masks, in masks.c ---- */

#define MASKS_PER_BLOCK 12

typedef struct {
    uint32_t input[16], block[MASKS_PER_BLOCK];
    size_t used;
} mask_source;

/* Each use has a stream of its own, even from the same bytes. */
typedef enum { MASKS_FOR_A_KEY, MASKS_FOR_SIGNING } mask_use;

void masks_start(mask_source *masks, const uint8_t random[32], mask_use use);
void masks_refill(mask_source *masks);
/* The length is a multiple of four. */
void masks_fill(mask_source *masks, void *buffer, size_t length);

/* `count` <= MASKS_PER_BLOCK fresh words, which last until the next draw. */
INLINE const uint32_t *masks_draw(mask_source *masks, size_t count) {
    if (masks->used + count > MASKS_PER_BLOCK) {
        masks_refill(masks);
    }
    masks->used += count;
    return masks->block + masks->used - count;
}

/* ---- Integers in Boolean shares, in masked_integers.c. The lowest word comes first. ---- */

/* sum += addend modulo 2^(64 count), for independent inputs. The sum gets a fresh mask. */
void masked_add(masked64 *sum, const masked64 *addend, size_t count, mask_source *masks);

/* r = the integer in the first eight words, modulo L. The words are overwritten. */
void masked_to_scalar(masked_scalar *r, masked64 words[9], mask_source *masks);

/* r = a public scalar, in fresh shares. */
void masked_from_public(masked_scalar *r, const scalar *value, mask_source *masks);

/* r = a + b modulo m, for arithmetic shares a and b that are below m < 2^255. */
void masked_sum_modulo(masked64 r[4], const word a[WORDS], const word b[WORDS], const word m[WORDS],
                       mask_source *masks);

/* Unmasks half of a signature. Bit 0 of `top`, unless that is NULL, is XORed into the top bit. */
void masked_publish(uint8_t bytes[32], const masked64 value[4], const masked64 *top);

/* ---- The nonce hash, in masked_sha512.c ---- */

/* SHA-512(prefix || message), as a little-endian integer. The prefix is in big-endian words. */
void masked_nonce_digest(masked64 digest[8], const masked64 prefix[4], const uint8_t *message,
                         size_t length, mask_source *masks);

#endif
