/* What the benchmark calls in a contender, which is a shared library that exports some of these.
 *
 * Each function takes a run of cases, so that crossing into another language's runtime is paid for
 * once a run and not once a signature. It returns how many cases it finished before the first that
 * failed or was refused, or BENCH_UNSUPPORTED. The peers in Rust and Go repeat `bench_case`. */
#ifndef EDLAB_BENCH_CONTENDER_H
#define EDLAB_BENCH_CONTENDER_H

#include <stddef.h>
#include <stdint.h>

#define BENCH_UNSUPPORTED (-1)

/* The signature stands just before its message, as NaCl's signed messages have it. */
typedef struct {
    uint8_t seed[32], public_key[32], signature[64], message[59], verdict;
} bench_case;

typedef ptrdiff_t bench_function(bench_case *cases, size_t count);

/* Timed. */
bench_function bench_keygen;          /* Write each public key, from its seed. */
bench_function bench_sign;            /* Write each signature, under the loaded key. */
bench_function bench_verify;          /* From the bytes of each case. */
bench_function bench_verify_prepared; /* Under the prepared key. */
bench_function bench_batch;           /* From bytes, as one batch: `count` or 0. */
bench_function bench_batch_each;      /* Likewise, but write each verdict, 1 or 0: `count`. */

/* Not timed. The first two get one case. */
bench_function bench_load;    /* Expand a secret key as far as the library allows. */
bench_function bench_prepare; /* Likewise a public key. */
/* Whether the timed calls will come back to back. */
void bench_expect_steady_load(int steady);
/* Collect garbage. A contender that has this keeps a stack and a heap that we cannot watch. */
void bench_collect(void);

#endif
