/* The gadgets in C. They compute the same words as scripts/generate_gadgets.py, which says why
 * those are safe. Barriers keep the compiler from regrouping them into an unmasked value. */
#include "masked/gadgets.h"

#if HAVE_MASKED && !GADGETS_IN_ASSEMBLY

INLINE uint32_t hidden(uint32_t value) {
    return (uint32_t)word_barrier(value);
}

INLINE masked32 both(uint32_t mask) {
    return (masked32){{mask, mask}};
}

INLINE masked32 exclusive_or(masked32 a, masked32 b) {
    return (masked32){{hidden(a.share[0] ^ b.share[0]), hidden(a.share[1] ^ b.share[1])}};
}

INLINE masked32 shift_left(masked32 a, int n) {
    return (masked32){{a.share[0] << n, a.share[1] << n}};
}

INLINE masked32 top_bit(masked32 a) {
    return (masked32){{a.share[0] >> 31, a.share[1] >> 31}};
}

/* c XOR (x AND y). */
INLINE masked32 xor_product(masked32 c, masked32 x, masked32 y) {
    UNROLL for (int i = 0; i < 2; i++) {
        c.share[i] = hidden(c.share[i] ^ hidden(x.share[i] & y.share[i]));
        c.share[i] = hidden(c.share[i] ^ hidden(x.share[i] & y.share[1 - i]));
    }
    return c;
}

INLINE masked32 choose(masked32 selector, masked32 b, masked32 c) {
    return xor_product(c, exclusive_or(b, c), selector);
}

void gadget_share(masked64 *r, const uint32_t value[2], const uint32_t fresh[2]) {
    for (int i = 0; i < 2; i++) {
        r->half[i] = (masked32){{fresh[i], value[i] ^ fresh[i]}};
    }
}

void gadget_refresh(masked64 *r, const masked64 *a, const uint32_t fresh[2]) {
    for (int i = 0; i < 2; i++) {
        r->half[i] = exclusive_or(a->half[i], both(fresh[i]));
    }
}

void gadget_open(uint32_t *r, const uint32_t *first, const uint32_t *second) {
    *r = *first ^ *second;
}

void gadget_choose(masked64 *r, const masked64 *selector, const masked64 *b, const masked64 *c) {
    for (int i = 0; i < 2; i++) {
        r->half[i] = choose(selector->half[i], b->half[i], c->half[i]);
    }
}

void gadget_majority(masked64 *r, const masked64 *a, const masked64 *b, const masked64 *c) {
    for (int i = 0; i < 2; i++) {
        r->half[i] = choose(exclusive_or(a->half[i], c->half[i]), b->half[i], c->half[i]);
    }
}

void gadget_carry_save(masked64 *sum, masked64 *carry, const masked64 *b, const masked64 *c) {
    masked32 carries[2];
    for (int i = 0; i < 2; i++) {
        const masked32 differs = exclusive_or(sum->half[i], c->half[i]);
        carries[i] = choose(differs, b->half[i], c->half[i]);
        sum->half[i] = exclusive_or(differs, b->half[i]);
    }
    carry->half[0] = exclusive_or(shift_left(carries[0], 1), both(carries[1].share[0] >> 31));
    carry->half[1] = exclusive_or(shift_left(carries[1], 1), top_bit(carries[0]));
}

void gadget_add(masked64 *sum, const masked64 *addend, masked32 *carry, const uint32_t fresh[3]) {
    for (int i = 0; i < 2; i++) {
        const masked32 x = sum->half[i], y = addend->half[i];
        uint32_t guard = x.share[0];
        masked32 generate = xor_product(both(fresh[i]), x, y), propagate = exclusive_or(x, y);
        generate = xor_product(generate, propagate, *carry);
        const masked32 partial = exclusive_or(propagate, *carry);
        for (int span = 1; span < 16; span *= 2) {
            generate = xor_product(generate, propagate, shift_left(generate, span));
            const masked32 lower = exclusive_or(both(fresh[2]), shift_left(propagate, span));
            const masked32 wider = xor_product(both(guard), propagate, lower);
            guard = propagate.share[0];
            propagate = wider;
        }
        generate = xor_product(generate, propagate, shift_left(generate, 16));
        sum->half[i] = exclusive_or(partial, shift_left(generate, 1));
        *carry = top_bit(generate);
    }
}

/* Two rotations and a third, which loses the bits that `kept` lacks. */
INLINE void sigma(masked64 *r, const masked64 *a, int first, int second, int third, uint64_t kept) {
    for (int i = 0; i < 2; i++) {
        uint64_t x = (uint64_t)a->half[1].share[i] << 32 | a->half[0].share[i];
        x = ROTATE(x, first) ^ ROTATE(x, second) ^ (ROTATE(x, third) & kept);
        r->half[0].share[i] = (uint32_t)x;
        r->half[1].share[i] = (uint32_t)(x >> 32);
    }
}

void gadget_big_sigma0(masked64 *r, const masked64 *a) {
    sigma(r, a, 28, 34, 39, UINT64_MAX);
}

void gadget_big_sigma1(masked64 *r, const masked64 *a) {
    sigma(r, a, 14, 18, 41, UINT64_MAX);
}

void gadget_small_sigma0(masked64 *r, const masked64 *a) {
    sigma(r, a, 1, 8, 7, UINT64_MAX >> 7);
}

void gadget_small_sigma1(masked64 *r, const masked64 *a) {
    sigma(r, a, 19, 61, 6, UINT64_MAX >> 6);
}

void gadget_flush(void) {
}

#endif
