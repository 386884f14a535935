/* Record the branches and addresses of one run.
 *
 * An engine feeds the recorder (see engines/). The lab gives it orders and reads its results
 * through the trace buffer, which both map; edlab/ct/sites/buffer.py mirrors these structures. The
 * recorder calls no library, since it also runs inside valgrind, and between two of a target's
 * instructions. */
#ifndef EDLAB_RECORDER_H
#define EDLAB_RECORDER_H

#include "pattern.h"
#include "rule.h"
#include "source.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_INSTRUCTIONS = 1 << 20,
    MAX_EVENTS = 1 << 27,
    MAX_NOTES = 1 << 15,
    SEEN_SLOTS = 4 * MAX_NOTES,
    MAX_DEPTH = 256,
    CALLERS = 10,
    MAX_GATES = 64,
    MAX_GLEANED = 64,
    GATE_CALLERS = 2
};

enum { FAMILY_X86_64, FAMILY_I386, FAMILY_AARCH64, FAMILY_ARM };

enum {
    MODE_IDLE,      /* Only replace the patterns. */
    MODE_REFERENCE, /* Keep this run. */
    MODE_COMPARE,   /* Keep it beside that one, for `align`. */
    MODE_PATCHED,   /* Note the blocks that follow `focus` in its step, and the step. */
    MODE_LOCATE,    /* Note the calls that lead to `focus`. */
    MODE_FIND,      /* Note the stores that would replace a pattern, and replace none. */
    MODE_SHADOW,    /* Note what the taint reaches. A new value has no taint. Native only. */
    MODE_GLEAN      /* Keep in `gleaned` what SHA-512 may be given behind the first pattern. */
};

enum {
    TROUBLE_FULL = 1,
    TROUBLE_THREADS = 2,
    TROUBLE_UNALIGNED = 4,
    TROUBLE_INSTRUCTION = 8, /* The engine does not know the instruction at `stopped_at`. */
    TROUBLE_REWRITTEN = 16,  /* The code at `stopped_at` is not what it was. */
    TROUBLE_SIGNAL = 32,     /* A handler of the target's would have run. */
    TROUBLE_ABANDONED = 64,  /* The engine cut the run short, so how it ended says nothing. */
    TROUBLE_NO_RULE = 128    /* The taint met an instruction that has no rule yet. */
};

enum {
    IS_CALL = 1,
    WAS_RUN = 2,        /* It ran between the markers, in a recorded run. */
    STARTS_STRETCH = 4, /* So did a whole stretch that starts with it. */
    WAS_UNEQUAL = 8,    /* Its sequence of targets or addresses differed, aligned or not. */
    MAY_ROAM = 16,      /* The lab sets these two. See edlab/ct/sites/roaming.py. */
    IS_STEERED = 32,
    ROAMS_NEAR_SECRET = 64,
    PICKS_POINTER = 128 /* From a table that has a pointer to a secret too. */
};

/* What a run in MODE_SHADOW does besides. */
enum {
    LISTS_DECISIONS = 1, /* It notes each decision that no taint steers. */
    KEEPS_LIBRARY = 2,   /* It runs the C library's own string functions, and no stand-ins. */
    LOGS_VALUES = 4,     /* It keeps in `compared` each value that is read or computed. */
    CLEARS_VALUES = 8,   /* It takes the taint from those that the lab has left in that log. */
    FINDS_ROAMERS = 16,  /* It flags the reads that roam near a secret. */
    TAINTS_DRAWS = 32,   /* It takes randomness that comes straight from the kernel as secret. */
    DUMPS_TAINT = 64,    /* As the taint comes to `focus`, it keeps each tainted byte, and ends. */
    TURNS_SITES = 128,   /* It lists and turns the decisions that secrets steer, too. */
    LOGS_SHORT = 256,    /* It keeps in `compared` each tainted value, or its high half. */
    SETS_SHORT = 512,    /* It puts `set_value` in the place of that log's row `set_row`. */
    TRIES_SHORT = 1024,  /* It makes `set_value` trials, which follow that log's `set_row` rows. */
    IS_FAITHFUL = 2048,  /* It changes no value and no decision, so it needs no limit. */
    IS_FENCED = 4096,    /* It gets only the system calls that a turned run does. */
    DELIVERS_SIGNALS = 8192, /* It interrupts its calls, and notes only what the handlers reach. */
    WATCHES_SHORT = LOGS_SHORT | SETS_SHORT | TRIES_SHORT,
    WATCHES_VALUES = LOGS_VALUES | CLEARS_VALUES | WATCHES_SHORT
};

