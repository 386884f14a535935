/* For the length of a failing step, each module's imports of the functions below lead to stubs.
 * Every other step runs as if this file were not there. See edlab/ct/sites/failures.py. */
#define _GNU_SOURCE
#include "failures.h"

#include "operation.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Some code tries again until it succeeds, so even a lasting failure ends. */
enum { LASTING_CALLS = 8, MAX_SLOTS = 1024 };

static const operation_step *failing;
static const void *failed_function;
static uint32_t chances, failures_left;
static bool has_struck;

/* Zero if a function cannot fail in that way. */
AS_RUNTIME static int error_of(unsigned kind, int usual, bool moves_data) {
    if (kind == PASSING && usual != ENOMEM) {
        return EINTR;
    }
    if (kind == DEVICE && usual == ENOSPC) {
        return EIO;
    }
    if (kind == BUSY && moves_data) {
        return EAGAIN;
    }
    return kind == LASTING || kind == PASSING ? usual : 0;
}

AS_RUNTIME bool edlab_ct_fails(const void *function, int error, size_t *size) {
    if (!failing || !edlab_ct_state.is_running) {
        return false;
    }
    const unsigned kind = failing->failure;
    if (chances++ == failing->chance) {
        failed_function = function;
        failures_left = kind == LASTING ? LASTING_CALLS : 1;
    }
    if (function != failed_function || !failures_left) {
        return false;
    }
    failures_left--;
    if (kind == CANCELLATION) {
        pthread_cancel(pthread_self());
    } else if (kind == PARTIAL && size && *size > 1) {
        *size = 1, has_struck = true;
    } else if (error_of(kind, error, size != NULL)) {
        errno = error_of(kind, error, size != NULL);
        return has_struck = true;
    }
    return false;
}

/* Functions that are not listed here are points of cancellation too. */
void edlab_ct_offer_thread(void) {
    if (failing && failing->failure == CANCELLATION && !failing->chance) {
        pthread_cancel(pthread_self());
    }
}

#ifdef __x86_64__

/* Each with what it returns when it fails, its error, and whether its third argument is a size.
 * A build with _FORTIFY_SOURCE calls those that end in _chk. */
#define FUNCTIONS(X)                                                                               \
    X(malloc, 0, ENOMEM, false)                                                                    \
    X(calloc, 0, ENOMEM, false)                                                                    \
    X(realloc, 0, ENOMEM, false)                                                                   \
    X(aligned_alloc, 0, ENOMEM, false)                                                             \
    X(posix_memalign, ENOMEM, ENOMEM, false)                                                       \
    X(mmap, -1, ENOMEM, false)                                                                     \
    X(mmap64, -1, ENOMEM, false)                                                                   \
    X(mprotect, -1, ENOMEM, false)                                                                 \
    X(prctl, -1, EPERM, false)                                                                     \
    X(setrlimit, -1, EPERM, false)                                                                 \
    X(pthread_create, EAGAIN, EAGAIN, false)                                                       \
    X(pthread_mutex_trylock, EBUSY, EBUSY, false)                                                  \
    X(flock, -1, EWOULDBLOCK, false)                                                               \
    X(pread, -1, EIO, true)                                                                        \
    X(pread64, -1, EIO, true)                                                                      \
    X(recv, -1, ECONNRESET, true)                                                                  \
    X(fgets, 0, EIO, false)                                                                        \
    X(__pread_chk, -1, EIO, true)                                                                  \
    X(__pread64_chk, -1, EIO, true)                                                                \
    X(readv, -1, EIO, false)                                                                       \
    X(__recv_chk, -1, ECONNRESET, true)                                                            \
    X(recvfrom, -1, ECONNRESET, true)                                                              \
    X(__recvfrom_chk, -1, ECONNRESET, true)                                                        \
    X(__fgets_chk, 0, EIO, false)                                                                  \
    X(getline, -1, EIO, false)                                                                     \
    X(getcwd, 0, ENOENT, false)                                                                    \
    X(__getcwd_chk, 0, ENOENT, false)                                                              \
    X(gethostname, -1, ENAMETOOLONG, false)                                                        \
    X(__gethostname_chk, -1, ENAMETOOLONG, false)                                                  \
    X(setrlimit64, -1, EPERM, false)                                                               \
    X(write, -1, ENOSPC, true)                                                                     \
    X(writev, -1, ENOSPC, false)                                                                   \
    X(pwrite, -1, ENOSPC, true)                                                                    \
    X(pwrite64, -1, ENOSPC, true)                                                                  \
    X(fwrite, 0, ENOSPC, true)                                                                     \
    X(fputs, -1, ENOSPC, false)                                                                    \
    X(fflush, -1, ENOSPC, false)                                                                   \
    X(fsync, -1, EIO, false)                                                                       \
    X(fdatasync, -1, EIO, false)                                                                   \
    X(send, -1, EPIPE, true)                                                                       \
    X(sendto, -1, EPIPE, true)

