/* report.h - the ranking as a tree for people, or a table for scripts. */
#ifndef PTK_REPORT_CALLBACKS_REPORT_H
#define PTK_REPORT_CALLBACKS_REPORT_H

#include "base/out.h"
#include "report/callbacks/ranking.h"

/* Both take a finished ranking. width is the terminal's, or 0 for none. */
void ptk_report_tree(const struct ptk_callback_ranking *r, unsigned width,
		     struct ptk_out *out);
void ptk_report_tsv(const struct ptk_callback_ranking *r, struct ptk_out *out);

#endif
