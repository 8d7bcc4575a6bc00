/* sharing.h - the cache lines that several threads use. */
#ifndef PTK_REPORT_STAT_SHARING_H
#define PTK_REPORT_STAT_SHARING_H

#include "base/packed-table.h"
#include "report/stat/mem-key.h"
#include "report/stat/scan.h"

/* All zero is empty. It takes the samples of all events, since loads and
 * stores are different ones. */
struct ptk_sharing {
	struct ptk_packed_table uses;
};

/* Takes a sample at that offset in the line. function is a row of a ptk_table.
 */
void ptk_sharing_add(struct ptk_sharing *s, struct ptk_mem_key line,
		     unsigned offset, const void *function,
		     const struct ptk_item *item);
/* Call it only once. */
void ptk_sharing_print(struct ptk_sharing *s, struct ptk_page *page);
void ptk_sharing_clear(struct ptk_sharing *s);

#endif
