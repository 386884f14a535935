/* Feed the recorder from the real x86-64 processor, whatever its extensions.
 *
 * The harness loads this library and has it call the signer. The engine copies the target's code a
 * few instructions at a time, and lets the processor run each copy with the target's registers.
 * Between copies it works out the next address from those registers. It carries out jumps itself,
 * so it never loses control, and the target's stack holds the target's own return addresses.
 *
 * The target's vector registers stay in the processor throughout. So this library is compiled for
 * the general registers only, and is linked with no other. */
#define _GNU_SOURCE
#include "native.h"
#include "x86_vectors.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { ENGINE_STACK = 1 << 16, MOAT = 1 << 24 };
/* `free` compares the start of a dead block with a random mark, to catch a second release. */
enum { FREE_LIST_BYTES = 16 };

recorder self;
volatile uint64_t counter;
bool is_in_vdso;
uint64_t target_registers[16], target_flags;

static const void *own_vdso;
static uint64_t own_free;

static uint64_t address_of(const x86_instruction *one, addressing form) {
    const uint64_t sum = address_from(form, form.base == NONE ? 0 : target_registers[form.base],
                                      form.index == NONE ? 0 : target_registers[form.index]);
    return one->has_short_address ? (uint32_t)sum : sum;
}

/* The whole address of the first access, but for the displacement. */
static uint64_t operand_base(const x86_instruction *one, uint64_t address) {
    const uint64_t thread = one->is_thread_local ? thread_pointer() : 0;
    return thread + (one->is_relative ? address + one->size : address_of(one, one->memory.each[0]));
}

/* AVX-512 scales a short displacement by a size that depends on the instruction. Each is tried: a
 * wrong one at most finds a buffer that holds the value already. */
static void look_for_patterns(uint32_t index, const x86_instruction *one, uint64_t base) {
    const int64_t largest = one->encoding == EVEX && one->displacement_size == 1 ? 64 : 1;
    for (int64_t scale = 1; scale <= largest; scale *= 2) {
        for (int part = 0; part == 0 || part < one->vector_size; part += ENCODING_SIZE) {
            const uint64_t address = base + (uint64_t)(scale * one->displacement + part);
            if (is_readable(address)) {
                recorder_stored(&self, index, address);
            }
        }
    }
}

static bool loop_goes_on(const x86_instruction *one) {
    const uint64_t mask = one->has_short_address ? UINT32_MAX : UINT64_MAX;
    if (one->opcode == 0xe3) {
        return !(target_registers[CX] & mask);
    }
    target_registers[CX] = (target_registers[CX] - 1) & mask;
    return target_registers[CX] &&
           (one->opcode == 0xe2 || (target_flags >> 6 & 1) == (one->opcode & 1));
}

static void push(uint64_t word) {
    *(uint64_t *)(target_registers[SP] -= 8) = word;
}

/* Returns where the jump leads. */
static uint64_t jump(const x86_instruction *one, uint64_t address) {
    const uint64_t next = address + one->size;
    uint64_t destination = next + (uint64_t)(int64_t)one->immediate;
    if (one->has_modrm) {
        destination =
            one->rm != NONE
                ? target_registers[one->rm]
                : *(uint64_t *)(operand_base(one, address) + (uint64_t)(int64_t)one->displacement);
    }
    switch (one->flow) {
    case JUMPS_IF:
        return x86_condition_holds(one->opcode & 15, target_flags) ? destination : next;
    case LOOPS:
        return loop_goes_on(one) ? destination : next;
    case CALLS:
        push(next);
        return destination;
    case RETURNS:
        destination = *(uint64_t *)target_registers[SP];
        target_registers[SP] += 8 + (uint64_t)one->immediate;
        return destination;
    default:
        return destination;
    }
}

static void record_addresses(uint32_t index, const x86_instruction *one) {
    for (int i = 0; self.events && i < one->memory.count; i++) {
        recorder_access(&self, index, address_of(one, one->memory.each[i]));
    }
}

