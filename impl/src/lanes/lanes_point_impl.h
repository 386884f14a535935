/* LANES points at once, by the formulas of curve/point_impl.h. All is constant time. */
#ifndef EDLAB_LANES_POINT_IMPL_H
#define EDLAB_LANES_POINT_IMPL_H

#include "../curve/point.h"
#include "lanes_field_impl.h"

/* Extended coordinates, products. */
typedef struct {
    lanes_fe x, y, z, t;
} lanes_point;

/* As point_affine. Loose. */
typedef struct {
    lanes_fe sum, difference, product;
} lanes_affine;

/* As point_cached: Y + X, Y - X and 2 d T, and then 2 Z. Loose. */
typedef struct {
    lanes_affine head;
    lanes_fe z2;
} lanes_cached;

/* One lane of a lanes_point or a lanes_cached in memory, where each lane can have its own. */
#define ROW_WORDS 20
typedef struct __attribute__((may_alias)) {
    lane words[ROW_WORDS];
} lanes_row;

/* The word that holds the limbs from `limbs` on, and the reverse. */
#if LIMBS_PER_WORD == 1
#define row_word(limbs)        ((limbs)[0])
#define row_limbs(limbs, held) ((limbs)[0] = (held))
#else
#define row_word(limbs)        ((limbs)[0] | (limbs)[1] << 32)
#define row_limbs(limbs, held) ((limbs)[0] = (held) & 0xffffffff, (limbs)[1] = (held) >> 32)
#endif

/* `r` and `a` are four field elements, whose lane i is in the row at places[i]. */
LANES_INLINE void lanes_load_rows(void *r, void *const places[LANES]) {
    UNROLL for (size_t i = 0; i < ROW_WORDS; i += 4) {
        lanes words[4];
        lanes_gather(words, places, i * sizeof(lane));
        UNROLL for (size_t j = 0; j < 4; j++) {
            row_limbs((lanes *)r + (i + j) * LIMBS_PER_WORD, words[j]);
        }
    }
}

/* This stores only the first `count` words of each row, a multiple of four. */
LANES_INLINE void lanes_store_rows(void *const places[LANES], const void *a, size_t count) {
    UNROLL for (size_t i = 0; i < count; i += 4) {
        lanes words[4];
        UNROLL for (size_t j = 0; j < 4; j++) {
            words[j] = row_word((const lanes *)a + (i + j) * LIMBS_PER_WORD);
        }
        lanes_scatter(places, i * sizeof(lane), words);
    }
}

/* Stores lane i of p as r[i]. */
LANES_INLINE void lanes_point_store(point r[LANES], const lanes_point *p) {
    void *to[LANES];
    for (int i = 0; i < LANES; i++) {
        to[i] = &r[i];
    }
    lanes_fe_store(to, offsetof(point, xyz.x), &p->x);
    lanes_fe_store(to, offsetof(point, xyz.y), &p->y);
    lanes_fe_store(to, offsetof(point, xyz.z), &p->z);
    lanes_fe_store(to, offsetof(point, t), &p->t);
}

/* Negating (x, y) exchanges y + x with y - x, and changes the sign of d x y, which must be tight.
 * This negates the lanes of the mask. */
LANES_INLINE void lanes_affine_negate(lanes_affine *q, const lanes *mask) {
    EACH_LIMB(i) {
        lanes change = *mask & (q->sum.limb[i] ^ q->difference.limb[i]);
        q->sum.limb[i] ^= change;
        q->difference.limb[i] ^= change;
        q->product.limb[i] = lanes_negate(q->product.limb[i], *mask, TIGHT_BIAS(i));
    }
}

/* Lane i takes the point_affine at from[i], negated if it is in the mask. The sum and difference
 * are tight. They change places while they are still four words each. */
LANES_INLINE void lanes_affine_load(lanes_affine *r, void *const from[LANES], const lanes *mask) {
    lanes sum[4], difference[4];
    lanes_gather(sum, from, offsetof(point_affine, sum));
    lanes_gather(difference, from, offsetof(point_affine, difference));
    UNROLL for (int i = 0; i < 4; i++) {
        lanes change = *mask & (sum[i] ^ difference[i]);
        sum[i] ^= change;
        difference[i] ^= change;
    }
    lanes_fe_unpack(&r->sum, sum);
    lanes_fe_unpack(&r->difference, difference);
    lanes_fe_load(&r->product, from, offsetof(point_affine, product));
    EACH_LIMB(i) {
        r->product.limb[i] = lanes_negate(r->product.limb[i], *mask, TIGHT_BIAS(i));
    }
}

