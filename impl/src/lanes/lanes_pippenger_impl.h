/* Multi-scalar multiplication by Pippenger's bucket method, with one window in each lane.
 *
 * The scalars are cut into signed windows. Within a window, each point is added to the bucket that
 * its digit names, and the sum of [j] bucket_j is taken by running sums. A *pass* does this for
 * LANES neighbouring windows at once; each lane has its own buckets, so lanes never collide. Passes
 * run from the top down, and Horner's rule joins their results. Variable time. */
#ifndef EDLAB_LANES_PIPPENGER_IMPL_H
#define EDLAB_LANES_PIPPENGER_IMPL_H

#include "../curve/operations.h"
#include "lanes_decode_impl.h"

/* Half of the scalars are 128-bit coefficients, so the passes below and above that line have
 * different numbers of points, and are planned apart. Signed digits need one more bit. A *row* is
 * one bit of width in every lane. */
#define LOW_ROWS  ((129 + LANES - 1) / LANES)
#define HIGH_ROWS ((254 + LANES - 1) / LANES - LOW_ROWS)
#define MAX_WIDTH 11

/* A point to be added: the first words of a row, which hold a tight lanes_affine. */
#define ADDEND_WORDS 16
typedef struct __attribute__((may_alias)) {
    lane words[ADDEND_WORDS];
} addend_row;

typedef struct {
    const batch_term *terms;
    const addend_row *points;
    size_t count;
    lanes_row *buckets; /* bucket j of lane i is at j * LANES + i; bucket 0 takes the zero digits */
} bucket_job;

/* Lane i goes to points[i]. The lanes from `count` on overwrite points[count]. */
LANES_FUNCTION void store_addends(addend_row *points, size_t count, const lanes_cached *addends) {
    void *places[LANES];
    for (size_t i = 0; i < LANES; i++) {
        places[i] = &points[i < count ? i : count];
    }
    lanes_store_rows(places, addends, ADDEND_WORDS);
}

/* Whether every term's encoding is a point. If so, `points` holds them, and then B. */
LANES_FUNCTION bool decode_addends(addend_row *points, const batch_term *terms, size_t count) {
    lanes_cached addends = {0};
    for (size_t done = 0; done < count; done += CHAINS * LANES) {
        const int chains = count - done > LANES ? CHAINS : 1;
        const uint8_t *encodings[CHAINS * LANES];
        lanes_decoded decoded[CHAINS];
        for (size_t i = 0; i < CHAINS * LANES; i++) {
            encodings[i] = terms[done + i < count ? done + i : done].encoding;
        }
        if (lanes_decode(decoded, encodings, chains) != 0) {
            return false;
        }
        for (size_t c = 0, first = done; c < (size_t)chains; c++, first += LANES) {
            lanes_affine_from_decoded(&addends.head, &decoded[c]);
            store_addends(points + first, count - first, &addends);
        }
    }
    lanes_fe_splat(&addends.head.sum, &base_multiples[0].sum);
    lanes_fe_splat(&addends.head.difference, &base_multiples[0].difference);
    lanes_fe_splat(&addends.head.product, &base_multiples[0].product);
    store_addends(points + count, 0, &addends);
    return true;
}

/* Adds a point to one bucket in each lane, by the digits of k from bit `position` up. */
LANES_INLINE void add_to_buckets_vartime(lanes_row *buckets, const addend_row *q, const scalar *k,
                                         int position, int width) {
    void *places[LANES];
    lanes bits, size, negative;
    lanes_affine addend;
    lanes_point sum;
    lanes_windows(&bits, k, position - 1, width);
    lanes_signed_window(&size, &negative, &bits, width);
    UNROLL for (size_t i = 0; i < LANES; i++) {
        places[i] = &buckets[(size_t)size[i] * LANES + i];
    }
    UNROLL for (int i = 0; i < 15; i++) {
        row_limbs((lanes *)&addend + i * LIMBS_PER_WORD, lanes_splat(q->words[i]));
    }
    lanes_affine_negate(&addend, &negative);
    lanes_load_rows(&sum, places);
    lanes_point_add_affine(&sum, &addend, &sum.z);
    lanes_store_rows(places, &sum, ROW_WORDS);
}