/* In place of callers, a store's note has its step, its pattern and its offset in that. A note of
 * MODE_PATCHED has its step, and is about the last instruction of a stretch. */
enum {
    NOTE_BRANCH,
    NOTE_ADDRESS,
    NOTE_DIVISION,
    NOTE_SUBNORMAL,
    NOTE_BLOCK,
    NOTE_STORE,
    NOTE_FALSE, /* A decision's condition did not hold. */
    NOTE_TRUE,
    NOTE_SWITCH,       /* A jump went where a register said. */
    NOTE_SECRET_FALSE, /* As NOTE_FALSE, of a decision that a secret steers. */
    NOTE_SECRET_TRUE
};

/* Instructions are known by their index in the trace buffer; 0 is none. */
typedef struct {
    uint64_t address;
    uint32_t successors[2]; /* The first two places that a block went to from here. */
    uint64_t replaces;      /* The patterns that are replaced when a store here completes them. */
    uint32_t offsets;       /* Where in them it is known to write. */
    uint8_t size, flags, unused[2];
} instruction;

typedef struct {
    uint32_t kind, instruction, callers[CALLERS];
} note;

/* One whose size is 0 is not in use. `has_sign` marks a point's encoding. */
typedef struct {
    uint32_t size, has_sign;
    uint8_t from[MAX_PATTERN_SIZE], to[MAX_PATTERN_SIZE];
} pattern;

/* A block is its last instruction, marked, and its first. An access is its instruction and a hash
 * of its address. */
typedef struct {
    uint32_t instruction, value;
} event;

/* A decision that is held to the side that it did not first want, when these calls led to it; or an
 * indirect jump or call that is sent to `destination`. In each step, that goes for the first
 * `passes`. Before those come `prolongs` passes in which it is held to the side that it wanted. */
typedef struct {
    uint64_t address, callers[GATE_CALLERS], destination, passes, prolongs;
} gate;

/* A value for a row of the log, and the branch at which a run with it then went another way, by the
 * row `last`. That is 0 if the run could not be followed. */
typedef struct {
    uint32_t row, value, last, parted_at;
} trial;

#define BLOCK_MARK   0x80000000u
#define NEVER_PARTED 0xffffffffu
/* In a log's name, it marks the high half of a longer value, a jump or a division. */
#define NOT_SHORT 0x80000000u

typedef struct {
    /* Orders. */
    uint64_t begin, end, focus;
    uint64_t replace_anywhere; /* Patterns that any store replaces. */
    uint32_t family, mode, pattern_count;
    uint32_t usual_events; /* In the longest run so far. */
    /* These are for MODE_SHADOW. Work is counted in stretches, and in the elements of strings. */
    uint16_t source, extras;
    uint32_t gate_count;
    uint32_t set_row, set_value;
    uint64_t most_work;
    gate gates[MAX_GATES];
    /* Results. `finished` counts the watched steps. */
    uint64_t stopped_at, work;
    uint64_t reports;        /* How often the taint came to a site, the same one or another. */
    uint64_t tainted_output; /* A bit for each byte of a key or signature that the taint reached. */
    uint32_t trouble, finished, event_count, reference_count, note_count, instruction_count;
    uint64_t declassified[MAX_WATCHED_STEPS]; /* A bit for each pattern. */
    uint64_t reached[MAX_WATCHED_STEPS];      /* Those of them that were wholly tainted. */
    uint64_t has_shared_secret;               /* In any process of the run. */
    uint64_t has_seen_handler;                /* Of a signal, in any run so far. */
    uint64_t missed_signals; /* Those that were left out, or not followed to their end. */
    uint64_t gleaned_count;
    uint8_t gleaned[MAX_GLEANED][MAX_PATTERN_SIZE]; /* Each has its length, and then its bytes. */
    /* Orders again, for each watched step. */
    pattern patterns[MAX_WATCHED_STEPS][MAX_PATTERNS];
    note notes[MAX_NOTES];
    instruction instructions[MAX_INSTRUCTIONS];
    taint_rule rules[MAX_INSTRUCTIONS];
    uint32_t slots[2 * MAX_INSTRUCTIONS]; /* A hash table from address to index. */
    event reference[MAX_EVENTS], compared[MAX_EVENTS];
} trace_buffer;

