/* Batch verification: which items share an equation, and which are verified apart.
 *
 * An equation costs less than half as much for each signature, but if it fails, a caller who wants
 * each verdict pays for it on top of verifying them apart. So such a batch begins with a small
 * trial piece, and after a bad signature it stays apart until a long run of good ones has passed.
 * No signature is ever in more than one equation. */
#include "protocol/batch.h"

#if !VERIFY_ONLY

#define TRIAL_PIECE 128
#define GOOD_RUN    256

size_t edlab_batch_scratch_size(size_t count) {
    const batch_method method = dispatch_batch();
    return count < method.least_sum
               ? 0
               : piece_scratch_size(count < MAX_PIECE ? count : MAX_PIECE, &method);
}

/* The size of the next piece: the remaining items are shared evenly among pieces that fit.
 * It is 0 if no piece is worth an equation. */
static size_t next_piece(size_t remaining, size_t scratch_size, const batch_method *method) {
    for (size_t limit = MAX_PIECE; limit >= method->least_sum; limit -= limit / 8 + 1) {
        size_t pieces = (remaining - 1) / limit + 1;
        size_t size = (remaining - 1) / pieces + 1;
        if (size >= method->least_sum && piece_scratch_size(size, method) <= scratch_size) {
            return size;
        }
    }
    return 0;
}

/* Verifies items apart: the first `least` of them, and then more until the last GOOD_RUN were all
 * good. Returns how many it did. Without `valid`, it stops at the first bad one. */
static size_t verify_apart(bool *all, bool *valid, const edlab_batch_item *items, size_t count,
                           size_t least, const batch_job *job) {
    size_t done = 0;
    while (done < count && done < least && (*all || valid)) {
        size_t group = count - done < job->method.lanes ? count - done : job->method.lanes;
        unsigned refused = group_refusals(items + done, group, job);
        for (size_t i = 0; valid && i < group; i++) {
            valid[done + i] = !(refused >> i & 1);
        }
        done += group;
        if (refused != 0) {
            *all = false;
            least = done + GOOD_RUN > least ? done + GOOD_RUN : least;
        }
    }
    return done;
}

bool edlab_verify_batch(bool *valid, const edlab_batch_item *items, size_t count,
                        edlab_policy policy, const uint8_t random[32], void *scratch,
                        size_t scratch_size) {
    batch_job job = {dispatch_batch(), policy, random, scratch};
    if (count == 1) {
        job.method.check_vartime = dispatch_check_vartime; /* it is a lone call like any other */
    }
    const bool can_sum = scratch && !(policy & EDLAB_COFACTORLESS);
    bool all = true, on_trial = valid != NULL;
    for (size_t done = 0; done < count && (all || valid);) {
        const size_t left = count - done;
        const size_t offered = on_trial && left >= 4 * TRIAL_PIECE ? TRIAL_PIECE : left;
        const size_t size = can_sum ? next_piece(offered, scratch_size, &job.method) : 0;
        if (size > 0 && piece_holds(items + done, size, &job)) {
            for (size_t i = 0; valid && i < size; i++) {
                valid[done + i] = true;
            }
            done += size;
            on_trial = false;
        } else if (size > 0 && !valid) {
            return false;
        } else {
            done += verify_apart(&all, valid ? valid + done : NULL, items + done, left,
                                 size > 0 ? size : left, &job);
            on_trial = true;
        }
    }
    return all;
}

#endif
