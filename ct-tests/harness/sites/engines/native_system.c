/* The native engine's dealings with the kernel, since it has no C library. */
#define _GNU_SOURCE
#include "native.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { REMEMBERED_PAGES = 251 };

static uint64_t readable_pages[REMEMBERED_PAGES];
static void (*on_probe)(int, siginfo_t *, void *);

void *memcpy(void *to, const void *from, size_t size) {
    void *cursor = to;
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memset(void *to, int byte, size_t size) {
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(byte) : "memory");
    return to;
}

long system_call(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

_Noreturn void leave(int status) {
    for (;;) {
        system_call(SYS_exit_group, status, 0, 0, 0, 0);
    }
}

_Noreturn void abandon(uint32_t trouble) {
    recorder_abandon(&self, trouble);
    leave(1);
}

/* The fork sends no signal as it ends, which the target might have a handler for. One that stops
 * itself is ended. */
bool runs_aside(void) {
    const long child = system_call(SYS_clone, 0, 0, 0, 0, 0);
    if (child < 0) {
        recorder_abandon(&self, TROUBLE_THREADS);
    } else if (child > 0) {
        system_call(SYS_waitid, P_PID, child, 0, WEXITED | WSTOPPED | WNOWAIT | __WALL, 0);
        system_call(SYS_kill, child, SIGKILL, 0, 0, 0);
        system_call(SYS_wait4, child, 0, __WALL, 0, 0);
    }
    return child == 0;
}

/* The kernel reads a signal mask before it finds that the request is invalid. */
bool is_readable(uint64_t address) {
    const uint64_t page = address & -(uint64_t)PAGE;
    uint64_t *known = &readable_pages[page / PAGE % REMEMBERED_PAGES];
    if (page != *known && system_call(SYS_rt_sigprocmask, -1, (long)page, 0, 8, 0) == -EINVAL) {
        *known = page;
    }
    return page && page == *known;
}

/* The kernel adds 0 to the word there, and wakes no one. */
bool is_writable(uint64_t address) {
    register long adds_nothing __asm__("r9") = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);
    register long none __asm__("r10") = 0, word __asm__("r8") = (long)(address & -(uint64_t)4);
    long result = SYS_futex;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(readable_pages), "S"(FUTEX_WAKE_OP_PRIVATE), "d"(0), "r"(none),
                       "r"(word), "r"(adds_nothing)
                     : "rcx", "r11", "memory");
    return result != -EFAULT;
}

bool has_input(int descriptor) {
    struct pollfd file = {.fd = descriptor, .events = POLLIN};
    return system_call(SYS_poll, (long)&file, 1, 0, 0, 0);
}

void forget_mappings(void) {
    memset(readable_pages, 0, sizeof readable_pages);
}

/* A probe's breakpoint has run in a copy. Its handler must see the original, and says where to go.
 */
static void on_trap(int number, siginfo_t *information, void *context) {
    if (!counter) {
        on_probe(number, information, context);
        return;
    }
    greg_t *saved = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const greg_t in_copy = *saved;
    *saved = (greg_t)counter;
    on_probe(number, information, context);
    counter = (uint64_t)*saved;
    *saved = in_copy;
}

static void on_signal(int number, siginfo_t *information, void *context) {
    (void)number, (void)information, (void)context;
    abandon(TROUBLE_SIGNAL);
}

static void *intercepted[NSIG];

/* The target's own, if the engine has taken its place. */
EXPORTED void *handler_behind(int number, void *handler) {
    return handler == (void *)on_signal ? intercepted[number] : handler;
}

typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    long flags, restorer, mask;
} signal_action;

static signal_action action_of(int number) {
    signal_action action = {0};
    system_call(SYS_rt_sigaction, number, 0, (long)&action, 8, 0);
    return action;
}

/* The C library keeps the first two real-time signals for its threads. */
static bool is_of_c_library(int number) {
    return number == __SIGRTMIN || number == __SIGRTMIN + 1;
}

uint64_t handler_of(int number) {
    const bool is_set = !is_of_c_library(number) && action_of(number).handler == on_signal;
    return is_set ? (uint64_t)intercepted[number] : 0;
}

void intercept_signal(int number, bool has_probes) {
    signal_action action = action_of(number);
    if ((uintptr_t)action.handler > (uintptr_t)SIG_IGN && action.handler != on_trap) {
        const bool is_probe = has_probes && number == SIGTRAP;
        intercepted[number] = handler_behind(number, (void *)action.handler);
        self.buffer->has_seen_handler |= !is_probe && !is_of_c_library(number);
        on_probe = is_probe ? action.handler : on_probe;
        action.handler = is_probe ? on_trap : on_signal;
        system_call(SYS_rt_sigaction, number, (long)&action, 0, 8, 0);
    }
}
