/* Cut the target's code into stretches, and copy each to where the native engine can run it. */
#define _GNU_SOURCE
#include "native.h"
#include "x86_vectors.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum { LONGEST_COPY = 256, ARENA_SIZE = 1 << 26, MAX_ARENAS = 16, NEAR = 1 << 30 };

/* Room for copies. One that addresses data from the program counter must lie near that data. */
typedef struct {
    uint8_t *start, *free;
} arena;

static stretch stretches[MAX_INSTRUCTIONS], *stretch_of[MAX_INSTRUCTIONS];
static uint8_t originals[ARENA_SIZE];
static size_t stretch_count, original_size;
static arena arenas[MAX_ARENAS];

static _Noreturn void refuse(uint64_t address, uint32_t trouble) {
    self.buffer->stopped_at = address;
    abandon(trouble);
}

static bool is_near(long place, uint64_t address) {
    return place > 0 && (uint64_t)place - address + NEAR < 2 * (uint64_t)NEAR;
}

/* Away from the places into which the heap and other mappings grow first. */
static uint8_t *map_near(uint64_t address) {
    for (long distance = -NEAR / 2; distance < NEAR; distance += ARENA_SIZE) {
        const long hint = (long)(address & -(uint64_t)PAGE) + distance;
        const long place =
            system_call(SYS_mmap, hint, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
        if (is_near(place, address)) {
            return (uint8_t *)place;
        }
        system_call(SYS_munmap, place, ARENA_SIZE, 0, 0, 0);
    }
    abandon(TROUBLE_FULL);
}

static arena *arena_near(uint64_t address) {
    for (arena *one = arenas; one < arenas + MAX_ARENAS; one++) {
        if (!one->start) {
            one->start = one->free = map_near(address);
        }
        if (is_near((long)one->start, address) && one->free + PAGE < one->start + ARENA_SIZE) {
            return one;
        }
    }
    abandon(TROUBLE_FULL);
}

static uint32_t add(uint64_t address, const x86_instruction *one) {
    const uint32_t index = recorder_add(self.buffer, address, (const uint8_t *)address, one->size);
    if (!index) {
        abandon(TROUBLE_FULL);
    }
    return index;
}

static void append(arena *room, const void *bytes, size_t size) {
    memcpy(room->free, bytes, size);
    room->free += size;
}

static void append_instruction(arena *room, uint64_t address, const x86_instruction *one) {
    uint8_t *copy = room->free;
    append(room, (const void *)address, one->size);
    if (one->is_relative) {
        int32_t moved;
        if (__builtin_add_overflow(one->displacement, (int64_t)(address - (uint64_t)copy),
                                   &moved)) {
            refuse(address, TROUBLE_INSTRUCTION);
        }
        memcpy(copy + one->displacement_at, &moved, sizeof moved);
    }
}

/* The taint may have to look at the flags before a selection, or at each instruction's result.
 * A signal may come between any two stores. */
static bool needs_watching(const x86_instruction *one) {
    return one->flow != GOES_ON || one->memory.count ||
           (self.buffer->mode == MODE_SHADOW &&
            (condition_of(one) != NONE || self.buffer->extras & WATCHES_VALUES ||
             (self.buffer->extras & DELIVERS_SIGNALS && one->is_relative)));
}

static void make_copy(stretch *made, uint64_t address) {
    static const uint8_t jump_through_next_word[6] = {0xff, 0x25};
    void (*const back)(void) = copy_ends;
    arena *room = arena_near(address);
    x86_instruction one;
    made->copy = room->free;
    append_instruction(room, address, &made->lead);
    while (made->lead.flow == GOES_ON && !x86_repeats(&made->lead) &&
           made->next - address < LONGEST_COPY &&
           x86_decode(&one, (const uint8_t *)made->next, true) && !needs_watching(&one)) {
        append_instruction(room, made->next, &one);
        made->last = add(made->next, &one);
        made->next += one.size;
    }
    append(room, jump_through_next_word, sizeof jump_through_next_word);
    append(room, (const void *)&back, sizeof back);
}

/* Of the interrupts, only a breakpoint is taken. */
static const stretch *make_stretch(uint64_t address) {
    stretch *made = &stretches[stretch_count++];
    x86_instruction *lead = &made->lead;
    if (!x86_decode(lead, (const uint8_t *)address, true) ||
        (lead->flow == ENTERS_KERNEL && lead->opcode == 0xcd)) {
        refuse(address, TROUBLE_INSTRUCTION);
    }
    made->first = made->last = add(address, lead);
    made->next = address + lead->size;
    made->stand_in = stand_in_for(address);
    made->condition = condition_of(lead);
    made->uses_vectors = has_vector_accesses(lead);
    if (lead->flow == GOES_ON || lead->flow == ENTERS_KERNEL) {
        make_copy(made, address);
    }
    if (made->next - address > sizeof originals - original_size) {
        abandon(TROUBLE_FULL);
    }
    made->original = memcpy(originals + original_size, (const void *)address, made->next - address);
    original_size += made->next - address;
    return stretch_of[made->first] = made;
}

static bool is_unchanged(const stretch *made, uint64_t address) {
    typedef uint64_t __attribute__((aligned(1), may_alias)) word;
    const uint8_t *code = (const uint8_t *)address;
    const uint64_t size = made->next - address;
    uint64_t differences = 0, i = 0;
    for (; i + sizeof(word) <= size; i += sizeof(word)) {
        differences |= *(const word *)(code + i) ^ *(const word *)(made->original + i);
    }
    for (; i < size; i++) {
        differences |= code[i] ^ made->original[i];
    }
    return !differences;
}

const stretch *stretch_at(uint64_t address) {
    const stretch *made = stretch_of[recorder_find(self.buffer, address)];
    if (made && !is_unchanged(made, address)) {
        refuse(address, TROUBLE_REWRITTEN);
    }
    return made ? made : make_stretch(address);
}
