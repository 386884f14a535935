/* A target may log the time, or how long it took, and two of its runs would then never be alike.
 * So its clocks start from the real ones, and move on by a step at each reading.
 *
 * A target that has started a thread gets the real time, since it may wait for a deadline. */
#define _GNU_SOURCE
#include "operation.h"
#include "tasks.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#ifdef __LP64__ /* Elsewhere the kernel has two kinds of `timespec`. */

enum { CLOCKS = CLOCK_BOOTTIME + 1, STEP = 1000003, MICROSECOND = 1000, SECOND = 1000000000 };

static int64_t starts[CLOCKS], elapsed;

__attribute__((constructor)) AS_RUNTIME static void start_clocks(void) {
    for (int id = 0; id < CLOCKS; id++) {
        struct timespec now = {0};
        syscall(SYS_clock_gettime, id, &now);
        starts[id] = now.tv_sec * SECOND + now.tv_nsec;
    }
}

/* It is 0, but has the taint that the search for gates gives to the kernel's time. */
AS_RUNTIME static int64_t mark_of_time(void) {
    static const volatile int64_t nothing;
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    return now.tv_nsec & nothing;
}

SUPPLIED int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    if (edlab_ct_is_alone() && (unsigned)clock_id < CLOCKS && starts[clock_id]) {
        const int64_t now = starts[clock_id] + (elapsed += STEP);
        *tp = (struct timespec){now / SECOND, now % SECOND};
    } else if (syscall(SYS_clock_gettime, clock_id, tp)) {
        return -1;
    }
    tp->tv_sec += mark_of_time(), tp->tv_nsec += mark_of_time();
    return 0;
}

SUPPLIED int gettimeofday(struct timeval *tv, void *tz) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    *tv = (struct timeval){now.tv_sec, now.tv_nsec / MICROSECOND};
    return tz ? (int)syscall(SYS_gettimeofday, NULL, tz) : 0;
}

SUPPLIED time_t time(time_t *timer) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return timer ? *timer = now.tv_sec : now.tv_sec;
}

SUPPLIED clock_t clock(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * CLOCKS_PER_SEC + now.tv_nsec / MICROSECOND;
}

#endif
