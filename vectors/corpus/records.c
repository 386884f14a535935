/* Runs and weights. Nearly every value is dull, and is dismissed with its neighbours. */
#include "records.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

enum { SHORTEST_RUN = 17, LEAST_WEIGHT = 156 };

void records_offer(records *kept, property what, int at, int measure, uint64_t counter) {
    assert(at >= 0 && at <= 256);
    record *best = &kept->best[what][at];
    if (!best->measure ||
        (what == FEWEST_STEPS ? measure < best->measure : measure > best->measure)) {
        *best = (record){counter, measure};
    }
}

/* The multiples of 8 include those of 16, 32 and 64, and those of 25.5 include those of 51. */
static bool is_edge(const records *kept, int at) {
    const bool of_a_radix = at % 8 == 0 || at % 21 == 0 || at % 52 == 0 || at % 51 % 26 == 0;
    return at == kept->low || at == kept->high || (kept->every_radix ? of_a_radix : at % 64 == 0);
}

/* Offers the part of a run on each side of every edge in it. */
static void offer_run(records *kept, unsigned bit, int start, int end, uint64_t counter) {
    for (int at = start; at <= end; at++) {
        if (is_edge(kept, at) && end - at >= SHORTEST_RUN) {
            records_offer(kept, bit ? ONES_UP : ZEROS_UP, at, end - at, counter);
        }
        if (is_edge(kept, at) && at - start >= SHORTEST_RUN) {
            records_offer(kept, bit ? ONES_DOWN : ZEROS_DOWN, at, at - start, counter);
        }
    }
}

static void offer_runs(records *kept, const scalar *value, uint64_t counter) {
    for (int start = kept->low, end; start < kept->high; start = end) {
        const unsigned bit = words_bit(value->limb, (unsigned)start);
        const word others = words_window(value->limb, start) ^ -(word)bit;
        end = start + __builtin_ctzll(others | UINT64_C(1) << 63);
        end = end < kept->high ? end : kept->high;
        if (end - start >= SHORTEST_RUN) {
            offer_run(kept, bit, start, end, counter);
        }
    }
}

/* The bits that are set among the `count` from `low` up, in each lane. */
INLINE void count_ones(lanes *ones, const lanes value[4], int low, int count) {
    lanes sums = {0}; /* One in each byte, which cannot pass 32. */
    UNROLL for (int i = 0; i < 4; i++) {
        const word from = i == 0 ? ~(word)0 << low : ~(word)0;
        lanes x = value[i] & from & (i == 3 ? ~(word)0 >> (256 - low - count) : ~(word)0);
        x -= x >> 1 & UINT64_C(0x5555555555555555);
        x = (x & UINT64_C(0x3333333333333333)) + (x >> 2 & UINT64_C(0x3333333333333333));
        sums += (x + (x >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    }
    sums += sums >> 32;
    sums += sums >> 16;
    *ones = (sums & 0xff) + (sums >> 8 & 0xff);
}

static void offer_weight(records *kept, property clear, int ones, int count, uint64_t counter) {
    if (count - ones >= LEAST_WEIGHT) {
        records_offer(kept, clear, 0, count - ones, counter);
    } else if (ones >= LEAST_WEIGHT) {
        records_offer(kept, clear + 1, 0, ones, counter);
    }
}

void records_weigh(records *kept, const lanes value[4], uint64_t first) {
    /* Bit i of `changes` says that bits i and i + 1 differ, so a run of 17 is 16 zeros there. */
    lanes changes[5] = {[4] = ~(lanes){0}}, unbroken = {0};
    UNROLL for (int i = 0; i < 4; i++) {
        changes[i] = value[i] ^ (value[i] >> 1 | (i < 3 ? value[i + 1] << 63 : (lanes){0}));
    }
    UNROLL for (int i = 0; i < 8; i++) {
        lanes same = ~(i % 2 ? changes[i / 2] >> 32 | changes[i / 2 + 1] << 32 : changes[i / 2]);
        UNROLL for (int reach = 1; reach < SHORTEST_RUN - 1; reach *= 2) {
            same &= same >> reach;
        }
        unbroken |= same;
    }
    const int count = kept->high - kept->low;
    lanes ones = {0}, unequal = {0}, any = unbroken;
    if (kept->every_radix) {
        count_ones(&ones, value, kept->low, count);
        count_ones(&unequal, changes, kept->low, count - 1);
        any |= (lanes)((ones >= LEAST_WEIGHT) | (count - ones >= LEAST_WEIGHT) |
                       (unequal >= LEAST_WEIGHT) | (count - unequal > LEAST_WEIGHT));
    }
    word in_any_lane = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        in_any_lane |= any[lane];
    }
    if (!in_any_lane) {
        return;
    }
    for (int lane = 0; lane < LANES; lane++) {
        if (unbroken[lane]) {
            const scalar one = lane_of(value, lane);
            offer_runs(kept, &one, first + lane);
        }
        if (kept->every_radix) {
            offer_weight(kept, ZERO_BITS, (int)ones[lane], count, first + lane);
            offer_weight(kept, EQUAL_PAIRS, (int)unequal[lane], count - 1, first + lane);
        }
    }
}

void records_print(const records *kept, const char *search) {
    static const char *const names[PROPERTIES] = {
        "zeros-up",      "ones-up",    "zeros-down",   "ones-down",
        "zero-bits",     "one-bits",   "equal-pairs",  "unequal-pairs",
        "quotient-bits", "most-steps", "fewest-steps", "unit-quotients",
    };
    for (int what = 0; what < PROPERTIES; what++) {
        for (int at = 0; at <= 256; at++) {
            const record *best = &kept->best[what][at];
            if (best->measure) {
                printf("%s %" PRIu64 " %s %s %d %d\n", search, best->counter, kept->name,
                       names[what], at, best->measure);
            }
        }
    }
}
