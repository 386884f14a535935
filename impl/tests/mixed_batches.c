/* Verifies batches that are drawn from the cases on standard input, and compares every verdict.
 *
 * Usage: mixed_batches ROUNDS LARGEST. A case is a key, a signature, eight bytes whose bit p says
 * whether policy p accepts it, a message's length in four bytes, and the message. Every buffer that
 * the library gets touches a page that faults. Two threads share the work, and race to make the
 * first call. It prints the backend, the number of verdicts, and the most stack that was used. */
#define _DEFAULT_SOURCE
#include <edlab/ed25519.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_CASES = 4096, MAX_BATCH = 4400, MAX_SCRATCH = 4 << 20, POLICIES = 64 };
enum { THREADS = 2, STACK = 1 << 20, PAINT = 0xa5 };

typedef struct {
    edlab_batch_item item;
    uint64_t accepted_by;
} known_case;

typedef struct {
    size_t number, verdicts;
    uint64_t state;
    uint8_t *stack, *stack_top, *scratch;
    bool *valid;
    edlab_batch_item *items;
} worker;

static known_case cases[MAX_CASES];
static size_t case_count, rounds, largest;

static void require(bool holds, const char *problem) {
    if (!holds) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

/* `size` bytes that end at a faulting page, or else begin at one. */
static void *fenced(size_t size, bool at_end) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (size / page + 1) * page;
    uint8_t *all = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(all != MAP_FAILED && mprotect(all + page, room, PROT_READ | PROT_WRITE) == 0, "mmap");
    return all + page + (at_end ? room - size : 0);
}

static const uint8_t *fenced_copy(const uint8_t *bytes, size_t size, bool at_end) {
    return size ? memcpy(fenced(size, at_end), bytes, size) : NULL;
}

static void read_cases(void) {
    static uint8_t head[108], message[1 << 13];
    for (; case_count < MAX_CASES && fread(head, sizeof head, 1, stdin) == 1; case_count++) {
        const bool at_end = case_count % 4 != 0;
        uint32_t length;
        memcpy(&cases[case_count].accepted_by, head + 96, 8);
        memcpy(&length, head + 104, 4);
        require(length <= sizeof message && fread(message, 1, length, stdin) == length, "input");
        cases[case_count].item =
            (edlab_batch_item){fenced_copy(head, 32, at_end), fenced_copy(head + 32, 64, at_end),
                               fenced_copy(message, length, at_end), length};
    }
}

static size_t below(worker *w, size_t limit) {
    w->state = w->state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(w->state >> 33) % limit;
}

/* A bad case is mostly one that only just fails: some policy with one more or less flag takes it.
 */
static edlab_batch_item draw_case(worker *w, edlab_policy policy, bool good) {
    const bool any = good || below(w, 3) == 0;
    for (int tries = 0;; tries++) {
        const known_case *c = &cases[below(w, case_count)];
        const bool near = c->accepted_by >> (policy ^ 1u << below(w, 6)) & 1;
        if ((c->accepted_by >> policy & 1) == good && (any || near || tries > 200)) {
            return c->item;
        }
    }
}

static void try_batch(worker *w, edlab_policy policy, const bool *bad, size_t count) {
    edlab_batch_item *items = w->items + MAX_BATCH - count;
    bool *valid = w->valid + MAX_BATCH - count, all = true;
    for (size_t i = 0; i < count; i++) {
        items[i] = draw_case(w, policy, !bad[i]);
        valid[i] = bad[i];
        all &= !bad[i];
    }
    const size_t asked = edlab_batch_scratch_size(count);
    const size_t sizes[] = {asked, asked + below(w, 64), asked - (asked > 0), below(w, asked + 1)};
    const size_t size = sizes[below(w, 4)];
    uint8_t *scratch = below(w, 16) ? w->scratch + MAX_SCRATCH - size : NULL;
    const uint8_t *random = below(w, 2) ? cases[below(w, case_count)].item.public_key : NULL;
    const bool each = below(w, 4) != 0;
    bool right = all == edlab_verify_batch(each ? valid : NULL, count ? items : NULL, count, policy,
                                           random, scratch, size);
    for (size_t i = 0; each && i < count; i++) {
        right &= valid[i] != bad[i];
    }
    if (count > 0) {
        const size_t i = below(w, count);
        right &= bad[i] != edlab_verify_with(items[i].public_key, items[i].signature,
                                             items[i].message, items[i].length, policy);
    }
    if (!right) {
        fprintf(stderr, "policy %u, %zu items, %zu bytes of scratch: ", policy, count, size);
    }
    require(right, "a wrong verdict");
    w->verdicts += each ? count : 1;
}

static void *work(void *argument) {
    static bool bad_of[THREADS][MAX_BATCH];
    worker *w = argument;
    bool *bad = bad_of[w->number];
    w->stack_top = __builtin_frame_address(0);
    /* Every size with one bad signature in every place, and with none. */
    for (size_t count = w->number; count <= largest; count += THREADS) {
        for (size_t place = 0; place <= count; place++) {
            bad[place] = true;
            try_batch(w, (edlab_policy)below(w, place < count ? POLICIES : POLICIES / 2), bad,
                      count);
            bad[place] = false;
        }
    }
    for (size_t round = w->number; round < rounds; round += THREADS) {
        const size_t limit = round % 1000 > 995 ? MAX_BATCH : round % 100 > 97 ? 1200 : 40;
        const size_t count = limit - below(w, limit > 40 ? limit / 2 : limit);
        const size_t odds[] = {2, 8, count, 4 * count}, one_in = odds[below(w, 4)];
        for (size_t i = 0; i < count; i++) {
            bad[i] = below(w, one_in) == 0;
        }
        try_batch(w, (edlab_policy)below(w, limit > 40 ? POLICIES / 2 : POLICIES), bad, count);
    }
    return NULL;
}

int main(int argc, char **argv) {
    static worker workers[THREADS];
    pthread_t threads[THREADS];
    size_t verdicts = 0, deepest = 0;
    require(argc == 3, "usage: mixed_batches ROUNDS LARGEST");
    rounds = strtoul(argv[1], NULL, 10);
    largest = strtoul(argv[2], NULL, 10);
    read_cases();
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (worker){
            .number = i,
            .state = i + 1,
            .stack = memset(fenced(STACK, false), PAINT, STACK),
            .scratch = fenced(MAX_SCRATCH, true),
            .valid = fenced(MAX_BATCH * sizeof(bool), true),
            .items = fenced(MAX_BATCH * sizeof(edlab_batch_item), true),
        };
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_attr_t attributes;
        require(pthread_attr_init(&attributes) == 0 &&
                    pthread_attr_setstack(&attributes, workers[i].stack, STACK) == 0 &&
                    pthread_create(&threads[i], &attributes, work, &workers[i]) == 0,
                "no thread");
    }
    for (size_t i = 0; i < THREADS; i++) {
        require(pthread_join(threads[i], NULL) == 0, "no thread");
        const uint8_t *lowest = workers[i].stack;
        while (*lowest == PAINT) {
            lowest++;
        }
        const size_t used = (size_t)(workers[i].stack_top - lowest);
        deepest = used > deepest ? used : deepest;
        verdicts += workers[i].verdicts;
    }
    printf("%s %zu %zu\n", edlab_backend(), verdicts, deepest);
    return EXIT_SUCCESS;
}
