/* Search for honest inputs whose intermediate values are extreme: `search NAME DEPTH PART`.
 *
 * A search tries the counters below 2^DEPTH, in 16 parts. A part prints a line for each record: the
 * search, the counter, the value, the property, its place and its measure. `edlab.corpus` and
 * `edlab.vectors.extremes` turn the counters into inputs again, and have the same constants. */
#include "curve/point.h"
#include "protocol/sha512.h"
#include "records.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A seed is these 24 bytes and a counter. A message is a counter. */
static const uint8_t STEM[32] = "edlab corpus of extremes";
/* The secret of the signatures with a fixed nonce. A verifier cannot tell that it is short. */
enum { SHORT_SECRET = 0x5a3c96d };
/* Points share an inversion in blocks. Fixed-base products come from windows of 12 bits. */
enum { BLOCK = 256, WINDOW = 12, WINDOWS = 22, MOST_VALUES = 4 };

static point_cached multiples[WINDOWS][1 << WINDOW];
static records values[MOST_VALUES];

/* The key of counter 0, which signs every message; and the fixed nonce, with its R and A. */
static uint8_t expanded[64], public_key[32], fixed_points[64];
static scalar secret, fixed_nonce;

static void add_cached(point *sum, const point_cached *term) {
    point_completed completed;
    point_add_cached(&completed, sum, term, false);
    point_extend(sum, &completed);
}

static void base_times(point *product, const scalar *k) {
    const point_cached *terms[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        terms[i] = &multiples[i][words_window(k->limb, WINDOW * i) % (1 << WINDOW)];
        for (size_t line = 0; line < sizeof *terms[i]; line += 64) {
            __builtin_prefetch((const char *)terms[i] + line);
        }
    }
    point_identity(product);
    for (int i = 0; i < WINDOWS; i++) {
        add_cached(product, terms[i]);
    }
}

static void encode_multiple(uint8_t encoding[32], const scalar *k) {
    point product;
    base_times(&product, k);
    point_encode(encoding, &product);
}

static void prepare(void) {
    uint8_t bytes[64];
    point step, sum;
    memset(bytes, 0x66, 32);
    bytes[0] = 0x58; /* y = 4/5 */
    point_decode(&step, bytes);
    for (int i = 0; i < WINDOWS; i++, step = sum) {
        point_identity(&sum);
        for (int digit = 0; digit < 1 << WINDOW; digit++) {
            point_cache(&multiples[i][digit], &sum);
            point_add(&sum, &sum, &step);
        }
    }
    sha512(expanded, STEM, 32);
    expanded[0] &= 248, expanded[31] = (expanded[31] & 127) | 64;
    scalar_load(&secret, expanded);
    encode_multiple(public_key, &secret);
    sha512(bytes, STEM, 24);
    scalar_reduce(&fixed_nonce, bytes);
    encode_multiple(fixed_points, &fixed_nonce);
    encode_multiple(fixed_points + 32, &(scalar){{SHORT_SECRET}});
}

static void weigh_block(records *kept, const scalar block[BLOCK], uint64_t first) {
    for (int start = 0; start < BLOCK; start += LANES) {
        lanes value[4];
        for (int i = 0; i < 4 * LANES; i++) {
            value[i % 4][i / 4] = block[start + i / 4].limb[i % 4];
        }
        records_weigh(kept, value, first + start);
    }
}

/* The first two values are x and y. Leaves the points' encodings in `encodings`. */
static void weigh_points(scalar encodings[BLOCK], const point points[BLOCK], uint64_t first) {
    fe before[BLOCK], product, inverse, coordinate;
    scalar x[BLOCK], *y = encodings;
    fe_set(&product, 1);
    for (int i = 0; i < BLOCK; i++) {
        before[i] = product;
        fe_mul(&product, &product, &points[i].xyz.z);
    }
    fe_invert(&product, &product);
    for (int i = BLOCK - 1; i >= 0; i--) {
        fe_mul(&inverse, &product, &before[i]);
        fe_mul(&product, &product, &points[i].xyz.z);
        fe_mul(&coordinate, &points[i].xyz.x, &inverse);
        fe_pack((uint256 *)&x[i], &coordinate);
        fe_mul(&coordinate, &points[i].xyz.y, &inverse);
        fe_pack((uint256 *)&y[i], &coordinate);
    }
    weigh_block(&values[0], x, first);
    weigh_block(&values[1], y, first);
    for (int i = 0; i < BLOCK; i++) {
        encodings[i].limb[3] |= x[i].limb[0] << 63;
    }
}

