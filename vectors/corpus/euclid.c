/* The continued fraction of h / L, by Lehmer's method: most quotients follow from the top words.
 *
 * With v and v' the cofactors of two successive remainders y and y' of those words, y' came from a
 * true quotient if y' >= |v'| and y - y' >= |v| + |v'| (Jebelean, 1993). */
#include "records.h"

enum { HALF = 128, BAND = 16, SIEVED_BITS = 28 };

typedef struct {
    records *kept;
    uint64_t counter;
    int dull_bits, steps, units, most_units;
} walk;

static int length_of(const scalar *a) {
    return words_length_vartime(a->limb, 4);
}

/* The largest quotient is kept for each band of the divisor's length. */
INLINE void note(walk *w, int bits, int divisor_bits) {
    w->steps++;
    w->units = bits == 1 ? w->units + 1 : 0;
    w->most_units = w->units > w->most_units ? w->units : w->most_units;
    if (bits > w->dull_bits) {
        records_offer(w->kept, QUOTIENT_BITS, divisor_bits / BAND * BAND, bits, w->counter);
    }
}

/* |u a - v b| */
static scalar combine(word u, const scalar *a, word v, const scalar *b, bool negative) {
    scalar left, right;
    words_mul(left.limb, 4, &u, 1, a->limb, 4);
    words_mul(right.limb, 4, &v, 1, b->limb, 4);
    words_sub(left.limb, (negative ? &right : &left)->limb, (negative ? &left : &right)->limb, 4);
    return left;
}

static bool take_short_steps(walk *w, scalar *a, scalar *b) {
    const int shift = length_of(a) - 64, before = w->steps;
    const word least = (word)1 << (shift < HALF ? HALF - shift : 0);
    word x = words_window(a->limb, shift), y = words_window(b->limb, shift);
    word u0 = 1, v0 = 0, u1 = 0, v1 = 1;
    while (y >= least) {
        const word quotient = x / y, rest = x % y, u2 = u0 + quotient * u1, v2 = v0 + quotient * v1;
        if (rest < v2 || y - rest < v1 + v2) {
            break;
        }
        note(w, word_length_vartime(quotient), shift + word_length_vartime(y));
        x = y, y = rest, u0 = u1, u1 = u2, v0 = v1, v1 = v2;
    }
    const bool odd = (w->steps - before) % 2;
    const scalar next = combine(u0, a, v0, b, odd);
    *b = combine(u1, a, v1, b, !odd);
    *a = next;
    return w->steps > before;
}

/* Long division, a bit at a time. */
static void take_long_step(walk *w, scalar *a, scalar *b) {
    scalar rest = *a, shifted;
    int bits = 0;
    for (int shift = length_of(a) - length_of(b); shift >= 0; shift--) {
        for (int i = 0; i < 4; i++) {
            shifted.limb[i] = words_window(b->limb, 64 * i - shift);
        }
        if (words_compare_vartime(shifted.limb, rest.limb, 4) <= 0) {
            words_sub(rest.limb, rest.limb, shifted.limb, 4);
            bits = bits ? bits : shift + 1;
        }
    }
    note(w, bits, length_of(b));
    *a = *b, *b = rest;
}

void records_divide(records *kept, int doublings, const scalar *h, uint64_t counter, bool sample) {
    walk w = {.kept = kept, .counter = counter, .dull_bits = sample ? BAND : SIEVED_BITS};
    scalar a, b = *h;
    for (int i = 0; i < 4; i++) {
        a.limb[i] = words_window(group_order.limb, 64 * i - doublings);
    }
    while (length_of(&b) > HALF) {
        if (!take_short_steps(&w, &a, &b)) {
            take_long_step(&w, &a, &b);
        }
    }
    if (sample) {
        records_offer(kept, MOST_STEPS, 0, w.steps, counter);
        records_offer(kept, FEWEST_STEPS, 0, w.steps, counter);
        records_offer(kept, UNIT_QUOTIENTS, 0, w.most_units, counter);
    }
}
