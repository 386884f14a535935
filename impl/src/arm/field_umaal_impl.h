/* The arithmetic of field_32.c in Thumb-2, for cores with UMAAL, such as the Cortex-M4.
 *
 * UMAAL lo, hi, x, y sets (hi, lo) = x y + lo + hi, which always fits, so a chain of them needs no
 * flags. Every function takes any 256 bits. Below, a = A0 + 2^128 A1, and t_k is word k of the
 * full product. Each function reads all that it needs of a word before it writes it.
 *
 * A result is reduced from the top. Its word 7 is summed first, and what reaches 2^255 there is
 * taken off and enters at word 0, times 19. One chain of carries then runs up to word 7, where its
 * last carry has a spare bit to land in. */
#ifndef EDLAB_FIELD_UMAAL_IMPL_H
#define EDLAB_FIELD_UMAAL_IMPL_H

#include "../field/field.h"

#define PASSED __attribute__((unused)) /* in r0, r1 and r2 */

/* clang-format off */
#define UMULL(lo, hi, x, y) "umull " #lo ", " #hi ", " #x ", " #y "\n"
#define UMAAL(lo, hi, x, y) "umaal " #lo ", " #hi ", " #x ", " #y "\n"

/* (w0, w1, w2, w3, c) = (x0, x1, x2, x3) y + (w0, w1, w2, w3) + c. */
#define ROW(w0, w1, w2, w3, c, x0, x1, x2, x3, y)                                                  \
    UMAAL(w0, c, x0, y) UMAAL(w1, c, x1, y) UMAAL(w2, c, x2, y) UMAAL(w3, c, x3, y)

/* (x0, ...)(y0, ...), column by column. UMULL opens each of the first four, so no register has to
 * be cleared. The low half goes to the stack at `at`, and the high half to r7, r8, r9 and y0. */
#define BLOCK(at, x0, x1, x2, x3, y0, y1, y2, y3)                                                  \
    UMULL(r0, r7, x0, y0)                                                                          \
    "str r0, [sp, #" #at "]\n"                                                                     \
    UMULL(r0, r8, x1, y0) UMAAL(r0, r7, x0, y1)                                                    \
    "str r0, [sp, #" #at " + 4]\n"                                                                 \
    UMULL(r0, r9, x2, y0) UMAAL(r0, r8, x1, y1) UMAAL(r0, r7, x0, y2)                              \
    "str r0, [sp, #" #at " + 8]\n"                                                                 \
    UMULL(r0, y0, x3, y0) UMAAL(r0, r9, x2, y1) UMAAL(r0, r8, x1, y2) UMAAL(r0, r7, x0, y3)        \
    "str r0, [sp, #" #at " + 12]\n"                                                                \
    UMAAL(r7, r8, x1, y3) UMAAL(r7, r9, x2, y2) UMAAL(r7, y0, x3, y1)                              \
    UMAAL(r8, r9, x2, y3) UMAAL(r8, y0, x3, y2)                                                    \
    UMAAL(r9, y0, x3, y3)

/* Reduces and returns. t_7 is in r3, and t_8 to t_15 in r0, r7, r8, r9, r2, r10, r11 and r12. The
 * stack holds t_0 to t_6, a spare word, the result's address and the caller's registers. */
#define REDUCE                                                                                     \
    "mov lr, #38\n"                                                                                \
    "movs r1, #0\n"                                                                                \
    UMAAL(r3, r1, r12, lr)                                                                         \
    "and r12, lr, r3, asr #31\n"                                                                   \
    "bic r3, r3, #0x80000000\n"                                                                    \
    "mul r1, r1, lr\n"                                                                             \
    "add r12, r1, r12, lsr #1\n"                                                                   \
    "pop {r1, r4, r5, r6}\n"                                                                       \
    UMAAL(r1, r12, r0, lr) UMAAL(r4, r12, r7, lr) UMAAL(r5, r12, r8, lr) UMAAL(r6, r12, r9, lr)    \
    "pop {r7, r8, r9}\n"                                                                           \
    UMAAL(r7, r12, r2, lr) UMAAL(r8, r12, r10, lr) UMAAL(r9, r12, r11, lr)                         \
    "add r10, r3, r12\n"                                                                           \
    "pop {r2, r3}\n"                                                                               \
    "stm r3, {r1, r4-r10}\n"                                                                       \
    "pop {r4-r11, pc}\n"

