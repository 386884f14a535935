/* Deliver signals in the middle of a call, each in a fork that as a rule ends with its handler.
 *
 * A handler can only tell two moments apart by what it reads. So it runs as each step begins, and
 * again whenever the target has written to a word that it read. A secret may be half of a public
 * value, so after one of those the signal waits for the next call, return or wipe.
 * See edlab/ct/sites/interruptions.py. */
#define _GNU_SOURCE
#include "native.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { WORD = 8, SLOTS = 1 << 16, BLOCKS_OF_A_HANDLER = 1 << 21, WORK_OF_A_FORK = 20000 };
/* In one step: the most deliveries, and the most that one instruction's store to a word brings. */
enum { MOST_DELIVERIES = 256, MOST_REPEATS = 32 };
/* In one step, the most forks that go on after their handler; and how far each does. */
enum { MOST_RESUMED = 3, BLOCKS_AFTERWARDS = 1 << 22, MOST_KEPT = 64 };
/* A handler that reads the value which comes with its signal gets so many. */
enum { VALUES = 5 };
/* A handler that reads the registers also runs at these intervals, which are in stretches. */
enum { INTERVAL = 8191, MOST_INTERVALS = 24 };

typedef struct {
    uint64_t name, signals;
} slot;

typedef struct {
    slot slots[SLOTS];
    uint32_t count;
} table;

/* The forks fill this in. Each set of signals is a mask, as the kernel has it. */
static struct {
    table words;
    uint64_t reading_registers, reading_value;
    uint64_t seen[SEEN_SLOTS];
    unsigned resumed[2]; /* For what a handler has noted, and for a secret. */
} *readers;

int handled_signal;

static table moments;
static uint64_t due, handlers_stack;
static uint64_t kept_count;
static struct { /* The last that a handler has written, in parts of up to a word. */
    uint64_t address, size;
} kept[MOST_KEPT];
static bool is_urgent, is_at_start, has_kept_secret;
static siginfo_t information = {.si_code = SI_USER, .si_pid = 1};
static unsigned deliveries;
static struct {
    _Alignas(16) struct _libc_fpstate vectors;
    ucontext_t context;
} saved;

static uint64_t bit_of(int number) {
    return (uint64_t)1 << (number - 1);
}

/* An empty one if the name is not there. */
static slot *slot_of(table *within, uint64_t name) {
    uint32_t at = (mix(name, 0) >> 32) % SLOTS;
    while (within->slots[at].name && within->slots[at].name != name) {
        at = (at + 1) % SLOTS;
    }
    return &within->slots[at];
}

/* Returns those of the signals that the name did not have yet. */
static uint64_t add(table *to, uint64_t name, uint64_t signals) {
    slot *one = slot_of(to, name);
    if (!one->name && ++to->count >= SLOTS / 2) {
        self.buffer->missed_signals++;
        return 0;
    }
    const uint64_t added = signals & ~one->signals;
    *one = (slot){name, one->signals | signals};
    return added;
}

/* Those of the signals for which this instruction has not yet done the same too often in a step. */
static uint64_t unless_spent(uint64_t signals, uint32_t index, uint64_t what) {
    const uint64_t name = mix(mix(what, index), self.buffer->finished);
    uint64_t left = signals;
    for (unsigned turn = 0; left && turn < MOST_REPEATS; turn++) {
        left &= ~add(&moments, in_context(mix(name, turn), &self.stack), left);
    }
    self.buffer->missed_signals += left != 0;
    return signals & ~left;
}

static void save_registers(void) {
    static const uint8_t ORDER[] = {8, 9, 10, 11, 12, 13, 14, 15, DI, SI, BP, BX, DX, AX, CX, SP};
    greg_t *words = saved.context.uc_mcontext.gregs;
    for (size_t i = 0; i < sizeof ORDER; i++) {
        words[i] = (greg_t)target_registers[ORDER[i]];
        store_taint((uint64_t)&words[i], WORD, tainted_registers.bytes[ORDER[i]]);
    }
    words[REG_RIP] = (greg_t)counter;
    __asm__ volatile("fxsave %0" : "=m"(saved.vectors));
    const struct _libc_xmmreg *vectors = saved.vectors._xmm;
    for (size_t i = 0; i < sizeof saved.vectors._xmm / sizeof *vectors; i++) {
        store_taint((uint64_t)&vectors[i], sizeof *vectors,
                    tainted_registers.bytes[FIRST_SHADOW_VECTOR + i]);
    }
    saved.context.uc_mcontext.fpregs = &saved.vectors;
}

/* The handler's first instruction stands for its callers. So it has the blame for a tail call, and
 * a decision is the same one wherever the signal arrives. */
static void run_handler(void) {
    const uint64_t handler = handler_of(handled_signal), blocked = bit_of(handled_signal);
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&blocked, 0, WORD, 0);
    save_registers();
    target_registers[DI] = (uint64_t)handled_signal;
    target_registers[SI] = (uint64_t)&information;
    target_registers[DX] = (uint64_t)&saved.context;
    target_flags = 0;
    self.blocks_left = BLOCKS_OF_A_HANDLER;
    self.previous = 0;
    for (self.stack.depth = 0; self.stack.depth < CALLERS; self.stack.depth++) {
        self.stack.calls[self.stack.depth] = stretch_at(handler)->first;
    }
    follow_call(handler, handlers_stack = target_registers[SP] - RED_ZONE);
    handlers_stack = 0;
}

/* Whether the handler has written what it did not as the step began, nor at any earlier moment. */
static bool has_noted_moment(void) {
    uint64_t digest = 0;
    for (uint64_t i = 0; i < kept_count && i < MOST_KEPT; i++) {
        uint64_t value = 0;
        if (is_readable(kept[i].address)) {
            memcpy(&value, (const void *)kept[i].address, kept[i].size);
        }
        digest = mix(mix(digest, kept[i].address), value);
    }
    return kept_count && add(&readers->words, digest | 1, bit_of(handled_signal)) && !is_at_start;
}

