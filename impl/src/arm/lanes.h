/* Four lanes in NEON, for ARMv7 and AArch64: what lanes/lanes.h asks of an instruction set.
 *
 * A register holds half of a vector. The few instructions that C cannot ask for are inline
 * assembly, since <arm_neon.h> would need every file of an ARMv7 build to be compiled for NEON. */
#ifndef EDLAB_ARM_LANES_H
#define EDLAB_ARM_LANES_H

#include "../base/vector.h"
#include "../tables/tables.h"

#ifdef __aarch64__
#define LANES_TARGET
#define SPELT(aarch64, armv7) aarch64
#elif defined(__clang__)
#define LANES_TARGET __attribute__((target("neon,vfp3,vfp3sp,d32"))) /* and all that it implies */
#define SPELT(aarch64, armv7) armv7
#else
#define LANES_TARGET          __attribute__((target("fpu=neon")))
#define SPELT(aarch64, armv7) armv7
#endif

_Static_assert(LANES == 4, "two registers of two lanes");

/* Two lanes, and their low 32 bits, which is what a multiplication reads. */
typedef lane pair __attribute__((vector_size(16), may_alias));
typedef uint32_t narrow_pair __attribute__((vector_size(8)));
typedef lane unaligned_pair __attribute__((vector_size(16), may_alias, aligned(1)));

#define HALF(a, h) (((pair *)&(a))[h])

/* The assembly is volatile to keep its order, which is chosen to fit the registers. */
LANES_INLINE narrow_pair pair_narrow(pair a) {
    narrow_pair r;
    __asm__ volatile(SPELT("xtn %0.2s, %1.2d", "vmovn.i64 %P0, %q1") : "=w"(r) : "w"(a));
    return r;
}

LANES_INLINE narrow_pair pair_scale(narrow_pair a, narrow_pair factor) {
    narrow_pair r;
    __asm__ volatile(SPELT("mul %0.2s, %1.2s, %2.2s", "vmul.i32 %P0, %P1, %P2")
                     : "=w"(r)
                     : "w"(a), "w"(factor));
    return r;
}

/* *sum += a b, or *sum = a b if this is its first term. */
LANES_INLINE void pair_mul_add(pair *sum, narrow_pair a, narrow_pair b, bool is_first) {
    if (is_first) {
        __asm__ volatile(SPELT("umull %0.2d, %1.2s, %2.2s", "vmull.u32 %q0, %P1, %P2")
                         : "=w"(*sum)
                         : "w"(a), "w"(b));
    } else {
        __asm__ volatile(SPELT("umlal %0.2d, %1.2s, %2.2s", "vmlal.u32 %q0, %P1, %P2")
                         : "+w"(*sum)
                         : "w"(a), "w"(b));
    }
}

/* sum += a >> n and r = a << n, for a literal n. gcc would take these apart on ARMv7. */
#define PAIR_ADD_SHIFTED(sum, a, n)                                                                \
    __asm__(SPELT("usra %0.2d, %1.2d, #", "vsra.u64 %q0, %q1, #") #n : "+w"(sum) : "w"(a))
#define PAIR_SHIFT_LEFT(r, a, n)                                                                   \
    __asm__(SPELT("shl %0.2d, %1.2d, #", "vshl.i64 %q0, %q1, #") #n : "=w"(r) : "w"(a))

#define lanes_mul(a, b) (((a) & 0xffffffff) * ((b) & 0xffffffff))
#define LANES_PIN(a)    __asm__ volatile("" : "+m"(a))

#define lanes_pick(a, i, j, k, l) ((lanes){(a)[i], (a)[j], (a)[k], (a)[l]})
#define lanes_swap_neighbours(a)  lanes_pick(a, 1, 0, 3, 2)
#define lanes_replace_last(a, b)  ((lanes){(a)[0], (a)[1], (a)[2], (b)[3]})
#define lanes_weigh_upper_half(a) ((lanes){0, 0, (a)[2], (a)[3]} + (lanes){0, 0, (a)[2], 0})

LANES_INLINE void lanes_gather(lanes r[4], void *const from[LANES], size_t offset) {
    UNROLL for (int h = 0; h < 2; h++) {
        const unaligned_pair *even = (unaligned_pair *)((char *)from[2 * h] + offset);
        const unaligned_pair *odd = (unaligned_pair *)((char *)from[2 * h + 1] + offset);
        UNROLL for (int i = 0; i < 2; i++) {
            const pair first = even[i], second = odd[i];
            HALF(r[2 * i], h) = (pair){first[0], second[0]};
            HALF(r[2 * i + 1], h) = (pair){first[1], second[1]};
        }
    }
}

LANES_INLINE void lanes_scatter(void *const to[LANES], size_t offset, const lanes a[4]) {
    UNROLL for (int h = 0; h < 2; h++) {
        unaligned_pair *even = (unaligned_pair *)((char *)to[2 * h] + offset);
        unaligned_pair *odd = (unaligned_pair *)((char *)to[2 * h + 1] + offset);
        UNROLL for (int i = 0; i < 2; i++) {
            const pair first = HALF(a[2 * i], h), second = HALF(a[2 * i + 1], h);
            even[i] = (pair){first[0], second[0]};
            odd[i] = (pair){first[1], second[1]};
        }
    }
}

LANES_INLINE void lanes_windows(lanes *r, const scalar *k, int at, int width) {
    *r = (lanes){words_window(k->limb, at), words_window(k->limb, at + width),
                 words_window(k->limb, at + 2 * width), words_window(k->limb, at + 3 * width)};
}

#ifdef __aarch64__
LANES_INLINE void lanes_reverse_bytes(lanes *a) {
    UNROLL for (int h = 0; h < 2; h++) {
        __asm__("rev64 %0.16b, %0.16b" : "+w"(HALF(*a, h)));
    }
}
#endif

LANES_INLINE void lanes_comb_scan(point_affine *r, const point_affine *table, word index) {
    typedef uint32_t counter __attribute__((vector_size(16)));
    enum { PAIRS = sizeof *r / sizeof(pair) };
    counter ahead = (counter){0} + (uint32_t)index;
    pair kept[PAIRS] = {{0}};
    UNROLL for (int i = 0; i < COMB_ENTRIES; i++) {
        pair mask;
        __asm__ volatile(SPELT("cmeq %0.4s, %1.4s, #0", "vceq.i32 %q0, %q1, #0")
                         : "=w"(mask)
                         : "w"(ahead));
        UNROLL for (int j = 0; j < PAIRS; j++) {
            __asm__ volatile(SPELT("bit %0.16b, %1.16b, %2.16b", "vbit %q0, %q1, %q2")
                             : "+w"(kept[j])
                             : "w"(((const unaligned_pair *)&table[i])[j]), "w"(mask));
        }
        ahead -= 1;
    }
    UNROLL for (int j = 0; j < PAIRS; j++) {
        ((unaligned_pair *)r)[j] = kept[j];
    }
}

/* The others are restored on return, since a function must preserve them. */
LANES_INLINE void lanes_clear_registers(void) {
#ifdef __aarch64__
    __asm__ volatile(".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "movi v\\n\\().2d, #0\n.endr" ::
                         : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18",
                           "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28",
                           "v29", "v30", "v31", "memory");
#else
    __asm__ volatile(".irp n, 0,1,2,3,8,9,10,11,12,13,14,15\nvmov.i32 q\\n, #0\n.endr" ::
                         : "q0", "q1", "q2", "q3", "q8", "q9", "q10", "q11", "q12", "q13", "q14",
                           "q15", "memory");
#endif
}

#endif
