/* The work that taint and trace watch: a sequence of calls that load keys and sign.
 *
 * The structures cross to Python as they are, so they hold fixed-width fields and no padding. */
#ifndef EDLAB_OPERATION_H
#define EDLAB_OPERATION_H

#include "source.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(WITH_VALGRIND) && __has_include(<valgrind/memcheck.h>)
#include "ctgrind.h"
#define HAS_VALGRIND 1
#define QUIETLY(call)                                                                              \
    do {                                                                                           \
        VALGRIND_DISABLE_ERROR_REPORTING;                                                          \
        (call);                                                                                    \
        VALGRIND_ENABLE_ERROR_REPORTING;                                                           \
    } while (0)
#else
#define QUIETLY(call)                (call)
#define HAS_VALGRIND                 0
#define ct_poison(pointer, length)   ((void)0)
#define ct_unpoison(pointer, length) ((void)0)
#endif

/* The lab counts this section as a part of the C library, whose functions it may stand in for. */
#define AS_RUNTIME __attribute__((section("edlab_ct_runtime")))
#define SUPPLIED   __attribute__((weak)) AS_RUNTIME

enum { MAX_STEPS = 8192 };
#ifdef __linux__
enum { MAX_MESSAGE = (1 << 24) + 4096 };
#else /* Firmware has less memory, and gets no sweep. */
enum { MAX_MESSAGE = 1 << 18 };
#endif
enum {
    CALL_LOAD,
    CALL_SIGN,
    CALL_CTX,
    CALL_PH,
    CALL_WITH_KEY,
    CALL_PLANTED,
    CALL_INTERLUDE,
    CALL_NONE
};
/* A step that is not watched only brings the target into a state. Its other flags give the manner
 * of its call, and then an interlude: a call that signs nothing, and follows it unwatched. To be
 * watched, an interlude needs a step of its own. See steps.py. */
enum { IS_WATCHED = 1, MANNER_SHIFT = 1, MANNER_MASK = 7, INTERLUDE_SHIFT = 4 };
enum { JOINED = 1, IN_PLACE, UNALIGNED, WITH_WRONG_KEY, ON_THREAD };
enum { VERIFIES = 1, FORGERIES, LARGE_S, BAD_POINT, SHORT_SIGNATURE, BATCH, PREPARES };
enum { STEADY = PREPARES + 1, LONE, RESEEDS, BAD_BATCH, VERSION, LONG_SIGNATURE, LARGE_BATCH };
enum { HANDLERS = LARGE_BATCH + 1 };
/* How the C library fails in a step, if it does. See failures.c. */
enum { LASTING = 1, PASSING, DEVICE, PARTIAL, BUSY, CANCELLATION };
/* Which of the process's randomness is a secret. A later draw is one after the first load. */
enum { LATER_DRAWS, ALL_DRAWS, NO_DRAWS };
/* The longest message that can be moved to lie in or behind its signature. */
enum { MAX_MOVED = 128 };

/* Its message and its context both start at `start` in the input's message.
 * Keys 0 and 1 have the two seeds. Key n after them has the second, its first byte XOR n - 1. */
typedef struct {
    uint32_t length, start;
    uint8_t call, key, context_length, flags;
    uint16_t failure, chance; /* It comes after so many calls that could fail. */
} operation_step;

typedef struct {
    uint8_t seeds[2][32], entropy[32];
} operation_secrets;

typedef struct {
    uint32_t step_count, length;
    uint32_t secret_draws;
    operation_secrets secrets;
    operation_step steps[MAX_STEPS];
    uint8_t message[MAX_MESSAGE];
} operation_input;

/* The status of a signing call that says EDLAB_OK, and leaves one byte repeated. */
enum { STATUS_WIPED = 'W' };
/* That of a step whose failure did not come about. Its chances are counted at byte 32. */
enum { STATUS_SPARED = 'S' };

/* `value` is the public key, or the signature. A step that was not reached has the status 0. */
typedef struct {
    uint32_t status;
    uint8_t value[64];
} step_result;

typedef struct {
    uint32_t step, watched_steps;
    uint32_t calls;   /* In this process. */
    bool is_running;  /* A step is under way. */
    bool is_inside;   /* So is one that is watched. */
    bool was_refused; /* As its caller saw it. */
    bool has_loaded;  /* This process has been through a load. */
    bool has_size;    /* The step is a batch of a given size. Its length would bring taint. */
} operation_state;

extern operation_input edlab_ct_input;
extern step_result edlab_ct_output[MAX_STEPS];
extern volatile operation_state edlab_ct_state;

/* Each watched step lies between these two markers, which the tracer knows by their addresses. */
void edlab_ct_begin(void);
void edlab_ct_end(void);

/* The leaks and gates that each tool must find. */
void edlab_ct_planted(const uint8_t seed[32], const uint8_t *text, size_t length);

/* The native engine sets these. Each step is called through the first. The second taints some bytes
 * if the run follows that source. For SOURCE_NONE it clears them, and returns a bit for each that
 * had been tainted. */
extern void (*edlab_ct_tracer)(void (*step)(void), bool is_watched);
extern uint64_t (*edlab_ct_set_taint)(const void *start, size_t size, taint_source source);

/* Make a call, through the native engine if there is one. */
void edlab_ct_take(void (*call)(void), bool is_watched);

/* From interlude.c, which firmware lacks. The first makes a call on a new thread. The second gets
 * the current step's interlude ready. The third is its call, and the last makes that unwatched. */
__attribute__((weak)) void edlab_ct_on_thread(void (*call)(void));
__attribute__((weak)) void edlab_ct_prepare_interlude(void);
__attribute__((weak)) void edlab_ct_interlude_call(void);
__attribute__((weak)) void edlab_ct_interlude(void);

/* From failures.c, on x86-64. They go around a step that has a failure. */
__attribute__((weak)) void edlab_ct_begin_failing(const operation_step *step);
__attribute__((weak)) void edlab_ct_end_failing(step_result *result);

/* Fill the output from the input. It stops at a key that does not load, unless that was meant. */
void edlab_ct_operate(void);

#endif
