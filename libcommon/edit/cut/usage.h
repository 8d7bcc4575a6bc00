/* usage.h - find what a trace needs of its modules, by decoding it. */
#ifndef PTK_EDIT_CUT_USAGE_H
#define PTK_EDIT_CUT_USAGE_H

#include "edit/cut/options.h"
#include "edit/cut/trim.h"

/* Tells the trimmer of the code that decoding reads, and of the places that it
 * names. It is faster with flow_only, which says that src has no samples.
 * Returns 0 or -1; damage is left for the copy to report. */
int ptk_usage_find(const struct ptk_source *src,
		   const struct ptk_cut_options *opt, bool flow_only,
		   struct ptk_trimmer *trimmer, struct ptk_error *err);

#endif
