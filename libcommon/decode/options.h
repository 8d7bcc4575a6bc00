/* options.h - what a decode is asked for. */
#ifndef PTK_DECODE_OPTIONS_H
#define PTK_DECODE_OPTIONS_H

#include "cli/cli.h"
#include "module/modules.h"

/* What to make of the control flow. */
enum ptk_decode_mode {
	PTK_DECODE_BRANCHES,
	PTK_DECODE_CALLS,
	PTK_DECODE_INSNS,
	PTK_DECODE_EDGES,
	PTK_DECODE_COUNTS,
	PTK_DECODE_PROFILE,
	PTK_DECODE_PACKETS,
	PTK_DECODE_SPANS,
	PTK_DECODE_STACKS,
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
	/* Which calls; each is matched against MODULE!SYMBOL, and NULL is all.
	 */
	const regex_t *function; /* of SPANS */
	const regex_t *within;
	uint64_t nth; /* of those that within matches, from 1; or 0 */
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

/* Whether a decode needs the call tracker, and so every branch. */
static inline bool ptk_decode_follows_calls(
	const struct ptk_decode_options *opt)
{
	return opt->within || opt->mode == PTK_DECODE_PROFILE ||
	       opt->mode == PTK_DECODE_SPANS || opt->mode == PTK_DECODE_STACKS;
}

#endif
