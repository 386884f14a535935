#define _GNU_SOURCE
#include "probe.h"

#include "declassify.h"
#include "engines/x86.h"
#include "operation.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* `lag` is how far past the trap the program counter stands in the handler. */
typedef struct {
    uint8_t bytes[4], size, lag;
} trap;

#if IS_X86
static const trap TRAPS[2] = {{{0xcc}, 1, 1}};
#elif defined(__aarch64__)
static const trap TRAPS[2] = {{{0x00, 0x00, 0x20, 0xd4}, 4, 0}};
#else
static const trap TRAPS[2] = {{{0x70, 0x00, 0x20, 0xe1}, 4, 0}, {{0x00, 0xbe}, 2, 0}};
#endif

enum { MAX_PROBES = 1 << 18, SLOTS = 4 * MAX_PROBES, STUB_SIZE = 32 };

probe *edlab_ct_probes;
size_t edlab_ct_probe_count;
struct sigaction edlab_ct_displaced;
/* A hash table from the address of each trap to its probe. */
static probe *slots[SLOTS];
/* A handler calls `memcpy`, which may be the target's own and have probes in it. */
static _Thread_local volatile bool is_busy;

__attribute__((always_inline)) static inline bool is_watching(void) {
    return edlab_ct_state.is_inside && !is_busy;
}

static _Noreturn void give_up(const char *what) {
    perror(what);
    _exit(EXIT_FAILURE);
}

/* The lab puts no watch on functions named edlab_ct_*, so a watch's handler cannot trap in turn. */
void edlab_ct_overwrite(uintptr_t address, const uint8_t *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        ((volatile uint8_t *)address)[i] = bytes[i];
    }
    __builtin___clear_cache((char *)address, (char *)address + length);
#if HAS_VALGRIND
    VALGRIND_DISCARD_TRANSLATIONS(address, length);
#endif
}

void edlab_ct_patch(uintptr_t address, const uint8_t *bytes, size_t length) {
    static uintptr_t writable;
    const uintptr_t mask = -(uintptr_t)getpagesize(), start = address & mask;
    if ((start != writable || ((address + length) & mask) != writable) &&
        /* NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): this code may share the page. */
        mprotect((void *)start, address + length - start, PROT_READ | PROT_WRITE | PROT_EXEC)) {
        give_up("cannot patch the code");
    }
    writable = start;
    edlab_ct_overwrite(address, bytes, length);
}

probe **edlab_ct_slot(uintptr_t address) {
    for (size_t i = address + (address >> 12) * 0x9e3779b1u;; i++) {
        const probe *one = slots[i % SLOTS];
        if (!one || address == one->request.address ||
            (one->stub && address == (uintptr_t)one->stub + one->request.size)) {
            return &slots[i % SLOTS];
        }
    }
}

void edlab_ct_note_step(probe *self) {
    if (edlab_ct_state.is_running && !is_busy && !self->hits) {
        self->hits = 1;
        self->digest = edlab_ct_state.step;
    }
}

void edlab_ct_rearm(void) {
    for (size_t i = 0; i < edlab_ct_probe_count; i++) {
        const probe_request *request = &edlab_ct_probes[i].request;
        const trap *start = &TRAPS[request->is_thumb];
        if (request->kind == PROBE_WATCH && !edlab_ct_probes[i].hits) {
            edlab_ct_overwrite(request->address, start->bytes, start->size);
        }
    }
}

/* Returns where to go on. For a store, `digest` carries its address to the stub's trap. */
uintptr_t edlab_ct_enter(probe *self, const ucontext_t *context) {
    const probe_request *request = &self->request;
    if (request->kind == PROBE_WATCH) {
        edlab_ct_note_step(self);
        edlab_ct_overwrite(request->address, self->original, TRAPS[request->is_thumb].size);
        return request->address;
    }
#if IS_X86
    if (request->kind == PROBE_BRANCH) {
        const bool jumps =
            x86_condition_holds((unsigned)request->values, REGISTERS(context)[REG_EFL]);
        if (jumps == request->offsets) {
            edlab_ct_note_step(self);
        }
        return jumps ? edlab_ct_sum(request->operands, context) : request->address + request->size;
    }
#endif
    self->hits += is_watching();
    if (request->kind == PROBE_STORE) {
        self->digest = edlab_ct_sum(request->operands, context);
    } else if (request->kind == PROBE_OPERANDS && is_watching()) {
        is_busy = true;
        for (int i = 0; i < MAX_OPERANDS; i++) {
            self->digest = edlab_ct_digest(self->digest, &request->operands[i], context);
        }
        is_busy = false;
    }
    return (uintptr_t)self->stub;
}

