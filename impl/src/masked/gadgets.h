/* The gadgets: the only code that holds both Boolean shares of a secret.
 *
 * A value is the XOR of its two shares, and share 0 is called its mask. Inputs are *independent* if
 * their masks are jointly uniform whatever the secrets are. `fresh` points to random words that
 * nothing else has used. If a gadget's inputs are as its comment asks, every word that it computes
 * is independent of the secrets. An output may be the same object as an input.
 *
 * That stops first-order leakage of values, but not of transitions: a wire that carries one share
 * after the other draws power by their XOR. So on Cortex-M3 and later the gadgets are assembly,
 * from scripts/generate_gadgets.py, in which every register, RAM cell, bus and operand goes through
 * zero between two values. Elsewhere they are C, which computes the same words with no such
 * promise. */
#ifndef EDLAB_GADGETS_H
#define EDLAB_GADGETS_H

#include "../protocol/countermeasures.h"

#if defined(__thumb2__) && defined(__ARMEL__) && __ARM_ARCH_PROFILE == 'M' && !IS_OFF(ASSEMBLY)
#define GADGETS_IN_ASSEMBLY 1
#else
#define GADGETS_IN_ASSEMBLY 0
#endif

typedef struct __attribute__((may_alias)) {
    uint32_t share[2];
} masked32;

/* Here and in plain arrays, the low half comes first. */
typedef struct __attribute__((may_alias)) {
    masked32 half[2];
} masked64;

#define gadget_share        edlab_gadget_share
#define gadget_refresh      edlab_gadget_refresh
#define gadget_open         edlab_gadget_open
#define gadget_choose       edlab_gadget_choose
#define gadget_majority     edlab_gadget_majority
#define gadget_carry_save   edlab_gadget_carry_save
#define gadget_add          edlab_gadget_add
#define gadget_big_sigma0   edlab_gadget_big_sigma0
#define gadget_big_sigma1   edlab_gadget_big_sigma1
#define gadget_small_sigma0 edlab_gadget_small_sigma0
#define gadget_small_sigma1 edlab_gadget_small_sigma1
#define gadget_flush        edlab_gadget_flush

/* r = value, under a fresh mask. The value is handled in the clear, so it must be public or one
 * arithmetic share. */
void gadget_share(masked64 *r, const uint32_t value[2], const uint32_t fresh[2]);

/* r = a, under a fresh mask. */
void gadget_refresh(masked64 *r, const masked64 *a, const uint32_t fresh[2]);

/* r = first XOR second, in the clear, so it must be public or one arithmetic share. */
void gadget_open(uint32_t *r, const uint32_t *first, const uint32_t *second);

/* r = b where `selector` has a 1 and c where it has a 0, and r = the majority of a, b and c, for
 * independent inputs. Each bit of r's mask is that of b or of c, so r is independent of all
 * that b and c are, the first input included. */
void gadget_choose(masked64 *r, const masked64 *selector, const masked64 *b, const masked64 *c);
void gadget_majority(masked64 *r, const masked64 *a, const masked64 *b, const masked64 *c);

/* Makes sum + carry equal to the old sum + b + c modulo 2^64, for independent inputs. The two
 * outputs are independent, of each other and of all that the inputs were. */
void gadget_carry_save(masked64 *sum, masked64 *carry, const masked64 *b, const masked64 *c);

/* sum += addend + carry, for independent inputs. The carry, in and out, is bit 0 of its shares, and
 * their other bits are zero. If its mask is fresh, so are those of both outputs. It may be bit 0 of
 * fresh[2], since no output depends on that word. */
void gadget_add(masked64 *sum, const masked64 *addend, masked32 *carry, const uint32_t fresh[3]);

/* The four linear functions of SHA-512. They are invertible, so r's mask is as uniform as a's. */
void gadget_big_sigma0(masked64 *r, const masked64 *a);
void gadget_big_sigma1(masked64 *r, const masked64 *a);
void gadget_small_sigma0(masked64 *r, const masked64 *a);
void gadget_small_sigma1(masked64 *r, const masked64 *a);

/* Zeroes what compiled code leaves behind it: the scratch registers, the bus, and the operands of
 * the ALU and the multiplier. Without the assembly it does nothing. */
void gadget_flush(void);

#endif
