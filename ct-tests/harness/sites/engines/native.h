/* What the files of the native engine share. native.c says how it works. */
#ifndef EDLAB_NATIVE_H
#define EDLAB_NATIVE_H

#include "../recorder.h"
#include "x86.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))

enum { PAGE = 4096, LAST_SIGNAL = 64 };

/* A jump; or another instruction, with those after it that need no watching. A jump has no `copy`.
 */
typedef struct {
    x86_instruction lead;
    uint32_t first, last;
    bool uses_vectors;
    uint64_t next;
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

static inline bool is_system_call(const x86_instruction *one) {
    return one->flow == ENTERS_KERNEL && one->opcode == 0x05;
}

/* From native_switch.S. */
void run_copy(const uint8_t *code);
void copy_ends(void);

/* From native_copies.c. The run is abandoned if the code there is unknown, or has changed. */
const stretch *stretch_at(uint64_t address);

/* From native_arguments.c, on the system call that the registers ask for: the registers that it
 * takes, as a mask; and their values, recorded as accesses. */
uint64_t argument_registers(void);
void record_system_call(uint32_t index);

/* From native_shadow.c. The taint is followed through a stretch just before that runs. Just
 * after, the processor tells whether it met a subnormal number. */
extern register_taint tainted_registers;
void follow_taint(const stretch *now);
void follow_subnormals(const stretch *now);
void declassify(uint64_t address, uint32_t size);

/* From native_gates.c. The first is told of each read, and is true of a word that has now moved by
 * the same amount between three steps. The second gives the way that a branch is to go. */
bool is_counter(uint64_t address, uint64_t size);
uint64_t through_gates(const stretch *now, uint64_t address, uint64_t destination);

/* From native_tasks.c. The first is true if it has dealt with the system call in this stretch. */
bool switches_task(const stretch *now);
void require_tasks_ended(void);

/* From native_system.c. A compiler may call the first two of its own accord. */
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
long system_call(long number, long a, long b, long c, long d, long e);
_Noreturn void abandon(uint32_t trouble);
bool is_readable(uint64_t address);
void forget_mappings(void);

/* The kernel would run the target's own handler unwatched, so that signal now abandons the run. The
 * probes' handler goes on working. */
void intercept_signal(int number, bool has_probes);

#pragma GCC visibility pop

#endif
