/* SHA-512 of the prefix and a message, on Boolean shares.
 *
 * A sum of many words is kept as two, by carry-save steps, and only those two go through an adder.
 * The gadgets ask for independent inputs, and get them because of one invariant: the eight working
 * variables and the sixteen words of the schedule are independent. Each term of a round takes its
 * mask from variables that no other term of its sum uses, and each new variable has a fresh one.
 *
 * The state is masked in every block. The schedule is secret only in the first. */
#include "masked/masked.h"

#if HAVE_MASKED

static void share_public(masked64 *r, uint64_t value, mask_source *masks) {
    const uint32_t halves[2] = {(uint32_t)value, (uint32_t)(value >> 32)};
    gadget_share(r, halves, masks_draw(masks, 2));
}

/* Replaces word t - 16 of the schedule with word t. */
static void extend_schedule(masked64 w[16], unsigned t, mask_source *masks) {
    masked64 *sum = &w[t % 16], carry, term;
    gadget_small_sigma0(&term, &w[(t + 1) % 16]);
    gadget_carry_save(sum, &carry, &term, &w[(t + 9) % 16]);
    gadget_small_sigma1(&term, &w[(t + 14) % 16]);
    gadget_carry_save(sum, &carry, &carry, &term);
    masked_add(sum, &carry, 1, masks);
}

/* The variables turn in place: the new a replaces h, and the new e replaces d. The round's constant
 * and its word of the schedule add up to `known`, plus `secret` unless that is NULL. */
static void run_round(masked64 v[8], unsigned t, uint64_t known, const masked64 *secret,
                      mask_source *masks) {
    masked64 *a = &v[(0 - t) % 8], *b = &v[(1 - t) % 8], *c = &v[(2 - t) % 8], *d = &v[(3 - t) % 8];
    masked64 *e = &v[(4 - t) % 8], *f = &v[(5 - t) % 8], *g = &v[(6 - t) % 8], *h = &v[(7 - t) % 8];
    masked64 carry, term;
    gadget_big_sigma1(&carry, e);
    gadget_choose(&term, e, f, g);
    gadget_carry_save(h, &carry, &carry, &term);
    share_public(&term, known, masks);
    gadget_carry_save(h, &carry, &carry, &term);
    if (secret) {
        gadget_carry_save(h, &carry, &carry, secret);
    }

    gadget_carry_save(d, &term, h, &carry);
    masked_add(d, &term, 1, masks);

    gadget_big_sigma0(&term, a);
    gadget_carry_save(h, &carry, &carry, &term);
    gadget_majority(&term, a, b, c);
    gadget_carry_save(h, &carry, &carry, &term);
    masked_add(h, &carry, 1, masks);
}

/* The prefix, unless it is NULL, takes the place of the block's first four words. */
static void compress(masked64 state[8], uint64_t block[16], const masked64 *prefix,
                     mask_source *masks) {
    masked64 v[8], w[16];
    for (int i = 0; i < 8; i++) {
        gadget_refresh(&v[i], &state[i], masks_draw(masks, 2));
    }
    for (unsigned t = 0; t < 80; t++) {
        if (!prefix) {
            if (t >= 16) {
                sha512_schedule(block, (int)(t % 16));
            }
        } else if (t < 4) {
            gadget_refresh(&w[t], &prefix[t], masks_draw(masks, 2));
        } else if (t < 16) {
            share_public(&w[t], block[t], masks);
        } else {
            extend_schedule(w, t, masks);
        }
        run_round(v, t, sha512_round_constants[t] + (prefix ? 0 : block[t % 16]),
                  prefix ? &w[t % 16] : NULL, masks);
    }
    for (int i = 0; i < 8; i++) {
        masked_add(&state[i], &v[i], 1, masks);
    }
}

/* The block at `start` in 32 zero bytes, the message and its padding, short of the length. */
static void read_block(uint64_t block[16], uint64_t start, const uint8_t *message, size_t length) {
    for (unsigned i = 0; i < 16; i++) {
        uint8_t bytes[8];
        for (unsigned j = 0; j < 8; j++) {
            const uint64_t at = start + 8 * i + j - 32;
            bytes[j] = at < length ? message[at] : at == length ? 0x80 : 0;
        }
        block[i] = load_big_endian(bytes);
    }
}

static NOINLINE void hash(masked64 state[8], const masked64 prefix[4], const uint8_t *message,
                          size_t length, mask_source *masks) {
    const uint64_t total = (uint64_t)length + 32;
    for (int i = 0; i < 8; i++) {
        share_public(&state[i], sha512_initial_state[i], masks);
    }
    for (uint64_t start = 0; start <= total + 16; start += 128) {
        uint64_t block[16];
        read_block(block, start, message, length);
        if (start + 128 > total + 16) {
            block[14] = total >> 61;
            block[15] = total << 3;
        }
        compress(state, block, start == 0 ? prefix : NULL, masks);
    }
}

static NOINLINE void reverse_bytes_step(masked64 words[8], int share) {
    for (int i = 0; i < 8; i++) {
        const uint32_t low = words[i].half[0].share[share];
        words[i].half[0].share[share] = __builtin_bswap32(words[i].half[1].share[share]);
        words[i].half[1].share[share] = __builtin_bswap32(low);
    }
}

void masked_nonce_digest(masked64 digest[8], const masked64 prefix[4], const uint8_t *message,
                         size_t length, mask_source *masks) {
    hash(digest, prefix, message, length, masks);
    end_step();
    for (int share = 0; share < 2; share++) {
        reverse_bytes_step(digest, share);
        end_step();
    }
}

#endif
