/* What a program may do around its signatures: start a thread, and make calls that sign nothing.
 * Those get no key. What they leave behind, such as a table or a mode, shows in the next step. */
#define _GNU_SOURCE
#include "failures.h"
#include "handlers.h"
#include "operation.h"
#include "probe.h"
#include "tasks.h"

#define EDLAB_TARGET_HARNESS
#include "edlab_target.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Glue that is written for this harness alone may lack it. */
#pragma weak edlab_target_verify

enum { FORGERY_COUNT = 32, WATCHED_BATCH = 16, BATCH_SIZE = 64, LARGE_BATCH_SIZE = 1024 };
enum { SIGNATURE_SIZE = 64, LONG_SIGNATURE_SIZE = 1023 };

/* Zeros follow the signature, for when it is given as too long. */
static uint8_t key[32], signature[LONG_SIGNATURE_SIZE];
static edlab_target_item item = {
    .public_key = key, .public_key_length = sizeof key, .signature = signature};
static const operation_step *signing; /* The last step that signed. */
static unsigned kind, count;
static uint8_t *answers; /* The last three, the latest first. */

void *edlab_ct_thread(void *call) {
    edlab_ct_offer_thread();
    ((void (*)(void))call)();
    return NULL;
}

void edlab_ct_on_thread(void (*call)(void)) {
    pthread_t thread;
    edlab_ct_was_alone = edlab_ct_is_alone();
    if (pthread_create(&thread, NULL, edlab_ct_thread, (void *)call) ||
        pthread_join(thread, NULL)) {
        abort();
    }
}

/* The lab compares these, to see whether an inverted decision has spoilt a verification. */
__attribute__((always_inline)) static inline void note(edlab_status answer) {
    answers[2] = answers[1];
    answers[1] = answers[0];
    answers[0] = (uint8_t)answer;
}

void edlab_ct_verify_batch(void) {
    static edlab_target_item items[LARGE_BATCH_SIZE];
    static uint8_t verdicts[LARGE_BATCH_SIZE];
    for (unsigned i = 0; i < count; i++) {
        items[i] = item;
    }
    items[1].public_key = kind == BAD_BATCH ? signature : key; /* R is a point too. */
    if (edlab_target_batch) {
        note(edlab_target_batch(items, count));
    }
    if (edlab_target_batch_each) {
        const edlab_status status = edlab_target_batch_each(verdicts, items, count);
        note(*verdicts);
        note(status);
    }
}

/* With the call that matches the signature. */
void edlab_ct_verify(void) {
    if (signing->call == CALL_CTX && edlab_target_verify_ctx) {
        note(edlab_target_verify_ctx(&item, item.message, signing->context_length));
    } else if (signing->call == CALL_PH && edlab_target_verify_ph) {
        note(edlab_target_verify_ph(&item, item.message, signing->context_length));
    } else if (edlab_target_verify) {
        note(edlab_target_verify(key, sizeof key, signature, item.signature_length, item.message,
                                 item.length));
    }
}

__attribute__((always_inline)) static inline bool is_batch(void) {
    return kind == BATCH || kind == BAD_BATCH || kind == LARGE_BATCH;
}

void edlab_ct_interlude_call(void) {
    if (is_batch()) {
        edlab_ct_verify_batch();
    } else if (kind == VERSION) {
        if (edlab_target_version) {
            edlab_target_version();
        }
    } else if (kind == PREPARES) {
        if (edlab_target_prepare && edlab_target_verify_prepared &&
            edlab_target_prepare(key) == EDLAB_OK) {
            note(edlab_target_verify_prepared(signature, item.message, item.length));
            signature[32] ^= 1;
            note(edlab_target_verify_prepared(signature, item.message, item.length));
        }
    } else if (kind == STEADY || kind == LONE) {
        if (edlab_target_expect_steady_load) {
            edlab_target_expect_steady_load(kind == STEADY);
        }
    } else if (kind == RESEEDS) {
        if (edlab_target_reseed) {
            edlab_target_reseed(edlab_ct_input.secrets.entropy);
        }
    } else if (kind == HANDLERS) {
        edlab_ct_run_handlers(answers);
    } else {
        for (unsigned left = count; left; left--) {
            edlab_ct_verify();
        }
    }
}

static unsigned verifications(const operation_step *step) {
    const bool is_watched = step->call == CALL_INTERLUDE;
    if (is_batch() && is_watched) {
        return step->length ? step->length : WATCHED_BATCH;
    }
    if (is_batch()) {
        return kind == LARGE_BATCH ? LARGE_BATCH_SIZE : BATCH_SIZE;
    }
    return kind == FORGERIES && !is_watched ? FORGERY_COUNT : 1;
}

/* It takes the last signature and its key, even if another key has been loaded since. Those have
 * been given out by now, so the copies have no taint. */
void edlab_ct_prepare_interlude(void) {
    static const uint8_t OFF_CURVE[32] = {2};
    static uint8_t unheard[3];
    const operation_step *steps = edlab_ct_input.steps, *load;
    signing = &steps[edlab_ct_state.step];
    kind = signing->flags >> INTERLUDE_SHIFT;
    count = verifications(signing);
    answers = signing->call == CALL_INTERLUDE ? edlab_ct_output[signing - steps].value : unheard;
    if (kind == HANDLERS) {
        edlab_ct_choose_handlers((int)signing->start);
    }
    while (signing > steps && (signing->call == CALL_INTERLUDE || signing->call == CALL_LOAD)) {
        signing--;
    }
    for (load = signing; load > steps && load->call != CALL_LOAD;) {
        load--;
    }
    item.message = edlab_ct_input.message + signing->start;
    item.length = signing->length;
    item.signature_length =
        kind == LONG_SIGNATURE ? sizeof signature : SIGNATURE_SIZE - (kind == SHORT_SIGNATURE);
    memcpy(key, kind == BAD_POINT ? OFF_CURVE : edlab_ct_output[load - steps].value, sizeof key);
    memcpy(signature, edlab_ct_output[signing - steps].value, SIGNATURE_SIZE);
    ct_unpoison(signature, sizeof signature);
    if (edlab_ct_set_taint) {
        edlab_ct_set_taint(key, sizeof key, SOURCE_NONE);
        edlab_ct_set_taint(signature, sizeof signature, SOURCE_NONE);
    }
    signature[32] ^= kind == FORGERIES;
    signature[63] |= kind == LARGE_S ? 0xf0 : 0;
}

void edlab_ct_interlude(void) {
    QUIETLY(edlab_ct_take(edlab_ct_interlude_call, false));
    edlab_ct_rearm();
}