/* It returns if the handler has kept what may lead a later call to a secret. */
static void handle(int number, int value) {
    const call_stack stack = self.stack;
    const uint32_t previous = self.previous;
    const uint64_t blocks_left = self.blocks_left;
    handled_signal = information.si_signo = number;
    information.si_value.sival_int = value;
    self.buffer->extras |= IS_FENCED;
    interpose(run_handler);
    for (uint64_t i = 0; i < kept_count && i < MOST_KEPT; i++) {
        has_kept_secret |= kept[i].size == WORD && points_to_secret(kept[i].address);
    }
    if (!(has_kept_secret || has_noted_moment()) || !self.inside) {
        leave(0);
    }
    if (readers->resumed[has_kept_secret]++ >= MOST_RESUMED) {
        abandon(0);
    }
    self.buffer->extras &= ~LISTS_DECISIONS;
    self.stack = stack, self.previous = previous;
    self.blocks_left = blocks_left < BLOCKS_AFTERWARDS ? blocks_left : BLOCKS_AFTERWARDS;
}

static void deliver_one(int number, int value) {
    trace_buffer *buffer = self.buffer;
    const uint32_t trouble = buffer->trouble, finished = buffer->finished;
    const uint16_t extras = buffer->extras;
    if (deliveries++ >= MOST_DELIVERIES) {
        buffer->missed_signals++;
    } else if (runs_aside()) {
        handle(number, value);
    } else {
        buffer->missed_signals += !!(buffer->trouble & TROUBLE_ABANDONED);
        buffer->trouble = trouble | (buffer->trouble & (TROUBLE_NO_RULE | TROUBLE_UNALIGNED));
        buffer->finished = finished, buffer->extras = extras;
        buffer->work += WORK_OF_A_FORK;
    }
}

static void deliver(void) {
    uint64_t blocked = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&blocked, WORD, 0);
    for (due &= ~blocked; due; due &= due - 1) {
        const int number = __builtin_ctzll(due) + 1;
        for (int value = 0; !handled_signal && handler_of(number) &&
                            value < (readers->reading_value & bit_of(number) ? VALUES : 1);
             value++) {
            deliver_one(number, value);
        }
    }
    is_urgent = is_at_start = false;
}

static bool is_in_handlers_frames(uint64_t address) {
    return is_on_stack(address) && address < handlers_stack;
}

static bool is_interruptible(void) {
    return self.inside && !handled_signal && readers;
}

void interrupt_before(const stretch *now) {
    static uint32_t steps_begun, stretches, intervals;
    if (!readers) {
        readers = (void *)system_call(SYS_mmap, 0, sizeof *readers, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_ANONYMOUS, -1);
    }
    if ((long)readers < 0) {
        abandon(TROUBLE_FULL);
    }
    if (handlers_stack && target_registers[SP] > handlers_stack) { /* The handler has jumped out. */
        self.buffer->extras &= ~LISTS_DECISIONS;
    }
    if (!is_interruptible()) {
        return;
    }
    if (steps_begun <= self.buffer->finished) {
        steps_begun = self.buffer->finished + 1;
        due = UINT64_MAX, is_urgent = is_at_start = true;
        deliveries = readers->resumed[0] = readers->resumed[1] = 0;
    }
    stretches++;
    if (stretches % INTERVAL == 0 && readers->reading_registers && intervals < MOST_INTERVALS) {
        intervals++;
        due |= readers->reading_registers, is_urgent = true;
    }
    if (due && (is_urgent || now->lead.flow == CALLS || now->lead.flow == RETURNS)) {
        deliver();
    }
    const uint64_t call = is_system_call(&now->lead) ? target_registers[AX] : UINT64_MAX;
    if (call == SYS_rt_sigaction || call == SYS_rt_sigprocmask) {
        /* The C library's own frames would make all such calls look alike. */
        const uint64_t what = mix(target_registers[SP], (uint32_t)target_registers[DI]);
        due |= unless_spent(UINT64_MAX, now->first, what), is_urgent = true;
    }
}

void interrupt_at_store(uint32_t index, uint64_t address, uint64_t size, bool is_secret) {
    if (handlers_stack && !is_in_handlers_frames(address)) {
        has_kept_secret |= is_secret;
        for (uint64_t at = 0; at < size; at += WORD, kept_count++) {
            kept[kept_count % MOST_KEPT].address = address + at;
            kept[kept_count % MOST_KEPT].size = size - at < WORD ? size - at : WORD;
        }
    }
    for (uint64_t word = address / WORD; is_interruptible() && word * WORD < address + size;
         word++) {
        const uint64_t signals = slot_of(&readers->words, word)->signals;
        if (signals & due && !is_secret && !is_urgent) {
            deliver();
        }
        const uint64_t added = unless_spent(signals & ~due, index, 2 * word + is_secret);
        due |= added, is_urgent |= added && !is_secret;
    }
}

void note_handlers_read(uint64_t address, uint64_t size) {
    const uint64_t signal = bit_of(handled_signal);
    if (!handlers_stack) {
        return;
    }
    if (address - (uint64_t)&information.si_value < sizeof information.si_value) {
        readers->reading_value |= signal;
    } else if (address - (uint64_t)&saved < sizeof saved) {
        readers->reading_registers |= signal;
    } else if (!is_in_handlers_frames(address)) {
        for (uint64_t word = address / WORD; word * WORD < address + size; word++) {
            add(&readers->words, word, signal);
        }
    }
}

uint64_t *seen_by_handlers(void) {
    return readers->seen;
}
