/* edges.h - count the distinct branches.
 *
 * Everything is written at the end, in an order that does not depend on how
 * the work was split, which is also that of "ptk-stat --merge".
 */
#ifndef PTK_DECODE_EDGES_H
#define PTK_DECODE_EDGES_H

#include "decode/session.h"

struct ptk_edges *ptk_edges_new(void);
void ptk_edges_free(struct ptk_edges *e);

/* Collects a graph's hits. Safe in the thread that owns it. */
void ptk_edges_collect(struct ptk_edges *e, const struct ptk_graph *graph);

/* Where the "#" lines of modules go until the end. */
struct ptk_buf *ptk_edges_notes(struct ptk_edges *e);
/* Keeps a whole line until the end. */
void ptk_edges_hold(struct ptk_edges *e, uint64_t time, const char *line);

void ptk_edges_write(struct ptk_edges *e, struct ptk_out *out);

#endif
