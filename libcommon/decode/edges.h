/* edges.h - count the distinct branches. */
#ifndef PTK_DECODE_EDGES_H
#define PTK_DECODE_EDGES_H

#include "decode/record.h"

struct ptk_edges *ptk_edges_new(void);
void ptk_edges_free(struct ptk_edges *e);

/* Takes the hits of a graph's steps. Safe in any thread. */
void ptk_edges_collect(struct ptk_edges *e, const struct ptk_graph *graph);
/* Or else takes the steps one by one, and uses their "user" fields. */
void ptk_edges_count(struct ptk_edges *e, int32_t pid, struct ptk_step *step);

/* Emits their modules, and then the branches, in an order that does not depend
 * on how the work was split. */
void ptk_edges_emit(struct ptk_edges *e, struct ptk_consumer *c);

#endif
