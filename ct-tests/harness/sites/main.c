/* The program that taint and trace examine. The same binary runs under memcheck and under each
 * engine. A request is a letter and perhaps a structure; a reply is lines of text.
 *
 *   H                  "edlab-harness BEGIN END DRAWN FEATURE..."
 *   M                  "module BIAS LOW HIGH PATH" for each, then "done THREADS HAS_CHILDREN"
 *   E                  "unset NAME...", in hex: the variables that were looked for in vain
 *   C                  give the target the real time from now on
 *   P patch_request    overwrite code
 *   T seconds          end this process after so long
 *   A probe_request    arm a probe
 *   V public_value     tell the probes on stores what to declassify
 *   I operation_input  set the input, whose arrays are cut to their lengths
 *   R                  "ran RESULTS TAINTED", then ADDRESS:HITS:DIGEST for each probe that was hit
 *   S search_request   "searched PASSED"
 *   F                  a forked copy takes the requests up to the next R or S; then "ended CODE"
 *   K                  the same, but the copy is kept until Q
 *
 * Its arguments, if it has any, are the native engine's library and the trace buffer's file.
 * No request allocates, so every fork starts from the same heap and the same stack depth. */
#define _GNU_SOURCE
#include "clocks.h"
#include "declassify.h"
#include "draws.h"
#include "edlab_target.h"
#include "handlers.h"
#include "operation.h"
#include "probe.h"
#include "search.h"
#include "settings.h"
#include "tasks.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#if IS_X86
#include <cpuid.h>
#endif

typedef struct {
    uint64_t address;
    uint32_t length;
    uint8_t bytes[20];
} patch_request;

enum { PATCHED_SECONDS = 30 };

extern const char end; /* Of the program, as the linker gives it. */

static int replies;
static bool is_copy; /* It ends after one run. The orders in the trace buffer are for no other. */
/* The native engine's entry, if the lab named that library. */
static void (*call_traced)(void (*function)(void), bool is_watched, const void *vdso,
                           void (*release)(void *), bool has_probes);

static void receive(void *buffer, size_t length) {
    for (size_t done = 0; done < length;) {
        const ssize_t count = read(STDIN_FILENO, (char *)buffer + done, length - done);
        if (count <= 0) {
            _exit(EXIT_SUCCESS);
        }
        done += (size_t)count;
    }
}

/* Whole lines go out in one write. */
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    static char line[1 << 13];
    static size_t used;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(line + used, sizeof line - used, format, arguments);
    va_end(arguments);
    used += (size_t)length;
    if (length <= 0 || used >= sizeof line) {
        _exit(EXIT_FAILURE);
    }
    if (line[used - 1] == '\n' || used > sizeof line / 4) {
        if (write(replies, line, used) != (ssize_t)used) {
            _exit(EXIT_FAILURE);
        }
        used = 0;
    }
}

static void say_hex(const void *data, size_t length) {
    static const char DIGITS[] = "0123456789abcdef";
    char text[129];
    const uint8_t *bytes = data;
    say(" ");
    for (size_t i = 0, used = 0; i < length; i++) {
        text[used++] = DIGITS[bytes[i] >> 4];
        text[used++] = DIGITS[bytes[i] & 15];
        if (used == sizeof text - 1 || i == length - 1) {
            text[used] = 0;
            say("%s", text);
            used = 0;
        }
    }
}

static void say_feature(const char *name, unsigned long word, int bit) {
    say(" %c%s", word >> bit & 1 ? '+' : '-', name);
}

/* The features that libraries choose their code by. */
static void say_processor(void) {
#if IS_X86
    unsigned basic = 0, extended = 0, unused = 0;
    __get_cpuid(1, &unused, &unused, &basic, &unused);
    __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
    say_feature("ssse3", basic, 9);
    say_feature("sse4.1", basic, 19);
    say_feature("avx", basic, 28);
    say_feature("avx2", extended, 5);
    say_feature("bmi2", extended, 8);
    say_feature("adx", extended, 19);
    say_feature("sha-ni", extended, 29);
    say_feature("avx512f", extended, 16);
    say_feature("avx512ifma", extended, 21);
#elif defined(__aarch64__)
    const unsigned long capabilities = getauxval(AT_HWCAP);
    say_feature("asimd", capabilities, 1);
    say_feature("sha3", capabilities, 17);
    say_feature("sha512", capabilities, 21);
    say_feature("sve", capabilities, 22);
#else
    say_feature("neon", getauxval(AT_HWCAP), 12);
#endif
}

static int say_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            const uintptr_t bias = module->dlpi_addr, low = bias + segment->p_vaddr;
            say("module %" PRIxPTR " %" PRIxPTR " %" PRIxPTR " %s\n", bias, low,
                (uintptr_t)(low + segment->p_memsz), module->dlpi_name);
        }
    }
    return 0;
}

/* A bignum's export writes a constant for each leading zero, so a zero byte needs no taint. */
static int count_tainted(const step_result *result) {
    uint8_t shadow[sizeof result->value] = {0};
    const uint64_t marks =
        edlab_ct_set_taint ? edlab_ct_set_taint(result->value, sizeof shadow, SOURCE_NONE) : 0;
    int count = 0;
#if HAS_VALGRIND
    (void)VALGRIND_GET_VBITS(result->value, shadow, sizeof shadow);
#endif
    ct_unpoison(result->value, sizeof shadow);
    for (size_t i = 0; i < sizeof shadow; i++) {
        count += shadow[i] || marks >> i & 1 || !result->value[i];
    }
    return count;
}

