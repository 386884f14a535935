/* The group law in extended coordinates, by the formulas for a = -1 of Hisil, Wong, Carter and
 * Dawson, "Twisted Edwards Curves Revisited" (2008).
 *
 * The sum of (x1, y1) and (x2, y2) is
 *
 *     x = (x1 y2 + y1 x2) / (1 + d x1 x2 y1 y2),    y = (y1 y2 + x1 x2) / (1 - d x1 x2 y1 y2).
 *
 * Multiply each numerator and denominator by 2 Z1 Z2, and write x = E / G and y = H / F. With
 *
 *     A = (Y1 - X1)(Y2 - X2),    B = (Y1 + X1)(Y2 + X2),    C = 2 d T1 T2,    D = 2 Z1 Z2,
 *
 * these are E = B - A, H = B + A, G = D + C and F = D - C. Over the common denominator F G, the sum
 * is (X, Y, Z, T) = (E F, G H, F G, E H). Scaling A, B, C and D alike gives the same point.
 *
 * When the two points are equal, the curve's equation turns the denominators into y^2 - x^2 and
 * 2 - (y^2 - x^2). Multiplied by Z^2, that gives E = 2 X Y, H = Y^2 + X^2, G = Y^2 - X^2 and
 * F = 2 Z^2 - G, which need neither T nor d. */
#include "point.h"

void point_identity(point *r) {
    fe_set(&r->xyz.x, 0);
    fe_set(&r->xyz.y, 1);
    fe_set(&r->xyz.z, 1);
    fe_set(&r->t, 0);
}

void point_negate(point *p) {
    fe_negate(&p->xyz.x, &p->xyz.x);
    fe_negate(&p->t, &p->t);
}

void point_cache(point_cached *r, const point *p) {
    fe_mul(&r->product, &p->t, fe_view(&r->product, &curve_2d));
    fe_add(&r->sum, &p->xyz.y, &p->xyz.x);
    fe_sub(&r->difference, &p->xyz.y, &p->xyz.x);
    fe_add(&r->z2, &p->xyz.z, &p->xyz.z);
}

void point_project(point_projective *r, const point_completed *p) {
    fe_mul(&r->y, &p->g, &p->h);
    fe_mul(&r->x, &p->e, &p->f);
    fe_mul(&r->z, &p->f, &p->g);
}

void point_extend(point *r, const point_completed *p) {
    point_project(&r->xyz, p);
    fe_mul(&r->t, &p->e, &p->h);
}

/* H = Y^2 + X^2, G = Y^2 - X^2, E = (X + Y)^2 - H and F = 2 Z^2 - G. */
void point_double_projective(point_completed *r, const point_projective *p) {
    fe xx, yy;
    fe_add(&r->e, &p->x, &p->y);
    fe_square(&yy, &p->y);
    fe_square(&xx, &p->x);
    fe_square(&r->f, &p->z);
    fe_square(&r->e, &r->e);
    fe_add(&r->h, &yy, &xx);
    fe_sub(&r->g, &yy, &xx);
    fe_add(&r->f, &r->f, &r->f);
    fe_sub_loose(&r->f, &r->f, &r->g);
    fe_sub_loose(&r->e, &r->e, &r->h);
}

/* With A = (Y - X) difference, B = (Y + X) sum and C = T product: E = B - A, H = B + A, F = D - C
 * and G = D + C. Negating the second point exchanges sum with difference, and F with G. */
static void add_parts(point_completed *r, const point *p, const fe *sum, const fe *difference,
                      const fe *product, const fe *d, bool subtract) {
    fe a, c;
    fe_sub(&a, &p->xyz.y, &p->xyz.x);
    fe_add(&r->h, &p->xyz.y, &p->xyz.x);
    fe_mul(&a, &a, subtract ? sum : difference);
    fe_mul(&r->h, &r->h, subtract ? difference : sum);
    fe_mul(&c, &p->t, product);
    fe_sub(&r->e, &r->h, &a);
    fe_add(&r->h, &r->h, &a);
    fe_sub(subtract ? &r->g : &r->f, d, &c);
    fe_add(subtract ? &r->f : &r->g, d, &c);
}

void point_add_cached(point_completed *r, const point *p, const point_cached *q, bool subtract) {
    fe d;
    fe_mul(&d, &p->xyz.z, &q->z2);
    add_parts(r, p, &q->sum, &q->difference, &q->product, &d, subtract);
}

void point_add_affine(point_completed *r, const point *p, const point_affine *q, bool subtract) {
    /* add_parts has read its inputs before it writes E, F and G, so those can hold them. */
    add_parts(r, p, fe_view(&r->e, &q->sum), fe_view(&r->f, &q->difference),
              fe_view(&r->g, &q->product), &p->xyz.z, subtract);
}

void point_double(point *r, const point *p) {
    point_completed doubled;
    point_double_projective(&doubled, &p->xyz);
    point_extend(r, &doubled);
}

void point_add(point *r, const point *p, const point *q) {
    point_cached cached;
    point_completed sum;
    point_cache(&cached, q);
    point_add_cached(&sum, p, &cached, false);
    point_extend(r, &sum);
}

void point_double_times(point *p, int count) {
    point_completed doubled;
    point_double_projective(&doubled, &p->xyz);
    for (int i = 1; i < count; i++) {
        point_project(&p->xyz, &doubled);
        point_double_projective(&doubled, &p->xyz);
    }
    point_extend(p, &doubled);
}

void point_to_affine(point_affine *r, const point *p, const fe *scale) {
    point_cached cached;
    point_cache(&cached, p);
    fe_mul(&cached.sum, &cached.sum, scale);
    fe_mul(&cached.difference, &cached.difference, scale);
    fe_mul(&cached.product, &cached.product, scale);
    fe_pack(&r->sum, &cached.sum);
    fe_pack(&r->difference, &cached.difference);
    fe_pack(&r->product, &cached.product);
}

/* These two decide a verification. A fault tends to leave coordinates that are zero, or are no
 * point at all, so neither takes it for granted that p is on the curve. */
bool point_is_identity(const point *p) {
    fe difference;
    fe_sub(&difference, &p->xyz.y, &p->xyz.z);
    word is_one = fe_mask_if_zero(&difference) & ~fe_mask_if_zero(&p->xyz.z);
    return is_one & fe_mask_if_zero(&p->xyz.x) & 1;
}

/* [8]p = 0 exactly if [2]p is one of the four points with x y = 0, for which y^2 - x^2 = 1. */
bool point_has_small_order(point *p) {
    fe *x = &p->xyz.x, *y = &p->xyz.y, *z = &p->xyz.z;
    point_double(p, p);
    fe_square(x, x);
    fe_square(y, y);
    fe_square(z, z);
    fe_sub(y, y, x);
    fe_sub_loose(y, z, y);
    return fe_mask_if_zero(&p->t) & fe_mask_if_zero(y) & ~fe_mask_if_zero(z) & 1;
}
