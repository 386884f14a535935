/* A run that the lab has turned from its way may do what the target never would, such as remove a
 * file. So it gets only those system calls that change nothing outside its process. */
#include "native.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

static const uint16_t HARMLESS[] = {
    SYS_arch_prctl, SYS_brk,          SYS_clock_gettime, SYS_clone,          SYS_clone3,
    SYS_close,      SYS_exit,         SYS_exit_group,    SYS_fork,           SYS_fstat,
    SYS_futex,      SYS_getegid,      SYS_geteuid,       SYS_getgid,         SYS_getpid,
    SYS_getppid,    SYS_getrandom,    SYS_gettid,        SYS_getuid,         SYS_lseek,
    SYS_madvise,    SYS_mlock,        SYS_mmap,          SYS_mprotect,       SYS_mremap,
    SYS_munlock,    SYS_munmap,       SYS_newfstatat,    SYS_pipe2,          SYS_pread64,
    SYS_rseq,       SYS_sched_yield,  SYS_rt_sigaction,  SYS_rt_sigprocmask, SYS_set_robust_list,
    SYS_wait4,      SYS_memfd_create, SYS_fchdir,
};

static bool is_harmless(const uint64_t *registers) {
    switch (registers[AX]) {
    case SYS_read: /* The lab's requests come in on 0. No reply comes to what was never sent. */
        return (int)registers[DI] != 0 && has_input((int)registers[DI]);
    case SYS_openat:
        return !(registers[DX] & (O_ACCMODE | O_CREAT | O_TRUNC));
    case SYS_fcntl:
        return registers[SI] == F_GETFL;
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

/* A write seems to succeed, so that the run goes on past a line in a log. */
bool fences_off(void) {
    if (is_harmless(target_registers)) {
        return false;
    }
    target_registers[AX] =
        target_registers[AX] == SYS_write ? target_registers[DX] : (uint64_t)-EPERM;
    return true;
}
