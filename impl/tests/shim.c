/* Gives the Python tests one set of names for the internals of whichever backend is under test.
 * With SHIM_ADX, they are those over the ADX field, whose products are all inline. */
#ifdef SHIM_ADX
#define X86_BACKEND(name) shim_##name
#include "x86/field_64_impl.h"
#endif
#include "curve/comb.h"
#include "curve/window.h"
#include "protocol/dispatch.h"

const int shim_field = FIELD;

#define UNARY(name, output, input)                                                                 \
    void shim_##name(void *r, const void *a) {                                                     \
        name((output *)r, (const input *)a);                                                       \
    }
#define BINARY(name, type)                                                                         \
    void shim_##name(void *r, const void *a, const void *b) {                                      \
        name((type *)r, (const type *)a, (const type *)b);                                         \
    }

UNARY(fe_carry, fe, fe)
UNARY(fe_square, fe, fe)
UNARY(fe_negate, fe, fe)
UNARY(fe_invert, fe, fe)
UNARY(fe_from_bytes, fe, uint8_t)
UNARY(fe_to_bytes, uint8_t, fe)
BINARY(fe_add, fe)
BINARY(fe_sub, fe)
BINARY(fe_sub_loose, fe)
BINARY(fe_mul, fe)
UNARY(point_double, point, point)
UNARY(point_encode, uint8_t, point)
BINARY(point_add, point)

void shim_fe_pow_p58(fe *r, const fe *a) {
    fe_pow_p58(r, a, 1);
}

bool shim_point_decode(point *r, const uint8_t bytes[32]) {
    return point_decode(r, bytes);
}

bool shim_point_has_small_order(point *p) {
    return point_has_small_order(p);
}

void shim_double_mul(point *p, const scalar *s, const scalar *h) {
    window_double_mul_vartime(p, s, h);
}

#if !VERIFY_ONLY
void shim_mul_base(uint8_t encoding[32], const scalar *k) {
    dispatch_mul_base(encoding, k);
}
#endif