static void execute(const stretch *now) {
    const x86_instruction *lead = &now->lead;
    const bool is_searched = lead->writes && self.pattern_count;
    const uint64_t base = is_searched ? operand_base(lead, counter) : 0;
    const uint64_t call = is_system_call(lead) ? target_registers[AX] : UINT64_MAX;
    counter = now->next;
    if (call != UINT64_MAX) {
        record_system_call(now->first);
        if (fences_off() || switches_task(now)) {
            return;
        }
    }
    run_copy(now->copy);
    if (call == SYS_rt_sigaction && target_registers[SI]) {
        intercept_signal((int)target_registers[DI], false);
    } else if (call != UINT64_MAX) {
        forget_mappings();
        follow_system_call(call);
    }
    if (x86_repeats(lead)) { /* Where a string instruction stops shows how long it ran. */
        record_addresses(now->first, lead);
    }
    if (is_searched) {
        look_for_patterns(now->first, lead, base);
    }
}

/* A turned run may write far past the end of a block. That must fault before it comes to the
 * buffer, which outlives the run. */
EXPORTED bool open_buffer(const char *path, const void *end_of_program) {
    const long file = system_call(SYS_open, (long)path, O_RDWR, 0, 0, 0);
    const long room = system_call(SYS_mmap, 0, sizeof(trace_buffer) + 2 * MOAT, PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1);
    const long buffer = system_call(SYS_mmap, room + MOAT, sizeof(trace_buffer),
                                    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file);
    system_call(SYS_close, file, 0, 0, 0, 0);
    self.buffer = (trace_buffer *)buffer;
    self.is_readable = is_readable;
    self.declassify = publish;
    program_end = (uint64_t)end_of_program;
    return room > 0 && buffer > 0;
}

static void observe(const stretch *now, bool continues) {
    recorder_stretch(&self, now->first, now->last, continues);
    record_addresses(now->first, &now->lead);
    if (now->uses_vectors) {
        record_vector_accesses(&self, now->first, &now->lead);
    }
    if (self.abandoned) {
        abandon(0);
    }
}

static void run_with_taint(const stretch *now) {
    const bool watches_values = self.buffer->extras & WATCHES_VALUES;
    if (!affords(now)) {
        return;
    }
    if (watches_values) {
        watch_operand(now);
    }
    if (now->condition != NONE) {
        decide(now);
    }
    follow_taint(now);
    if (now->copy) {
        execute(now);
    } else {
        counter = redirect(now, jump(&now->lead, counter));
    }
    if (watches_values) {
        watch_result(now);
    }
}

static uint64_t size_of(const Elf64_Ehdr *vdso) {
    return vdso ? ((const Elf64_Phdr *)((const uint8_t *)vdso + vdso->e_phoff))->p_memsz : 0;
}

/* The vDSO counts as a part of the kernel, and is not recorded: it reads a clock again if a tick
 * comes in between. */
void follow_call(uint64_t function, uint64_t top) {
    const bool has_taint = self.buffer->mode == MODE_SHADOW;
    const uint64_t done = (uint64_t)copy_ends, vdso_size = size_of(own_vdso);
    target_registers[SP] = top & -(uint64_t)16;
    push(done);
    if (has_taint) {
        declassify(target_registers[SP], sizeof done);
    }
    counter = function;
    memset(&tainted_registers, 0, sizeof tainted_registers);
    for (bool continues = false; counter != done;) {
        const stretch *now = stretch_at(counter);
        if (now->stand_in) {
            now = stretch_at(counter = now->stand_in);
        }
        is_in_vdso = counter - (uint64_t)own_vdso < vdso_size;
        if (!is_in_vdso) {
            observe(now, continues);
        }
        if (has_taint && counter == own_free) {
            declassify(target_registers[DI], FREE_LIST_BYTES);
        }
        if (has_taint) {
            run_with_taint(now);
        } else if (now->copy) {
            execute(now);
        } else {
            counter = jump(&now->lead, counter);
        }
        continues = now->lead.flow == GOES_ON && self.previous;
    }
}

/* Only a fork of the harness is ever recorded, and it ends after its run. Taint must be carried
 * through the steps that are not watched too. */
EXPORTED void call_traced(void (*function)(void), bool is_recorded, const void *vdso,
                          void (*release)(void *), bool has_probes) {
    if (self.buffer->mode != MODE_SHADOW && !(is_recorded && has_orders(self.buffer))) {
        function();
        return;
    }
    own_vdso = vdso, own_free = (uint64_t)release;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        intercept_signal(number, has_probes);
    }
    follow_call((uint64_t)function, (uint64_t)__builtin_frame_address(0) - ENGINE_STACK);
    counter = 0;
    require_tasks_ended();
}
