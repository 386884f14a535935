/* Many runs of one path at once, a run in each lane of a vector.
 *
 * Constant-time code takes the same branches and touches the same addresses for every input. So a
 * path that Unicorn has recorded can be replayed for hundreds of inputs together, and each sample
 * added to a t-test's sums while it is still in a register. A lane that would leave the path ends
 * the replay. The leakage is that of leakage.c, with each kind apart. */
#include "lockstep.h"

#include <string.h>

#ifdef __AVX512VPOPCNTDQ__
#include <immintrin.h>
#endif

#define PERIPHERALS_START 0x40000000u

typedef int32_t signed_words __attribute__((vector_size(4 * WIDTH)));
typedef uint64_t products __attribute__((vector_size(8 * WIDTH)));
typedef float powers __attribute__((vector_size(4 * POWERS)));

/* What leakage.c keeps in its recorder, and the state of the noise. */
typedef struct {
    lanes registers[CONSTANT], ports[PORTS], bus, leaked[LEAK_KINDS];
    powers silent[NOISE_VECTORS];
    uint32_t draw;
} wires;

#define EACH_VECTOR for (size_t v = 0, count = job->vectors; v < count; v++)

static words weight(words x) {
#ifdef __AVX512VPOPCNTDQ__
    return (words)_mm512_popcnt_epi32((__m512i)x);
#else
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
#endif
}

static bool all_equal(const lockstep_job *job, const words *slot, uint32_t value) {
    words differences = {0};
    EACH_VECTOR {
        differences |= slot[v] ^ value;
    }
    uint32_t any = 0;
    for (int lane = 0; lane < WIDTH; lane++) {
        any |= differences[lane];
    }
    return !any;
}

static bool holds(uint32_t start, uint32_t size, uint32_t address, unsigned width) {
    return address - start <= size - width;
}

/* Between the low bytes of a slot and RAM, as many at a time as lie in one word. */
static void transfer_ram(const lockstep_job *job, const operation *op, uint32_t at, words *cell) {
    words *slot = job->slots[op->to];
    for (unsigned done = 0, bytes; done < op->b; done += bytes, at += bytes) {
        bytes = op->b - done < 4 - at % 4 ? op->b - done : 4 - at % 4;
        const uint32_t mask = UINT32_MAX >> (32 - 8 * bytes), shift = 8 * (at % 4);
        words *row = job->ram + (size_t)(at / 4) * job->vectors;
        if (op->code == LOAD) {
            const uint32_t kept = done ? UINT32_MAX : 0;
            EACH_VECTOR {
                slot[v] = (slot[v] & kept) | (row[v] >> shift & mask) << 8 * done;
            }
            continue;
        }
        EACH_VECTOR {
            const words change = (slot[v] >> 8 * done << shift ^ row[v]) & mask << shift;
            row[v] ^= change;
            cell[v] += weight(change);
        }
    }
}

/* A store to a peripheral is the trigger's, and goes nowhere. */
static bool transfer(const lockstep_job *job, const operation *op, words *cell) {
    const uint32_t base = job->slots[op->a][0][0], address = base + op->constant;
    if (!all_equal(job, job->slots[op->a], base)) {
        return false;
    }
    if (holds(job->ram_start, job->ram_size, address, op->b)) {
        transfer_ram(job, op, address - job->ram_start, cell);
        return true;
    }
    if (op->code == LOAD && holds(job->flash_start, job->flash_size, address, op->b)) {
        uint32_t value = 0;
        memcpy(&value, job->flash + (address - job->flash_start), op->b);
        EACH_VECTOR {
            job->slots[op->to][v] = (words){0} + value;
        }
        return true;
    }
    return op->code == STORE && address >= PERIPHERALS_START;
}

static bool execute(const lockstep_job *job, const operation *op, words *cell) {
    const words constant = (words){0} + op->constant;
    const size_t stride = op->b != CONSTANT;
    const words *first = job->slots[op->a], *second = stride ? job->slots[op->b] : &constant;
    words *to = job->slots[op->to];
#define WIDE(x) __builtin_convertvector(x, products)
#define COMPUTE(code, result)                                                                      \
    case code:                                                                                     \
        EACH_VECTOR {                                                                              \
            __attribute__((unused)) const words a = first[v], b = second[v * stride];              \
            to[v] = (words)(result);                                                               \
        }                                                                                          \
        return true
    switch (op->code) {
        COMPUTE(MOVE, b);
        COMPUTE(AND, a & b);
        COMPUTE(OR, a | b);
        COMPUTE(XOR, a ^ b);
        COMPUTE(ADD, a + b);
        COMPUTE(SUB, a - b);
        COMPUTE(MUL, a * b);
        COMPUTE(MUL_HIGH, __builtin_convertvector(WIDE(a) * WIDE(b) >> 32, words));
        COMPUTE(LEFT, a << (b & 31) & (words)(b < 32));
        COMPUTE(RIGHT, a >> (b & 31) & (words)(b < 32));
        COMPUTE(RIGHT_SIGNED, (signed_words)a >> (((signed_words)b | (b > 31)) & 31));
        COMPUTE(BELOW, -(a < b));
        COMPUTE(WEIGHT, weight(a));
    case EXPECT:
        return all_equal(job, first, op->constant);
    default:
        return transfer(job, op, cell);
    }
}

static void drive(const lockstep_job *job, words *wire, const words *values, words *distance) {
    EACH_VECTOR {
        distance[v] += weight(values[v] ^ wire[v]);
        wire[v] = values[v];
    }
}

