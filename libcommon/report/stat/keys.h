/* keys.h - the keys of --by, and their values in a record. */
#ifndef PTK_REPORT_STAT_KEYS_H
#define PTK_REPORT_STAT_KEYS_H

#include "report/stat/scan.h"

enum ptk_key_part {
	PTK_KEY_WHOLE,
	PTK_KEY_FUNCTION,
	PTK_KEY_MODULE,
	PTK_KEY_CALLER, /* the function of the ip, in a span too */
	PTK_KEY_TAG,
};

struct ptk_key {
	const char *name;
	enum ptk_column column;
	enum ptk_key_part part;
	bool seen; /* some record had the tag */
};

struct ptk_keys {
	PTK_VEC(struct ptk_key) list;

	/* Private. */
	char *names;
	struct ptk_str *values;
	char cpu[16], tid[16];
};

/* Takes names joined by commas. One that is no column's is a tag's. */
struct ptk_keys ptk_keys_parse(const char *names);
void ptk_keys_clear(struct ptk_keys *keys);

/* One for each key, borrowed until the next call. */
const struct ptk_str *ptk_keys_values(struct ptk_keys *keys,
				      const struct ptk_item *item);
/* Returns 0, or -1 as ptk_scan_lacks() does if no record had one of the tags.
 */
int ptk_keys_check(const struct ptk_keys *keys, struct ptk_scan *scan);

#endif
