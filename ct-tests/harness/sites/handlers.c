#define _GNU_SOURCE
#include "handlers.h"

#include "operation.h"
#include "probe.h"
#include "settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

/* Any other event is a signal. See steps.py. */
enum { EXIT = 0, FORK = 128, START_UP = 129, QUICK_EXIT = 130, LISTING = 131, PLANTED = 132 };
enum { MAX_MODULES = 256 };

typedef void constructor(int count, char **words, char **variables);
typedef struct {
    constructor **first;
    size_t count;
} constructors;

void *(*edlab_ct_handler_behind)(int number, void *handler);

static void (*handlers[NSIG])(int, siginfo_t *, void *);
static constructors modules[MAX_MODULES];
static int chosen, module_count, folder;
static jmp_buf before_exit;
static volatile bool is_running;

/* Unlike `atexit`, it can set a handler that no module's destructors run early. */
int __cxa_atexit(void (*handler)(void), void *argument, void *module);

void edlab_ct_leave_exit(void) {
    if (is_running) {
        _longjmp(before_exit, 1);
    }
}

/* A stream of the target's may have a writer of its own. */
void edlab_ct_flush_and_leave(void) {
    if (is_running) {
        fflush(NULL);
    }
    edlab_ct_leave_exit();
}

/* The first handler to be set is the last to run. */
void edlab_ct_set_last_handler(void) {
    __cxa_atexit(edlab_ct_flush_and_leave, NULL, NULL);
    at_quick_exit(edlab_ct_leave_exit);
}

__attribute__((section(".preinit_array"),
               used)) static void (*first)(void) = edlab_ct_set_last_handler;

/* The C library, which alone can be run as a program too, keeps its state. */
int edlab_ct_note_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    constructors found = {0};
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        if (part->p_type == PT_INTERP && *module->dlpi_name) {
            return 0;
        }
        const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + part->p_vaddr);
        for (; part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_INIT_ARRAY) {
                found.first = (constructor **)(module->dlpi_addr + entry->d_un.d_ptr);
            } else if (entry->d_tag == DT_INIT_ARRAYSZ) {
                found.count = entry->d_un.d_val / sizeof *found.first;
            }
        }
    }
    modules[module_count++] = found;
    return module_count == MAX_MODULES;
}

void *edlab_ct_own_handler(int number, void *found) {
    if ((uintptr_t)found <= (uintptr_t)SIG_IGN) {
        return NULL;
    }
    return edlab_ct_handler_behind ? edlab_ct_handler_behind(number, found) : found;
}

/* A probe's trap would kill a target that blocks every signal while it signs. */
SUPPLIED int sigprocmask(int how, const sigset_t *set, sigset_t *oset) {
    sigset_t others;
    if (set && edlab_ct_probe_count) {
        others = *set;
        sigdelset(&others, SIGTRAP);
        set = &others;
    }
    return (int)syscall(SYS_rt_sigprocmask, how, set, oset, NSIG / CHAR_BIT);
}

SUPPLIED int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask) {
    const int before = errno, error = sigprocmask(how, newmask, oldmask) ? errno : 0;
    errno = before;
    return error;
}

/* A coroutine has a mask of its own. */
AS_RUNTIME static const ucontext_t *with_trap(const ucontext_t *context) {
    if (edlab_ct_probe_count) {
        sigdelset((sigset_t *)&context->uc_sigmask, SIGTRAP);
    }
    return context;
}

SUPPLIED int swapcontext(ucontext_t *oucp, const ucontext_t *ucp) {
    static int (*real)(ucontext_t *, const ucontext_t *);
    if (!real) {
        real = dlsym(RTLD_NEXT, "swapcontext");
    }
    return real(oucp, with_trap(ucp));
}

SUPPLIED int setcontext(const ucontext_t *ucp) {
    static int (*real)(const ucontext_t *);
    if (!real) {
        real = dlsym(RTLD_NEXT, "setcontext");
    }
    return real(with_trap(ucp));
}

/* As in a real delivery, a handler that raises its signal again still returns. The alarm has to end
 * a run that hangs, and the probes need their trap. */
void edlab_ct_take_handler(int number) {
    void *found = (void *)edlab_ct_displaced.sa_handler;
    if (number != SIGTRAP || !edlab_ct_probe_count) {
        sigset_t blocked;
        sigemptyset(&blocked);
        sigaddset(&blocked, number);
        sigprocmask(number == SIGALRM ? SIG_UNBLOCK : SIG_BLOCK, &blocked, NULL);
        found = (void *)signal(number, SIG_DFL);
    }
    found = edlab_ct_own_handler(number, found);
    if (found) {
        handlers[number] = found;
    }
}

