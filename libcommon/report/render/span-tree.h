/* span-tree.h - call stacks from spans, weighed by their own instructions. */
#ifndef PTK_REPORT_RENDER_SPAN_TREE_H
#define PTK_REPORT_RENDER_SPAN_TREE_H

#include "report/stat/tree.h"

/* All zero is empty. */
struct ptk_span_tree {
	uint64_t detached; /* spans whose callees were not all there */

	/* Private. */
	struct ptk_table stacks;
};

/* Takes a span; tree holds its function. Returns 0, or -1 with the scan's err
 * filled. */
int ptk_span_tree_add(struct ptk_span_tree *spans, struct ptk_tree *tree,
		      struct ptk_scan *scan, const struct ptk_item *item);
/* Moves into the tree the spans that still wait for a caller. */
void ptk_span_tree_finish(struct ptk_span_tree *spans, struct ptk_tree *tree);

#endif
