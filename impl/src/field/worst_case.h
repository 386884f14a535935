/* How a checked build carries worst-case bounds, in the layouts of limbs.h.
 *
 * A result that the contract calls only loose is often tight by chance. Here it gains 2p, limb by
 * limb, so that it is never tight. The mark survives copies and selections, and passing it where a
 * tight element is needed fails an assertion whatever its value. So one run of a formula checks it
 * for every input, and for every field, since they share the formulas and the contract. */
#ifndef EDLAB_WORST_CASE_H
#define EDLAB_WORST_CASE_H

#include "limbs.h"

#if defined(EDLAB_CHECKED) && FE_LIMBS != WORDS
/* Whether r was loose. It keeps its value modulo p. */
INLINE bool mark_as_loose(fe *r) {
    bool was_loose = fe_is_loose(r);
    carry_once(r, r->limb);
    for (int i = 0; i < FE_LIMBS; i++) {
        r->limb[i] += 2 * PRIME_LIMB(i);
    }
    return was_loose && !fe_is_tight(r);
}
#endif

#endif
