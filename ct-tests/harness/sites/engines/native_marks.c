/* The native taint's marks on memory. A byte's lowest bit is its taint, and the others tell the
 * step that last wrote it. */
#include "native.h"

enum { SHADOW_PAGES = 1 << 16 };

static uint8_t pages[SHADOW_PAGES][PAGE];
static uint64_t page_names[SHADOW_PAGES];
static uint32_t page_count;

/* Null for a page that has never had a mark, unless it is about to. */
static uint8_t *marks_of(uint64_t address, bool is_needed) {
    const uint64_t name = address / PAGE + 1;
    uint32_t slot = name % SHADOW_PAGES;
    while (page_names[slot] && page_names[slot] != name) {
        slot = (slot + 1) % SHADOW_PAGES;
    }
    if (!page_names[slot] && is_needed) {
        page_names[slot] = name;
        if (++page_count == SHADOW_PAGES / 2) {
            abandon(TROUBLE_FULL);
        }
    }
    return page_names[slot] ? &pages[slot][address % PAGE] : NULL;
}

/* A process may have been warmed up under the taint, and every fork of it inherits those marks. */
void forget_other_sources(void) {
    static uint32_t marked_source;
    if (marked_source != self.buffer->source) {
        for (uint32_t slot = 0; page_count; slot++) {
            if (page_names[slot]) {
                memset(pages[slot], 0, PAGE);
                page_names[slot] = 0;
                page_count--;
            }
        }
        has_shared_secret = false;
    }
    marked_source = self.buffer->source;
}

static uint8_t step_mark(void) {
    const trace_buffer *buffer = self.buffer;
    const bool is_kept = buffer->source == SOURCE_ROAMING || buffer->source == SOURCE_SETTINGS ||
                         buffer->extras & FINDS_ROAMERS;
    return is_kept ? (uint8_t)(2 * (buffer->finished + 1)) : 0;
}

uint64_t load_taint(uint64_t address, uint64_t size) {
    if (has_shared_secret && !marks_of(address, false) && is_shared(address)) {
        return UINT64_MAX;
    }
    const uint8_t *mark = NULL;
    uint64_t bits = 0;
    for (uint64_t i = 0; i < size; i++) {
        mark = i == 0 || (address + i) % PAGE == 0 ? marks_of(address + i, false)
               : mark                              ? mark + 1
                                                   : NULL;
        bits |= (uint64_t)(mark ? *mark & 1 : 0) << (i < LONGEST_MOVE ? i : LONGEST_MOVE - 1);
    }
    return bits;
}

void store_taint(uint64_t address, uint64_t size, uint64_t bits) {
    const uint8_t step = step_mark();
    has_shared_secret |= bits && follows_secrets() && is_shared(address);
    const bool is_needed = bits || step || has_shared_secret;
    uint8_t *mark = NULL;
    for (uint64_t i = 0; i < size; i++) {
        mark = i == 0 || (address + i) % PAGE == 0 ? marks_of(address + i, is_needed)
               : mark                              ? mark + 1
                                                   : NULL;
        if (mark) {
            *mark = step | (bits >> (i < LONGEST_MOVE ? i : LONGEST_MOVE - 1) & 1);
        }
    }
}

void copy_marks(uint64_t to, uint64_t from, uint64_t size) {
    for (uint64_t at = 0; at < size; at += PAGE) {
        const uint8_t *old = marks_of(from + at, false);
        uint8_t *new = marks_of(to + at, old != NULL);
        if (old) {
            memcpy(new, old, PAGE);
        } else if (new) {
            memset(new, 0, PAGE);
        }
    }
}

void dump_taint(void) {
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < SHADOW_PAGES; slot++) {
        const uint64_t start = (page_names[slot] - 1) * PAGE;
        for (int at = 0; page_names[slot] && at < PAGE && is_readable(start); at++) {
            if (pages[slot][at] & 1) {
                const uint8_t byte = ((const uint8_t *)start)[at];
                self.buffer->compared[count++] = (event){(uint32_t)start + (uint32_t)at, byte};
            }
        }
    }
    self.buffer->event_count = count;
}

bool is_fresh(uint64_t address) {
    const uint8_t *mark = marks_of(address, false);
    return mark && (*mark & ~1) == step_mark();
}

bool is_written(uint64_t address) {
    const uint8_t *mark = marks_of(address, false);
    return mark && *mark & ~1;
}
