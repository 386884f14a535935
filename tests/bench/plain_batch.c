/* A peer with a batch that gives one verdict on all its cases, and none on each. */
#include "contender.h"

#include <sodium.h>
#include <stdlib.h>

static const bench_case *refused;
static size_t refused_count;

static ptrdiff_t leading_good(const bench_case *cases, size_t count) {
    size_t i = 0;
    while (i < count &&
           crypto_sign_verify_detached(cases[i].signature, cases[i].message,
                                       sizeof cases[i].message, cases[i].public_key) == 0) {
        i++;
    }
    return (ptrdiff_t)i;
}

ptrdiff_t bench_batch(bench_case *cases, size_t count) {
    const int all = leading_good(cases, count) == (ptrdiff_t)count;
    refused = cases;
    refused_count = all ? 0 : count;
    return all ? (ptrdiff_t)count : 0;
}

ptrdiff_t bench_verify(bench_case *cases, size_t count) {
    if (count == 1 && refused && (cases < refused || cases >= refused + refused_count)) {
        abort();
    }
    return leading_good(cases, count);
}
