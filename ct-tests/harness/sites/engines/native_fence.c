/* A run that the lab has turned from its way may do what the target never would, such as remove a
 * file. So it gets only those system calls that change nothing outside its process. */
#include "native.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static const uint16_t HARMLESS[] = {
    /* Memory. */
    SYS_brk, SYS_madvise, SYS_memfd_create, SYS_mincore, SYS_mlock, SYS_mlockall, SYS_mmap,
    SYS_mprotect, SYS_mremap, SYS_munlock, SYS_munmap,
    /* Files, which it can only read. */
    SYS_close, SYS_dup, SYS_faccessat, SYS_fchdir, SYS_fstat, SYS_getcwd, SYS_getdents64, SYS_lseek,
    SYS_newfstatat, SYS_pipe2, SYS_pread64, SYS_readlink, SYS_socketpair, SYS_statx,
    /* The process itself. */
    SYS_arch_prctl, SYS_clock_gettime, SYS_clone, SYS_clone3, SYS_exit, SYS_exit_group, SYS_fork,
    SYS_futex, SYS_getcpu, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getpid, SYS_getppid,
    SYS_getrandom, SYS_getrusage, SYS_gettid, SYS_getuid, SYS_rseq, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_sched_getaffinity, SYS_sched_yield, SYS_set_robust_list,
    SYS_sigaltstack, SYS_sysinfo, SYS_times, SYS_uname, SYS_wait4};

static bool is_harmless(const uint64_t *registers) {
    switch (registers[AX]) {
    case SYS_read: /* The lab's requests come in on 0. No reply comes to what was never sent. */
        return (int)registers[DI] != 0 && has_input((int)registers[DI]);
    case SYS_openat:
        return !(registers[DX] & (O_ACCMODE | O_CREAT | O_TRUNC));
    case SYS_fcntl:
        return registers[SI] == F_GETFL || registers[SI] == F_GETFD || registers[SI] == F_SETFD;
    case SYS_prlimit64:
        return !registers[DX];
    case SYS_tgkill:
        return (long)registers[DI] == system_call(SYS_getpid, 0, 0, 0, 0, 0);
    default:
        break;
    }
    for (size_t i = 0; i < sizeof HARMLESS / sizeof *HARMLESS; i++) {
        if (registers[AX] == HARMLESS[i]) {
            return true;
        }
    }
    return false;
}

static long size_of(uint64_t pieces, uint64_t count) {
    long size = 0;
    for (const struct iovec *one = (const void *)pieces; count--; one++) {
        if (!is_readable((uint64_t)one) || !is_readable((uint64_t)(one + 1) - 1)) {
            return -EFAULT;
        }
        size += (long)one->iov_len;
    }
    return size;
}

/* What a log needs seems to succeed, so that the run goes on past it. */
static long pretend(const uint64_t *registers) {
    switch (registers[AX]) {
    case SYS_openat:
        return system_call(SYS_openat, AT_FDCWD, (long)"/dev/null", O_RDWR, 0, 0);
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
        return (long)registers[DX];
    case SYS_writev:
        return registers[DX] > UIO_MAXIOV ? -EINVAL : size_of(registers[SI], registers[DX]);
    case SYS_clock_nanosleep:
    case SYS_fdatasync:
    case SYS_flock:
    case SYS_fsync:
    case SYS_ftruncate:
    case SYS_msync:
    case SYS_nanosleep:
        return 0;
    default:
        return -EPERM;
    }
}

bool fences_off(void) {
    if (!(has_turned || self.buffer->extras & IS_FENCED) || is_harmless(target_registers)) {
        return false;
    }
    target_registers[AX] = (uint64_t)pretend(target_registers);
    return true;
}
