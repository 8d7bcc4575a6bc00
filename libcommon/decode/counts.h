/* counts.h - count how often each instruction ran. */
#ifndef PTK_DECODE_COUNTS_H
#define PTK_DECODE_COUNTS_H

#include "decode/record.h"

struct ptk_counts *ptk_counts_new(void);
void ptk_counts_free(struct ptk_counts *c);

/* Takes the hits of a graph's steps. Safe in any thread. */
void ptk_counts_collect(struct ptk_counts *c, const struct ptk_graph *graph);
/* Or else takes the steps one by one, and uses their "user" fields. */
void ptk_counts_count(struct ptk_counts *c, int32_t pid, struct ptk_step *step);

/* Emits their modules, and then the instructions, in an order that does not
 * depend on how the work was split. */
void ptk_counts_emit(struct ptk_counts *c, struct ptk_consumer *consumer);

#endif
