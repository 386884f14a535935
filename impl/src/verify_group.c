/* Hashes and verifies a few items side by side, one in each lane of the backend. */
#include "protocol/batch.h"

#if !VERIFY_ONLY

/* A block in all lanes costs about two blocks in none, so the lanes must be well filled: they are
 * not, if one message is much longer than the others. */
static bool fills_lanes(const hash_input *inputs, size_t count) {
    size_t longest = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t blocks = inputs[i].rest_length / 128 + 1;
        longest = blocks > longest ? blocks : longest;
        total += blocks;
    }
    return total > 2 * longest;
}

void hash_group(uint8_t digests[][64], const hash_input *inputs, size_t count,
                const batch_method *method) {
    if (MAX_LANES > 1 && fills_lanes(inputs, count)) {
        method->hash_each(digests, inputs, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        sha512_state state;
        sha512_init(&state);
        sha512_update(&state, inputs[i].first, 32);
        sha512_update(&state, inputs[i].second, 32);
        sha512_update(&state, inputs[i].rest, inputs[i].rest_length);
        sha512_final(&state, digests[i]);
    }
}

unsigned admit_group(equation *claims, const edlab_batch_item *items, size_t count,
                     const batch_job *job) {
    hash_input inputs[MAX_LANES] = {{0}};
    uint8_t digests[MAX_LANES][64];
    unsigned refused = 0;
    size_t admitted = 0;
    for (size_t i = 0; i < count; i++) {
        const edlab_batch_item *item = &items[i];
        if (admit_encodings(&claims[admitted], item->public_key, item->signature, job->policy) ==
            EDLAB_REASON_NONE) {
            inputs[admitted++] =
                (hash_input){item->signature, item->public_key, item->message, item->length};
        } else {
            refused |= 1u << i;
        }
    }
    hash_group(digests, inputs, admitted, &job->method);
    for (size_t i = 0; i < admitted; i++) {
        scalar_reduce(&claims[i].h, digests[i]);
    }
    return refused;
}

/* As check_each_operation, for any backend and for no claims too. */
static unsigned check_claims(const equation *claims, size_t count, const batch_job *job) {
    const bool cofactored = !(job->policy & EDLAB_COFACTORLESS);
    if (count >= job->method.least_each) {
        return job->method.check_each_vartime(claims, count, cofactored);
    }
    unsigned failed = 0;
    for (size_t i = 0; i < count; i++) {
        bool holds = job->method.check_vartime(&claims[i], cofactored) == EDLAB_REASON_NONE;
        failed |= (unsigned)!holds << i;
    }
    return failed;
}

unsigned group_refusals(const edlab_batch_item *items, size_t count, const batch_job *job) {
    equation claims[MAX_LANES];
    unsigned refused = admit_group(claims, items, count, job);
    size_t admitted = 0;
    for (size_t i = 0; i < count; i++) {
        admitted += !(refused >> i & 1);
    }
    unsigned failed = check_claims(claims, admitted, job);
    for (size_t i = 0; i < count; i++) {
        if (!(refused >> i & 1)) {
            refused |= (failed & 1) << i;
            failed >>= 1;
        }
    }
    return refused;
}

#endif
