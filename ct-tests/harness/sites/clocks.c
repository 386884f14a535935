/* A target may log the time, or how long it took, and two of its runs would then never be alike.
 * So its clocks start from the real ones, and move on by a microsecond at each reading. The step
 * grows for a call that keeps on reading, since that is waiting for some time to come.
 *
 * A target that has started a thread gets the real time, since it may wait for a deadline. */
#define _GNU_SOURCE
#include "clocks.h"

#include "operation.h"
#include "tasks.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

bool edlab_ct_has_real_clocks;

#ifdef __LP64__ /* Elsewhere the kernel has two kinds of `timespec`. */

enum { CLOCKS = CLOCK_BOOTTIME + 1, MICROSECOND = 1000, SECOND = 1000000000 };
enum { STEP = 1009, USUAL_READINGS = 16, MOST_DOUBLINGS = 12 };

/* The GNU C library's own, which goes to the vDSO. */
extern __attribute__((weak)) int __gettimeofday(struct timeval *, void *);

static int64_t starts[CLOCKS], elapsed, leapt;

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
    struct timeval now = {0};
    if (__gettimeofday) {
        __gettimeofday(&now, NULL);
    }
    return now.tv_usec & nothing;
}

/* The seconds that seem to pass between two calls. The lab tries this as it does any variable. */
AS_RUNTIME static int64_t leap(void) {
    static int64_t seconds = -1;
    if (seconds < 0) {
        const char *text = getenv("EDLAB_CLOCK_LEAPS");
        seconds = text ? strtol(text, NULL, 0) : 0;
    }
    return seconds;
}

AS_RUNTIME static int64_t next_step(void) {
    static uint32_t call, readings;
    readings = call == edlab_ct_state.calls ? readings + 1 : 0;
    leapt += readings ? 0 : leap();
    call = edlab_ct_state.calls;
    const uint32_t doublings = readings < USUAL_READINGS ? 0 : readings - USUAL_READINGS;
    return (int64_t)STEP << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

AS_RUNTIME static bool is_time_supplied(void) {
    return !edlab_ct_has_real_clocks && edlab_ct_is_alone();
}

SUPPLIED int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    if (is_time_supplied() && (unsigned)clock_id < CLOCKS && starts[clock_id]) {
        const int64_t now = starts[clock_id] + (elapsed += next_step());
        const bool is_of_cpu =
            clock_id == CLOCK_PROCESS_CPUTIME_ID || clock_id == CLOCK_THREAD_CPUTIME_ID;
        *tp = (struct timespec){now / SECOND + (is_of_cpu ? 0 : leapt), now % SECOND};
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

SUPPLIED int timespec_get(struct timespec *ts, int base) {
    return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, ts) ? base : 0;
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

/* All the time is the user's. The counts that no real process has at zero stay at one. */
SUPPLIED int getrusage(int who, struct rusage *usage) {
    if (syscall(SYS_getrusage, who, usage)) {
        return -1;
    }
    if (is_time_supplied()) {
        const clock_t used = who == RUSAGE_CHILDREN ? 0 : clock();
        *usage = (struct rusage){.ru_utime = {used / CLOCKS_PER_SEC, used % CLOCKS_PER_SEC}};
        usage->ru_maxrss = usage->ru_minflt = usage->ru_nvcsw = 1;
    }
    return 0;
}

#endif
