/* Which samples of a replay no secret can reach, by following the flow of data along the path.
 *
 * Every result of a secret is a secret, with one exception. A value that is loaded from RAM is
 * public if, in every lane, it equals the same bytes of that lane's message, public key or
 * signature. The lanes must have random keys and messages, so that this does not happen by chance.
 */
#include "lockstep.h"

#include <string.h>

static bool is_public_value(const lockstep_job *job, const words *value, size_t width) {
    const taint *t = job->taint;
    for (size_t at = 0; at + width <= t->public_bytes; at++) {
        size_t lane = 0;
        for (uint32_t wanted = 0; lane < WIDTH; lane++) {
            memcpy(&wanted, t->public + lane * t->public_bytes + at, width);
            if (wanted != (*value)[lane]) {
                break;
            }
        }
        if (lane == WIDTH) {
            return true;
        }
    }
    return false;
}

void taint_operation(const lockstep_job *job, const operation *op) {
    taint *t = job->taint;
    if (op->code < LOAD) {
        t->slots[op->to] =
            (op->code != MOVE && t->slots[op->a]) || (op->b != CONSTANT && t->slots[op->b]);
        return;
    }
    if (op->code == EXPECT) {
        return;
    }
    const uint32_t at = job->slots[op->a][0][0] + op->constant - job->ram_start;
    const bool in_ram = at < job->ram_size;
    const bool was_secret = in_ram && memchr(t->ram + at, true, op->b);
    if (op->code == LOAD) {
        t->slots[op->to] = was_secret && !is_public_value(job, job->slots[op->to], op->b);
    } else if (in_ram) {
        t->leaked[LEAK_CELL] |= was_secret || t->slots[op->to];
        memset(t->ram + at, t->slots[op->to], op->b);
    }
}

static void drive(bool *wire, bool value, bool *distance) {
    *distance |= *wire || value;
    *wire = value;
}

void taint_instruction(const lockstep_job *job, const instruction *one, size_t sample,
                       bool is_kept) {
    taint *t = job->taint;
    for (unsigned port = 0; port < PORTS; port++) {
        const unsigned number = DETAIL_PORT(one->detail, port);
        if (number != NO_REGISTER) {
            drive(&t->ports[port], t->registers[number], &t->leaked[LEAK_OPERAND]);
        }
    }
    for (unsigned number = 0; number < CONSTANT; number++) {
        if (EFFECT_WRITTEN(one->effect) >> number & 1) {
            drive(&t->registers[number], t->slots[number], &t->leaked[LEAK_REGISTER]);
            t->leaked[LEAK_WEIGHT] |= t->registers[number];
        }
        if (EFFECT_MOVED(one->effect) >> number & 1) {
            drive(&t->bus, t->registers[number], &t->leaked[LEAK_BUS]);
            t->leaked[LEAK_WEIGHT] |= t->registers[number];
        }
    }
    for (size_t kind = 0; kind < LEAK_KINDS && is_kept; kind++) {
        t->samples[kind * job->samples + sample] = t->leaked[kind];
    }
    memset(t->leaked, 0, sizeof t->leaked);
}
