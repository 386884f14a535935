/* What the benchmark's programs share. Each is run as
 *
 *     PROGRAM LOG POOL REFEREE SEED ROUNDS {LIBRARY OPERATION SIZE WARM COUNT SECONDS GAP}...
 *
 * POOL is a file of correct cases. A lane is one operation of one contender: in each turn it gets
 * WARM cases and then COUNT more, SIZE to a call, and has SECONDS for them. GAP microseconds of
 * other work come before the COUNT. REFEREE is a contender that verifies any signature which
 * differs from the pool's, as a hedged signer's will.
 *
 * Results are lines of LOG, `WORD LANE NUMBER`. A lane is logged as `enter` before its code runs,
 * so that after a crash or a hang the last such line says whose it was. */
#ifndef EDLAB_BENCH_LANE_H
#define EDLAB_BENCH_LANE_H

#include "contender.h"

#include <stdbool.h>

/* In BATCH_BAD, the messages of one case in 64 are spoilt. */
typedef enum {
    KEYGEN,
    SIGN,
    VERIFY,
    VERIFY_PREPARED,
    BATCH,
    BATCH_BAD,
    OPERATIONS
} bench_operation;

typedef struct {
    size_t number, size, warm, count, gap;
    unsigned seconds;
    bench_operation operation;
    bench_function *run, *set_key;
    bench_function *singly; /* If set, `run` is a plain batch, and the two find the verdicts. */
    void (*collect)(void), (*expect_steady_load)(int);
    bool is_out; /* It lacks the operation, or gave a wrong result. */
} bench_lane;

typedef struct {
    bench_case *pool, *work;
    size_t pool_size, rounds, lane_count;
    size_t stride; /* The most cases that any lane takes in a turn. */
    uint64_t seed;
    bench_function *referee;
    bench_lane *lanes;
} bench_field;

/* Exits if the arguments are wrong, or a library does not load. */
bench_field field_open(int argc, char **argv);

/* Log `end`, which a contender that calls exit() would not, and exit. */
_Noreturn void field_close(const bench_field *field);

void lane_log(const bench_lane *lane, const char *word, uint64_t number);

/* Begin a turn: copy the cases from `first` on to `work`, less the answers, and set their key.
 * False if the lane is out. */
bool lane_begin(const bench_field *field, bench_lane *lane, size_t first);

/* Run `count` cases, and return as a bench_function does. This is what gets measured. */
ptrdiff_t lane_run(const bench_lane *lane, bench_case *cases, size_t count);

/* Whether the turn that began at `first`, and finished `done` cases, was right in all of them.
 * If not, the lane is logged as `unsupported` or `wrong`, and is out. */
bool lane_judge(const bench_field *field, bench_lane *lane, size_t first, ptrdiff_t done);

#endif
