/* own.h - which code --first compares, and what both runs call it. */
#ifndef PTK_REPORT_DIFF_OWN_H
#define PTK_REPORT_DIFF_OWN_H

#include "report/diff/input.h"

struct ptk_own_code;

/* inputs are the two runs, which are read in order. */
struct ptk_own_code *ptk_own_code_new(const struct ptk_diff_input *inputs);
void ptk_own_code_free(struct ptk_own_code *own);

enum ptk_code_use {
	PTK_CODE_PASSED_OVER, /* but what it calls back is compared */
	PTK_CODE_COMPARED,
	PTK_CODE_IGNORED, /* with all that it calls */
};

/* function is MODULE!SYMBOL, MODULE or "-". */
enum ptk_code_use ptk_own_code_use(struct ptk_own_code *own,
				   enum ptk_diff_run run,
				   struct ptk_str function);

/* Appends a place. If the old run has the same file under another name, it gets
 * that name. */
void ptk_own_code_put_place(struct ptk_own_code *own, enum ptk_diff_run run,
			    struct ptk_str place, struct ptk_buf *out);

/* Once both are read. Returns 0, or -1 unless the runs have compared code in
 * common, and all of it from one build. */
int ptk_own_code_check(const struct ptk_own_code *own, struct ptk_error *err);

#endif
