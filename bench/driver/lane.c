#include "lane.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIELD_ARGUMENTS = 6, LANE_ARGUMENTS = 7, ONE_BAD_IN = 64, SIFTED_GROUP = 8 };

static const struct {
    const char *name, *run, *set_key;
} operations[OPERATIONS] = {
    [KEYGEN] = {"keygen", "bench_keygen", NULL},
    [SIGN] = {"sign", "bench_sign", "bench_load"},
    [VERIFY] = {"verify", "bench_verify", NULL},
    [VERIFY_PREPARED] = {"verify-prepared", "bench_verify_prepared", "bench_prepare"},
    [BATCH] = {"batch", "bench_batch", NULL},
    [BATCH_BAD] = {"batch-bad", "bench_batch_each", NULL},
};

static int log_file;

static void require(bool condition, const char *problem) {
    if (!condition) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

void lane_log(const bench_lane *lane, const char *word, uint64_t number) {
    require(dprintf(log_file, "%s %zu %" PRIu64 "\n", word, lane->number, number) > 0,
            "cannot write the log");
}

static void enter(const bench_lane *lane, size_t first) {
    lane_log(lane, "enter", first);
    alarm(lane->seconds);
}

static void *open_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library != NULL, library ? "" : dlerror());
    return library;
}

static size_t number(const char *text) {
    return strtoull(text, NULL, 10);
}

static bench_lane open_lane(size_t index, char **arguments) {
    bench_lane lane = {
        .number = index,
        .size = number(arguments[2]),
        .warm = number(arguments[3]),
        .count = number(arguments[4]),
        .seconds = (unsigned)number(arguments[5]),
        .gap = number(arguments[6]),
    };
    while (strcmp(arguments[1], operations[lane.operation].name) != 0) {
        require(lane.operation + 1 < OPERATIONS, "unknown operation");
        lane.operation++;
    }
    require(lane.size && lane.count && lane.count % lane.size == 0, "a turn is whole calls");
    enter(&lane, 0);
    void *library = open_library(arguments[0]);
    const char *set_key = operations[lane.operation].set_key;
    lane.run = (bench_function *)dlsym(library, operations[lane.operation].run);
    if (lane.operation == BATCH_BAD && !lane.run) {
        lane.singly = (bench_function *)dlsym(library, operations[VERIFY].run);
        lane.run = lane.singly ? (bench_function *)dlsym(library, operations[BATCH].run) : NULL;
    }
    lane.set_key = set_key ? (bench_function *)dlsym(library, set_key) : NULL;
    lane.collect = (void (*)(void))dlsym(library, "bench_collect");
    lane.expect_steady_load = (void (*)(int))dlsym(library, "bench_expect_steady_load");
    return lane;
}

static void open_pool(bench_field *field, const char *path) {
    struct stat status;
    const int file = open(path, O_RDWR);
    require(file >= 0 && fstat(file, &status) == 0, "cannot open the pool");
    field->pool_size = (size_t)status.st_size / sizeof(bench_case);
    field->pool = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(field->pool != MAP_FAILED, "cannot map the pool");
    close(file);
}

bench_field field_open(int argc, char **argv) {
    require(argc > FIELD_ARGUMENTS && (argc - FIELD_ARGUMENTS) % LANE_ARGUMENTS == 0,
            "wrong number of arguments");
    log_file = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(log_file >= 0, "cannot create the log");
    bench_field field = {
        .seed = number(argv[4]),
        .rounds = number(argv[5]),
        .lane_count = (size_t)(argc - FIELD_ARGUMENTS) / LANE_ARGUMENTS,
        .stride = 1,
    };
    open_pool(&field, argv[2]);
    field.lanes = calloc(field.lane_count, sizeof *field.lanes);
    require(field.lanes != NULL, "out of memory");
    for (size_t i = 0; i < field.lane_count; i++) {
        field.lanes[i] = open_lane(i, argv + FIELD_ARGUMENTS + i * LANE_ARGUMENTS);
        const size_t turn = field.lanes[i].warm + field.lanes[i].count;
        field.stride = turn > field.stride ? turn : field.stride;
    }
    require(field.stride <= field.pool_size, "the pool is too small");
    field.referee = (bench_function *)dlsym(open_library(argv[3]), "bench_verify");
    field.work = calloc(field.stride, sizeof *field.work);
    require(field.work != NULL, "out of memory");
    return field;
}

