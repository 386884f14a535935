#define _GNU_SOURCE
#include "search.h"

#include "draws.h"
#include "probe.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the forks, so that it outlives one that crashes. */
typedef struct {
    uint32_t passed;
    bool is_in_trial;
    uint64_t usual;
} progress;

static bool passes(volatile progress *shared, const search_request *request) {
    const search_trial *trial = &request->trials[shared->passed];
    edlab_ct_input.secrets = trial->secrets;
    memcpy(edlab_ct_input.message, trial->head, sizeof trial->head);
    edlab_ct_draws = 0;
    alarm(request->seconds);
    edlab_ct_operate();
    uint64_t digest = 0;
    for (size_t i = 0; i < edlab_ct_probe_count; i++) {
        probe *one = &edlab_ct_probes[i];
        digest = mix_in(mix_in(digest, one->digest), one->hits);
        one->digest = one->hits = 0;
    }
    for (uint32_t i = 0; i < edlab_ct_input.step_count; i++) {
        digest = mix_in(digest, edlab_ct_output[i].status);
    }
    if (shared->passed == 0) {
        shared->usual = digest;
    }
    return digest == shared->usual;
}

static _Noreturn void run_trials(volatile progress *shared, const search_request *request) {
    for (uint32_t i = 0; i < request->per_process && shared->passed < request->count; i++) {
        shared->is_in_trial = true;
        if (!passes(shared, request)) {
            break;
        }
        shared->is_in_trial = false;
        shared->passed++;
    }
    _exit(EXIT_SUCCESS);
}

uint32_t edlab_ct_search(const search_request *request) {
    progress *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        _exit(EXIT_FAILURE);
    }
    while (shared->passed < request->count && !shared->is_in_trial) {
        const pid_t child = fork();
        if (child == 0) {
            run_trials(shared, request);
        }
        if (child < 0 || waitpid(child, NULL, 0) != child) {
            _exit(EXIT_FAILURE);
        }
    }
    const uint32_t passed = shared->passed;
    munmap(shared, sizeof *shared);
    return passed;
}
