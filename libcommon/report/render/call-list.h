/* call-list.h - the calls of one stack, in order and nested, for --to tree.
 *
 * Calls are added as they end, so each comes after its callees. Equal calls in
 * a row are folded as they come, and memory follows the lines to be printed.
 */
#ifndef PTK_REPORT_RENDER_CALL_LIST_H
#define PTK_REPORT_RENDER_CALL_LIST_H

#include "base/out.h"
#include "calls/stack.h"

/* The depth of an event among spans, whose place only its time tells. */
#define PTK_NO_DEPTH UINT32_MAX

enum ptk_listed_kind {
	PTK_LISTED_CALL,
	PTK_LISTED_SYSCALL,
	PTK_LISTED_SIGNAL,
	PTK_LISTED_NOTICE, /* a mark, a fork, an exec or an exit */
	PTK_LISTED_GAP,
	PTK_LISTED_LEFT_OUT, /* stands for count earlier lines */
};

/* One line. Its texts are rows of a ptk_table, so equal ones are the same. */
struct ptk_listed {
	const void *text, *source_line; /* the second may be NULL */
	uint64_t time; /* when it ended */
	uint64_t duration, insns; /* of all that it stands for; 0 is unknown */
	uint32_t depth;
	uint8_t kind; /* enum ptk_listed_kind */
	uint8_t how; /* enum ptk_call_end */
	bool unseen; /* its start is not in the input */

	/* The list fills these. */
	uint32_t size; /* with the lines below it */
	uint64_t count, hash;
};

/* What a span tells of its callees. */
struct ptk_span_extent {
	uint64_t start; /* or PTK_NO_TIME */
	uint64_t callee_insns;
};

/* Set last, and zero the rest. */
struct ptk_call_list {
	/* Unless 0, only the open calls are kept, each with this many of the
	 * latest lines directly below it. */
	size_t last;
	PTK_VEC(struct ptk_listed) lines;
};

/* span is NULL but for a call that comes from one. */
void ptk_call_list_add(struct ptk_call_list *list, struct ptk_listed line,
		       const struct ptk_span_extent *span);

struct ptk_list_style {
	uint64_t depth; /* the most levels */
	bool colour, durations, insns;
};

void ptk_call_list_print(const struct ptk_call_list *list,
			 const struct ptk_list_style *style,
			 struct ptk_out *out);

#endif