void field_close(const bench_field *field) {
    lane_log(field->lanes, "end", 0);
    _exit(EXIT_SUCCESS);
}

/* Exactly one case in 64 is bad. The places are irregular, and change from round to round. */
static void spoil(const bench_field *field, size_t count, size_t first) {
    unsigned short state[3] = {(unsigned short)field->seed, (unsigned short)first, 1};
    for (size_t i = 0, left = (count + ONE_BAD_IN - 1) / ONE_BAD_IN; i < count; i++) {
        const bool is_bad = (size_t)nrand48(state) % (count - i) < left;
        left -= is_bad;
        field->work[i].message[1] ^= is_bad;
        field->work[i].verdict = is_bad; /* Wrong, until the contender writes it. */
    }
}

bool lane_begin(const bench_field *field, bench_lane *lane, size_t first) {
    if (lane->is_out) {
        return false;
    }
    enter(lane, first);
    for (size_t i = 0; i < lane->warm + lane->count; i++) {
        bench_case *item = &field->work[i];
        *item = field->pool[first + i];
        if (lane->operation == KEYGEN) {
            memset(item->public_key, 0, sizeof item->public_key);
        }
        if (lane->operation <= SIGN) {
            memset(item->signature, 0, sizeof item->signature);
        }
    }
    if (lane->operation == BATCH_BAD) {
        spoil(field, lane->warm + lane->count, first);
    }
    if (lane->collect) {
        lane->collect();
    }
    if (lane->expect_steady_load) {
        lane->expect_steady_load(lane->gap == 0);
    }
    bench_case key = field->pool[first];
    const ptrdiff_t ready = !lane->run      ? BENCH_UNSUPPORTED
                            : lane->set_key ? lane->set_key(&key, 1)
                                            : 1;
    return ready == 1 || lane_judge(field, lane, first, ready);
}

/* A verdict on each case from a batch that gives only one on all, as its user would get them: in
 * small groups, and singly within a group that fails. With one bad case in 64, groups of eight cost
 * least, and less than verifying every case singly. */
static ptrdiff_t sift(const bench_lane *lane, bench_case *cases, size_t count) {
    for (size_t start = 0; start < count; start += SIFTED_GROUP) {
        const size_t size = count - start < SIFTED_GROUP ? count - start : SIFTED_GROUP;
        const bool all = lane->run(cases + start, size) == (ptrdiff_t)size;
        for (size_t i = start; i < start + size; i++) {
            cases[i].verdict = all || lane->singly(&cases[i], 1) == 1;
        }
    }
    return (ptrdiff_t)count;
}

ptrdiff_t lane_run(const bench_lane *lane, bench_case *cases, size_t count) {
    for (size_t start = 0; start < count; start += lane->size) {
        const size_t size = count - start < lane->size ? count - start : lane->size;
        const ptrdiff_t done =
            lane->singly ? sift(lane, cases + start, size) : lane->run(cases + start, size);
        if (done != (ptrdiff_t)size) {
            return done == BENCH_UNSUPPORTED ? done : (ptrdiff_t)start + done;
        }
    }
    return (ptrdiff_t)count;
}

static bool is_right(const bench_field *field, const bench_lane *lane, const bench_case *result,
                     const bench_case *expected) {
    if (lane->operation == KEYGEN) {
        return memcmp(result->public_key, expected->public_key, sizeof result->public_key) == 0;
    }
    if (lane->operation == BATCH_BAD) {
        return result->verdict == (result->message[1] == expected->message[1]);
    }
    if (memcmp(result->signature, expected->signature, sizeof result->signature) == 0) {
        return true;
    }
    bench_case claim = *expected;
    memcpy(claim.signature, result->signature, sizeof claim.signature);
    return field->referee(&claim, 1) == 1;
}

bool lane_judge(const bench_field *field, bench_lane *lane, size_t first, ptrdiff_t done) {
    size_t right = 0;
    while ((ptrdiff_t)right < done &&
           is_right(field, lane, &field->work[right], &field->pool[first + right])) {
        right++;
    }
    if (right < lane->warm + lane->count) {
        lane_log(lane, done == BENCH_UNSUPPORTED ? "unsupported" : "wrong", first + right);
        lane->is_out = true;
    }
    return !lane->is_out;
}
