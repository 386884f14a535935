/* Each function here is exported as edlab_ct_*, so that the lab can tell it from the target's code
 * in a stripped program too. */
#include "operation.h"
#include "pattern.h"

#define EDLAB_TARGET_HARNESS
#include "edlab_target.h"

#define NOINLINE __attribute__((noinline))

operation_input edlab_ct_input;
step_result edlab_ct_output[MAX_STEPS];
volatile operation_state edlab_ct_state;
void (*edlab_ct_tracer)(void (*step)(void), bool is_watched);
uint64_t (*edlab_ct_set_taint)(const void *start, size_t size, taint_source source);

static const uint8_t *public_key;
/* The base point, which is valid and no case's key. */
static const uint8_t WRONG_KEY[] = "Xfffffffffffffffffffffffffffffff";
static _Alignas(64) uint8_t moved[2 + 64 + MAX_MOVED];

NOINLINE void edlab_ct_begin(void) {
    edlab_ct_state.is_inside = true;
}

NOINLINE void edlab_ct_end(void) {
    edlab_ct_state.is_inside = false;
}

/* A branch, an address and a division that follow the seed. Every run must first find these.
 * With a message there are three gates too: on it, on a counter and on a setting. */
NOINLINE void edlab_ct_planted(const uint8_t seed[32], const uint8_t *text, size_t length) {
    static volatile uint32_t table[256], sink, calls, setting = 1;
    if (length && (text[0] || ++calls == 0 || setting == 0)) {
        sink = 0;
    }
    for (unsigned count = seed[0]; count > 0; count--) {
        sink = table[0];
    }
    sink = table[seed[1]];
    sink += UINT32_MAX / (seed[2] | 1u);
}

__attribute__((always_inline)) static inline unsigned manner_of(const operation_step *step) {
    return step->flags >> MANNER_SHIFT & MANNER_MASK;
}

/* Any caller branches on a status, so one that secrets steer makes a site here. Each call has a
 * branch of its own, which the `asm` keeps apart: one may be declined while another never is. */
__attribute__((always_inline)) static inline edlab_status caller_tests_status(edlab_status status) {
    if (status != EDLAB_OK) {
        edlab_ct_state.was_refused = true;
        __asm__ volatile("/* %= */" ::);
    }
    return status;
}

/* Once it has been tested, a status is public. So is a key that the target gave out.
 * The stack is aligned alike under every tool, since code may choose its path by that. */
NOINLINE void edlab_ct_call(void) {
    _Alignas(256) volatile uint8_t anchor = 0;
    const operation_secrets *secrets = &edlab_ct_input.secrets;
    const operation_step *step = &edlab_ct_input.steps[edlab_ct_state.step];
    step_result *result = &edlab_ct_output[edlab_ct_state.step];
    const uint8_t *text = edlab_ct_input.message + step->start + anchor;
    const uint8_t *seed = secrets->seeds[step->key != 0];
    const unsigned manner = manner_of(step);
    uint8_t *value = result->value;
    if (manner == UNALIGNED) {
        value = moved + 1;
        seed = step->call == CALL_LOAD ? __builtin_memcpy(value + 64, seed, 32) : seed;
    } else if (manner == JOINED || manner == IN_PLACE) {
        value = moved;
        text = __builtin_memcpy(manner == JOINED ? moved + 64 : moved, text, MAX_MOVED);
    }
    result->status = EDLAB_UNSUPPORTED;
    edlab_ct_state.is_running = true;
    if (step->call == CALL_PLANTED) {
        edlab_ct_planted(secrets->seeds[0], text, step->length);
        result->status = EDLAB_OK;
    } else if (step->call == CALL_LOAD) {
        if (edlab_ct_state.step == 0 && edlab_target_reseed) {
            edlab_target_reseed(secrets->entropy);
        }
        result->status = caller_tests_status(edlab_target_load(value, seed));
        public_key = result->value;
        edlab_ct_state.has_loaded = true;
    } else if (step->call == CALL_SIGN) {
        result->status = caller_tests_status(edlab_target_sign(value, text, step->length));
    } else if (step->call == CALL_CTX && edlab_target_sign_ctx) {
        result->status = caller_tests_status(
            edlab_target_sign_ctx(value, text, step->context_length, text, step->length));
    } else if (step->call == CALL_PH && edlab_target_sign_ph) {
        result->status = caller_tests_status(
            edlab_target_sign_ph(value, text, step->context_length, text, step->length));
    } else if (step->call == CALL_WITH_KEY && edlab_target_sign_with_key) {
        result->status = manner == WITH_WRONG_KEY
                             ? edlab_target_sign_with_key(value, WRONG_KEY, text, step->length)
                             : caller_tests_status(edlab_target_sign_with_key(value, public_key,
                                                                              text, step->length));
    } else if (step->call == CALL_INTERLUDE && edlab_ct_interlude_call) {
        edlab_ct_interlude_call();
        result->status = EDLAB_OK;
    }
    edlab_ct_state.is_running = false;
    if (value != result->value) {
        __builtin_memcpy(result->value, value, sizeof result->value);
        __builtin_memset(moved, 0, sizeof moved);
    }
    if (step->call == CALL_LOAD) {
        ct_unpoison(public_key, 32);
    }
    ct_unpoison(&result->status, sizeof result->status);
}