/* Four products of halves, in an order that changes one factor at a time. */
ASSEMBLY void fe_mul(PASSED fe *r, PASSED const fe *a, PASSED const fe *b) {
    __asm__(
        ".syntax unified\n"
        "push {r0, r4-r11, lr}\n"
        "sub sp, #48\n"
        /* A0 B1 waits on the stack: its low half in the place of t_4 to t_7, and its high at 0. */
        "ldm r1!, {r3-r6}\n"
        "add r0, r2, #16\n"
        "ldm r0, {r10, r11, r12, lr}\n"
        BLOCK(32, r3, r4, r5, r6, r10, r11, r12, lr)
        "stm sp, {r7-r10}\n"
        /* A0 B0 gives t_0 to t_3. */
        "ldm r2!, {r10, r11, r12, lr}\n"
        BLOCK(16, r10, r11, r12, lr, r3, r4, r5, r6)
        /* A1 B0 gives t_4 to t_7. In it and in A1 B1, each row takes in one word of A0 B1. */
        "ldm r1, {r1, r4, r5, r6}\n"
        "ldr r0, [sp, #32]\n"
        ROW(r7, r8, r9, r3, r0, r1, r4, r5, r6, r10)
        "str r7, [sp, #32]; ldr r7, [sp, #36]\n"
        ROW(r8, r9, r3, r0, r7, r1, r4, r5, r6, r11)
        "str r8, [sp, #36]; ldr r8, [sp, #40]\n"
        ROW(r9, r3, r0, r7, r8, r1, r4, r5, r6, r12)
        "str r9, [sp, #40]; ldr r9, [sp, #44]\n"
        ROW(r3, r0, r7, r8, r9, r1, r4, r5, r6, lr)
        /* A1 B1 gives the rest. */
        "ldm r2, {r10, r11, r12, lr}\n"
        "pop {r2}\n"
        ROW(r0, r7, r8, r9, r2, r1, r4, r5, r6, r10)
        "pop {r10}\n"
        ROW(r7, r8, r9, r2, r10, r1, r4, r5, r6, r11)
        "pop {r11}\n"
        ROW(r8, r9, r2, r10, r11, r1, r4, r5, r6, r12)
        "pop {r12}\n"
        ROW(r9, r2, r10, r11, r12, r1, r4, r5, r6, lr)
        REDUCE);
}

/* Row j of a square is a_j times twice the words below it, and then a_j^2. The words are doubled in
 * place, by one chain of additions through the carry flag. The bit that has left a_(j - 1) by then
 * stands for one more a_j, which `even` brings into the column of a_j^2. */
#define NEXT_ROW(even, word, below, add)                                                           \
    "and " #even ", " #word ", " #below ", asr #31\n"                                              \
    #add " " #below ", " #below ", " #below "\n"

/* Rows 1 to 3 of (a0, ...)^2, into t1 to t7. Row 0 has left its high word in t1, and t3, t5 and t7
 * are added at words 1, 2 and 3. */
#define TRIANGLE(t1, t2, t3, t4, t5, t6, t7, a0, a1, a2, a3, first_add)                            \
    NEXT_ROW(t2, a1, a0, first_add)                                                                \
    UMAAL(t1, t3, a1, a0) UMAAL(t2, t3, a1, a1)                                                    \
    NEXT_ROW(t4, a2, a1, adcs)                                                                     \
    UMAAL(t2, t5, a2, a0) UMAAL(t3, t5, a2, a1) UMAAL(t4, t5, a2, a2)                              \
    NEXT_ROW(t6, a3, a2, adcs)                                                                     \
    UMAAL(t3, t7, a3, a0) UMAAL(t4, t7, a3, a1) UMAAL(t5, t7, a3, a2) UMAAL(t6, t7, a3, a3)

