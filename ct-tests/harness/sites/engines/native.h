/* What the files of the native engine share. native.c says how it works. */
#ifndef EDLAB_NATIVE_H
#define EDLAB_NATIVE_H

#include "../recorder.h"
#include "x86.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))

enum { PAGE = 4096, LAST_SIGNAL = 64, LONGEST_MOVE = 64, RED_ZONE = 128 };
enum { CARRY = 1, PARITY = 4, ZERO = 0x40, SIGN = 0x80, OVERFLOW = 0x800 }; /* In target_flags. */
enum { ZERO_OF_RULES = 4 }; /* The zero flag, as iced-x86 numbers it. */

/* A jump; or another instruction, with those after it that need no watching. A jump has no `copy`.
 * A function of the C library may have a `stand_in`. */
typedef struct {
    x86_instruction lead;
    uint32_t first, last;
    int condition;
    bool uses_vectors;
    uint64_t next, stand_in;
    const uint8_t *copy, *original;
} stretch;

/* A bit for each byte of each register, and one for each flag. */
typedef struct {
    uint64_t bytes[SHADOW_REGISTERS], flags;
} register_taint;

extern recorder self;
extern volatile uint64_t counter; /* The target's next instruction; 0 while it runs freely. */
extern bool is_in_vdso;
extern uint64_t target_registers[16], target_flags;

