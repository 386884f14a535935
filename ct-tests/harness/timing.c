/* The stopwatch of ct.timing: it times the calls that the lab lists, and knows nothing of classes.
 *
 * It first replies with its `rate`. Then, for each `batch` and its `call`s on standard input, it
 * replies "ticks" and "signatures". */
#define _POSIX_C_SOURCE 200809L
#include "dudect.h"
#include "replies.h"

#include <string.h>
#include <time.h>

#define MOST_CALLS  16384
#define STEP_CYCLES 10
#define IDLE_STEPS  16
#define RATE_CYCLES 100000
#define RATE_TRIES  101

#define TEN_TIMES(code) code code code code code code code code code code

typedef struct {
    int64_t ticks; /* That RATE_CYCLES cycles take. */
    double ns_per_tick;
} rate;

typedef struct {
    uint32_t count;
    uint32_t loads_key; /* Else the first call's seed is loaded beforehand, off the clock. */
} batch;

typedef struct {
    uint8_t seed[32], message[32];
    uint32_t delay_steps;
} call;

static call calls[MOST_CALLS];
static int64_t ticks[MOST_CALLS];
static uint8_t signatures[MOST_CALLS][64];

/* A chain of dependent additions, one a cycle. The loop's counter runs far ahead of the chain, so
 * after IDLE_STEPS a mispredicted exit is hidden behind it and does not enlarge a small delay. */
__attribute__((noinline)) static void delay(uint32_t steps) {
    uintptr_t chain = 1;
    dudect_fence();
    while (steps-- > 0) {
        TEN_TIMES(chain += chain; __asm__ volatile("" : "+r"(chain));)
    }
}

static int ascending(const void *left, const void *right) {
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void reply_rate(void) {
    const int64_t first_ns = nanoseconds(), first_tick = dudect_ticks();
    for (size_t i = 0; i < RATE_TRIES; i++) {
        const int64_t start = dudect_ticks();
        delay(RATE_CYCLES / STEP_CYCLES);
        ticks[i] = dudect_ticks() - start;
    }
    const double all_ticks = (double)(dudect_ticks() - first_tick);
    const double all_ns = (double)(nanoseconds() - first_ns);
    qsort(ticks, RATE_TRIES, sizeof *ticks, ascending);
    const rate found = {ticks[RATE_TRIES / 10], all_ns / all_ticks}; /* Interruptions only add. */
    reply("rate", &found, sizeof found);
}

/* Every call uses the same buffers, so that no address can follow its class. */
static void measure(size_t index, uint32_t loads_key) {
    static call now;
    static uint8_t public_key[32], signature[64];
    now = calls[index];
    const int64_t start = dudect_ticks();
    const edlab_status loaded = loads_key ? edlab_target_load(public_key, now.seed) : EDLAB_OK;
    const edlab_status signed_it = edlab_target_sign(signature, now.message, sizeof now.message);
    delay(IDLE_STEPS + now.delay_steps);
    ticks[index] = dudect_ticks() - start;
    expect_ok(loaded);
    expect_ok(signed_it);
    memcpy(signatures[index], signature, sizeof signature);
}

int main(void) {
    replies_open();
    reply_rate();
    for (batch next; fread(&next, sizeof next, 1, stdin) == 1;) {
        const size_t count = next.count;
        if (count > MOST_CALLS || fread(calls, sizeof *calls, count, stdin) != count) {
            return EXIT_FAILURE;
        }
        uint8_t public_key[32];
        expect_ok(edlab_target_load(public_key, calls[0].seed));
        for (size_t i = 0; i < count; i++) {
            measure(i, next.loads_key);
        }
        reply("ticks", ticks, count * sizeof *ticks);
        reply("signatures", signatures, count * sizeof *signatures);
    }
    return EXIT_SUCCESS;
}