/* The calls that have not returned. */
typedef struct {
    uint32_t calls[MAX_DEPTH];
    int depth;
} call_stack;

/* The engine sets the first four fields, and zeroes the rest. */
typedef struct {
    trace_buffer *buffer;
    uintptr_t memory;                      /* Added to a guest's address, it gives the host's. */
    bool (*is_readable)(uint64_t address); /* Takes a guest's address. */
    /* If it has MODE_SHADOW. True if each byte that is not zero had taint. */
    bool (*declassify)(uint64_t address, uint32_t size);
    bool inside, is_past_focus;
    bool abandoned; /* The run has told all that it can. The engine should end it. */
    event *events;  /* Null, unless this run is kept. */
    uint64_t blocks_left;
    uint32_t mode, count, open_block, previous, pattern_count;
    const pattern *patterns;             /* Those of this step. */
    uint64_t holders[256];               /* The patterns in which each byte occurs, as a mask. */
    uint32_t offsets[256][MAX_PATTERNS]; /* Where each byte occurs in each pattern, as a mask. */
    call_stack stack;
} recorder;

/* Whether the next run is to be watched at all. */
static inline bool has_orders(const trace_buffer *buffer) {
    return buffer->mode != MODE_IDLE || buffer->pattern_count;
}

/* The index of the instruction at `address`, or 0 if it has not been added. */
uint32_t recorder_find(const trace_buffer *buffer, uint64_t address);
uint32_t recorder_add(trace_buffer *buffer, uint64_t address, const uint8_t *bytes, size_t size);

/* The instructions from `first` to `last` are about to run. A block ends only at a jump, so an
 * engine that delivers one in several stretches says that each later one `continues` it. */
void recorder_stretch(recorder *self, uint32_t first, uint32_t last, bool continues);
/* Call these at each access to memory, and after each store. */
void recorder_access(recorder *self, uint32_t index, uint64_t address);
void recorder_stored(recorder *self, uint32_t index, uint64_t address);
void recorder_abandon(recorder *self, uint32_t trouble);

/* From patterns.c: get ready to look for the patterns of the step that begins. */
void recorder_index_patterns(recorder *self);

/* Follow the step from a block that ends in `last` to one that starts with `first`. Returns the
 * call that this step returns from, or 0. */
uint32_t stack_follow(call_stack *stack, const trace_buffer *buffer, uint32_t last, uint32_t first);
void add_note(trace_buffer *buffer, uint32_t kind, uint32_t index, const call_stack *stack);
/* A digest of a number and of the two nearest callers. It is never 0. */
uint64_t in_context(uint64_t number, const call_stack *stack);
/* Once for each instruction and its two nearest callers. `seen` starts as SEEN_SLOTS zeros. */
void note_once(trace_buffer *buffer, uint64_t *seen, uint32_t kind, uint32_t index,
               const call_stack *stack);

static inline uint64_t mix(uint64_t digest, uint32_t value) {
    return (digest ^ digest >> 32 ^ value) * 0x9e3779b97f4a7c15u + 1;
}

/* Note where the two runs in the trace buffer differ. This is align.c, which the lab itself calls.
 */
void align(trace_buffer *buffer);

#endif