/* For each signal, one byte of its handler's offset in its module. Each listing gives the next. */
void edlab_ct_list_handlers(uint8_t bytes[LISTED_SIGNALS]) {
    static unsigned listings;
    const unsigned shift = listings++ % sizeof(uint32_t) * CHAR_BIT;
    for (int number = 1; number <= LISTED_SIGNALS; number++) {
        struct sigaction action = {0};
        Dl_info module = {0};
        sigaction(number, NULL, &action);
        const void *found = edlab_ct_own_handler(number, (void *)action.sa_handler);
        const uintptr_t start = dladdr(found, &module) ? (uintptr_t)module.dli_fbase : 0;
        bytes[number - 1] = (uint8_t)(((uintptr_t)found - start) >> shift);
    }
}

void edlab_ct_choose_handlers(int event) {
    chosen = event;
    if (event == START_UP) {
        module_count = 0;
        dl_iterate_phdr(edlab_ct_note_module, NULL);
        /* A setting may be taken for the name of a file, and none can be made there. */
        folder = open(".", O_RDONLY | O_DIRECTORY);
        if (folder < 0 || chdir("/proc")) {
            abort();
        }
    } else if (event != EXIT && event < NSIG) {
        edlab_ct_take_handler(event);
    }
}

/* A constructor that acts only once must act again, for its decisions to be seen. */
SUPPLIED int pthread_once(pthread_once_t *once_control, void (*init_routine)(void)) {
    static int (*real)(pthread_once_t *, void (*)(void));
    if (!real) {
        real = dlsym(RTLD_NEXT, "pthread_once");
    }
    return real(edlab_ct_has_every_setting ? &(pthread_once_t){0} : once_control, init_routine);
}

SUPPLIED void call_once(once_flag *flag, void (*func)(void)) {
    pthread_once((pthread_once_t *)flag, func);
}

/* A module is listed before those that it needs. With every setting there, the parsers run too. */
void edlab_ct_run_constructors(void) {
    static char *words[] = {"harness", NULL};
    edlab_ct_has_every_setting = true;
    for (int at = module_count - 1; at >= 0; at--) {
        for (size_t i = 0; i < modules[at].count; i++) {
            modules[at].first[i](1, words, environ);
        }
    }
}

static const uint8_t *volatile planted_job;

void edlab_ct_planted_handler(int number) {
    (void)number;
    if (planted_job) {
        edlab_ct_planted(planted_job, NULL, 0);
    }
}

/* A handler that leaks only between two stores, as a control for the signals that come in calls. */
void edlab_ct_plant_window(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = edlab_ct_planted_handler}, NULL);
    planted_job = edlab_ct_input.secrets.seeds[0];
    planted_job = NULL;
}

/* What a handler calls last leaves no frame of the handler's, so a finding there has this name.
 * The value that comes with a signal is another each time, since it may pick what to report. */
__attribute__((always_inline)) static inline void last_call_of_signal_handler(ucontext_t *context) {
    static siginfo_t information = {.si_code = SI_USER, .si_pid = 1};
    information.si_signo = chosen;
    handlers[chosen](chosen, &information, context);
    information.si_value.sival_int++;
}

/* A signal's handler is called as a plain function, which every tool can follow. */
bool edlab_ct_run_chosen(void) {
    static ucontext_t context;
#ifdef __x86_64__ /* A report of a crash may follow these. */
    static uint64_t stack[512];
    context.uc_mcontext.fpregs = (void *)&context.__fpregs_mem;
    context.uc_mcontext.gregs[REG_RSP] = context.uc_mcontext.gregs[REG_RBP] = (greg_t)stack;
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)edlab_ct_run_chosen;
#endif
    if (chosen == EXIT) {
        exit(EXIT_SUCCESS);
    } else if (chosen == QUICK_EXIT) {
        quick_exit(EXIT_SUCCESS);
    } else if (chosen == FORK) {
        const pid_t child = fork();
        if (child == 0) {
            _exit(EXIT_SUCCESS);
        }
        waitpid(child, NULL, 0);
    } else if (chosen == START_UP) {
        edlab_ct_run_constructors();
    } else if (chosen == PLANTED) {
        edlab_ct_plant_window();
    } else if (handlers[chosen]) {
        last_call_of_signal_handler(&context);
    } else {
        return false;
    }
    return true;
}

void edlab_ct_run_handlers(uint8_t answer[LISTED_SIGNALS]) {
    if (chosen == LISTING) {
        edlab_ct_list_handlers(answer);
        return;
    }
    volatile bool has_run = true;
    is_running = true;
    if (!_setjmp(before_exit)) {
        has_run = edlab_ct_run_chosen();
    }
    is_running = edlab_ct_has_every_setting = false;
    *answer = has_run && !(chosen == START_UP && fchdir(folder));
}
