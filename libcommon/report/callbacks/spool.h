/* spool.h - hold lines back in a temporary file, since a baseline that hides
 * some of them may come later in the trace. */
#ifndef PTK_REPORT_CALLBACKS_SPOOL_H
#define PTK_REPORT_CALLBACKS_SPOOL_H

#include "base/out.h"

struct ptk_spool;

/* Or NULL. */
struct ptk_spool *ptk_spool_open(struct ptk_error *err);
void ptk_spool_close(struct ptk_spool *spool);

/* Unless NULL, hidden will say whether the text is to be left out. */
void ptk_spool_add(struct ptk_spool *spool, struct ptk_str text,
		   const bool *hidden);
/* Returns 0, or -1 if the file could not be written or read. */
int ptk_spool_replay(struct ptk_spool *spool, struct ptk_out *out,
		     struct ptk_error *err);

#endif