/* The fewest bytes of any signature that the taint reached. */
static int taint_reach(void) {
    int fewest = sizeof edlab_ct_output->value;
    for (uint32_t step = 0; step < edlab_ct_input.step_count; step++) {
        const step_result *result = &edlab_ct_output[step];
        const unsigned call = edlab_ct_input.steps[step].call;
        if (call != CALL_LOAD && call != CALL_INTERLUDE && result->status == EDLAB_OK) {
            const int count = count_tainted(result);
            fewest = count < fewest ? count : fewest;
        }
    }
    return fewest;
}

static void trace(void (*step)(void), bool is_watched) {
    if (is_copy) {
        call_traced(step, is_watched, (const void *)getauxval(AT_SYSINFO_EHDR), free,
                    edlab_ct_probe_count);
    } else {
        step();
    }
}

static void run(void) {
    const size_t size = edlab_ct_input.step_count * sizeof(step_result);
    const pid_t own = getpid();
    edlab_ct_draws = 0;
    edlab_ct_operate();
    if (getpid() != own) { /* A child of the target's has returned. */
        _exit(EXIT_SUCCESS);
    }
    const int tainted = taint_reach();
    ct_unpoison(edlab_ct_output, size);
    say("ran");
    say_hex(edlab_ct_output, size);
    say(" %x", tainted);
    for (size_t i = 0; i < edlab_ct_probe_count; i++) {
        probe *one = &edlab_ct_probes[i];
        if (one->hits && one->request.kind != PROBE_STORE) {
            say(" %" PRIx64 ":%" PRIx64 ":%" PRIx64, one->request.address, one->hits, one->digest);
            one->hits = 0;
        }
    }
    say("\n");
}

static void say_unset(void) {
    setting_name *names = edlab_ct_unset();
    say("unset");
    for (int i = 0; i < MAX_SETTINGS && *names[i]; i++) {
        say_hex(names[i], strlen(names[i]));
    }
    say("\n");
}

static void search(void) {
    static search_request request;
    receive(&request, offsetof(search_request, trials));
    receive(request.trials, request.count * sizeof *request.trials);
    say("searched %" PRIx32 "\n", edlab_ct_search(&request));
}

/* True in the copy. The original returns when the copy has ended. */
static bool fork_and_wait(void) {
    const pid_t child = fork();
    int status = 0;
    if (child == 0) {
        return true;
    }
    do { /* Not even its alarm would end a copy that has stopped itself. */
        if (child < 0 || waitpid(child, &status, WUNTRACED) != child) {
            _exit(EXIT_FAILURE);
        }
    } while (WIFSTOPPED(status) && !kill(child, SIGCONT));
    say("ended %d\n", WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status));
    return false;
}

static void load_engine(const char *library, const char *buffer) {
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): only the lab starts this. */
    void *engine = dlopen(library, RTLD_NOW);
    bool (*open_buffer)(const char *, const void *) = engine ? dlsym(engine, "open_buffer") : NULL;
    if (!open_buffer || !open_buffer(buffer, &end)) {
        fprintf(stderr, "cannot start the engine: %s\n", open_buffer ? buffer : dlerror());
        _exit(EXIT_FAILURE);
    }
    void (*find_stand_ins)(void *(*)(void *, const char *), void *) =
        dlsym(engine, "find_stand_ins");
    find_stand_ins(dlsym, dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD));
    call_traced = dlsym(engine, "call_traced");
    edlab_ct_set_taint = dlsym(engine, "set_taint");
    edlab_ct_handler_behind = dlsym(engine, "handler_behind");
    edlab_ct_tracer = trace;
}

int main(int count, char **words) {
    /* What the target prints must not be taken for a reply, and a crash must leave no core. */
    replies = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    edlab_ct_await_threads();
    const bool has_children = edlab_ct_started_children();
    if (count == 3) {
        load_engine(words[1], words[2]);
    }
    for (;;) {
        char letter;
        uint32_t seconds;
        patch_request patch;
        probe_request request;
        public_value value;
        receive(&letter, 1);
        switch (letter) {
        case 'H':
            say("\nedlab-harness %" PRIxPTR " %" PRIxPTR " %" PRIx64, (uintptr_t)edlab_ct_begin,
                (uintptr_t)edlab_ct_end, edlab_ct_draws);
            say_processor();
            say("\n");
            break;
        case 'M':
            dl_iterate_phdr(say_module, NULL);
            say("done %d %d\n", edlab_ct_count_threads(), has_children);
            break;
        case 'E':
            say_unset();
            break;
        case 'C':
            edlab_ct_has_real_clocks = true;
            break;
        case 'P':
            receive(&patch, sizeof patch);
            edlab_ct_patch((uintptr_t)patch.address, patch.bytes, patch.length);
            alarm(PATCHED_SECONDS); /* Patched code may wait for ever. */
            break;
        case 'T':
            receive(&seconds, sizeof seconds);
            alarm(seconds);
            break;
        case 'A':
            receive(&request, sizeof request);
            edlab_ct_arm(&request);
            break;
        case 'V':
            receive(&value, sizeof value);
            edlab_ct_publish(&value);
            break;
        case 'I':
            receive(&edlab_ct_input, offsetof(operation_input, steps));
            receive(edlab_ct_input.steps, edlab_ct_input.step_count * sizeof(operation_step));
            receive(edlab_ct_input.message, edlab_ct_input.length);
            break;
        case 'F':
            is_copy = fork_and_wait();
            break;
        case 'K':
            fork_and_wait();
            break;
        case 'R':
        case 'S':
            (letter == 'R' ? run : search)();
            if (is_copy) {
                _exit(EXIT_SUCCESS);
            }
            break;
        case 'Q':
            _exit(EXIT_SUCCESS);
        default:
            return EXIT_FAILURE;
        }
    }
}
