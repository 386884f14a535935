/* Vectors of LANES 64-bit lanes. A translation unit defines LANES before it includes anything, and
 * the header of an instruction set defines LANES_TARGET. lanes/lanes.h lists what else it must. */
#ifndef EDLAB_VECTOR_H
#define EDLAB_VECTOR_H

#include "words.h"

#define LANES_INLINE   INLINE LANES_TARGET
#define LANES_FUNCTION static NOINLINE LANES_TARGET __attribute__((unused))

typedef uint64_t lane;
typedef lane lanes __attribute__((vector_size(8 * LANES), may_alias));

#define lanes_splat(value) ((lanes){0} + (lane)(value))

#endif
