/* Follow the threads and the children that a step starts, one at a time and in a fixed order.
 *
 * A new thread never reaches the kernel: the engine runs it in its parent's place until it ends or
 * waits. A forked child is real, and adds to the same trace while its parent waits for its end. */
#define _GNU_SOURCE
#include "native.h"

#include <asm/prctl.h>
#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MAX_THREADS = 16, MAX_SLEEPS = 256, FIRST_THREAD_ID = 1 << 22, NOT_HANDED_BACK = -1 };

typedef struct {
    _Alignas(64) uint8_t vectors[PAGE];
    uint64_t registers[16], flags, counter, pointer, signal_mask;
    register_taint taint;
    const volatile uint32_t *waits_at; /* It can go on once this no longer holds `waits_for`. */
    uint32_t waits_for, *id;
    bool is_alive;
} thread;

static thread threads[MAX_THREADS] = {{.is_alive = true}};
static thread *current = threads;
static bool is_child;

/* The x87, SSE, AVX and AVX-512 parts of the state. */
#define ON_VECTORS(mnemonic, area) __asm__ volatile(mnemonic " %0" : "+m"(area) : "a"(0xe7), "d"(0))

static void save(thread *one) {
    ON_VECTORS("xsave", one->vectors);
    memcpy(one->registers, target_registers, sizeof one->registers);
    one->flags = target_flags, one->counter = counter, one->pointer = thread_pointer();
    one->taint = tainted_registers;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&one->signal_mask, 8, 0);
}

static void resume(thread *one) {
    current = one;
    one->waits_at = NULL;
    ON_VECTORS("xrstor", one->vectors);
    memcpy(target_registers, one->registers, sizeof one->registers);
    target_flags = one->flags, counter = one->counter;
    tainted_registers = one->taint;
    system_call(SYS_arch_prctl, ARCH_SET_FS, (long)one->pointer, 0, 0, 0);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&one->signal_mask, 0, 8, 0);
}

void interpose(void (*call)(void)) {
    static thread before;
    thread *own = current;
    save(&before);
    call();
    resume(&before);
    current = own;
}

/* The newest that can go on, other than the current one. */
static thread *next_thread(void) {
    for (int i = MAX_THREADS - 1; i >= 0; i--) {
        thread *one = &threads[i];
        if (one != current && one->is_alive &&
            (!one->waits_at || *one->waits_at != one->waits_for)) {
            return one;
        }
    }
    return NULL;
}

static void start_thread(void) {
    thread *made = threads;
    while (made->is_alive) {
        if (++made == threads + MAX_THREADS) {
            abandon(TROUBLE_THREADS);
        }
    }
    const uint64_t flags = target_registers[DI];
    const uint32_t id = FIRST_THREAD_ID + (uint32_t)(made - threads);
    if (flags & CLONE_PARENT_SETTID) {
        *(uint32_t *)target_registers[DX] = id;
    }
    target_registers[AX] = id;
    save(current);
    save(made);
    made->is_alive = true;
    made->registers[AX] = 0, made->registers[SP] = target_registers[SI];
    made->pointer = flags & CLONE_SETTLS ? target_registers[R8] : made->pointer;
    made->id = flags & CLONE_CHILD_CLEARTID ? (uint32_t *)target_registers[R10] : NULL;
    resume(made);
}

static void end_thread(void) {
    current->is_alive = false;
    if (current->id) {
        *current->id = 0;
    }
    thread *next = next_thread();
    if (!next) {
        abandon(TROUBLE_THREADS);
    }
    resume(next);
}

static bool is_wait(void) {
    const uint64_t command = target_registers[SI] & FUTEX_CMD_MASK;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           *(const uint32_t *)target_registers[DI] == (uint32_t)target_registers[DX];
}

bool is_sleep_on_futex(void) {
    return is_wait() && target_registers[R10] && !next_thread();
}

/* False if the kernel can answer it. No thread but those here is left in a fork to end a wait. */
static bool wait_for_thread(void) {
    static unsigned sleeps;
    const uint32_t *word = (const uint32_t *)target_registers[DI];
    if (!is_wait()) {
        return false;
    }
    if (is_sleep_on_futex() && ++sleeps < MAX_SLEEPS) {
        target_registers[AX] = (uint64_t)-ETIMEDOUT;
        return true;
    }
    thread *next = next_thread();
    if (!next) {
        abandon(TROUBLE_THREADS);
    }
    current->waits_at = word, current->waits_for = *word;
    target_registers[AX] = 0;
    save(current);
    resume(next);
    return true;
}

static void follow_child(const stretch *now) {
    siginfo_t ending;
    self.buffer->event_count = (uint32_t)NOT_HANDED_BACK;
    run_copy(now->copy);
    const long child = (long)target_registers[AX];
    is_child |= child == 0;
    if (child > 0) {
        system_call(SYS_waitid, P_PID, child, (long)&ending, WEXITED | WNOWAIT, 0);
        if (self.buffer->event_count == (uint32_t)NOT_HANDED_BACK) {
            abandon(TROUBLE_THREADS);
        }
        self.count = self.buffer->event_count;
        self.buffer->event_count = (uint32_t)NOT_HANDED_BACK;
    }
}

/* Whoever could write to it is waiting for this reader. */
static bool would_read_for_ever(void) {
    return (is_child || current != threads) && !has_input((int)target_registers[DI]);
}

bool switches_task(const stretch *now) {
    const uint64_t call = target_registers[AX], flags = target_registers[DI];
    if (call == SYS_clone3) { /* The C library then falls back on clone. */
        target_registers[AX] = (uint64_t)-ENOSYS;
    } else if (call == SYS_clone && flags & CLONE_THREAD) {
        start_thread();
    } else if (call == SYS_fork || (call == SYS_clone && !(flags & CLONE_VM))) {
        follow_child(now);
    } else if (call == SYS_clone || call == SYS_vfork || call == SYS_execve ||
               (call == SYS_read && would_read_for_ever())) {
        abandon(TROUBLE_THREADS);
    } else if (current != threads && (call == SYS_rseq || call == SYS_set_robust_list)) {
        target_registers[AX] = 0;
    } else if (current != threads && call == SYS_exit) {
        end_thread();
    } else {
        if (call == SYS_exit_group && is_child) {
            self.buffer->event_count = self.count;
        }
        return call == SYS_futex && wait_for_thread();
    }
    return true;
}

void require_tasks_ended(void) {
    for (int i = 1; i < MAX_THREADS; i++) {
        if (threads[i].is_alive || is_child) {
            abandon(TROUBLE_THREADS);
        }
    }
}