__attribute__((always_inline)) static inline void call_on_its_thread(void) {
    if (manner_of(&edlab_ct_input.steps[edlab_ct_state.step]) == ON_THREAD) {
        edlab_ct_on_thread(edlab_ct_call);
    } else {
        edlab_ct_call();
    }
}

NOINLINE void edlab_ct_call_watched(void) {
    edlab_ct_begin();
    call_on_its_thread();
    edlab_ct_end();
    edlab_ct_state.watched_steps++;
}

NOINLINE void edlab_ct_call_unwatched(void) {
    QUIETLY(call_on_its_thread());
}

void edlab_ct_take(void (*call)(void), bool is_watched) {
    if (edlab_ct_tracer) {
        edlab_ct_tracer(call, is_watched);
    } else {
        call();
    }
}

/* In place, so that it keeps its taint. Doing this twice undoes it. */
__attribute__((always_inline)) static inline void vary_second_seed(const operation_step *step) {
    edlab_ct_input.secrets.seeds[1][0] ^= (uint8_t)(step->key - (step->key != 0));
}

/* A function with no status can refuse only by wiping its signature, or by writing none. */
__attribute__((always_inline)) static inline bool is_wiped(const operation_step *step,
                                                           const step_result *result) {
    uint8_t differences = 0;
    for (size_t i = 1; i < sizeof result->value; i++) {
        differences |= result->value[i] ^ result->value[0];
    }
    ct_unpoison(&differences, sizeof differences);
    return step->call >= CALL_SIGN && step->call <= CALL_WITH_KEY && !differences;
}

void edlab_ct_operate(void) {
    const operation_input *input = &edlab_ct_input;
    for (uint32_t i = 0; i < input->step_count; i++) {
        edlab_ct_output[i] = (step_result){0};
    }
    ct_poison(&input->secrets, sizeof input->secrets);
    if (edlab_ct_set_taint) {
        edlab_ct_set_taint(&input->secrets, sizeof input->secrets, SOURCE_SECRETS);
        edlab_ct_set_taint(input->secrets.entropy, sizeof input->secrets.entropy, SOURCE_DRAWS);
        edlab_ct_set_taint(input->message, input->length, SOURCE_MESSAGE);
    }
    edlab_ct_state.watched_steps = 0;
    for (uint32_t i = 0; i < input->step_count; i++) {
        const operation_step *step = &input->steps[i];
        const bool is_watched = step->flags & IS_WATCHED;
        void (*call)(void) = is_watched ? edlab_ct_call_watched : edlab_ct_call_unwatched;
        edlab_ct_state.step = i;
        edlab_ct_state.calls++;
        edlab_ct_state.has_size = step->call == CALL_INTERLUDE && step->length;
#if HAS_VALGRIND
        if (is_watched && input->step_count > MAX_WATCHED_STEPS) {
            /* Memcheck's log then tells in which step a report came. */
            VALGRIND_PRINTF("step %u\n", i);
        }
#endif
        if (edlab_ct_set_taint) {
            edlab_ct_set_taint(&step->length, sizeof step->length, SOURCE_POSITION);
            edlab_ct_set_taint(&step->context_length, 1, SOURCE_POSITION);
        }
        const bool has_interlude = step->flags >> INTERLUDE_SHIFT && edlab_ct_interlude;
        if (has_interlude && step->call == CALL_INTERLUDE) {
            edlab_ct_prepare_interlude();
        }
        vary_second_seed(step);
        edlab_ct_state.was_refused = false;
        if (step->failure) {
            edlab_ct_begin_failing(step);
        }
        edlab_ct_take(call, is_watched);
        if (step->failure) {
            edlab_ct_end_failing(&edlab_ct_output[i]);
        }
        vary_second_seed(step);
        if (edlab_ct_state.was_refused && edlab_ct_output[i].status == EDLAB_OK) {
            edlab_ct_output[i].status = EDLAB_ERROR; /* The lab has inverted the test. */
        } else if (edlab_ct_output[i].status == EDLAB_OK && is_wiped(step, &edlab_ct_output[i])) {
            edlab_ct_output[i].status = STATUS_WIPED;
        }
        if (has_interlude && step->call != CALL_INTERLUDE) {
            edlab_ct_prepare_interlude();
            edlab_ct_interlude();
        }
        if (step->call == CALL_LOAD && edlab_ct_output[i].status != EDLAB_OK && !step->failure) {
            break;
        }
        if (step->call == CALL_LOAD && edlab_ct_set_taint) {
            edlab_ct_set_taint(public_key, 32, SOURCE_NONE);
        }
    }
}
