/* select.h - which chunks and records a cut by time or thread keeps. */
#ifndef PTK_EDIT_CUT_SELECT_H
#define PTK_EDIT_CUT_SELECT_H

#include "edit/cut/options.h"

bool ptk_select_has_span(const struct ptk_cut_options *opt);

/* Appends the "cut-time" and "cut-tids" facts that opt calls for. */
void ptk_select_put_facts(const struct ptk_cut_options *opt,
			  struct ptk_buf *info);
/* If the fact is one of those, from an earlier cut, appends what both cuts
 * leave and returns true. */
bool ptk_select_join_fact(const struct ptk_cut_options *opt, const char *key,
			  const char *value, struct ptk_buf *info);

/* Whether a record with this time and tid, either of which may be unknown,
 * is kept. */
bool ptk_select_time(const struct ptk_cut_options *opt, uint64_t time);
bool ptk_select_thread(const struct ptk_cut_options *opt, int32_t tid);
bool ptk_select_sideband(const struct ptk_cut_options *opt,
			 const struct ptk_record *rec);

#endif
