/* What a program may do around its signatures: start a thread, and make calls that sign nothing.
 * Those get no key, and are not watched. What they leave behind, such as a table or a
 * mode, shows in the next step. */
#include "operation.h"
#include "probe.h"

#define EDLAB_TARGET_HARNESS
#include "edlab_target.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Glue that is written for this harness alone may lack it. */
#pragma weak edlab_target_verify

enum { FORGERY_COUNT = 32, BATCH_SIZE = 64 };

static uint8_t key[32], signature[64];
static edlab_target_item item = {
    .public_key = key, .public_key_length = sizeof key, .signature = signature};
static unsigned kind;

void *edlab_ct_thread(void *call) {
    ((void (*)(void))call)();
    return NULL;
}

void edlab_ct_on_thread(void (*call)(void)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, edlab_ct_thread, (void *)call) ||
        pthread_join(thread, NULL)) {
        abort();
    }
}

void edlab_ct_verify_batch(void) {
    static edlab_target_item items[BATCH_SIZE];
    static uint8_t verdicts[BATCH_SIZE];
    for (int i = 0; i < BATCH_SIZE; i++) {
        items[i] = item;
    }
    if (edlab_target_batch) {
        edlab_target_batch(items, BATCH_SIZE);
    }
    if (edlab_target_batch_each) {
        edlab_target_batch_each(verdicts, items, BATCH_SIZE);
    }
}

void edlab_ct_interlude_call(void) {
    if (kind == BATCH) {
        edlab_ct_verify_batch();
    } else if (kind == PREPARES) {
        if (edlab_target_prepare && edlab_target_verify_prepared &&
            edlab_target_prepare(key) == EDLAB_OK) {
            edlab_target_verify_prepared(signature, item.message, item.length);
        }
    } else if (kind == STEADY || kind == LONE) {
        if (edlab_target_expect_steady_load) {
            edlab_target_expect_steady_load(kind == STEADY);
        }
    } else if (kind == RESEEDS) {
        if (edlab_target_reseed) {
            edlab_target_reseed(edlab_ct_input.secrets.entropy);
        }
    } else if (edlab_target_verify) {
        for (int left = kind == FORGERIES ? FORGERY_COUNT : 1; left; left--) {
            edlab_target_verify(key, sizeof key, signature, item.signature_length, item.message,
                                item.length);
        }
    }
}

void edlab_ct_interlude(const uint8_t public_key[32]) {
    static const uint8_t OFF_CURVE[32] = {2};
    const operation_step *step = &edlab_ct_input.steps[edlab_ct_state.step];
    kind = step->flags >> INTERLUDE_SHIFT;
    item.message = edlab_ct_input.message + step->start;
    item.length = step->length;
    item.signature_length = sizeof signature - (kind == SHORT_SIGNATURE);
    memcpy(key, kind == BAD_POINT ? OFF_CURVE : public_key, sizeof key);
    memcpy(signature, edlab_ct_output[edlab_ct_state.step].value, sizeof signature);
    ct_unpoison(signature, sizeof signature);
    signature[32] ^= kind == FORGERIES;
    signature[63] |= kind == LARGE_S ? 0xf0 : 0;
    QUIETLY(edlab_ct_take(edlab_ct_interlude_call, false));
    edlab_ct_rearm();
}
