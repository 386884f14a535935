/* Calls that sign nothing, between two signatures. They get public values alone, and are not
 * watched. What they leave behind, such as a table or a mode, shows in the next step. */
#include "operation.h"
#include "probe.h"

#define EDLAB_TARGET_HARNESS
#include "edlab_target.h"

#include <string.h>

enum { BATCH = 4 };

static uint8_t signature[64];
static edlab_target_item item = {
    .public_key_length = 32, .signature = signature, .signature_length = sizeof signature};
static unsigned kind;

void edlab_ct_interlude_call(void) {
    if (kind == VERIFIES || kind == VERIFIES_FORGERY) {
        edlab_target_verify(item.public_key, item.public_key_length, signature, sizeof signature,
                            item.message, item.length);
    } else if (kind == VERIFIES_BATCH && edlab_target_batch) {
        edlab_target_batch((edlab_target_item[BATCH]){item, item, item, item}, BATCH);
    } else if (kind == PREPARES && edlab_target_prepare) {
        edlab_target_prepare(item.public_key);
    } else if (kind == EXPECTS_LOAD && edlab_target_expect_steady_load) {
        edlab_target_expect_steady_load(1);
    }
}

void edlab_ct_interlude(const uint8_t public_key[32]) {
    const operation_step *step = &edlab_ct_input.steps[edlab_ct_state.step];
    kind = step->flags >> INTERLUDE_SHIFT;
    item.public_key = public_key;
    item.message = edlab_ct_input.message + step->start;
    item.length = step->length;
    memcpy(signature, edlab_ct_output[edlab_ct_state.step].value, sizeof signature);
    ct_unpoison(signature, sizeof signature);
    signature[32] ^= kind == VERIFIES_FORGERY;
    QUIETLY(edlab_ct_take(edlab_ct_interlude_call, false));
    edlab_ct_rearm();
}
