/* The taint of what passes through the kernel.
 *
 * A secret that is stored in shared memory, or written to a file, may come back through another
 * mapping or a read. The engine cannot tell which, so from then on it takes each as secret. */
#define _GNU_SOURCE
#include "../draws.h"
#include "native.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

enum { REMEMBERED_PAGES = 1021, IS_SHARED = 1 };

/* Calls that write an answer of their own, at the address in a register, over what may be stale. */
static const struct {
    uint16_t call, pointer, size;
} ANSWERS[] = {
    {SYS_pipe, DI, 8},
    {SYS_pipe2, DI, 8},
    {SYS_socketpair, R10, 8},
    {SYS_fstat, SI, sizeof(struct stat)},
    {SYS_newfstatat, DX, sizeof(struct stat)},
    {SYS_uname, DI, sizeof(struct utsname)},
    {SYS_clock_gettime, SI, 16},
    {SYS_prlimit64, R10, 16},
    {SYS_rt_sigprocmask, DX, 8},
};

bool has_shared_secret;

static uint64_t known_pages[REMEMBERED_PAGES];

/* The kernel makes a second mapping of a page only if it is shared. */
bool is_shared(uint64_t address) {
    const uint64_t page = address & -(uint64_t)PAGE;
    uint64_t *known = &known_pages[page / PAGE % REMEMBERED_PAGES];
    if ((*known & -(uint64_t)PAGE) != page) {
        const long copy = system_call(SYS_mremap, (long)page, 0, PAGE, MREMAP_MAYMOVE, 0);
        if (copy > 0) {
            system_call(SYS_munmap, copy, PAGE, 0, 0, 0);
        }
        *known = page | (copy > 0 ? IS_SHARED : 0);
    }
    return *known & IS_SHARED;
}

static bool is_random_device(uint64_t descriptor) {
    struct stat file = {0};
    system_call(SYS_fstat, (long)descriptor, (long)&file, 0, 0, 0);
    return IS_RANDOM_DEVICE(file);
}

static bool is_of_kernel(uint64_t descriptor, struct stat *file) {
    struct statfs system = {0};
    system_call(SYS_fstatfs, (long)descriptor, (long)&system, 0, 0, 0);
    system_call(SYS_fstat, (long)descriptor, (long)file, 0, 0, 0);
    return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC;
}

/* Of the files in /proc and /sys, those that anyone may read hold no secret. */
static bool is_kernels_report(uint64_t descriptor) {
    struct stat file = {0};
    return is_of_kernel(descriptor, &file) && file.st_mode & S_IROTH;
}

/* /proc/self/mem is the one file of a process there that its owner alone may read and write. */
static bool is_memory(uint64_t descriptor) {
    struct stat file = {0};
    return is_of_kernel(descriptor, &file) && file.st_mode == (S_IFREG | S_IRUSR | S_IWUSR);
}

/* A private view shows what its file holds. The loader's views, which deny writing, hold no key. */
static void follow_mapping(uint64_t call, uint64_t start) {
    const uint64_t old_start = target_registers[DI], size = target_registers[SI];
    const uint64_t flags = target_registers[R10];
    if (call == SYS_mremap && start != old_start) {
        copy_marks(start, old_start, size < target_registers[DX] ? size : target_registers[DX]);
    } else if (call == SYS_mmap && has_shared_secret &&
               !(flags & (MAP_SHARED | MAP_ANONYMOUS | MAP_DENYWRITE))) {
        store_taint(start, size, UINT64_MAX);
    }
}

static void fill(uint64_t start, uint64_t size, bool is_secret) {
    if (self.buffer->extras & DELIVERS_SIGNALS) {
        interrupt_at_store(0, start, size, is_secret);
    }
    store_taint(start, size, -(uint64_t)is_secret);
}

/* What the call read into one buffer, or wrote from it. */
static void follow_bytes(bool is_read, uint64_t start, uint64_t size) {
    if (is_read) {
        const bool is_drawn =
            self.buffer->extras & TAINTS_DRAWS && is_random_device(target_registers[DI]);
        const bool is_variable = self.buffer->source == SOURCE_VARIABLES;
        const bool is_stored = has_shared_secret && !is_kernels_report(target_registers[DI]);
        const bool is_secret =
            is_drawn || is_stored || (follows_secrets() && is_memory(target_registers[DI]));
        fill(start, size, is_secret || is_variable);
    } else {
        has_shared_secret |= follows_secrets() && load_taint(start, size);
    }
}

/* A datagram may be longer than its room. */
static void follow_vectors(bool is_read, const struct iovec *part, uint64_t count, uint64_t left) {
    for (; count && left; count--, part++) {
        const uint64_t size = part->iov_len < left ? part->iov_len : left;
        follow_bytes(is_read, (uint64_t)part->iov_base, size);
        left -= size;
    }
}

/* Of a call that moved so many bytes, or so many messages. */
static void follow_transfer(uint64_t call, uint64_t size) {
    const void *buffer = (const void *)target_registers[SI];
    const struct msghdr *message = buffer;
    switch (call) {
    case SYS_getcwd:
        fill(target_registers[DI], size, false);
        break;
    case SYS_getrandom:
        fill(target_registers[DI], size, self.buffer->extras & TAINTS_DRAWS);
        break;
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
        follow_bytes(true, (uint64_t)buffer,
                     size < target_registers[DX] ? size : target_registers[DX]);
        break;
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
        follow_bytes(false, (uint64_t)buffer, size);
        break;
    case SYS_process_vm_readv:
        follow_vectors(false, (const struct iovec *)target_registers[R10], target_registers[R8],
                       size);
        follow_vectors(true, buffer, target_registers[DX], size);
        break;
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        follow_vectors(true, buffer, target_registers[DX], size);
        break;
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_vmsplice:
        follow_vectors(false, buffer, target_registers[DX], size);
        break;
    case SYS_recvmsg:
    case SYS_sendmsg:
        follow_vectors(call == SYS_recvmsg, message->msg_iov, message->msg_iovlen, size);
        break;
    case SYS_recvmmsg:
    case SYS_sendmmsg:
        for (const struct mmsghdr *one = buffer; size; size--, one++) {
            message = &one->msg_hdr;
            follow_vectors(call == SYS_recvmmsg, message->msg_iov, message->msg_iovlen,
                           one->msg_len);
        }
        break;
    default:
        break;
    }
}

void follow_system_call(uint64_t call) {
    const uint64_t result = target_registers[AX];
    const bool is_mapping = call == SYS_mmap || call == SYS_mremap || call == SYS_shmat;
    if (is_mapping) {
        memset(known_pages, 0, sizeof known_pages);
    }
    if (self.buffer->mode == MODE_SHADOW && (int64_t)result > 0) {
        (is_mapping ? follow_mapping : follow_transfer)(call, result);
    }
    for (size_t i = 0; i < sizeof ANSWERS / sizeof *ANSWERS; i++) {
        if (self.buffer->mode == MODE_SHADOW && call == ANSWERS[i].call && !result) {
            declassify(target_registers[ANSWERS[i].pointer], ANSWERS[i].size);
        }
    }
}