typedef long any_function(long, long, size_t, long, long, long);

#define STUB(name, result, error, has_size)                                                        \
    static any_function *real_##name;                                                              \
    AS_RUNTIME static long stub_##name(long a, long b, size_t c, long d, long e, long f) {         \
        const bool fails = edlab_ct_fails(real_##name, error, (has_size) ? &c : NULL);             \
        return fails ? (result) : real_##name(a, b, c, d, e, f);                                   \
    }
FUNCTIONS(STUB)

#define ENTRY(name, ...) {#name, stub_##name, &real_##name},
static const struct {
    const char *name;
    any_function *stub, **real;
} functions[] = {FUNCTIONS(ENTRY)};

static struct {
    any_function **at, *before;
} slots[MAX_SLOTS];
static int slot_count;

static void lead_to_stub(any_function **slot, const char *name) {
    const uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < sizeof functions / sizeof *functions && slot_count < MAX_SLOTS; i++) {
        if (!strcmp(name, functions[i].name) &&
            !mprotect((void *)((uintptr_t)slot & -page), page, PROT_READ | PROT_WRITE)) {
            slots[slot_count].at = slot;
            slots[slot_count++].before = *slot;
            *slot = functions[i].stub;
        }
    }
}

/* The loader has added the bias to most modules' addresses, but cannot write to the vDSO's. */
static int redirect(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    const uintptr_t bias = module->dlpi_addr;
    uintptr_t tags[DT_JMPREL + 1] = {0};
    for (const Elf64_Phdr *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        const Elf64_Dyn *entry = (const void *)(bias + part->p_vaddr);
        for (; part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag <= DT_JMPREL) {
                tags[entry->d_tag] = entry->d_un.d_val;
            }
        }
    }
    const int tables[2][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (int i = 0; i < 2 && tags[DT_SYMTAB] > bias && tags[DT_STRTAB]; i++) {
        const Elf64_Rela *one = (const void *)tags[tables[i][0]];
        for (size_t left = one ? tags[tables[i][1]] / sizeof *one : 0; left; left--, one++) {
            const uint64_t type = ELF64_R_TYPE(one->r_info);
            const Elf64_Sym *symbol = (const Elf64_Sym *)tags[DT_SYMTAB] + ELF64_R_SYM(one->r_info);
            if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) {
                lead_to_stub((any_function **)(bias + one->r_offset),
                             (const char *)tags[DT_STRTAB] + symbol->st_name);
            }
        }
    }
    return 0;
}

void edlab_ct_begin_failing(const operation_step *step) {
    if (step->failure == CANCELLATION) { /* The C library would load it within the step. */
        dlopen("libgcc_s.so.1", RTLD_NOW);
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        *functions[i].real = dlsym(RTLD_NEXT, functions[i].name);
    }
    dl_iterate_phdr(redirect, NULL);
    failing = step, chances = failures_left = 0, has_struck = false;
}

/* A call that was cancelled has not come to its end. */
void edlab_ct_end_failing(step_result *result) {
    while (slot_count) {
        slot_count--;
        *slots[slot_count].at = slots[slot_count].before;
    }
    if (!has_struck && !edlab_ct_state.is_running) {
        result->status = STATUS_SPARED;
        memcpy(result->value + 32, &chances, sizeof chances);
    }
    failing = NULL, edlab_ct_state.is_running = false;
}

#endif
