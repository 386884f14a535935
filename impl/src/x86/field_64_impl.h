/* The field in four full words of 64 bits, for x86-64 with BMI2 and ADX.
 *
 * mulx leaves the flags alone, and adcx and adox carry through one flag each, so the low and the
 * high halves of a row of products are added in two chains at once. No compiler emits that from C.
 * Reduction uses 2^256 = 38 and 2^255 = 19. The statements are small so that they need few
 * registers, even in unoptimised and sanitised builds. */
#ifndef EDLAB_FIELD_64_IMPL_H
#define EDLAB_FIELD_64_IMPL_H

#include "../field/field.h"

/* clang-format off */

/* The words that an operation works on: t0 to t3, and a pointer to a second element. */
#define FOUR_WORDS     [t0] "+&r"(t0), [t1] "+&r"(t1), [t2] "+&r"(t2), [t3] "+&r"(t3)
#define LOAD_WORDS(a)  word t0 = (a)->limb[0], t1 = (a)->limb[1], t2 = (a)->limb[2], t3 = (a)->limb[3]
#define STORE_WORDS(r) (r)->limb[0] = t0, (r)->limb[1] = t1, (r)->limb[2] = t2, (r)->limb[3] = t3
#define LIMBS(b)       [b0] "m"((b)[0]), [b1] "m"((b)[1]), [b2] "m"((b)[2]), [b3] "m"((b)[3])

INLINE void fe_unpack(fe *r, const uint256 *a) {
    LOAD_WORDS(a);
    STORE_WORDS(r);
}

/* r = t + 2^256 top, for top <= 38. What is added to the low 255 bits is at most 19 * 77 < 2^11. */
INLINE void fold(fe *r, word t0, word t1, word t2, word t3, word top) {
    __asm__("btr $63, %[t3]; adc %[top], %[top]; imul $19, %[top], %[top];"
            "add %[top], %[t0]; adc $0, %[t1]; adc $0, %[t2]; adc $0, %[t3]"
            : FOUR_WORDS, [top] "+&r"(top) : : "cc");
    STORE_WORDS(r);
    CHECK(fe_is_tight(r));
}

INLINE void fe_carry(fe *r, const fe *a) {
    fold(r, a->limb[0], a->limb[1], a->limb[2], a->limb[3], 0);
}

INLINE void fe_pack(uint256 *r, const fe *a) {
    /* A tight r is below 2p, and r >= p exactly if r + 19 reaches 2^255. */
    static const word nineteen[4] = {19};
    word shifted[4];
    fe_carry(r, a);
    words_add(shifted, r->limb, nineteen, 4);
    words_select(r->limb, shifted, 4, mask_from_bit(shifted[3] >> 63));
    r->limb[3] &= ~(word)0 >> 1;
}

/* A sum that overflows leaves less than 2^12, so the 38 carries no further. */
INLINE void fe_add(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_tight(a) && fe_is_tight(b));
    LOAD_WORDS(a);
    word wrap = 0;
    __asm__("add %[b0], %[t0]; adc %[b1], %[t1]; adc %[b2], %[t2]; adc %[b3], %[t3];"
            "sbb %[wrap], %[wrap]; and $38, %[wrap]; add %[wrap], %[t0]"
            : FOUR_WORDS, [wrap] "+&r"(wrap) : LIMBS(b->limb) : "cc");
    STORE_WORDS(r);
}

#define SUBTRACT_AND_WRAP                                                                          \
    "sub %[b0], %[t0]; sbb %[b1], %[t1]; sbb %[b2], %[t2]; sbb %[b3], %[t3];"                      \
    "sbb %[wrap], %[wrap]; and $38, %[wrap];"                                                      \
    "sub %[wrap], %[t0]; sbb $0, %[t1]; sbb $0, %[t2]; sbb $0, %[t3];"

/* With a tight b, a difference that borrows leaves more than 38, so it cannot borrow again. */
INLINE void fe_sub(fe *r, const fe *a, const fe *b) {
    CHECK(fe_is_tight(a) && fe_is_tight(b));
    LOAD_WORDS(a);
    word wrap = 0;
    __asm__(SUBTRACT_AND_WRAP : FOUR_WORDS, [wrap] "+&r"(wrap) : LIMBS(b->limb) : "cc");
    STORE_WORDS(r);
}

