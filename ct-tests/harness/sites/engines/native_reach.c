/* Could a read that roams come to a secret, in its block of memory or along a linked list?
 *
 * A block is a run of writable pages, or on the C library's heap what lies between two headers. */
#include "native.h"

#include <sys/syscall.h>

enum { MOST_WORDS = 1 << 23, WORD = 8, SMALLEST_CHUNK = 32, CHUNK_FLAGS = 15, FOLLOWS_USED = 1 };
enum { LONGEST_TABLE = 1 << 17, WORDS_POINTED_TO = 8, WORDS_BESIDE = 8, ADDRESS_BITS = 47 };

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
static bool comes_to(uint64_t goal, uint64_t start, int64_t stride, int words) {
    const uint64_t heap_end = (uint64_t)system_call(SYS_brk, 0, 0, 0, 0, 0);
    uint64_t at = start & -(uint64_t)WORD;
    for (int left = words; left && !is_header(at, heap_end); left--) {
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

/* What a call has written itself mostly lies on the stack, where some secret is never far. */
bool is_near_secret(uint64_t address) {
    const int words = is_fresh(address) ? WORDS_BESIDE : MOST_WORDS;
    return comes_to(0, address, WORD, words) || comes_to(0, address, -WORD, words);
}

bool is_in_one_block(uint64_t one, uint64_t other) {
    return comes_to(other, one, one < other ? WORD : -WORD, MOST_WORDS);
}

static bool is_pointer(uint64_t word) {
    return word >= PAGE && !(word >> ADDRESS_BITS) && is_readable(word);
}

/* A table goes on for as long as its words are pointers, or null. */
static bool lists_secret(uint64_t entry, int64_t stride) {
    uint64_t last = 0;
    for (int left = LONGEST_TABLE; left && is_readable(entry += (uint64_t)stride); left--) {
        const uint64_t word = *(const uint64_t *)entry;
        if (word && word != last) {
            if (!is_pointer(word)) {
                break;
            }
            if (comes_to(0, word, WORD, WORDS_POINTED_TO)) {
                return true;
            }
            last = word;
        }
    }
    return false;
}

/* Or 0, where no pointer could lie. */
static uint64_t word_at(uint64_t address) {
    return address % WORD || !is_readable(address) ? 0 : *(const uint64_t *)address;
}

static bool holds_secret(uint64_t field) {
    return load_taint(field, WORD) != 0;
}

bool points_to_secret(uint64_t field) {
    const uint64_t word = word_at(field);
    return is_pointer(word) && comes_to(0, word, WORD, WORDS_POINTED_TO);
}

/* Whether some later node has such a field. Each has its link `distance` bytes from the field, and
 * the link points `offset` bytes before the next node's field. */
static bool is_ahead(bool (*is_wanted)(uint64_t), uint64_t start, uint64_t distance,
                     uint64_t offset) {
    uint64_t field = start;
    for (int left = LONGEST_TABLE; left && !is_wanted(field); left--) {
        const uint64_t next = word_at(field + distance);
        field = next + offset;
        if (!is_pointer(next) || field == start) {
            return false;
        }
    }
    return field != start && is_wanted(field);
}

uint8_t what_list_leads_to(uint64_t last, uint64_t field) {
    const uint64_t reach = WORDS_BESIDE * WORD, first = (last & -(uint64_t)WORD) - reach;
    uint8_t flags = 0;
    for (uint64_t link = first; link <= last + reach; link += WORD) {
        const uint64_t offset = field - word_at(link);
        if (offset <= reach) {
            flags |= is_ahead(holds_secret, field, link - last, offset) ? ROAMS_NEAR_SECRET : 0;
            flags |= is_ahead(points_to_secret, field, link - last, offset) ? PICKS_POINTER : 0;
        }
    }
    return flags;
}

/* Where this entry points to a secret already, the usual taint has judged what is done with it. */
bool could_point_to_secret(uint64_t entry) {
    return is_pointer(word_at(entry)) && !points_to_secret(entry) &&
           (lists_secret(entry, WORD) || lists_secret(entry, -WORD));
}
