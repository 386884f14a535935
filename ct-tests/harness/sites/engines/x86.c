#include "x86.h"

#include <stddef.h>

/* What follows each opcode:
 *
 *   .  nothing          b  a byte              z  2 or 4 bytes, by the operand's size
 *   m  ModRM            M  ModRM and a byte    Z  ModRM and z
 *   w  2 bytes          e  3 bytes             v  2, 4 or 8 bytes
 *   a  an address       t  ModRM, and for TEST an immediate
 *   x  ModRM, and for AMD's EXTRQ and INSERTQ 2 bytes
 *   ?  It is a prefix or an escape, or no compiler uses it. */
static const char OPERANDS[2][16][17] = {
    {
        "mmmmbz??mmmmbz??", /* 0 */
        "mmmmbz??mmmmbz??", /* 1 */
        "mmmmbz??mmmmbz??", /* 2 */
        "mmmmbz??mmmmbz??", /* 3 */
        "................", /* 4 */
        "................", /* 5 */
        "???m????zZbM????", /* 6 */
        "bbbbbbbbbbbbbbbb", /* 7 */
        "MZ?Mmmmmmmmmmmmm", /* 8 */
        "..........?.....", /* 9 */
        "aaaa....bz......", /* a */
        "bbbbbbbbvvvvvvvv", /* b */
        "MMw.??MZe.??.b??", /* c */
        "mmmm???.mmmmmmmm", /* d */
        "bbbb????zz?b????", /* e */
        "????..tt......mm", /* f */
    },
    {
        "mmmm?.?????.?m??", /* 0f 0 */
        "mmmmmmmmmmmmmmmm", /* 0f 1 */
        "????????mmmmmmmm", /* 0f 2 */
        "?.?.????????????", /* 0f 3 */
        "mmmmmmmmmmmmmmmm", /* 0f 4 */
        "mmmmmmmmmmmmmmmm", /* 0f 5 */
        "mmmmmmmmmmmmmmmm", /* 0f 6 */
        "MMMMmmm.xmmmmmmm", /* 0f 7 */
        "zzzzzzzzzzzzzzzz", /* 0f 8 */
        "mmmmmmmmmmmmmmmm", /* 0f 9 */
        "??.mMm?????mMmmm", /* 0f a */
        "mmmmmmmmmmMmmmmm", /* 0f b */
        "mmMmMMMm........", /* 0f c */
        "mmmmmmmmmmmmmmmm", /* 0f d */
        "mmmmmmmmmmmmmmmm", /* 0f e */
        "mmmmmmmmmmmmmmmm", /* 0f f */
    },
};

/* The opcodes of each map that write their ModRM operand, but for those that `writes` singles out.
 */
static const char STORES[4][40] = {
    "\x01\x08\x09\x10\x11\x18\x19\x20\x21\x28\x29\x30\x31\x86\x87\x88\x89\x8f\xc0\xc1\xc6\xc7\xd0"
    "\xd1\xd2\xd3\xfe",
    "\x11\x13\x17\x29\x2b\x7f\xa4\xa5\xab\xac\xad\xb0\xb1\xb3\xbb\xc0\xc1\xc3\xd6\xe7",
    "\x2e\x2f\x63\x8a\x8b\x8e",
    "\x14\x15\x16\x17\x19\x1b\x1d\x39\x3b",
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, HIGH_INDEX = 16 };

typedef struct {
    x86_instruction *out;
    const uint8_t *bytes;
    bool is_64_bit, is_short;
    unsigned extension; /* REX's bits, from wherever they stood. */
} reader;

static uint8_t take(reader *self) {
    return self->bytes[self->out->size++];
}

/* Its low 32 bits, extended by its sign. */
static int32_t take_number(reader *self, unsigned size) {
    const uint64_t value = little_endian(self->bytes + self->out->size, size);
    self->out->size += size;
    return size == 1 ? (int8_t)value : (int32_t)value;
}

static bool is_between(unsigned value, unsigned low, unsigned high) {
    return low <= value && value <= high;
}

