/* Any native target, as a contender. */
#define EDLAB_TARGET_HARNESS
#include "contender.h"
#include "edlab_target.h"

#include <stdlib.h>
#include <sys/mman.h>

static inline ptrdiff_t each(edlab_status (*operation)(bench_case *), bench_case *cases,
                             size_t count) {
    for (size_t i = 0; i < count; i++) {
        const edlab_status status = operation(&cases[i]);
        if (status != EDLAB_OK) {
            return status == EDLAB_UNSUPPORTED ? BENCH_UNSUPPORTED : (ptrdiff_t)i;
        }
    }
    return (ptrdiff_t)count;
}

static edlab_status load(bench_case *item) {
    return edlab_target_load(item->public_key, item->seed);
}

static edlab_status sign(bench_case *item) {
    return edlab_target_sign(item->signature, item->message, sizeof item->message);
}

static edlab_status verify(bench_case *item) {
    return edlab_target_verify(item->public_key, sizeof item->public_key, item->signature,
                               sizeof item->signature, item->message, sizeof item->message);
}

static edlab_status prepare(bench_case *item) {
    return edlab_target_prepare && edlab_target_verify_prepared
               ? edlab_target_prepare(item->public_key)
               : EDLAB_UNSUPPORTED;
}

static edlab_status verify_prepared(bench_case *item) {
    return edlab_target_verify_prepared(item->signature, item->message, sizeof item->message);
}

ptrdiff_t bench_keygen(bench_case *cases, size_t count) {
    return each(load, cases, count);
}

ptrdiff_t bench_load(bench_case *cases, size_t count) {
    return each(load, cases, count);
}

ptrdiff_t bench_sign(bench_case *cases, size_t count) {
    return each(sign, cases, count);
}

ptrdiff_t bench_verify(bench_case *cases, size_t count) {
    return each(verify, cases, count);
}

ptrdiff_t bench_prepare(bench_case *cases, size_t count) {
    return each(prepare, cases, count);
}

ptrdiff_t bench_verify_prepared(bench_case *cases, size_t count) {
    return each(verify_prepared, cases, count);
}

void bench_expect_steady_load(int steady) {
    if (edlab_target_expect_steady_load) {
        edlab_target_expect_steady_load(steady);
    }
}

/* The cases as the seam takes them, and room for a verdict on each. They are mapped apart from the
 * heap, which is measured as the target's. */
static edlab_target_item *items;
static uint8_t *verdicts;

static void list_items(const bench_case *cases, size_t count) {
    static size_t capacity;
    if (count > capacity) {
        items = mmap(NULL, count * (sizeof *items + 1), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (items == MAP_FAILED) {
            abort();
        }
        verdicts = (uint8_t *)(items + count);
        capacity = count;
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = (edlab_target_item){
            .public_key = cases[i].public_key,
            .public_key_length = sizeof cases[i].public_key,
            .signature = cases[i].signature,
            .signature_length = sizeof cases[i].signature,
            .message = cases[i].message,
            .length = sizeof cases[i].message,
        };
        verdicts[i] = cases[i].verdict;
    }
}

static ptrdiff_t all_or_none(edlab_status status, size_t count) {
    if (status == EDLAB_UNSUPPORTED) {
        return BENCH_UNSUPPORTED;
    }
    return status == EDLAB_OK ? (ptrdiff_t)count : 0;
}

ptrdiff_t bench_batch(bench_case *cases, size_t count) {
    list_items(cases, count);
    return all_or_none(edlab_target_batch ? edlab_target_batch(items, count) : EDLAB_UNSUPPORTED,
                       count);
}

ptrdiff_t bench_batch_each(bench_case *cases, size_t count) {
    if (!edlab_target_batch_each) {
        return BENCH_UNSUPPORTED;
    }
    list_items(cases, count);
    const edlab_status status = edlab_target_batch_each(verdicts, items, count);
    for (size_t i = 0; i < count; i++) {
        cases[i].verdict = verdicts[i];
    }
    return all_or_none(status, count);
}
