/* What a system call is given counts as an address: the kernel's time follows it. */
#include "native.h"

#include <sys/socket.h>
#include <sys/syscall.h>

/* The registers past these hold whatever was left in them, secrets too. Of a call that is not
 * listed, only the number is compared; memcheck knows the arguments of all. */
static const uint8_t ARGUMENTS[] = {
    [SYS_read] = 3,
    [SYS_write] = 3,
    [SYS_open] = 2,
    [SYS_close] = 1,
    [SYS_poll] = 3,
    [SYS_lseek] = 3,
    [SYS_mmap] = 6,
    [SYS_mprotect] = 3,
    [SYS_munmap] = 2,
    [SYS_brk] = 1,
    [SYS_ioctl] = 2,
    [SYS_pread64] = 4,
    [SYS_pwrite64] = 4,
    [SYS_readv] = 3,
    [SYS_writev] = 3,
    [SYS_access] = 2,
    [SYS_select] = 5,
    [SYS_mremap] = 4,
    [SYS_msync] = 3,
    [SYS_mincore] = 3,
    [SYS_madvise] = 3,
    [SYS_dup] = 1,
    [SYS_dup2] = 2,
    [SYS_nanosleep] = 2,
    [SYS_alarm] = 1,
    [SYS_sendto] = 6,
    [SYS_recvfrom] = 6,
    [SYS_fcntl] = 2,
    [SYS_flock] = 2,
    [SYS_fsync] = 1,
    [SYS_ftruncate] = 2,
    [SYS_umask] = 1,
    [SYS_getrlimit] = 2,
    [SYS_getrusage] = 2,
    [SYS_getpgid] = 1,
    [SYS_getsid] = 1,
    [SYS_getpriority] = 2,
    [SYS_setpriority] = 3,
    [SYS_mlock] = 2,
    [SYS_munlock] = 2,
    [SYS_prctl] = 1,
    [SYS_futex] = 2,
    [SYS_fstat] = 2,
    [SYS_openat] = 3,
    [SYS_newfstatat] = 4,
    [SYS_pselect6] = 5,
    [SYS_ppoll] = 3,
    [SYS_getrandom] = 3,
    [SYS_epoll_wait] = 4,
    [SYS_clock_gettime] = 2,
    [SYS_clock_nanosleep] = 4,
    [SYS_fadvise64] = 4,
    [SYS_readahead] = 3,
    [SYS_fallocate] = 4,
    [SYS_sync_file_range] = 4,
    [SYS_sendfile] = 4,
    [SYS_splice] = 6,
    [SYS_copy_file_range] = 6,
    [SYS_truncate] = 2,
    [SYS_preadv] = 4,
    [SYS_pwritev] = 4,
    [SYS_sendmsg] = 3,
    [SYS_recvmsg] = 3,
    [SYS_mlock2] = 3,
    [SYS_pkey_mprotect] = 4,
    [SYS_mbind] = 6,
    [SYS_remap_file_pages] = 5,
    [SYS_shmat] = 3,
    [SYS_shmget] = 3,
    [SYS_sched_setaffinity] = 3,
    [SYS_getdents64] = 3,
    [SYS_setitimer] = 3,
    [SYS_timerfd_settime] = 4,
    [SYS_epoll_pwait] = 4,
    [SYS_fdatasync] = 1,
    [SYS_timer_settime] = 4,
    [SYS_semtimedop] = 4,
    [SYS_mq_timedsend] = 5,
    [SYS_mq_timedreceive] = 5,
};

#ifndef SYS_faccessat2 /* Since Linux 5.8. */
#define SYS_faccessat2 439
#endif
#ifndef SYS_epoll_pwait2 /* Since Linux 5.11. */
#define SYS_epoll_pwait2 441
#endif

enum { PATH, TIMEOUT, TIMER, BUFFERS, MESSAGE };