/* 36 products: those within A0, those of A1 with the doubled A0, and those within A1. */
ASSEMBLY void fe_square(PASSED fe *r, PASSED const fe *a) {
    __asm__(
        ".syntax unified\n"
        "push {r0, r4-r11, lr}\n"
        "sub sp, #16\n"
        "ldm r1!, {r2, r8, r11, lr}\n"
        "movs r7, #0; mov r10, r7; movs r3, #0\n"
        UMULL(r4, r5, r2, r2)
        TRIANGLE(r5, r6, r7, r9, r10, r12, r3, r2, r8, r11, lr, adds)
        "push {r4-r7}\n"
        "ldm r1, {r1, r4, r5, r6}\n"
        NEXT_ROW(r0, r1, lr, adcs)
        "mov r7, #0\n"
        ROW(r9, r10, r12, r3, r7, r2, r8, r11, lr, r1)
        "str r9, [sp, #16]; mov r9, #0\n"
        ROW(r10, r12, r3, r7, r9, r2, r8, r11, lr, r4)
        "str r10, [sp, #20]; mov r10, #0\n"
        ROW(r12, r3, r7, r9, r10, r2, r8, r11, lr, r5)
        "str r12, [sp, #24]; mov r12, #0\n"
        ROW(r3, r7, r9, r10, r12, r2, r8, r11, lr, r6)
        UMAAL(r0, r7, r1, r1)
        TRIANGLE(r7, r8, r9, r2, r10, r11, r12, r1, r4, r5, r6, adcs)
        REDUCE);
}

#define ADD_TWO_WORDS                                                                              \
    "ldm r1!, {r4, r5}; ldm r2!, {r6, r7}\n"                                                       \
    UMAAL(r4, r12, r6, r3) UMAAL(r5, r12, r7, r3)                                                  \
    "stm r0!, {r4, r5}\n"

/* UMAAL adds here, with 1 as a factor, since the first carry may be as much as 57. */
ASSEMBLY void fe_add(PASSED fe *r, PASSED const fe *a, PASSED const fe *b) {
    __asm__(
        ".syntax unified\n"
        "push {r4-r7, lr}\n"
        "ldr r3, [r1, #28]; ldr r4, [r2, #28]\n"
        "adds r3, r3, r4\n"
        "bic lr, r3, #0x80000000\n"
        "rrx r3, r3; lsrs r3, r3, #30\n"
        "movs r4, #19; mul r12, r3, r4\n"
        "movs r3, #1\n"
        ADD_TWO_WORDS ADD_TWO_WORDS ADD_TWO_WORDS
        "ldr r4, [r1]; ldr r6, [r2]\n"
        UMAAL(r4, r12, r6, r3)
        "add r12, lr\n"
        "stm r0, {r4, r12}\n"
        "pop {r4-r7, pc}\n");
}

/* a - b = d + 2^255 q with q from -2 to 1. The result, d + 2^255 - 19 (1 - q), cannot borrow. */
ASSEMBLY void fe_sub_loose(PASSED fe *r, PASSED const fe *a, PASSED const fe *b) {
    __asm__(
        ".syntax unified\n"
        "push {r4-r11, lr}\n"
        "ldm r1, {r3-r10}\n"
        "ldm r2!, {r1, r11, r12, lr}\n"
        "subs r3, r1; sbcs r4, r4, r11; sbcs r5, r5, r12; sbcs r6, r6, lr\n"
        "ldm r2, {r1, r11, r12, lr}\n"
        "sbcs r7, r1; sbcs r8, r8, r11; sbcs r9, r9, r12; sbcs r10, r10, lr\n"
        "sbcs r1, r1\n"
        "lsr r2, r10, #31; add r2, r2, r1, lsl #1; rsb r2, r2, #1\n"
        "movs r1, #19; mul r2, r1, r2\n"
        "orr r10, r10, #0x80000000\n"
        "movs r1, #0\n"
        "subs r3, r2; sbcs r4, r1; sbcs r5, r1; sbcs r6, r1\n"
        "sbcs r7, r1; sbcs r8, r8, r1; sbcs r9, r9, r1; sbc r10, r10, r1\n"
        "stm r0, {r3-r10}\n"
        "pop {r4-r11, pc}\n");
}

/* clang-format on */

#endif