static void secrets_of(lanes digest[8], uint64_t first) {
    lanes_hash(digest, STEM, 3, first);
    digest[0] &= ~UINT64_C(7);
    digest[3] = (digest[3] & (~UINT64_C(0) >> 2)) | UINT64_C(1) << 62;
}

INLINE void hash_to_scalars(lanes digest[8], signed_lanes limbs[HASH_LIMBS], lanes reduced[4],
                            const uint8_t *head, int head_words, uint64_t first) {
    lanes_hash(digest, head, head_words, first);
    lanes_reduce(limbs, digest);
    lanes_pack(reduced, limbs);
}

static void search_secrets(uint64_t first) {
    for (int i = 0; i < BLOCK; i += LANES) {
        lanes digest[8];
        secrets_of(digest, first + i);
        records_weigh(&values[0], digest, first + i);
    }
}

static void search_keys(uint64_t first) {
    point points[BLOCK];
    scalar encodings[BLOCK];
    for (int i = 0; i < BLOCK; i += LANES) {
        lanes digest[8];
        secrets_of(digest, first + i);
        for (int lane = 0; lane < LANES; lane++) {
            const scalar a = lane_of(digest, lane);
            base_times(&points[i + lane], &a);
        }
    }
    weigh_points(encodings, points, first);
}

static void search_nonces(uint64_t first) {
    for (int i = 0; i < BLOCK; i += LANES) {
        lanes digest[8], r[4];
        signed_lanes limbs[HASH_LIMBS];
        hash_to_scalars(digest, limbs, r, expanded + 32, 4, first + i);
        records_weigh(&values[0], r, first + i);
        records_weigh(&values[1], digest, first + i);
        records_weigh(&values[2], digest + 4, first + i);
    }
}

static void search_signatures(uint64_t first) {
    point points[BLOCK];
    scalar r[BLOCK], encodings[BLOCK], h[BLOCK], s[BLOCK];
    for (int i = 0; i < BLOCK; i += LANES) {
        lanes digest[8], nonces[4];
        signed_lanes limbs[HASH_LIMBS];
        hash_to_scalars(digest, limbs, nonces, expanded + 32, 4, first + i);
        for (int lane = 0; lane < LANES; lane++) {
            r[i + lane] = lane_of(nonces, lane);
            base_times(&points[i + lane], &r[i + lane]);
        }
    }
    weigh_points(encodings, points, first);
    for (int i = 0; i < BLOCK; i++) {
        uint8_t bytes[72];
        const word counter = __builtin_bswap64(first + i);
        scalar_store(bytes, &encodings[i]);
        memcpy(bytes + 32, public_key, 32);
        words_store(bytes + 64, &counter, 1);
        sha512(bytes, bytes, sizeof bytes);
        scalar_reduce(&h[i], bytes);
        scalar_mul_add(&s[i], &h[i], &secret, &r[i]);
    }
    weigh_block(&values[2], h, first);
    weigh_block(&values[3], s, first);
}

static void search_challenges(uint64_t first) {
    for (int i = 0; i < BLOCK; i += LANES) {
        lanes digest[8], value[4];
        signed_lanes limbs[HASH_LIMBS];
        hash_to_scalars(digest, limbs, value, fixed_points, 8, first + i);
        records_weigh(&values[0], value, first + i);
        records_weigh(&values[1], digest, first + i);
        records_weigh(&values[2], digest + 4, first + i);
        lanes_mul_add(limbs, SHORT_SECRET, &fixed_nonce);
        lanes_pack(value, limbs);
        records_weigh(&values[3], value, first + i);
    }
}

