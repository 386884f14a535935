/* A vector field, with each function compiled alone. The flags give LANES and the backend. */
#ifdef __x86_64__
#define X86_BACKEND(name) edlab_lanes_##name
#endif
#include "lanes/lanes_field_impl.h"

LANES_TARGET void alone_mul(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    lanes_fe_mul(r, a, b);
}

LANES_TARGET void alone_square(lanes_fe *r, const lanes_fe *a) {
    lanes_fe_square(r, a);
}

LANES_TARGET void alone_add(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    lanes_fe difference;
    lanes_fe_add_sub(r, &difference, a, b);
}

LANES_TARGET void alone_sub(lanes_fe *r, const lanes_fe *a, const lanes_fe *b) {
    lanes_fe sum;
    lanes_fe_add_sub(&sum, r, a, b);
}

LANES_TARGET void alone_carry(lanes_fe *r, const lanes_fe *a) {
    lanes_fe_carry(r, a);
}

LANES_TARGET void alone_pack(lanes words[4], const lanes_fe *a) {
    lanes_fe_pack(words, a);
}

LANES_TARGET void alone_unpack(lanes_fe *r, const lanes words[4]) {
    lanes_fe_unpack(r, words);
}
