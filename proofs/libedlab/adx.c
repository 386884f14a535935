/* The ADX field, which the library inlines, with each function compiled alone. */
#define X86_BACKEND(name) edlab_adx_##name
#include "x86/field_64_impl.h"

#define UNARY(name)                                                                                \
    void alone_##name(fe *r, const fe *a) {                                                        \
        name(r, a);                                                                                \
    }
#define BINARY(name)                                                                               \
    void alone_##name(fe *r, const fe *a, const fe *b) {                                           \
        name(r, a, b);                                                                             \
    }

BINARY(fe_mul)
UNARY(fe_square)
BINARY(fe_add)
BINARY(fe_sub)
BINARY(fe_sub_loose)
UNARY(fe_carry)
UNARY(fe_pack)