/* The arguments that lie in memory, each with the register that points to it. */
/* clang-format off */
static const struct {
    uint16_t call, pointer, kind;
} IN_MEMORY[] = {
    {SYS_open, DI, PATH}, {SYS_creat, DI, PATH}, {SYS_access, DI, PATH}, {SYS_stat, DI, PATH},
    {SYS_lstat, DI, PATH}, {SYS_statfs, DI, PATH}, {SYS_truncate, DI, PATH}, {SYS_unlink, DI, PATH},
    {SYS_mkdir, DI, PATH}, {SYS_rmdir, DI, PATH}, {SYS_chdir, DI, PATH}, {SYS_chmod, DI, PATH},
    {SYS_chown, DI, PATH}, {SYS_readlink, DI, PATH}, {SYS_rename, DI, PATH}, {SYS_link, DI, PATH},
    {SYS_symlink, DI, PATH}, {SYS_openat, SI, PATH}, {SYS_faccessat, SI, PATH},
    {SYS_faccessat2, SI, PATH}, {SYS_newfstatat, SI, PATH}, {SYS_statx, SI, PATH},
    {SYS_unlinkat, SI, PATH}, {SYS_mkdirat, SI, PATH}, {SYS_fchmodat, SI, PATH},
    {SYS_readlinkat, SI, PATH}, {SYS_utimensat, SI, PATH}, {SYS_renameat, SI, PATH},
    {SYS_renameat2, SI, PATH}, {SYS_linkat, SI, PATH}, {SYS_rename, SI, PATH}, {SYS_link, SI, PATH},
    {SYS_symlink, SI, PATH}, {SYS_renameat, R10, PATH}, {SYS_renameat2, R10, PATH},
    {SYS_linkat, R10, PATH}, {SYS_nanosleep, DI, TIMEOUT}, {SYS_clock_nanosleep, DX, TIMEOUT},
    {SYS_ppoll, DX, TIMEOUT}, {SYS_select, R8, TIMEOUT}, {SYS_pselect6, R8, TIMEOUT},
    {SYS_rt_sigtimedwait, DX, TIMEOUT}, {SYS_readv, SI, BUFFERS}, {SYS_writev, SI, BUFFERS},
    {SYS_preadv, SI, BUFFERS}, {SYS_pwritev, SI, BUFFERS}, {SYS_preadv2, SI, BUFFERS},
    {SYS_pwritev2, SI, BUFFERS}, {SYS_sendmsg, SI, MESSAGE}, {SYS_recvmsg, SI, MESSAGE},
    {SYS_futex, R10, TIMEOUT}, {SYS_semtimedop, R10, TIMEOUT}, {SYS_epoll_pwait2, R10, TIMEOUT},
    {SYS_mq_timedsend, R8, TIMEOUT}, {SYS_mq_timedreceive, R8, TIMEOUT}, {SYS_setitimer, SI, TIMER},
    {SYS_timer_settime, DX, TIMER}, {SYS_timerfd_settime, DX, TIMER},
};
/* clang-format on */

static uint64_t argument_registers(void) {
    static const uint8_t ORDER[] = {DI, SI, DX, R10, R8, R9};
    const uint64_t call = target_registers[AX];
    uint64_t numbers = 1 << AX;
    for (unsigned i = 0; call < sizeof ARGUMENTS && i < ARGUMENTS[call]; i++) {
        numbers |= (uint64_t)1 << ORDER[i];
    }
    return numbers;
}

typedef void visitor(uint32_t index, uint64_t address, unsigned size);

static void visit_words(visitor *visit, uint32_t index, uint64_t start, uint64_t count) {
    for (uint64_t at = start; start && count-- && is_readable(at) && is_readable(at + 7); at += 8) {
        visit(index, at, sizeof(uint64_t));
    }
}

static void visit_path(visitor *visit, uint32_t index, uint64_t at) {
    for (; is_readable(at) && *(const uint8_t *)at; at++) {
        visit(index, at, 1);
    }
}

/* The kernel walks a path and a list of buffers, and reads how long to wait. */
static void visit_memory(visitor *visit, uint32_t index) {
    for (size_t i = 0; i < sizeof IN_MEMORY / sizeof *IN_MEMORY; i++) {
        const uint64_t start = target_registers[IN_MEMORY[i].pointer];
        const struct msghdr *message = (const struct msghdr *)start;
        if (IN_MEMORY[i].call != target_registers[AX] ||
            (IN_MEMORY[i].call == SYS_futex && !is_sleep_on_futex())) {
            continue;
        }
        if (IN_MEMORY[i].kind == PATH) {
            visit_path(visit, index, start);
        } else if (IN_MEMORY[i].kind == TIMEOUT) {
            visit_words(visit, index, start, 2);
        } else if (IN_MEMORY[i].kind == TIMER) {
            visit_words(visit, index, start, 4);
        } else if (IN_MEMORY[i].kind == BUFFERS) {
            visit_words(visit, index, start, 2 * (uint64_t)(uint16_t)target_registers[DX]);
        } else if (is_readable(start) && is_readable(start + sizeof *message - 1)) {
            visit_words(visit, index, (uint64_t)message->msg_iov, 2 * message->msg_iovlen);
        }
    }
}

static void record_value(uint32_t index, uint64_t address, unsigned size) {
    recorder_access(&self, index, little_endian((const uint8_t *)address, size));
}

static void report_if_tainted(uint32_t index, uint64_t address, unsigned size) {
    if (load_taint(address, size)) {
        report(NOTE_ADDRESS, index);
    }
}

void report_tainted_arguments(uint32_t index) {
    for (uint64_t left = argument_registers(); left; left &= left - 1) {
        if (tainted_registers.bytes[__builtin_ctzll(left)]) {
            report(NOTE_ADDRESS, index);
        }
    }
    visit_memory(report_if_tainted, index);
}

void record_system_call(uint32_t index) {
    for (uint64_t left = argument_registers(); left; left &= left - 1) {
        recorder_access(&self, index, target_registers[__builtin_ctzll(left)]);
    }
    visit_memory(record_value, index);
}
