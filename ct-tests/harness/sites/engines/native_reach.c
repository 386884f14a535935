/* Could a read that roams come to a secret, without leaving its block of memory?
 *
 * A block is a run of writable pages, or on the C library's heap what lies between two headers. */
#include "native.h"

#include <sys/syscall.h>

enum { FARTHEST = 1 << 26, WORD = 8, SMALLEST_CHUNK = 32, CHUNK_FLAGS = 15, FOLLOWS_USED = 1 };

uint64_t program_end;

static uint64_t chunk_size(uint64_t header, uint64_t heap_end) {
    const uint64_t size = *(const uint64_t *)header & ~(uint64_t)FOLLOWS_USED;
    return size >= SMALLEST_CHUNK && !(size & CHUNK_FLAGS) && size <= heap_end - header + WORD
               ? size
               : 0;
}

/* A header's size leads to another header, or to the end of the heap. */
static bool is_header(uint64_t address, uint64_t heap_end) {
    if (address < program_end || address >= heap_end || address % 16 != WORD) {
        return false;
    }
    const uint64_t next = address + chunk_size(address, heap_end);
    return next != address && (next >= heap_end || chunk_size(next, heap_end));
}

/* Walk a word at a time, up to the end of the block. True if that comes to `goal`, or without one
 * to a secret. */
static bool comes_to(uint64_t goal, uint64_t start, int64_t stride) {
    const uint64_t heap_end = (uint64_t)system_call(SYS_brk, 0, 0, 0, 0, 0);
    uint64_t at = start & -(uint64_t)WORD;
    for (int left = FARTHEST / WORD; left && !is_header(at, heap_end); left--) {
        if (goal ? goal - at < WORD : load_taint(at, WORD) != 0) {
            return true;
        }
        const uint64_t page = at / PAGE;
        at += (uint64_t)stride;
        if (at / PAGE != page && !is_writable(at)) {
            break;
        }
    }
    return false;
}

bool is_near_secret(uint64_t address) {
    return comes_to(0, address, WORD) || comes_to(0, address, -WORD);
}

bool is_in_one_block(uint64_t one, uint64_t other) {
    return comes_to(other, one, one < other ? WORD : -WORD);
}
