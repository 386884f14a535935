#include "tasks.h"

#include "failures.h"
#include "operation.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MICROSECONDS_APART = 1000, QUIET_LOOKS = 20, MOST_LOOKS = 3000 };

/* Each run is a fork, and needs the pages that a target would keep from its children. */
SUPPLIED int madvise(void *addr, size_t len, int advice) {
    if (edlab_ct_fails(madvise, EINVAL, NULL)) {
        return -1;
    }
    return (int)syscall(SYS_madvise, addr, len, advice == MADV_DONTFORK ? MADV_DOFORK : advice);
}

extern __attribute__((weak)) char __libc_single_threaded;
bool edlab_ct_was_alone;

bool edlab_ct_is_alone(void) {
    return edlab_ct_was_alone || (&__libc_single_threaded && __libc_single_threaded);
}

int edlab_ct_count_threads(void) {
    struct stat tasks;
    return stat("/proc/self/task", &tasks) ? 1 : (int)tasks.st_nlink - 2;
}

/* A daemon's parent ends at once, and the harness takes its place. */
static void adopt_orphans(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

__attribute__((section(".preinit_array"), used)) static void (*first)(void) = adopt_orphans;

bool edlab_ct_started_children(void) {
    pid_t ended;
    do {
        ended = waitpid(-1, NULL, WNOHANG | __WALL);
    } while (ended > 0);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    return ended == 0;
}

/* A thread's state follows its name, which is in brackets. */
static int count_busy(void) {
    glob_t paths = {0};
    int count = 0;
    glob("/proc/self/task/*/stat", 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char line[64] = "";
        FILE *file = fopen(paths.gl_pathv[i], "r");
        if (file) {
            const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
            count += name_end && name_end[2] != 'S';
            fclose(file);
        }
    }
    globfree(&paths);
    return count;
}

void edlab_ct_await_threads(void) {
    int quiet = edlab_ct_count_threads() > 1 ? 0 : QUIET_LOOKS;
    for (int left = MOST_LOOKS; left && quiet < QUIET_LOOKS; left--) {
        usleep(MICROSECONDS_APART);
        quiet = count_busy() > 1 ? 0 : quiet + 1;
    }
    const bool has_had_threads = !edlab_ct_is_alone();
    edlab_ct_was_alone = has_had_threads && edlab_ct_count_threads() == 1;
}
