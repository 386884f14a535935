#define _GNU_SOURCE
#include "handlers.h"

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

static struct sigaction actions[SIGTERM + 1];
static int chosen;
static jmp_buf before_exit;
static volatile bool is_running;

/* Unlike `atexit`, it can set a handler that no module's destructors run early. */
int __cxa_atexit(void (*handler)(void *), void *argument, void *module);

void edlab_ct_leave_exit(void *unused) {
    (void)unused;
    if (is_running) {
        _longjmp(before_exit, 1);
    }
}

/* The first handler to be set is the last to run. */
void edlab_ct_set_last_handler(void) {
    __cxa_atexit(edlab_ct_leave_exit, NULL, NULL);
}

__attribute__((section(".preinit_array"),
               used)) static void (*first)(void) = edlab_ct_set_last_handler;

void edlab_ct_note_handlers(void) {
    for (int number = 1; number <= SIGTERM; number++) {
        sigaction(number, NULL, &actions[number]);
    }
}

/* A handler that raises its signal again means to end the process. */
void edlab_ct_choose_handlers(int number) {
    chosen = number;
    if (number) {
        signal(number, SIG_DFL);
    }
}

/* A signal's handler is called as a plain function, which every tool can follow. */
bool edlab_ct_run_handlers(void) {
    static siginfo_t information;
    static ucontext_t context;
    if (chosen && (uintptr_t)actions[chosen].sa_handler <= (uintptr_t)SIG_IGN) {
        return false;
    }
    is_running = true;
    if (!_setjmp(before_exit)) {
        if (!chosen) {
            exit(EXIT_SUCCESS);
        }
        information.si_signo = chosen;
        actions[chosen].sa_sigaction(chosen, &information, &context);
    }
    is_running = false;
    return true;
}