/* A second borrow leaves at least 2^256 - 38, so the second 38 comes out of the lowest word. */
INLINE void fe_sub_loose(fe *r, const fe *a, const fe *b) {
    LOAD_WORDS(a);
    word wrap = 0;
    __asm__(SUBTRACT_AND_WRAP "sbb %[wrap], %[wrap]; and $38, %[wrap]; sub %[wrap], %[t0]"
            : FOUR_WORDS, [wrap] "+&r"(wrap) : LIMBS(b->limb) : "cc");
    STORE_WORDS(r);
}

/* t[0..4] = t[0..3] + factor b. */
INLINE void add_row(word t[5], word factor, const word b[4]) {
    word t0 = t[0], t1 = t[1], t2 = t[2], t3 = t[3], t4, low, zero;
    __asm__("xor %k[zero], %k[zero];"
            "mulx %[b0], %[low], %[t4]; adcx %[low], %[t0]; adox %[t4], %[t1];"
            "mulx %[b1], %[low], %[t4]; adcx %[low], %[t1]; adox %[t4], %[t2];"
            "mulx %[b2], %[low], %[t4]; adcx %[low], %[t2]; adox %[t4], %[t3];"
            "mulx %[b3], %[low], %[t4]; adcx %[low], %[t3]; adox %[zero], %[t4]; adc $0, %[t4]"
            : FOUR_WORDS, [t4] "=&r"(t4), [low] "=&r"(low), [zero] "=&r"(zero)
            : "d"(factor), LIMBS(b) : "cc");
    t[0] = t0, t[1] = t1, t[2] = t2, t[3] = t3, t[4] = t4;
}

/* r = t[0..3] + 38 t[4..7]. */
INLINE void reduce(fe *r, const word t[8]) {
    word t0 = t[0], t1 = t[1], t2 = t[2], t3 = t[3], t4 = t[4], t5 = t[5], t6 = t[6], t7 = t[7], low;
    __asm__("xor %k[low], %k[low];"
            "mulx %[t4], %[low], %[t4]; adcx %[low], %[t0]; adox %[t4], %[t1];"
            "mulx %[t5], %[low], %[t5]; adcx %[low], %[t1]; adox %[t5], %[t2];"
            "mulx %[t6], %[low], %[t6]; adcx %[low], %[t2]; adox %[t6], %[t3];"
            "mulx %[t7], %[low], %[t7]; adcx %[low], %[t3];"
            "mov $0, %k[low]; adox %[low], %[t7]; adc $0, %[t7]"
            : FOUR_WORDS, [t4] "+&r"(t4), [t5] "+&r"(t5), [t6] "+&r"(t6), [t7] "+&r"(t7),
              [low] "=&r"(low)
            : "d"((word)38) : "cc");
    fold(r, t0, t1, t2, t3, t7);
}

INLINE void fe_mul(fe *r, const fe *a, const fe *b) {
    word t[8], low;
    __asm__("mulx %[b0], %[t0], %[t1];"
            "mulx %[b1], %[low], %[t2]; add %[low], %[t1];"
            "mulx %[b2], %[low], %[t3]; adc %[low], %[t2];"
            "mulx %[b3], %[low], %[t4]; adc %[low], %[t3]; adc $0, %[t4]"
            : [t0] "=&r"(t[0]), [t1] "=&r"(t[1]), [t2] "=&r"(t[2]), [t3] "=&r"(t[3]),
              [t4] "=&r"(t[4]), [low] "=&r"(low)
            : "d"(a->limb[0]), LIMBS(b->limb) : "cc");
    add_row(t + 1, a->limb[1], b->limb);
    add_row(t + 2, a->limb[2], b->limb);
    add_row(t + 3, a->limb[3], b->limb);
    reduce(r, t);
}

