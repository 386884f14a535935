/* The operations that a backend offers to the protocol layer. They take bytes and scalars, so that
 * no caller depends on a representation of the field. The portable backend has all of them. */
#ifndef EDLAB_OPERATIONS_H
#define EDLAB_OPERATIONS_H

#include "../tables/tables.h"

/* The group equation of one signature, whose encodings the policy has admitted. */
typedef struct {
    const uint8_t *key, *r;
    scalar s, h; /* s < 2^253, and h is reduced */
} equation;

/* The shape of a prepared key's comb. The entry after its table is the key itself. */
#define KEY_COMB_COUNT   4
#define KEY_COMB_TEETH   7
#define KEY_COMB_SPACING 10
#define KEY_COMB_SIZE    (KEY_COMB_COUNT << (KEY_COMB_TEETH - 1))

/* One term [k]P of a batch equation, for a reduced k. */
typedef struct __attribute__((may_alias)) {
    scalar k;
    const uint8_t *encoding;
} batch_term;

/* [k]B for a reduced k, as its encoding, in constant time. */
typedef void mul_base_operation(uint8_t encoding[32], const scalar *k);

/* Whether the bytes encode a point. */
typedef bool contains_operation(const uint8_t encoding[32]);

/* EDLAB_REASON_NONE if the key and R are points and the equation holds; otherwise what is wrong. */
typedef edlab_reason check_operation(const equation *claim, bool cofactored);

/* Fills KEY_COMB_SIZE + 1 entries and returns true, unless the key is off the curve. */
typedef bool prepare_operation(point_affine *table, const uint8_t key[32]);

/* As check_operation, under the key that the table was prepared for. */
typedef edlab_reason check_prepared_operation(const point_affine *table, const equation *claim,
                                              bool cofactored);

/* Whether all points decode and the sum of the terms has small order. One more term follows the
 * `count` given, whose point is B. `work` is aligned to 64 bytes. */
typedef bool check_batch_operation(const batch_term *terms, size_t count, void *work);

/* The size of `work` for that count. It never shrinks as the count grows. */
typedef size_t work_size_operation(size_t count);

/* Bit i of the result is set if check_operation would refuse claim i. There are from 1 to the
 * backend's number of lanes. */
typedef unsigned check_each_operation(const equation *claims, size_t count, bool cofactored);

/* Three strings that are hashed as one: R, A and a message, for example. */
typedef struct {
    const uint8_t *first, *second; /* 32 bytes each */
    const uint8_t *rest;
    size_t rest_length;
} hash_input;

/* SHA-512 of public inputs, from 1 to the backend's number of lanes. */
typedef void hash_each_operation(uint8_t digests[][64], const hash_input *inputs, size_t count);

/* SHA-512's compression function, in constant time. */
typedef void compress_operation(uint64_t state[8], const uint8_t block[128]);

mul_base_operation edlab_curve_mul_base;
contains_operation edlab_curve_contains;
check_operation edlab_curve_check_vartime;
prepare_operation edlab_curve_prepare_vartime;
check_prepared_operation edlab_curve_check_prepared_vartime;
check_batch_operation edlab_bos_coster_check_vartime;
work_size_operation edlab_bos_coster_work_size;

#endif