LANES_FUNCTION void fill_buckets_vartime(const bucket_job *job, int position, int width) {
    const lanes_row identity = {.words = {[5] = 1, [10] = 1}}; /* the lowest limbs of Y and Z */
    for (int i = 0; i < ((1 << (width - 1)) + 1) * LANES; i++) {
        job->buckets[i] = identity;
    }
    for (size_t i = 0; i < job->count; i++) {
        const scalar *k = &job->terms[i].k;
        if (words_length_vartime(k->limb, WORDS) >= position) {
            add_to_buckets_vartime(job->buckets, &job->points[i], k, position, width);
        }
    }
}

/* windows[i] = the sum of [j] bucket_j in lane i. From the top down, `running` is the sum of the
 * buckets from j up, and `total` adds up every value of it, which counts bucket j exactly j times.
 */
LANES_FUNCTION void sum_buckets(point windows[LANES], lanes_row *buckets, int width) {
    lanes_fe two_d;
    lanes_point running, total, next;
    lanes_cached addend;
    lanes_fe_splat(&two_d, &curve_2d);
    for (int top = 1 << (width - 1), j = top; j > 0; j--) {
        void *places[LANES];
        for (int i = 0; i < LANES; i++) {
            places[i] = &buckets[j * LANES + i];
        }
        lanes_load_rows(&next, places);
        if (j == top) {
            total = running = next;
        } else {
            lanes_point_cache(&addend, &next, &two_d);
            lanes_point_add_cached(&running, &addend);
            lanes_point_cache(&addend, &running, &two_d);
            lanes_point_add_cached(&total, &addend);
        }
    }
    lanes_point_store(windows, &total);
}

/* The widest window worth its buckets. In one pass a point costs 8 multiplications, counting its
 * loads, and each of the 2^(w - 1) buckets 18. So n points cost (8 n + 9 * 2^w) / w for each bit of
 * a window of width w, and the window widens while that falls. The result never shrinks as the
 * points grow in number. */
static int widest_window(size_t points) {
    size_t width = 2;
    while (width < MAX_WIDTH &&
           (8 * points + (18u << width)) * width < (8 * points + (9u << width)) * (width + 1)) {
        width++;
    }
    return (int)width;
}

/* sum = [2^(rows LANES)]sum + the multiples that these rows of the scalars give. */
static void add_rows_vartime(point *sum, const bucket_job *job, int lowest, int rows,
                             size_t points) {
    int widest = widest_window(points);
    for (int passes = (rows + widest - 1) / widest; passes > 0; passes--) {
        point windows[LANES];
        int width = rows / passes;
        rows -= width;
        fill_buckets_vartime(job, (lowest + rows) * LANES, width);
        sum_buckets(windows, job->buckets, width);
        for (int i = LANES - 1; i >= 0; i--) {
            point_double_times(sum, width);
            point_add(sum, sum, &windows[i]);
        }
    }
}

size_t BACKEND(pippenger_work_size)(size_t count) {
    size_t buckets = (((size_t)1 << (widest_window(count) - 1)) + 1) * LANES;
    return buckets * sizeof(lanes_row) + (count + 1) * sizeof(addend_row);
}

bool BACKEND(pippenger_check_vartime)(const batch_term *terms, size_t count, void *work) {
    addend_row *points = work;
    if (!decode_addends(points, terms, count)) {
        return false;
    }
    const bucket_job job = {terms, points, count + 1, (lanes_row *)(points + count + 1)};
    point sum;
    point_identity(&sum);
    add_rows_vartime(&sum, &job, LOW_ROWS, HIGH_ROWS, count / 2);
    add_rows_vartime(&sum, &job, 0, LOW_ROWS, count);
    return point_has_small_order(&sum);
}

#endif
