/* cut.h - make a smaller container of another. */
#ifndef PTK_EDIT_CUT_CUT_H
#define PTK_EDIT_CUT_CUT_H

#include "edit/cut/options.h"
#include "file/container/writer.h"

/* Copies src, a container of which nothing has been read, to w, and leaves w
 * unfinished. Returns PTK_OK, PTK_DAMAGED after a warning, or -1. */
int ptk_cut(struct ptk_source *src, const struct ptk_cut_options *opt,
	    struct ptk_writer *w, struct ptk_error *err);

#endif
