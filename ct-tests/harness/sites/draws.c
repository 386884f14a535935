/* Most hedged signers draw from one of these functions. What they get follows from the input's
 * entropy, so a run can be repeated. It is no use as randomness anywhere else.
 *
 * The lab says which draws are secrets. See edlab/ct/sites/draws.py. */
#include "draws.h"

#include "operation.h"

#include <string.h>
#include <sys/types.h>

uint64_t edlab_ct_draws;

/* Its name tells the lab that these decisions are not the target's. */
__attribute__((noinline)) void edlab_ct_draw(void *buffer, size_t length) {
    uint64_t key = 0;
    const uint32_t which = edlab_ct_input.secret_draws;
    if (which == ALL_DRAWS || (which == LATER_DRAWS && edlab_ct_state.has_loaded)) {
        memcpy(&key, edlab_ct_input.secrets.entropy, sizeof key);
    }
    for (size_t i = 0; i < length; i++) {
        uint64_t word = (key + ++edlab_ct_draws) * 0x9e3779b97f4a7c15u;
        word = (word ^ word >> 32) * 0xd6e8feb86659fd93u;
        ((uint8_t *)buffer)[i] = (uint8_t)(word >> 56);
    }
    if (!edlab_ct_input.step_count) { /* A constructor draws before there is any input. */
        ct_poison(buffer, length);
    }
}

__attribute__((weak)) ssize_t getrandom(void *buffer, size_t length, unsigned flags) {
    (void)flags;
    edlab_ct_draw(buffer, length);
    return (ssize_t)length;
}

__attribute__((weak)) int getentropy(void *buffer, size_t length) {
    return getrandom(buffer, length, 0) < 0 ? -1 : 0;
}

__attribute__((weak)) void arc4random_buf(void *buffer, size_t length) {
    edlab_ct_draw(buffer, length);
}

__attribute__((weak)) uint32_t arc4random(void) {
    uint32_t word;
    edlab_ct_draw(&word, sizeof word);
    return word;
}