static void leak(const lockstep_job *job, const instruction *one, wires *w) {
    for (unsigned port = 0; port < PORTS; port++) {
        const unsigned number = DETAIL_PORT(one->detail, port);
        if (number != NO_REGISTER) {
            drive(job, w->ports[port], w->registers[number], w->leaked[LEAK_OPERAND]);
        }
    }
    for (unsigned left = EFFECT_WRITTEN(one->effect); left; left &= left - 1) {
        const int number = __builtin_ctz(left);
        drive(job, w->registers[number], job->slots[number], w->leaked[LEAK_REGISTER]);
        EACH_VECTOR {
            w->leaked[LEAK_WEIGHT][v] += weight(w->registers[number][v]);
        }
    }
    for (unsigned left = EFFECT_MOVED(one->effect); left; left &= left - 1) {
        const uint32_t mask = UINT32_MAX >> (32 - 8 * EFFECT_WIDTH(one->effect));
        lanes moved;
        EACH_VECTOR {
            moved[v] = w->registers[__builtin_ctz(left)][v] & mask;
            w->leaked[LEAK_WEIGHT][v] += weight(moved[v]);
        }
        drive(job, w->bus, moved, w->leaked[LEAK_BUS]);
    }
}

/* The sums of neighbouring lanes: a's, and then b's. */
static reals paired(reals a, reals b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                                   30) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

/* The sum of each power of the lanes' samples, less the pivot. */
static powers powers_of(const lockstep_job *job, const words *leaked, size_t noise, float pivot) {
    reals sums[POWERS] = {{0}};
    EACH_VECTOR {
        const reals signal = __builtin_convertvector((signed_words)leaked[v], reals);
        const reals x = (signal + job->noise[noise + v] - pivot) * job->is_real[v], square = x * x;
        sums[0] += x, sums[1] += square, sums[2] += square * x, sums[3] += square * square;
    }
    reals totals = paired(paired(sums[0], sums[1]), paired(sums[2], sums[3]));
    totals = paired(totals, totals);
    totals = paired(totals, totals);
    return __builtin_shufflevector(totals, totals, 0, 1, 2, 3);
}

/* A bit for each kind that the instruction can leak. */
static unsigned kinds_of(const instruction *one) {
    const unsigned written = EFFECT_WRITTEN(one->effect) != 0,
                   moved = EFFECT_MOVED(one->effect) != 0;
    return (written | moved) << LEAK_WEIGHT | written << LEAK_REGISTER | moved << LEAK_BUS |
           moved << LEAK_CELL | (unsigned)((uint16_t)one->detail != UINT16_MAX) << LEAK_OPERAND;
}

/* Half of all samples are noise alone, and their sums are known beforehand. */
static void add_sample(const lockstep_job *job, size_t sample, unsigned kinds, wires *w) {
    for (size_t kind = 0, at = sample; kind < LEAK_KINDS; kind++, at += job->samples) {
        if (job->sets_pivots) {
            job->pivots[at] = w->leaked[kind][0][0];
        }
        if (!job->sums[0]) {
            continue;
        }
        w->draw = w->draw * 1664525 + 1013904223;
        const size_t noise = (w->draw >> 16) % NOISE_VECTORS;
        const float pivot = (float)job->pivots[at];
        const powers totals = kinds >> kind & 1 || pivot != 0
                                  ? powers_of(job, w->leaked[kind], noise, pivot)
                                  : w->silent[noise];
#pragma GCC unroll 4
        for (int power = 0; power < POWERS; power++) {
            job->sums[power][at] += totals[power];
            __builtin_prefetch(&job->sums[power][at] + 32);
        }
    }
}

static void store_sample(const lockstep_job *job, size_t sample, const wires *w) {
    EACH_VECTOR {
        words sum = {0};
        for (unsigned left = job->kinds; left; left &= left - 1) {
            sum += w->leaked[__builtin_ctz(left)][v];
        }
        for (size_t lane = 0; lane < WIDTH; lane++) {
            job->traces[(v * WIDTH + lane) * job->samples + sample] = (int16_t)sum[lane];
        }
    }
}

bool lockstep_run(const lockstep_job *given) {
    const lockstep_job copy = *given, *job = &copy; /* No store can alias a copy. */
    wires w = {0};
    memcpy(w.registers, job->slots, sizeof w.registers);
    for (size_t noise = 0; job->sums[0] && noise < NOISE_VECTORS; noise++) {
        w.silent[noise] = powers_of(job, w.leaked[0], noise, 0);
    }
    for (size_t step = 0, sample = 0; step < job->steps; sample += job->is_kept[step++]) {
        const instruction *one = &job->instructions[job->path[step]];
        for (uint32_t i = one->first; i < one->end; i++) {
            if (!execute(job, &job->operations[i], w.leaked[LEAK_CELL])) {
                return false;
            }
            if (job->taint) {
                taint_operation(job, &job->operations[i]);
            }
        }
        if (job->taint) {
            taint_instruction(job, one, sample, job->is_kept[step]);
        }
        if (!job->pivots && !job->traces) {
            continue;
        }
        leak(job, one, &w);
        if (job->is_kept[step] && job->traces) {
            store_sample(job, sample, &w);
        } else if (job->is_kept[step]) {
            add_sample(job, sample, kinds_of(one), &w);
        }
        for (unsigned left = kinds_of(one); left; left &= left - 1) {
            EACH_VECTOR {
                w.leaked[__builtin_ctz(left)][v] = (words){0};
            }
        }
    }
    return true;
}
