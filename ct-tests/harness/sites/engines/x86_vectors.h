/* The accesses that depend on vector registers: a gather's addresses, and the lanes that a mask
 * lets through. The processor need not touch a lane that is masked off, so the mask counts as a
 * part of the address. */
#ifndef EDLAB_X86_VECTORS_H
#define EDLAB_X86_VECTORS_H

#include "../recorder.h"
#include "x86.h"

enum { MAX_LANES = 16 };
#define LANE_IS_OFF INT64_MIN

/* Copy the vector registers to memory, and back. In that copy, the bytes from `at` to the next
 * multiple of 16 lie together. */
void save_vectors(void);
void restore_vectors(void);
uint8_t *saved_vector(unsigned number, unsigned at);

bool has_vector_accesses(const x86_instruction *one);

/* Of a gather or a scatter that is about to run. Returns how many lanes it has. */
unsigned read_lane_indices(const x86_instruction *one, int64_t indices[MAX_LANES]);

/* Record them from the registers as they stand now, before the instruction runs. */
void record_vector_accesses(recorder *self, uint32_t index, const x86_instruction *one);

/* A bit for each byte of memory that a masked move of integers touches; otherwise all ones. */
uint64_t moved_bytes(const x86_instruction *one);

#endif
