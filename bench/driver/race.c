/* Time the lanes against one another, and log each turn as `time LANE NANOSECONDS`.
 *
 * In a round every lane has one turn, in a fresh order, on the same cases. The next round moves on
 * through the pool, so that no branch predictor can learn a signature. */
#include "lane.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { AVX512_REST_MICROSECONDS = 2000, LARGE_BATCH = 1024 };

static int schedule_file;

/* How long this thread has waited for a processor, where the kernel says. */
static uint64_t time_kept_waiting(void) {
    char text[96] = {0};
    const char *second_field =
        pread(schedule_file, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    return second_field ? strtoull(second_field, NULL, 10) : 0;
}

/* A clock that stops while other programs have our processor. Unlike processor time, it still
 * charges a contender for sleeping, and for the work of its other threads. */
static uint64_t nanoseconds(void) {
    for (;;) {
        struct timespec now;
        const uint64_t waited = time_kept_waiting();
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (waited == time_kept_waiting()) {
            return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - waited;
        }
    }
}

/* Integer work on a few registers, during which the vector units fall idle. */
static void do_other_work(uint64_t microseconds) {
    for (const uint64_t start = nanoseconds(); nanoseconds() - start < 1000 * microseconds;) {
        for (unsigned i = 0; i < 20000; i++) {
            __asm__ volatile("" : "+r"(i));
        }
    }
}

/* AVX-512 can lower the core's clock for about 2 ms, which would be charged to the next lane. */
static void let_the_clock_recover(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        do_other_work(AVX512_REST_MICROSECONDS);
    }
#endif
}

/* A verifier that checks nothing would win every race. Spoil the last message of a call, then the
 * first S, then an R in the middle, and log `fooled LANE OFFSET` if the changed byte goes unseen.
 */
static void try_forgeries(const bench_field *field, bench_lane *lane) {
    const size_t offsets[] = {
        (lane->size - 1) * sizeof(bench_case) + offsetof(bench_case, message) + 1,
        offsetof(bench_case, signature) + 32,
        lane->size / 2 * sizeof(bench_case) + offsetof(bench_case, signature),
    };
    const size_t tries = lane->size > LARGE_BATCH ? 1 : sizeof offsets / sizeof *offsets;
    for (size_t i = 0; i < tries && lane_begin(field, lane, 0); i++) {
        ((uint8_t *)field->work)[offsets[i]] ^= 1;
        if (lane_run(lane, field->work, lane->size) == (ptrdiff_t)lane->size) {
            lane_log(lane, "fooled", offsets[i]);
            lane->is_out = true;
        }
    }
}

static void take_turn(const bench_field *field, bench_lane *lane, size_t first) {
    if (!lane_begin(field, lane, first)) {
        return;
    }
    if (lane->operation >= VERIFY && !lane->gap) {
        let_the_clock_recover();
    }
    ptrdiff_t done = lane_run(lane, field->work, lane->warm);
    uint64_t elapsed = 0;
    if (done == (ptrdiff_t)lane->warm) {
        do_other_work(lane->gap);
        const uint64_t before = nanoseconds(), start = nanoseconds();
        const ptrdiff_t timed = lane_run(lane, field->work + lane->warm, lane->count);
        const uint64_t gross = nanoseconds() - start, clock_cost = start - before;
        elapsed = gross > 2 * clock_cost ? gross - clock_cost : gross;
        done = timed == BENCH_UNSUPPORTED ? timed : done + timed;
    }
    if (lane_judge(field, lane, first, done)) {
        lane_log(lane, "time", elapsed);
    }
}

static void shuffle(bench_lane *lanes, size_t count, unsigned short state[3]) {
    for (size_t i = count; i > 1; i--) {
        const size_t j = (size_t)nrand48(state) % i;
        const bench_lane moved = lanes[j];
        lanes[j] = lanes[i - 1];
        lanes[i - 1] = moved;
    }
}

int main(int argc, char **argv) {
    const bench_field field = field_open(argc, argv);
    unsigned short state[3];
    memcpy(state, &field.seed, sizeof state);
    schedule_file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < field.lane_count; i++) {
        if (field.lanes[i].operation >= VERIFY && field.lanes[i].operation != BATCH_BAD) {
            try_forgeries(&field, &field.lanes[i]);
        }
    }
    for (size_t round = 0; round < field.rounds; round++) {
        const size_t first = (round + 1) % (field.pool_size / field.stride) * field.stride;
        shuffle(field.lanes, field.lane_count, state);
        for (size_t i = 0; i < field.lane_count; i++) {
            take_turn(&field, &field.lanes[i], first);
        }
    }
    field_close(&field);
}
