/* Between Boolean and arithmetic shares, by way of the masked adder.
 *
 * To leave Boolean shares, a 512-bit integer is added to a random one of 575 bits. The sum is
 * within 2^-63 of uniform whatever the integer was, and so can be unmasked. Modulo L, it and the
 * negative of the random integer are arithmetic shares.
 *
 * To come back, both arithmetic shares are masked and added, once as they are and once less the
 * modulus. The sign of the second sum, still masked, chooses between the two. */
#include "masked/masked.h"

#if HAVE_MASKED

/* The adder's `fresh`, and a carry of zero under a fresh mask. That may overwrite old shares,
 * since it is independent of them. */
INLINE const uint32_t *start_adding(masked32 *carry, mask_source *masks) {
    const uint32_t *fresh = masks_draw(masks, 3);
    *carry = (masked32){{fresh[2] & 1, fresh[2] & 1}};
    return fresh;
}

void masked_add(masked64 *sum, const masked64 *addend, size_t count, mask_source *masks) {
    masked32 carry;
    gadget_add(sum, addend, &carry, start_adding(&carry, masks));
    for (size_t i = 1; i < count; i++) {
        gadget_add(&sum[i], &addend[i], &carry, masks_draw(masks, 3));
    }
}

static void share_words(masked64 *r, const uint32_t *halves, size_t count, mask_source *masks) {
    for (size_t i = 0; i < count; i++) {
        gadget_share(&r[i], &halves[2 * i], masks_draw(masks, 2));
    }
}

/* The first eight halves of r = a - m, or a if m is NULL. */
static NOINLINE void halves_step(uint32_t *r, const word a[WORDS], const word *m) {
    word difference[WORDS];
    if (m) {
        words_sub(difference, a, m, WORDS);
        a = difference;
    }
    for (int i = 0; i < 8; i++) {
        r[i] = (uint32_t)(a[32 * i / WORD_BITS] >> 32 * i % WORD_BITS);
    }
}

static void store_halves(uint8_t *bytes, const uint32_t *halves, int count) {
    for (int i = 0; i < 4 * count; i++) {
        bytes[i] = (uint8_t)(halves[i / 4] >> 8 * (i % 4));
    }
}

/* r = a or -a, modulo L. */
static NOINLINE void reduce_step(scalar *r, const uint32_t a[18], bool negate) {
    uint8_t bytes[96] = {0};
    store_halves(bytes, a, 18);
    scalar_reduce(r, bytes + 32);
    scalar_store(bytes + 32, r);
    scalar_reduce(r, bytes);
    if (negate) {
        scalar_sub(r, &(scalar){{0}}, r);
    }
}

NOINLINE void masked_to_scalar(masked_scalar *r, masked64 words[9], mask_source *masks) {
    uint32_t blind[18], sum[18];
    masked64 addend[9];
    masks_fill(masks, blind, sizeof blind);
    blind[17] >>= 1;
    share_words(&words[8], (const uint32_t[2]){0}, 1, masks);
    share_words(addend, blind, 9, masks);
    masked_add(words, addend, 9, masks);
    end_step();
    for (int i = 0; i < 18; i++) {
        const masked32 *half = &words[i / 2].half[i % 2];
        gadget_open(&sum[i], &half->share[0], &half->share[1]);
    }
    reduce_step(&r->share[0], sum, false);
    end_step();
    reduce_step(&r->share[1], blind, true);
    end_step();
}

NOINLINE void masked_from_public(masked_scalar *r, const scalar *value, mask_source *masks) {
    uint32_t halves[16] = {0};
    masked64 words[9];
    halves_step(halves, value->limb, NULL);
    end_step();
    share_words(words, halves, 8, masks);
    masked_to_scalar(r, words, masks);
}

NOINLINE void masked_sum_modulo(masked64 r[4], const word a[WORDS], const word b[WORDS],
                                const word m[WORDS], mask_source *masks) {
    uint32_t first[10] = {0}, second[8], lowered[10] = {[8] = UINT32_MAX, UINT32_MAX};
    masked64 less[5], addend[5];
    halves_step(first, a, NULL);
    end_step();
    halves_step(second, b, NULL);
    halves_step(lowered, b, m);
    end_step();

    share_words(r, first, 4, masks);
    share_words(addend, second, 4, masks);
    masked_add(r, addend, 4, masks);
    share_words(less, first, 5, masks);
    share_words(addend, lowered, 5, masks);
    masked_add(less, addend, 5, masks);
    for (int i = 0; i < 4; i++) {
        gadget_choose(&r[i], &less[4], &r[i], &less[i]);
    }
}

static NOINLINE void gather_step(uint32_t r[8], const masked64 value[4], const masked64 *top,
                                 int share) {
    for (int i = 0; i < 8; i++) {
        const uint32_t flip = top && i == 7 ? top->half[0].share[share] << 31 : 0;
        r[i] = value[i / 2].half[i % 2].share[share] ^ flip;
    }
}

static NOINLINE void output_step(uint8_t bytes[32], const uint32_t halves[8]) {
    store_halves(bytes, halves, 8);
}

/* The two shares are first laid side by side, where the lab's leakage tests know a public value. */
NOINLINE void masked_publish(uint8_t bytes[32], const masked64 value[4], const masked64 *top) {
    uint32_t shares[2][8], opened[8];
    for (int share = 0; share < 2; share++) {
        gather_step(shares[share], value, top, share);
        end_step();
    }
    for (int i = 0; i < 8; i++) {
        gadget_open(&opened[i], &shares[0][i], &shares[1][i]);
    }
    output_step(bytes, opened);
    end_step();
}

#endif