/* The fractions are worked out in full for what the sieve holds up, and for a block's first h. */
static void search_fractions(uint64_t first) {
    for (uint64_t start = first; start < first + BLOCK; start += (uint64_t)GROUPS * LANES) {
        lanes digest[8], value[GROUPS][4];
        signed_lanes limbs[GROUPS][HASH_LIMBS], held_up[GROUPS];
        for (uint64_t g = 0; g < GROUPS; g++) {
            hash_to_scalars(digest, limbs[g], value[g], fixed_points, 8, start + g * LANES);
        }
        sieve(held_up, limbs);
        for (int i = 0; i < GROUPS * LANES; i++) {
            const bool sample = start + i == first;
            if (sample || held_up[i / LANES][i % LANES]) {
                const scalar h = lane_of(value[i / LANES], i % LANES);
                records_divide(&values[0], 0, &h, start + i, sample);
                records_divide(&values[1], 3, &h, start + i, sample);
            }
        }
    }
}

/* The point of a counter is (the fixed nonce + the counter) B, so each costs one addition. */
static void search_points(uint64_t first) {
    point points[BLOCK];
    scalar k = {{first}}, encodings[BLOCK];
    words_add(k.limb, k.limb, fixed_nonce.limb, 4);
    base_times(&points[0], &k);
    for (int i = 1; i < BLOCK; i++) {
        points[i] = points[i - 1];
        add_cached(&points[i], &multiples[0][1]);
    }
    weigh_points(encodings, points, first);
}

static const struct {
    const char *name;
    void (*block)(uint64_t first);
    struct {
        const char *name;
        int low, high;
        bool every_radix;
    } values[MOST_VALUES];
} SEARCHES[] = {
    {"secret", search_secrets, {{"a", 3, 254, true}}},
    {"key", search_keys, {{"A.x", 0, 255, false}, {"A.y", 0, 255, true}}},
    {"nonce",
     search_nonces,
     {{"r", 0, 252, true}, {"r.low", 0, 256, false}, {"r.high", 0, 256, false}}},
    {"signature",
     search_signatures,
     {{"R.x", 0, 255, false}, {"R.y", 0, 255, true}, {"h", 0, 252, true}, {"S", 0, 252, true}}},
    {"challenge",
     search_challenges,
     {{"h", 0, 252, true},
      {"h.low", 0, 256, false},
      {"h.high", 0, 256, false},
      {"S", 0, 252, true}}},
    {"fraction", search_fractions, {{"h/L", 0, 0, false}, {"h/8L", 0, 0, false}}},
    {"point", search_points, {{"x", 0, 255, true}, {"y", 0, 255, true}}},
};

int main(int count, char **words) {
    const long depth = count == 4 ? strtol(words[2], NULL, 10) : 0;
    const uint64_t part = count == 4 ? strtoul(words[3], NULL, 16) : 0;
    for (size_t i = 0; depth >= 12 && depth <= 48 && i < sizeof SEARCHES / sizeof *SEARCHES; i++) {
        if (strcmp(words[1], SEARCHES[i].name) != 0) {
            continue;
        }
        prepare();
        for (int v = 0; v < MOST_VALUES; v++) {
            values[v].name = SEARCHES[i].values[v].name;
            values[v].low = SEARCHES[i].values[v].low;
            values[v].high = SEARCHES[i].values[v].high;
            values[v].every_radix = SEARCHES[i].values[v].every_radix;
        }
        for (uint64_t first = part << (depth - 4); first >> (depth - 4) == part; first += BLOCK) {
            SEARCHES[i].block(first);
        }
        for (int v = 0; v < MOST_VALUES; v++) {
            records_print(&values[v], SEARCHES[i].name);
        }
        return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    fputs("usage: search secret|key|nonce|signature|challenge|fraction|point 12..48 0..f\n",
          stderr);
    return 2;
}
