/* flame-change.h - a flame graph whose colours show a change. */
#ifndef PTK_REPORT_RENDER_FLAME_CHANGE_H
#define PTK_REPORT_RENDER_FLAME_CHANGE_H

#include "report/render/formats.h"

/* As ptk_render_flamegraph(). before has each node's earlier total, by its id;
 * if it is NULL, the colours show the modules. */
void ptk_render_flame_change(struct ptk_render_job *job,
			     const struct ptk_series *series,
			     const struct ptk_tree *tree,
			     const uint64_t *before);

#endif