static inline uint64_t thread_pointer(void) {
    uint64_t pointer;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static inline bool follows_secrets(void) {
    return self.buffer->source == SOURCE_SECRETS || self.buffer->source == SOURCE_DRAWS;
}

static inline bool is_system_call(const x86_instruction *one) {
    return one->flow == ENTERS_KERNEL && one->opcode == 0x05;
}

/* A bit for each of the bytes of a register that a part names. */
static inline uint64_t mask_of(const rule_part *part) {
    return UINT64_MAX >> (LONGEST_MOVE - part->size) << part->first;
}

/* From native.c. The stack has room below `top`. */
void follow_call(uint64_t function, uint64_t top);

/* From native_switch.S. */
void run_copy(const uint8_t *code);
void copy_ends(void);

/* From native_copies.c. The run is abandoned if the code there is unknown, or has changed. */
const stretch *stretch_at(uint64_t address);

/* From native_arguments.c, on the system call that the registers ask for. The values of its
 * arguments are recorded as accesses. */
void report_tainted_arguments(uint32_t index);
void record_system_call(uint32_t index);

/* From native_fence.c. True if it has answered the system call in the kernel's place. */
bool fences_off(void);

/* From native_shadow.c. The taint is followed through a stretch just before that runs. */
extern register_taint tainted_registers;
void follow_taint(const stretch *now);
void declassify(uint64_t address, uint32_t size);
bool publish(uint64_t address, uint32_t size); /* The same, for the recorder. */
void report(uint32_t kind, uint32_t index);
uint64_t accessed_by(const rule_access *access, uint64_t next);

/* From native_states.c, for a RULE_STATE. */
void follow_state(const taint_rule *rule, uint64_t next);

/* From native_work.c. The first is for a string instruction. The second is false if the run has
 * been sent elsewhere, instead of through this stretch. */
uint64_t repetitions(const stretch *now);
bool affords(const stretch *now);

/* From native_marks.c, on memory: a bit for the taint of each byte, where those past the last bit
 * share it; and, in a run that looks at roaming reads, whether this step has written a byte. */
uint64_t load_taint(uint64_t address, uint64_t size);
void store_taint(uint64_t address, uint64_t size, uint64_t bits);
bool is_fresh(uint64_t address);
bool is_written(uint64_t address);                          /* By any step of this run. */
void copy_marks(uint64_t to, uint64_t from, uint64_t size); /* Of whole pages. */
void dump_taint(void);
void forget_other_sources(void);

/* From native_kernel.c. The last is told of each system call that has returned. */
extern bool has_shared_secret;
bool is_shared(uint64_t address);
void follow_system_call(uint64_t call);

/* From native_sources.c. The first two are told of every read, and are true of one that starts the
 * taint. */
bool is_progress(uint64_t address, uint64_t size);
bool is_roaming(uint32_t index, uint64_t address);
bool is_setting(uint64_t address, uint64_t size);
void look_for_list(uint32_t index, uint64_t address);
bool is_on_stack(uint64_t address);
extern uint64_t message_start, message_size;

/* From native_reach.c, for addresses that are writable. The heap lies past the end of the program.
 */
bool is_near_secret(uint64_t address);
bool is_in_one_block(uint64_t one, uint64_t other);
bool could_point_to_secret(uint64_t entry);
bool points_to_secret(uint64_t field);
extern uint64_t program_end;
/* The flags for a read that has moved from `last` to `field`, if a link joins those two. */
uint8_t what_list_leads_to(uint64_t last, uint64_t field);

/* From native_gates.c. The first is the condition that an instruction decides by, or NONE. Before a
 * stretch, the second may change what it decides by. The third gives the way that a jump is to go.
 */
int condition_of(const x86_instruction *one);
void decide(const stretch *now);
uint64_t redirect(const stretch *now, uint64_t destination);
extern bool has_turned;  /* Whether the run has left the way that the target chose. */
extern int turned_depth; /* That of the calls at the last turn. */

/* From native_stand_ins.c: the function to run in place of the one at an address, or 0. */
uint64_t stand_in_for(uint64_t address);

/* From native_values.c, on a stretch of one instruction: just before it runs, and just after. */
void watch_operand(const stretch *now);
void watch_result(const stretch *now);
/* Log a value. True if the lab has picked it to be cleared, or to be set, which it then is. */
bool is_picked(uint32_t name, uint8_t *bytes, unsigned size, bool is_tainted);

/* From native_comparisons.c: just before such a stretch runs; and after it has set the flags by a
 * long result. */
void watch_comparison(const stretch *now);
void note_result(uint64_t result);

/* From native_trials.c, on a row of the log. The first returns in each fork with its trial, and
 * then with null. In a fork, the other two may end the trial. */
const trial *start_trial(uint32_t row);
void compare_jump(uint32_t row, event jump);
void keep_trial_from_kernel(void);

/* From native_signals.c. Under DELIVERS_SIGNALS, the first two come before each stretch and each
 * store. The third is told of each read in a fork that has a `handled_signal`. */
extern int handled_signal;
void interrupt_before(const stretch *now);
void interrupt_at_store(uint32_t index, uint64_t address, uint64_t size, bool is_secret);
void note_handlers_read(uint64_t address, uint64_t size);
uint64_t *seen_by_handlers(void); /* For `note_once`, in all such forks. */

/* Whether what runs now may be turned and reported. */
static inline bool is_watched(void) {
    return self.inside && (handled_signal || !(self.buffer->extras & DELIVERS_SIGNALS));
}

/* From native_tasks.c. The first makes a call between two of the target's instructions, which then
 * go on as if it had not. */
void interpose(void (*call)(void));
/* True if it has dealt with the system call in this stretch. */
bool switches_task(const stretch *now);
void require_tasks_ended(void);
/* Of a call of futex: whether only its timeout can end it. */
bool is_sleep_on_futex(void);

/* From native_system.c. A compiler may call the first two of its own accord. */
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
long system_call(long number, long a, long b, long c, long d, long e);
_Noreturn void leave(int status);
_Noreturn void abandon(uint32_t trouble);
bool runs_aside(void); /* True in a fork; and false in this process, once that has ended. */
bool is_readable(uint64_t address);
bool is_writable(uint64_t address);
bool has_input(int descriptor);
void forget_mappings(void);

/* The kernel would run the target's own handler unwatched, so that signal now abandons the run. The
 * probes' handler goes on working. */
void intercept_signal(int number, bool has_probes);
uint64_t handler_of(int number); /* The target's own, or 0. */

#pragma GCC visibility pop

#endif
