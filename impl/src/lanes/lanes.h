/* All that the code in this folder knows about the instruction set, whose header supplies:
 *
 *   lanes_mul(a, b)                  the products of the low 32 bits of each lane
 *   LANES_PIN(a)                     a value barrier, at which the compiler must finish a
 *   lanes_gather(r, from, offset)    r[0] to r[3] take, in lane i, the four words at `offset` bytes
 *                                    into from[i], which need not be aligned
 *   lanes_scatter(to, offset, a)     the reverse
 *   lanes_windows(r, k, at, width)   lane i takes width + 1 bits or more of k, from at + i width up
 *   lanes_reverse_bytes(a)           within each lane
 *
 * and with four lanes:
 *
 *   lanes_pick(a, i, j, k, l)        those lanes of a, in that order
 *   lanes_swap_neighbours(a)         lanes_pick(a, 1, 0, 3, 2), by a faster instruction
 *   lanes_replace_last(a, b)         three lanes of a, and the last of b
 *   lanes_weigh_upper_half(a)        the lanes of a times 0, 0, 2 and 1
 *   lanes_comb_scan(r, table, index) reads every entry of a comb's table, and keeps one by masks
 *   lanes_clear_registers()          after work on secrets */
#ifndef EDLAB_LANES_H
#define EDLAB_LANES_H

#include "../base/config.h"

#if HAVE_NEON
#include "../arm/lanes.h"
#else
#include "../x86/lanes.h"
#endif

/* scalar_signed_window in each lane, whose bits start with the one before the window. It gives the
 * sizes of the digits, and a mask of those that are negative. */
LANES_INLINE void lanes_signed_window(lanes *size, lanes *negative, const lanes *bits, int width) {
    *negative = 0 - (*bits >> width & 1);
    *size = (((*bits ^ *negative) & (((lane)1 << width) - 1)) + 1) >> 1;
}

#endif
