/* The most extreme value so far, for each property of a 256-bit integer. The first of equals wins.
 */
#ifndef CORPUS_RECORDS_H
#define CORPUS_RECORDS_H

#include "lanes.h"

typedef enum { /* NOLINT(performance-enum-size) */
               ZEROS_UP,
               ONES_UP,
               ZEROS_DOWN,
               ONES_DOWN,
               ZERO_BITS,
               ONE_BITS,
               EQUAL_PAIRS,
               UNEQUAL_PAIRS,
               QUOTIENT_BITS,
               MOST_STEPS,
               FEWEST_STEPS,
               UNIT_QUOTIENTS,
               PROPERTIES
} property;

typedef struct {
    uint64_t counter;
    int measure;
} record;

/* The bits from `low` up to `high` are those that vary. Runs are kept at those two ends, and at the
 * edges of 64-bit limbs, or with `every_radix` at those of all the common limbs. */
typedef struct {
    const char *name;
    int low, high;
    bool every_radix;
    record best[PROPERTIES][257];
} records;

void records_offer(records *kept, property what, int at, int measure, uint64_t counter);

/* Offers the runs and weights of the values for the eight counters from `first` on. */
void records_weigh(records *kept, const lanes value[4], uint64_t first);

void records_print(const records *kept, const char *search);

/* Offers the quotients of Euclid's algorithm on 2^doublings L and h, as far as a verifier with
 * half-size scalars takes it: until the divisor has 128 bits. Of an h that is no `sample`, it
 * offers only quotients so large that the sieve cannot have missed their like. */
void records_divide(records *kept, int doublings, const scalar *h, uint64_t counter, bool sample);

enum { GROUPS = 8 };

/* Marks each h for which h / L has a quotient above 2^25 at a divisor above 2^124, and a few more.
 * That takes in every h for which h / 8L has one above 2^28 at a divisor above 2^128. */
void sieve(signed_lanes held_up[GROUPS], signed_lanes h[GROUPS][HASH_LIMBS]);

#endif
