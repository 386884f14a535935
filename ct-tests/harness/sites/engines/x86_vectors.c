#include "x86_vectors.h"

#include <cpuid.h>

/* The parts of the state that XSAVE writes, by their numbers. */
enum { X87 = 0, XMM = 1, YMM_HIGH = 2, MASKS = 5, ZMM_HIGH = 6, ZMM_UPPER_16 = 7, PARTS = 8 };

static _Alignas(64) uint8_t state[4096];
static unsigned offsets[PARTS];

static const unsigned WANTED =
    1 << X87 | 1 << XMM | 1 << YMM_HIGH | 1 << MASKS | 1 << ZMM_HIGH | 1 << ZMM_UPPER_16;

void save_vectors(void) {
    if (!offsets[XMM]) {
        offsets[X87] = 32;
        offsets[XMM] = 160;
        for (unsigned part = YMM_HIGH, size, unused; part < PARTS; part++) {
            __cpuid_count(0xd, part, size, offsets[part], unused, unused);
        }
    }
    __asm__ volatile("xsave %0" : "+m"(state) : "a"(WANTED), "d"(0));
}

void restore_vectors(void) {
    __asm__ volatile("xrstor %0" : : "m"(state), "a"(WANTED), "d"(0));
}

uint8_t *saved_vector(unsigned number, unsigned at) {
    return number >= 16 ? &state[offsets[ZMM_UPPER_16] + 64 * (number - 16) + at]
           : at >= 32   ? &state[offsets[ZMM_HIGH] + 32 * number + at - 32]
           : at >= 16   ? &state[offsets[YMM_HIGH] + 16 * number + at - 16]
                        : &state[offsets[XMM] + 16 * number + at];
}

static uint64_t saved(unsigned part, unsigned at, unsigned size) {
    return little_endian(&state[offsets[part] + at], size);
}

static uint64_t lane(unsigned number, unsigned position, unsigned size) {
    return little_endian(saved_vector(number, position * size), size);
}

static uint64_t signs(unsigned number, unsigned lanes, unsigned size) {
    uint64_t bits = 0;
    for (unsigned i = 0; i < lanes; i++) {
        bits |= lane(number, i, size) >> (8 * size - 1) << i;
    }
    return bits;
}

/* The size of a lane in VMASKMOV, VPMASKMOV or MASKMOVDQU; 0 for any other instruction. */
static unsigned masked_lane_size(const x86_instruction *one) {
    if (one->map == 1 && one->opcode == 0xf7) {
        return 1;
    }
    if (one->map != 2 || one->encoding != VEX) {
        return 0;
    }
    if ((one->opcode & 0xfc) == 0x2c) {
        return one->opcode & 1 ? 8 : 4;
    }
    return (one->opcode & 0xfd) != 0x8c ? 0 : one->is_wide ? 8 : 4;
}

/* AVX-512's shuffles read all of their operand, whatever the mask: Intel's class E4NF. */
static bool reads_all_lanes(const x86_instruction *one) {
    static const char SHUFFLES[4][24] = {
        "",
        "\x12\x14\x15\x16\x60\x61\x62\x63\x67\x68\x69\x6a\x6b\x6c\x6d\x70\xc6",
        "\x0c\x0d\x16\x2b\x36\x75\x76\x77\x7d\x7e\x7f\x83\x8d",
        "\x01\x03\x04\x05\x0f\x18\x1a\x23\x38\x3a\x43",
    };
    return one->map < 4 && !one->writes &&
           ((one->map > 1 && one->opcode == 0) || is_among(SHUFFLES[one->map], one->opcode));
}

/* A comparison of integers puts no lane in a register, so its mask looks nothing up. The C
 * library's string functions take that mask from whatever lies past a string's end. */
static bool is_comparison(const x86_instruction *one) {
    return (one->map == 1 && is_among("\x74\x75\x76", one->opcode)) ||
           (one->map == 3 && is_among("\x1e\x1f\x3e\x3f", one->opcode));
}

static bool is_integer_move(const x86_instruction *one) {
    return one->map == 1 && is_among("\x6f\x7f", one->opcode);
}

/* Of an integer move, or of an instruction whose lanes have 32 or 64 bits. */
static unsigned lane_size(const x86_instruction *one) {
    return (is_integer_move(one) && one->prefix == 0xf2 ? 1 : 4) << one->is_wide;
}

/* The bits of an AVX-512 mask that choose what is accessed. All count if the lanes' size is
 * unknown. */
static uint64_t active_mask(const x86_instruction *one) {
    const bool is_logic =
        (one->map == 1 && is_among("\x10\x11\x28\x29\xdb\xdf\xeb\xef", one->opcode)) ||
        (one->map == 2 && is_among("\x64\x65", one->opcode)) ||
        (one->map == 3 && one->opcode == 0x25);
    const bool is_known = is_integer_move(one) || is_logic;
    const unsigned lanes = one->vector_size / (is_known ? lane_size(one) : 1);
    const uint64_t mask = saved(MASKS, 8 * one->mask, 8) & UINT64_MAX >> (64 - lanes);
    const bool reads_one_lane =
        one->broadcasts || (one->map == 2 && is_among("\x18\x58\x78\x79", one->opcode));
    return reads_one_lane ? mask != 0 : mask;
}

uint64_t moved_bytes(const x86_instruction *one) {
    if (!one->mask || !one->memory.count || !is_integer_move(one)) {
        return UINT64_MAX;
    }
    save_vectors();
    const uint64_t mask = active_mask(one);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < one->vector_size; i++) {
        bytes |= (mask >> i / lane_size(one) & 1) << i;
    }
    return bytes;
}

bool has_vector_accesses(const x86_instruction *one) {
    const bool has_mask = one->mask && !reads_all_lanes(one) && !is_comparison(one);
    return one->memory.count && (one->vector_index != NONE || has_mask || masked_lane_size(one));
}

unsigned read_lane_indices(const x86_instruction *one, int64_t indices[MAX_LANES]) {
    const unsigned index_size = one->opcode & 1 ? 8 : 4, data_size = one->is_wide ? 8 : 4;
    const unsigned lanes = one->vector_size / (index_size > data_size ? index_size : data_size);
    save_vectors();
    const uint64_t mask = one->encoding == EVEX ? saved(MASKS, 8 * one->mask, 8)
                                                : signs(one->second, lanes, data_size);
    for (unsigned i = 0; i < lanes; i++) {
        const uint64_t value = lane(one->vector_index, i, index_size);
        indices[i] = !(mask >> i & 1)  ? LANE_IS_OFF
                     : index_size == 4 ? (int32_t)value
                                       : (int64_t)value;
    }
    return lanes;
}

static void record_gather(recorder *self, uint32_t index, const x86_instruction *one) {
    int64_t indices[MAX_LANES];
    for (unsigned i = 0, count = read_lane_indices(one, indices); i < count; i++) {
        recorder_access(self, index, (uint64_t)indices[i]);
    }
}

void record_vector_accesses(recorder *self, uint32_t index, const x86_instruction *one) {
    const unsigned size = masked_lane_size(one);
    if (one->vector_index != NONE) {
        record_gather(self, index, one);
        return;
    }
    save_vectors();
    if (one->mask) {
        recorder_access(self, index, active_mask(one));
    } else if (size > 1) {
        recorder_access(self, index, signs(one->second, one->vector_size / size, size));
    } else if (one->prefix) {
        recorder_access(self, index, signs(one->rm, 16, 1));
    } else { /* The form for MMX, whose registers are the x87's. */
        recorder_access(self, index, saved(X87, 16 * (one->rm & 7), 8) & 0x8080808080808080u);
    }
}
