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
};

uint64_t argument_registers(void) {
    static const uint8_t ORDER[] = {DI, SI, DX, R10, R8, R9};
    const uint64_t call = target_registers[AX];
    uint64_t numbers = 1 << AX;
    for (unsigned i = 0; call < sizeof ARGUMENTS && i < ARGUMENTS[call]; i++) {
        numbers |= (uint64_t)1 << ORDER[i];
    }
    return numbers;
}

/* How long to sleep or wait lies in memory. Returns its address, or 0. */
static uint64_t timeout_address(void) {
    switch (target_registers[AX]) {
    case SYS_nanosleep:
        return target_registers[DI];
    case SYS_clock_nanosleep:
    case SYS_ppoll:
        return target_registers[DX];
    case SYS_select:
    case SYS_pselect6:
        return target_registers[R8];
    default:
        return 0;
    }
}

static void record_words(uint32_t index, uint64_t start, uint64_t count) {
    for (uint64_t at = start; start && count-- && is_readable(at) && is_readable(at + 7); at += 8) {
        recorder_access(&self, index, *(const uint64_t *)at);
    }
}

static void record_path(uint32_t index, uint64_t at) {
    for (; is_readable(at) && *(const uint8_t *)at; at++) {
        recorder_access(&self, index, *(const uint8_t *)at);
    }
}

/* The kernel walks a path, and a list of buffers. */
static void record_what_is_walked(uint32_t index) {
    const uint64_t second = target_registers[SI];
    const struct msghdr *message = (const struct msghdr *)second;
    switch (target_registers[AX]) {
    case SYS_open:
    case SYS_access:
    case SYS_stat:
        record_path(index, target_registers[DI]);
        break;
    case SYS_openat:
    case SYS_faccessat:
    case SYS_newfstatat:
    case SYS_statx:
        record_path(index, second);
        break;
    case SYS_readv:
    case SYS_writev:
    case SYS_preadv:
    case SYS_pwritev:
        record_words(index, second, 2 * (uint64_t)(uint16_t)target_registers[DX]);
        break;
    case SYS_sendmsg:
    case SYS_recvmsg:
        if (is_readable(second) && is_readable(second + sizeof *message - 1)) {
            record_words(index, (uint64_t)message->msg_iov, 2 * message->msg_iovlen);
        }
        break;
    default:
        break;
    }
}

void record_system_call(uint32_t index) {
    for (uint64_t left = argument_registers(); left; left &= left - 1) {
        recorder_access(&self, index, target_registers[__builtin_ctzll(left)]);
    }
    record_words(index, timeout_address(), 2);
    record_what_is_walked(index);
}
