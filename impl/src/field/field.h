/* The field of integers modulo p = 2^255 - 19: the contract that every backend meets.
 *
 * An element is *tight* or, more weakly, *loose*. Each backend gives the two words a meaning as
 * bounds on its limbs, and a checked build asserts them on entry and on return.
 *
 *   backend     limbs        tight                       loose
 *   field_51.c  5 x 51       limbs <= 2^51 + 2^18        limbs <= 2^53
 *   field_25.c  10 x 25.5    limbs <= (1 + 1/64) radix   limbs <= (3 + 1/16) radix
 *   field_32.c  8 x 32       value < 2^255 + 2^11        any
 *   with UMAAL  8 x 32       any                         any
 *   ADX         4 x 64       value < 2^255 + 2^11        any
 *
 * Inputs may be loose unless stated. Any output may alias any input. All is constant time. */
#ifndef EDLAB_FIELD_H
#define EDLAB_FIELD_H

#include "../base/secret.h"

#if FIELD == 51
#define FE_LIMBS 5
#elif FIELD == 25
#define FE_LIMBS 10
#else
#define FE_LIMBS WORDS
#endif

#if FE_LIMBS == WORDS
typedef uint256 fe;
#else
typedef struct __attribute__((may_alias)) {
    word limb[FE_LIMBS];
} fe;
#endif

#define fe_is_tight     PER_FIELD(fe_is_tight)
#define fe_is_loose     PER_FIELD(fe_is_loose)
#define fe_unpack       PER_FIELD(fe_unpack)
#define fe_pack         PER_FIELD(fe_pack)
#define fe_add          PER_FIELD(fe_add)
#define fe_sub          PER_FIELD(fe_sub)
#define fe_sub_loose    PER_FIELD(fe_sub_loose)
#define fe_carry        PER_FIELD(fe_carry)
#define fe_mul          PER_FIELD(fe_mul)
#define fe_square       PER_FIELD(fe_square)
#define fe_set          PER_FIELD(fe_set)
#define fe_from_bytes   PER_FIELD(fe_from_bytes)
#define fe_to_bytes     PER_FIELD(fe_to_bytes)
#define fe_negate       PER_FIELD(fe_negate)
#define fe_mask_if_zero PER_FIELD(fe_mask_if_zero)
#define fe_parity       PER_FIELD(fe_parity)
#define fe_pow_p58      PER_FIELD(fe_pow_p58)
#define fe_invert       PER_FIELD(fe_invert)

/* ---- Supplied by the backend ---- */

#if FIELD == 64
#define FIELD_API INLINE
#else
#define FIELD_API
#endif

/* r = a, tight, for a < 2^255. */
FIELD_API void fe_unpack(fe *r, const uint256 *a);
/* r = the representative of a below p. */
FIELD_API void fe_pack(uint256 *r, const fe *a);
/* r = a + b and r = a - b, loose, for tight a and b. */
FIELD_API void fe_add(fe *r, const fe *a, const fe *b);
FIELD_API void fe_sub(fe *r, const fe *a, const fe *b);
/* r = a - b, loose. */
FIELD_API void fe_sub_loose(fe *r, const fe *a, const fe *b);
/* r = a, r = a b and r = a^2, tight. */
FIELD_API void fe_carry(fe *r, const fe *a);
FIELD_API void fe_mul(fe *r, const fe *a, const fe *b);
FIELD_API void fe_square(fe *r, const fe *a);

/* ---- Built on those, in field_impl.h ---- */

#ifdef EDLAB_CHECKED
bool fe_is_tight(const fe *a);
bool fe_is_loose(const fe *a);
#endif

/* r = value, tight, for value < 2^25. */
void fe_set(fe *r, word value);
/* r = the low 255 bits, tight. They may be p or more. */
void fe_from_bytes(fe *r, const uint8_t bytes[32]);
/* The canonical encoding. */
void fe_to_bytes(uint8_t bytes[32], const fe *a);
/* r = -a, tight. */
void fe_negate(fe *r, const fe *a);
word fe_mask_if_zero(const fe *a);
/* The low bit of the representative below p. */
word fe_parity(const fe *a);
/* r = 1 / a, tight; 0 for a = 0. */
void fe_invert(fe *r, const fe *a);

/* r[i] = a[i]^((p - 5) / 8), tight, for i < count <= FE_POW_MAX; r must not alias a. A chain of
 * squarings waits on its own results, so a second one beside it costs much less than the first. */
#define FE_POW_MAX (PROFILE_LARGE ? 2 : 1)
void fe_pow_p58(fe *r, const fe *a, int count);

/* r = a where the mask is set. */
INLINE void fe_select(fe *r, const fe *a, word mask) {
    words_select(r->limb, a->limb, FE_LIMBS, mask);
}

/* A table entry as a tight element: the entry itself where the layouts agree, or else `spare`. */
INLINE const fe *fe_view(fe *spare, const uint256 *packed) {
#if FE_LIMBS == WORDS
    (void)spare;
    return packed;
#else
    fe_unpack(spare, packed);
    return spare;
#endif
}

#endif
