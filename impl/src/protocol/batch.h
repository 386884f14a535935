/* What the parts of batch verification share. A *group* is as many items as the backend has lanes,
 * and a *piece* is as many as one equation covers. */
#ifndef EDLAB_BATCH_H
#define EDLAB_BATCH_H

#include "protocol.h"

#if !VERIFY_ONLY

#define MAX_PIECE 4096 /* larger pieces fall out of the cache */

typedef struct {
    batch_method method;
    edlab_policy policy;
    const uint8_t *random;
    uint8_t *scratch;
} batch_job;

#define hash_group         edlab_hash_group
#define admit_group        edlab_admit_group
#define group_refusals     edlab_group_refusals
#define piece_scratch_size edlab_piece_scratch_size
#define piece_holds        edlab_piece_holds

/* SHA-512 of each of a group of inputs. */
void hash_group(uint8_t digests[][64], const hash_input *inputs, size_t count,
                const batch_method *method);

/* admit_equation for each of a group. Bit i of the result is set if item i is refused. The claims
 * of the others are written in order, with no gaps. */
unsigned admit_group(equation *claims, const edlab_batch_item *items, size_t count,
                     const batch_job *job);

/* Verifies each of a group. Bit i of the result is set if item i is refused. */
unsigned group_refusals(const edlab_batch_item *items, size_t count, const batch_job *job);

/* The scratch memory that a piece needs. It never shrinks as the count grows. */
size_t piece_scratch_size(size_t count, const batch_method *method);

/* Whether every item is admitted and the piece's equation holds. The policy must be cofactored. */
bool piece_holds(const edlab_batch_item *items, size_t count, const batch_job *job);

#endif

#endif
