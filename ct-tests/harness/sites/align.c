/* Find the instructions at which two traces part.
 *
 * One secret branch makes everything after it differ, so a plain comparison would blame the whole
 * program. The traces are walked in step instead. Where they go different ways the branch is noted,
 * and both skip to its immediate post-dominator: the first block that every way out of the function
 * passes through. The graph for that is made of the edges that the two traces took. A node of it is
 * a block's last instruction, since blocks that start at different places can end at the same. */
#include "recorder.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT = 0, MAX_EDGES = 6 };

typedef struct {
    uint32_t edges[MAX_EDGES], edge_count;
    uint32_t visit, toward_exit, merge;
    bool knows_merge;
    uint64_t digests[2];
} node;

typedef struct {
    const event *block, *next, *end;
    call_stack stack;
} cursor;

typedef struct {
    trace_buffer *buffer;
    node *nodes;
    uint64_t *seen;
    uint32_t visit;
} aligner;

static uint32_t last_of(const event *block) {
    return block->instruction & ~BLOCK_MARK;
}

static void enter_block(cursor *at, const event *block) {
    at->block = at->next = block;
    do {
        at->next++;
    } while (at->next < at->end && !(at->next->instruction & BLOCK_MARK));
}

static cursor cursor_at(const event *events, uint32_t count) {
    cursor at = {.end = events + count};
    enter_block(&at, events);
    return at;
}

static bool can_step(const cursor *at) {
    return at->next < at->end;
}

static uint32_t step(cursor *at, const trace_buffer *buffer) {
    const uint32_t call = stack_follow(&at->stack, buffer, last_of(at->block), at->next->value);
    enter_block(at, at->next);
    return call;
}

static void add_edge(node *from, uint32_t to) {
    for (uint32_t i = 0; i < from->edge_count; i++) {
        if (from->edges[i] == to) {
            return;
        }
    }
    if (from->edge_count < MAX_EDGES) {
        from->edges[from->edge_count++] = to;
    } else {
        from->edges[0] = EXIT; /* A wide switch: its ways meet only when the function returns. */
    }
}

/* Add a trace's edges to the graph, and hash what each of its instructions did. */
static void survey(aligner *self, cursor at, int side) {
    while (can_step(&at)) {
        for (const event *access = at.block + 1; access < at.next; access++) {
            uint64_t *digest = &self->nodes[access->instruction].digests[side];
            *digest = mix(*digest, access->value);
        }
        const uint32_t last = last_of(at.block);
        node *from = &self->nodes[last];
        const int depth = at.stack.depth;
        from->digests[side] = mix(from->digests[side], at.next->value);
        const uint32_t call = step(&at, self->buffer);
        if (call) {
            add_edge(&self->nodes[call], last_of(at.block));
        }
        if (call != last && at.stack.depth <= depth) {
            add_edge(from, call ? EXIT : last_of(at.block));
        }
    }
}

/* With nothing avoided, it leaves the path that it found in `toward_exit`. */
static bool reaches_exit(aligner *self, uint32_t index, uint32_t avoided) {
    node *here = &self->nodes[index];
    if (index == EXIT) {
        return true;
    }
    if (index == avoided || here->visit == self->visit) {
        return false;
    }
    here->visit = self->visit;
    for (uint32_t i = 0; i < here->edge_count; i++) {
        if (reaches_exit(self, here->edges[i], avoided)) {
            here->toward_exit = avoided ? here->toward_exit : here->edges[i];
            return true;
        }
    }
    return here->edge_count == 0;
}

static uint32_t merge_point(aligner *self, uint32_t branch) {
    node *from = &self->nodes[branch];
    if (!from->knows_merge) {
        from->knows_merge = true;
        self->visit++;
        from->merge = reaches_exit(self, branch, 0) ? from->toward_exit : EXIT;
        while (from->merge != EXIT && (self->visit++, reaches_exit(self, branch, from->merge))) {
            from->merge = self->nodes[from->merge].toward_exit;
        }
    }
    return from->merge;
}

static void skip_to(cursor *at, const trace_buffer *buffer, uint32_t merge) {
    const int depth = at->stack.depth;
    while (can_step(at)) {
        step(at, buffer);
        if (at->stack.depth < depth || (at->stack.depth == depth && last_of(at->block) == merge)) {
            return;
        }
    }
}

/* From the end, over the instructions that both blocks hold. One that makes an access in only one
 * of them, as a conditional load does, differs too. */
static void compare_accesses(aligner *self, const cursor *a, const cursor *b) {
    const instruction *table = self->buffer->instructions;
    const uint64_t start_a = table[a->block->value].address,
                   start_b = table[b->block->value].address;
    const uint64_t start = start_a > start_b ? start_a : start_b;
    const event *x = a->next - 1, *y = b->next - 1;
    while (x > a->block || y > b->block) {
        const uint64_t at_x = x > a->block ? table[x->instruction].address : 0;
        const uint64_t at_y = y > b->block ? table[y->instruction].address : 0;
        if (at_x < start && at_y < start) {
            return;
        }
        if (at_x != at_y || x->value != y->value) {
            note_once(self->buffer, self->seen, NOTE_ADDRESS, (at_x > at_y ? x : y)->instruction,
                      &a->stack);
        }
        x -= at_x >= at_y;
        y -= at_y >= at_x;
    }
}

static bool walk(aligner *self, cursor a, cursor b) {
    while (last_of(a.block) == last_of(b.block)) {
        compare_accesses(self, &a, &b);
        if (!can_step(&a) || !can_step(&b)) {
            return can_step(&a) == can_step(&b);
        }
        if (a.next->value == b.next->value) {
            step(&a, self->buffer);
            step(&b, self->buffer);
        } else {
            const uint32_t merge = merge_point(self, last_of(a.block));
            note_once(self->buffer, self->seen, NOTE_BRANCH, last_of(a.block), &a.stack);
            skip_to(&a, self->buffer, merge);
            skip_to(&b, self->buffer, merge);
        }
    }
    return false;
}

void align(trace_buffer *buffer) {
    if (buffer->event_count == buffer->reference_count &&
        memcmp(buffer->reference, buffer->compared, buffer->event_count * sizeof(event)) == 0) {
        return;
    }
    aligner self = {buffer, calloc(buffer->instruction_count + 1, sizeof(node)),
                    calloc(SEEN_SLOTS, sizeof(uint64_t)), 0};
    if (self.nodes && self.seen) {
        const cursor a = cursor_at(buffer->reference, buffer->reference_count);
        const cursor b = cursor_at(buffer->compared, buffer->event_count);
        survey(&self, a, 0);
        survey(&self, b, 1);
        for (uint32_t i = 1; i <= buffer->instruction_count; i++) {
            if (self.nodes[i].digests[0] != self.nodes[i].digests[1]) {
                buffer->instructions[i].flags |= WAS_UNEQUAL;
            }
        }
        buffer->trouble |= walk(&self, a, b) ? 0 : TROUBLE_UNALIGNED;
    } else {
        buffer->trouble |= TROUBLE_FULL;
    }
    free(self.nodes);
    free(self.seen);
}
