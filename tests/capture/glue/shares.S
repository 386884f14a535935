/* Two Boolean shares of a secret word meet in one way each, or in none.
 * Each routine takes the address of the shares, and of two cells that it may use. */
    .syntax unified
    .thumb

.macro routine name, register=0, bus=0, cell=0, operand=0
    .section .text.\name
    .global \name
    .type \name, %function
\name:
    movs r2, #0
    movs r3, #0
    str r2, [r1]
    ldr r3, [r0]                /* The first share: loaded, stored and used. */
    str r3, [r1]
    lsls r2, r3, #0
    .if \register == 0
    movs r3, #0
    .endif
    movs r2, #0
    .if \operand == 0
    lsls r2, r2, #0
    .endif
    .if \cell == 0
    str r2, [r1]
    .endif
    .if \bus
    ldr r2, [r0]
    movs r2, #0
    .else
    str r2, [r1, #4]
    .endif
    ldr r3, [r0, #4]            /* The second, likewise. */
    str r3, [r1]
    lsls r2, r3, #0
    movs r2, #0
    movs r3, #0
    lsls r2, r2, #0
    str r2, [r1]
    bx lr
    .size \name, . - \name
.endm

    routine shares_clean
    routine shares_register, register=1
    routine shares_bus, bus=1
    routine shares_cell, cell=1
    routine shares_operand, operand=1