/* The six products a_i a_j with i < j; then twice their sum, plus the four squares. */
INLINE void fe_square(fe *r, const fe *a) {
    word t[8], low, high;
    __asm__("mov (%[a]), %%rdx; mulx 8(%[a]), %[t1], %[t2];"
            "mulx 16(%[a]), %[low], %[t3]; add %[low], %[t2];"
            "mulx 24(%[a]), %[low], %[t4]; adc %[low], %[t3];"
            "mov 24(%[a]), %%rdx; mulx 8(%[a]), %[low], %[t5]; adc %[low], %[t4];"
            "mulx 16(%[a]), %[low], %[t6]; adc %[low], %[t5]; adc $0, %[t6];"
            "mov 8(%[a]), %%rdx; mulx 16(%[a]), %[low], %[high];"
            "add %[low], %[t3]; adc %[high], %[t4]; adc $0, %[t5]; adc $0, %[t6]"
            : [t1] "=&r"(t[1]), [t2] "=&r"(t[2]), [t3] "=&r"(t[3]), [t4] "=&r"(t[4]),
              [t5] "=&r"(t[5]), [t6] "=&r"(t[6]), [low] "=&r"(low), [high] "=&r"(high)
            : [a] "r"(a), "m"(*a) : "rdx", "cc");
    __asm__("xor %k[t0], %k[t0];"
            "mov (%[a]), %%rdx; mulx %%rdx, %[t0], %[t7]; adcx %[t1], %[t1]; adox %[t7], %[t1];"
            "mov 8(%[a]), %%rdx; mulx %%rdx, %%rdx, %[t7];"
            "adcx %[t2], %[t2]; adox %%rdx, %[t2]; adcx %[t3], %[t3]; adox %[t7], %[t3];"
            "mov 16(%[a]), %%rdx; mulx %%rdx, %%rdx, %[t7];"
            "adcx %[t4], %[t4]; adox %%rdx, %[t4]; adcx %[t5], %[t5]; adox %[t7], %[t5];"
            "mov 24(%[a]), %%rdx; mulx %%rdx, %%rdx, %[t7]; adcx %[t6], %[t6]; adox %%rdx, %[t6];"
            "mov $0, %%edx; adox %%rdx, %[t7]; adc $0, %[t7]"
            : [t0] "=&r"(t[0]), [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [t3] "+&r"(t[3]),
              [t4] "+&r"(t[4]), [t5] "+&r"(t[5]), [t6] "+&r"(t[6]), [t7] "=&r"(t[7])
            : [a] "r"(a), "m"(*a) : "rdx", "cc");
    reduce(r, t);
}

/* Division steps on packed words, as field/divsteps_impl.h defines them, with conditional moves in
 * place of its masks. Halving comes first, and puts g's parity in the carry flag. With f = 2 x + 1
 * and g = 2 half + 1, the next g is half - x if delta > 0, when x becomes `half`, and otherwise
 * half + x + 1. `positive` is 1 if delta > 0. */
INLINE void packed_divsteps(int64_t *zeta, int64_t *f, int64_t *g, int count) {
    int64_t z = *zeta, x = *f >> 1, y = *g;
    UNROLL for (int i = 0; i < count; i++) {
        int64_t addend, positive, old, half;
        __asm__("mov %[x], %[addend]; neg %[addend]; lea 1(%[x]), %[old];"
                "mov %[z], %[positive]; shr $63, %[positive]; cmovz %[old], %[addend];"
                "mov %[g], %[old]; sar $1, %[g]; mov %[g], %[half];"
                "lea (%[g], %[addend]), %[addend]; cmovc %[addend], %[g];"
                "mov $-2, %[addend]; sub %[z], %[addend]; sub $1, %[z];"
                "test %[old], %[positive]; cmovnz %[addend], %[z]; cmovnz %[half], %[x]"
                : [z] "+&r"(z), [x] "+&r"(x), [g] "+&r"(y), [addend] "=&r"(addend),
                  [positive] "=&r"(positive), [old] "=&r"(old), [half] "=&r"(half) : : "cc");
    }
    *zeta = z, *f = 2 * x + 1, *g = y;
}

/* clang-format on */

#endif
