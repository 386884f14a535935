/* One equation for many signatures: [8](sum [z_i h_i]A_i + sum [z_i]R_i - [sum z_i S_i]B) = 0.
 *
 * If every signature satisfies the cofactored equation, this holds. If one does not, it holds for
 * at most one value of that signature's 128-bit coefficient z_i. The coefficients are hashed from
 * every h_i (which covers R_i, A_i and the message) and S_i in the equation, and from the caller's
 * randomness. Without the cofactor no such equation agrees with single verification. */
#include "protocol/batch.h"

#if !VERIFY_ONLY

#define ALIGNMENT 64

static size_t terms_size(size_t signatures) {
    return ((2 * signatures + 1) * sizeof(batch_term) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

size_t piece_scratch_size(size_t count, const batch_method *method) {
    return ALIGNMENT + terms_size(count) + method->work_size(2 * count);
}

/* Leaves h_i with A_i and S_i with R_i in the terms, and the hash of it all in `seed`.
 * Returns false if the policy refuses some item outright. */
static NOINLINE bool admit_piece(uint8_t seed[64], batch_term *terms, const edlab_batch_item *items,
                                 size_t count, const batch_job *job) {
    static const uint8_t label[32] = "libedlab batch coefficients v1";
    static const uint8_t no_random[32] = {0};
    const size_t lanes = job->method.lanes;
    equation claims[MAX_LANES];
    sha512_state transcript;
    sha512_init(&transcript);
    sha512_update(&transcript, label, 32);
    sha512_update(&transcript, job->random ? job->random : no_random, 32);
    for (size_t i = 0; i < count; i++) {
        size_t group = count - i < lanes ? count - i : lanes;
        if (i % lanes == 0 && admit_group(claims, items + i, group, job) != 0) {
            return false;
        }
        const equation *claim = &claims[i % lanes];
        terms[i] = (batch_term){claim->h, claim->key};
        terms[count + i] = (batch_term){claim->s, claim->r};
        uint8_t h[32];
        scalar_store(h, &claim->h);
        sha512_update(&transcript, h, 32);
        sha512_update(&transcript, items[i].signature + 32, 32);
    }
    sha512_final(&transcript, seed);
    return true;
}

/* The coefficients from number `first` on, for a group of hashes of four each. A hash's input is
 * the seed and the number of its first coefficient. */
static void draw_coefficients(uint8_t digests[][64], const uint8_t seed[64], size_t first,
                              size_t count, const batch_method *method) {
    _Static_assert(MAX_PIECE <= 1 << 16, "the counter has two bytes");
    uint8_t counters[MAX_LANES][2];
    hash_input inputs[MAX_LANES] = {{0}};
    size_t hashes = 0;
    for (size_t i = first; i < count && hashes < method->lanes; i += 4, hashes++) {
        counters[hashes][0] = (uint8_t)i;
        counters[hashes][1] = (uint8_t)(i >> 8);
        inputs[hashes] = (hash_input){seed, seed + 32, counters[hashes], 2};
    }
    hash_group(digests, inputs, hashes, method);
}

/* Turns h_i into z_i h_i and S_i into z_i, and sets the term of B to minus the sum of z_i S_i. */
static NOINLINE void apply_coefficients(batch_term *terms, size_t count, const uint8_t seed[64],
                                        const batch_method *method) {
    static const scalar zero = {{0}};
    uint8_t digests[MAX_LANES][64];
    scalar s = zero;
    for (size_t i = 0; i < count; i++) {
        const size_t drawn = i % (4 * method->lanes);
        if (drawn == 0) {
            draw_coefficients(digests, seed, i, count, method);
        }
        scalar z = zero;
        words_load(z.limb, digests[drawn / 4] + 16 * (drawn % 4), WORDS / 2);
        scalar_mul_add(&terms[i].k, &z, &terms[i].k, &zero);
        scalar_mul_add(&s, &z, &terms[count + i].k, &s);
        terms[count + i].k = z;
    }
    scalar_sub(&terms[2 * count].k, &zero, &s);
}

bool piece_holds(const edlab_batch_item *items, size_t count, const batch_job *job) {
    uint8_t *aligned = job->scratch + (0 - (uintptr_t)job->scratch) % ALIGNMENT;
    batch_term *terms = (batch_term *)aligned;
    uint8_t seed[64];
    if (!admit_piece(seed, terms, items, count, job)) {
        return false;
    }
    apply_coefficients(terms, count, seed, &job->method);
    return job->method.check_sum_vartime(terms, 2 * count, aligned + terms_size(count));
}

#endif