/* (y + x) / 2 plus and minus (y - x) / 2, which must be tight, are y and x. */
LANES_INLINE void lanes_point_from_affine(lanes_point *r, const lanes_affine *q) {
    lanes_fe_add_sub_tight(&r->y, &r->x, &q->sum, &q->difference);
    lanes_fe_set(&r->z, 1);
    lanes_fe_mul_tight(&r->t, &r->x, &r->y);
}

/* p += q. An entry's values are halved, so `z_product`, the D of the formulas, is Z1 Z2 and not
 * twice that: p's own Z if q is affine. It must be a product. The four variables are reused, and
 * each comment says what its line leaves in them. */
LANES_FUNCTION void lanes_point_add_affine(lanes_point *p, const lanes_affine *q,
                                           const lanes_fe *z_product) {
    lanes_fe e, f, g, h;
    lanes_fe_settle(&p->t);
    lanes_fe_add_sub(&h, &e, &p->y, &p->x);  /* Y + X and Y - X */
    lanes_fe_mul(&f, &p->t, &q->product);    /* C */
    lanes_fe_mul(&e, &e, &q->difference);    /* A */
    lanes_fe_mul(&h, &h, &q->sum);           /* B */
    lanes_fe_add_sub(&g, &f, z_product, &f); /* G = D + C and F = D - C */
    lanes_fe_add_sub(&h, &e, &h, &e);        /* H = B + A and E = B - A */
    lanes_fe_mul(&p->z, &f, &g);
    lanes_fe_mul(&p->x, &e, &f);
    lanes_fe_mul(&p->y, &g, &h);
    lanes_fe_mul(&p->t, &e, &h);
}

/* The product 2 d T is tight. */
LANES_FUNCTION void lanes_point_cache(lanes_cached *r, lanes_point *p, const lanes_fe *two_d) {
    lanes_fe_settle(&p->t);
    lanes_fe_mul_tight(&r->head.product, &p->t, two_d);
    lanes_fe_add_sub(&r->head.sum, &r->head.difference, &p->y, &p->x);
    EACH_LIMB(i) {
        r->z2.limb[i] = p->z.limb[i] + p->z.limb[i];
    }
    lanes_fe_settle(&r->z2);
}

/* p += q. Here the values of q are not halved, so D is 2 Z1 Z2. */
LANES_FUNCTION void lanes_point_add_cached(lanes_point *p, const lanes_cached *q) {
    lanes_fe_settle(&p->z);
    lanes_fe_mul(&p->z, &p->z, &q->z2);
    lanes_point_add_affine(p, &q->head, &p->z);
}

/* p = [2]p. A doubling does not read T, so unless `with_t` it is left wrong. E and F each combine
 * three squares, so the four letters are formed from the squares' columns, and then carried. */
LANES_FUNCTION void lanes_point_double(lanes_point *p, bool with_t) {
    lanes_fe e, f, g, h;
    EACH_LIMB(i) {
        e.limb[i] = p->x.limb[i] + p->y.limb[i];
    }
    lanes_fe_settle(&p->y);
    lanes_fe_settle(&p->x);
    lanes_fe_settle(&p->z);
    lanes_fe_settle(&e);
    lanes_fe_square_columns(&h, &p->y);
    lanes_fe_square_columns(&g, &p->x);
    lanes_fe_square_columns(&f, &p->z);
    lanes_fe_square_columns(&e, &e);
    EACH_LIMB(i) {
        lanes xx = g.limb[i], yy = h.limb[i];
        h.limb[i] = yy + xx;
        g.limb[i] = yy - xx;
        f.limb[i] += f.limb[i] + COLUMN_BIAS(i) - g.limb[i];
        e.limb[i] += COLUMN_BIAS(i) - h.limb[i];
        g.limb[i] += COLUMN_BIAS(i);
    }
    lanes_fe_carry(&g, &g);
    lanes_fe_carry(&h, &h);
    lanes_fe_carry(&f, &f);
    lanes_fe_carry(&e, &e);
    lanes_fe_mul(&p->y, &g, &h);
    lanes_fe_mul(&p->x, &e, &f);
    lanes_fe_mul(&p->z, &f, &g);
    if (with_t) {
        lanes_fe_mul(&p->t, &e, &h);
    }
}

#endif