/* Returns the first byte that is none. REX counts only as the last. */
static uint8_t take_prefixes(reader *self) {
    x86_instruction *out = self->out;
    for (;;) {
        const uint8_t byte = take(self);
        const bool is_rex = self->is_64_bit && byte >> 4 == 4;
        if (out->size == LONGEST_INSTRUCTION ||
            !(is_rex || is_among("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte))) {
            return byte;
        }
        self->extension = is_rex ? byte & 15 : 0;
        self->is_short |= byte == 0x66;
        out->is_thread_local |= byte == 0x64 || byte == 0x65;
        out->has_short_address |= byte == 0x67;
        if (byte == 0xf2 || byte == 0xf3 || (byte == 0x66 && !out->prefix)) {
            out->prefix = byte;
        }
    }
}

/* VEX in two bytes (c5) or three (c4), or EVEX (62). They store registers' bits inverted. */
static void take_vector_prefix(reader *self, uint8_t kind) {
    x86_instruction *out = self->out;
    const unsigned first = take(self), second = kind == 0xc5 ? first & 0x7f : take(self);
    self->extension = (~first >> 5 & (kind == 0xc5 ? REX_R : 7)) | (second >> 4 & REX_W);
    out->map = kind == 0xc5 ? 1 : first & (kind == 0xc4 ? 31 : 15);
    out->prefix = (uint8_t)"\x00\x66\xf3\xf2"[second & 3];
    out->second = ~second >> 3 & 15;
    out->encoding = VEX;
    out->vector_size = 16 << (second >> 2 & 1);
    if (kind == 0x62) {
        const unsigned third = take(self);
        out->encoding = EVEX;
        out->map = second & 4 ? out->map : NONE; /* Without that bit, it has APX's registers. */
        out->mask = third & 7;
        out->broadcasts = third & 16;
        out->vector_size = (uint8_t)(16 << (third >> 5 & 3));
        self->extension |= third & 8 ? 0 : HIGH_INDEX;
    }
}

/* Returns its entry in OPERANDS. */
static unsigned take_opcode(reader *self) {
    x86_instruction *out = self->out;
    out->opcode = take_prefixes(self);
    if (is_among("\x62\xc4\xc5", out->opcode)) {
        take_vector_prefix(self, out->opcode);
        out->opcode = take(self);
    } else if (out->opcode == 0x0f) {
        const uint8_t escape = take(self);
        out->map = escape == 0x38 ? 2 : escape == 0x3a ? 3 : 1;
        out->opcode = out->map == 1 ? escape : take(self);
    }
    out->is_wide = self->extension & REX_W;
    if (out->map == 1 || (out->map == 0 && out->encoding == LEGACY)) {
        return (uint8_t)OPERANDS[out->map][out->opcode >> 4][out->opcode & 15];
    }
    return out->map == 3 ? 'M' : out->map == 2 || out->map == 5 || out->map == 6 ? 'm' : '?';
}

static void add_access(x86_instruction *out, addressing form) {
    out->memory.each[out->memory.count++] = form;
}

static bool has_vector_index(const x86_instruction *one) {
    return one->map == 2 && one->encoding != LEGACY &&
           is_among("\x90\x91\x92\x93\xa0\xa1\xa2\xa3\xc6\xc7", one->opcode);
}

static void take_modrm(reader *self) {
    x86_instruction *out = self->out;
    const unsigned modrm = take(self), mode = modrm >> 6;
    const unsigned high_base = self->extension & REX_B ? 8 : 0;
    out->has_modrm = true;
    out->reg = (modrm >> 3 & 7) | (self->extension & REX_R ? 8 : 0);
    if (mode == 3) {
        out->rm = (uint8_t)((modrm & 7) | high_base);
        return;
    }
    const bool has_sib = (modrm & 7) == SP;
    const unsigned sib = has_sib ? take(self) : SP << 3 | (modrm & 7);
    const unsigned index = (sib >> 3 & 7) | (has_sib && self->extension & REX_X ? 8 : 0);
    const bool has_base = mode != 0 || (sib & 7) != BP;
    if (has_vector_index(out)) {
        out->vector_index = (uint8_t)(index | (self->extension & HIGH_INDEX));
    }
    add_access(out, indexed_by(has_base ? (sib & 7) | high_base : NONE,
                               index == SP || has_vector_index(out) ? NONE : index, sib >> 6));
    out->is_relative = self->is_64_bit && !has_base && !has_sib;
    out->displacement_at = out->size;
    out->displacement_size = mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0;
    out->displacement = take_number(self, out->displacement_size);
}

static unsigned immediate_size(const reader *self, unsigned operands) {
    const x86_instruction *one = self->out;
    const unsigned word = self->is_short && !one->is_wide ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'M':
        return 1;
    case 'w':
        return 2;
    case 'x':
        return one->encoding == LEGACY && one->prefix ? 2 : 0;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return word;
    case 'v':
        return one->is_wide ? 8 : word;
    case 'a':
        return self->is_64_bit && !one->has_short_address ? 8 : 4;
    case 't':
        return (one->reg & 7) > 1 ? 0 : one->opcode & 1 ? word : 1;
    default:
        return 0;
    }
}

/* XOP, XBEGIN and far jumps share their opcodes with known instructions. */
static bool is_impostor(const x86_instruction *one) {
    const unsigned group = one->reg & 7;
    return one->map == 0 && ((is_among("\x8f\xc6\xc7", one->opcode) && group != 0) ||
                             (one->opcode == 0xff && (group == 3 || group == 5)));
}

static x86_flow flow_of(const x86_instruction *one) {
    const unsigned opcode = one->opcode, group = opcode == 0xff ? one->reg & 7 : 0;
    if (one->encoding != LEGACY || one->map > 1) {
        return GOES_ON;
    }
    if (one->map == 1) {
        return opcode >> 4 == 8                       ? JUMPS_IF
               : is_among("\x05\x0b\xb9\xff", opcode) ? ENTERS_KERNEL
                                                      : GOES_ON;
    }
    return opcode >> 4 == 7                             ? JUMPS_IF
           : is_between(opcode, 0xe0, 0xe3)             ? LOOPS
           : opcode == 0xe8 || group == 2               ? CALLS
           : is_among("\xe9\xeb", opcode) || group == 4 ? JUMPS
           : is_among("\xc2\xc3", opcode)               ? RETURNS
           : is_among("\xcc\xcd\xf4", opcode)           ? ENTERS_KERNEL
                                                        : GOES_ON;
}

static bool writes(const x86_instruction *one) {
    const unsigned opcode = one->opcode, group = one->reg & 7;
    if (one->map < 4 && is_among(STORES[one->map], opcode)) {
        return true;
    }
    switch (one->map) {
    case 0: /* ADD; the arithmetic group but CMP; NOT and NEG; INC and DEC; MOVS and STOS. */
        return opcode == 0 || (is_between(opcode, 0x80, 0x83) && group != 7) ||
               (is_between(opcode, 0xf6, 0xf7) && is_between(group, 2, 3)) ||
               (opcode == 0xff && group < 2) || is_among("\xa4\xa5\xaa\xab", opcode);
    case 1: /* MOVD and MOVQ; SETcc; BTS, BTR and BTC. */
        return (opcode == 0x7e && one->prefix != 0xf3) ||
               (opcode >> 4 == 9 && one->encoding == LEGACY) || (opcode == 0xba && group > 4);
    case 2: /* MOVBE, and AVX-512's narrowing moves. */
        return (opcode == 0xf1 && one->prefix != 0xf2) ||
               (one->prefix == 0xf3 && is_between(opcode, 0x10, 0x35) && (opcode & 15) < 6);
    default:
        return false;
    }
}

/* The accesses that no ModRM names, and the ModRM operands that are no access. */
static void add_implied_accesses(x86_instruction *one) {
    const unsigned opcode = one->opcode;
    if (one->map == 1) {
        if (is_between(opcode, 0x19, 0x1f)) { /* NOP. */
            one->memory.count = 0;
        } else if (opcode == 0xf7) { /* MASKMOVDQU. */
            add_access(one, based_on(DI));
        } else if (one->memory.count && is_among("\xa3\xab\xb3\xbb", opcode)) {
            /* BT and its kin reach as far past their operand as the bit's number says. */
            const uint8_t width = one->is_wide ? 6 : one->prefix == 0x66 ? 4 : 5;
            add_access(one, (addressing){NONE, one->reg, (uint8_t)(1 << width), width, 1});
        }
    } else if (one->map != 0) {
        return;
    } else if (opcode == 0x8d) { /* LEA. */
        one->memory.count = 0;
    } else if (opcode == 0xd7) { /* XLAT. */
        add_access(one, (addressing){BX, AX, 8, 0, 1});
    } else if (opcode == 0xc9) { /* LEAVE. */
        add_access(one, based_on(BP));
    } else if (is_between(opcode, 0xa4, 0xaf) && !is_between(opcode, 0xa8, 0xa9)) { /* Strings. */
        add_access(one, based_on(is_between(opcode, 0xac, 0xad) ? SI : DI));
        if (opcode < 0xa8) {
            add_access(one, based_on(SI));
        }
    } else if (opcode >> 4 == 5 || is_among("\x68\x6a\x8f\x9c\x9d\xc8", opcode) ||
               (opcode == 0xff && (one->reg & 7) == 6) || one->flow == CALLS ||
               one->flow == RETURNS) {
        add_access(one, based_on(SP));
    }
}

bool x86_decode(x86_instruction *out, const uint8_t *bytes, bool is_64_bit) {
    *out = (x86_instruction){.rm = NONE, .vector_index = NONE, .memory.condition = ALWAYS};
    reader self = {out, bytes, is_64_bit, false, 0};
    const unsigned operands = take_opcode(&self);
    /* A linker pads a call with the prefix for 16-bit addresses, which nothing else uses. */
    if (operands == '?' || (out->has_short_address && !is_64_bit && operands != 'z')) {
        return false;
    }
    if (is_among("mMZtx", operands)) {
        take_modrm(&self);
    }
    out->immediate = take_number(&self, immediate_size(&self, operands));
    out->flow = flow_of(out);
    add_implied_accesses(out);
    out->writes = out->memory.count && out->rm == NONE && writes(out);
    return out->size <= LONGEST_INSTRUCTION && !is_impostor(out);
}