static uintptr_t leave(const probe *self) {
    const probe_request *request = &self->request;
    if (request->kind == PROBE_STORE && is_watching()) {
        is_busy = true;
        edlab_ct_declassify((uint8_t *)(uintptr_t)self->digest, request->values, request->offsets);
        is_busy = false;
    }
    return request->address + request->size;
}

void edlab_ct_on_trap(int number, siginfo_t *information, void *context) {
    (void)information;
    uintptr_t *counter = &REGISTERS((ucontext_t *)context)[PROGRAM_COUNTER];
    const uintptr_t address = *counter - TRAPS[0].lag;
    probe *self = *edlab_ct_slot(address);
    if (!self) { /* The trap is the target's own. */
        signal(number, SIG_DFL);
        raise(number);
    } else if (address == self->request.address) {
        *counter = edlab_ct_enter(self, context);
    } else {
        *counter = leave(self);
    }
}

/* Mapped near the instruction, so that an offset from the program counter still reaches. */
static uint8_t *make_stub(const probe_request *request) {
    const trap *end = &TRAPS[request->is_thumb];
    uint8_t code[STUB_SIZE];
    const uintptr_t hint = request->address + (1u << 28) + (edlab_ct_probe_count << 16);
    uint8_t *stub = mmap((void *)(hint & ~(uintptr_t)0xffff), STUB_SIZE, PROT_READ,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stub == MAP_FAILED) {
        give_up("cannot map a stub");
    }
    memcpy(code, (const void *)(uintptr_t)request->address, request->size);
    memcpy(code + request->size, end->bytes, end->size);
    if (request->relative) {
        int32_t offset;
        memcpy(&offset, code + request->relative, sizeof offset);
        if (__builtin_add_overflow(offset, (int64_t)(request->address - (uintptr_t)stub),
                                   &offset)) {
            give_up("cannot map a stub near the code");
        }
        memcpy(code + request->relative, &offset, sizeof offset);
    }
    edlab_ct_patch((uintptr_t)stub, code, request->size + end->size);
    return stub;
}

void edlab_ct_arm(const probe_request *request) {
    /* Go's stacks have no room for a handler. Valgrind will not grow a stack under that flag. */
    int flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
#if HAS_VALGRIND
    flags &= RUNNING_ON_VALGRIND ? ~SA_ONSTACK : ~0;
#endif
    const struct sigaction action = {.sa_sigaction = edlab_ct_on_trap, .sa_flags = flags};
    if (!edlab_ct_probes) {
        edlab_ct_probes = mmap(NULL, MAX_PROBES * sizeof(probe), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    if (edlab_ct_probes == MAP_FAILED || edlab_ct_probe_count == MAX_PROBES ||
        (edlab_ct_probe_count == 0 && sigaction(SIGTRAP, &action, &edlab_ct_displaced))) {
        give_up("cannot set a probe");
    }
    probe **slot = edlab_ct_slot(request->address);
    if (*slot) {
        return;
    }
    const trap *start = &TRAPS[request->is_thumb];
    probe *self = *slot = &edlab_ct_probes[edlab_ct_probe_count];
    *self = (probe){.request = *request};
    if (request->kind != PROBE_WATCH && request->kind != PROBE_BRANCH) {
        uint8_t *stub = make_stub(request);
        *edlab_ct_slot((uintptr_t)stub + request->size) = self;
        self->stub = stub;
    }
    memcpy(self->original, (const void *)(uintptr_t)request->address, start->size);
    edlab_ct_probe_count++;
    edlab_ct_patch(request->address, start->bytes, start->size);
}
