/* pairing.h - give the modules, functions and source files of two builds names
 * that they share. */
#ifndef PTK_REPORT_DIFF_PAIRING_H
#define PTK_REPORT_DIFF_PAIRING_H

#include "report/diff/sums.h"

/* All zero is empty. */
struct ptk_pairing {
	struct ptk_table modules[PTK_RUNS];
	struct ptk_table files[PTK_RUNS];
};

/* sums are those that will be compared. Returns 0, or -1 if the runs are of
 * different programs. */
int ptk_pairing_make(struct ptk_pairing *p, const struct ptk_summed_run *runs,
		     struct ptk_sums *const *sums, struct ptk_error *err);
void ptk_pairing_clear(struct ptk_pairing *p);

/* Appends the shared name of a module, a function or a place. */
void ptk_pairing_put_code(struct ptk_pairing *p, enum ptk_diff_run run,
			  struct ptk_str code, struct ptk_buf *out);
/* The same for the key of a row. */
void ptk_pairing_put_key(struct ptk_pairing *p, enum ptk_diff_run run,
			 const struct ptk_keys *keys, struct ptk_str key,
			 struct ptk_buf *out);

#endif
