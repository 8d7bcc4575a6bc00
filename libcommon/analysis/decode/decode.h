/* decode.h - a recording to lines. */
#ifndef PTK_ANALYSIS_DECODE_DECODE_H
#define PTK_ANALYSIS_DECODE_DECODE_H

#include "base/cli.h"
#include "symbols/modules.h"

/* What to make of the control flow. */
enum ptk_decode_mode {
	PTK_DECODE_BRANCHES,
	PTK_DECODE_CALLS,
	PTK_DECODE_INSNS,
	PTK_DECODE_EDGES,
	PTK_DECODE_PROFILE,
	PTK_DECODE_PACKETS,
};

/* Empty selects all. */
struct ptk_ids {
	PTK_VEC(int32_t) ids;
};

/* Appends a list such as "12,15". Returns false if it is none. */
bool ptk_ids_parse(struct ptk_ids *list, const char *text);

struct ptk_decode_options {
	enum ptk_decode_mode mode;
	uint64_t period; /* of PROFILE, in instructions */
	bool reference;
	unsigned jobs; /* threads; 0 is 1 */
	struct ptk_span span; /* all zero is all time */
	struct ptk_ids pids, tids;
	uint64_t shard, shards; /* part shard, from 1, of shards; 0 is all */
	ptk_warn_fn *warn;
	ptk_progress_fn *progress; /* or NULL */

	/* Unless NULL, told of all code that the walk read, inside the span or
	 * not, and with size 0 of targets that it did not read. With one job,
	 * the calls come from the caller's thread. */
	void (*touch)(void *user, struct ptk_module *module, uint64_t offset,
		      uint64_t size);
	void *user;
};

/* Writes all lines, from "#ptk" to "#end". mods is a new set, and holds the
 * recording's modules afterwards. Returns PTK_OK, PTK_DAMAGED, or PTK_FAILED
 * with err filled. If a write to out fails, it stops early. */
int ptk_decode(struct ptk_source *src, struct ptk_modules *mods,
	       const struct ptk_decode_options *opt, struct ptk_out *out,
	       struct ptk_error *err);

#endif
