/* view.h - the ways to write control flow as lines, in order of time. */
#ifndef PTK_DECODE_VIEW_H
#define PTK_DECODE_VIEW_H

#include "decode/session.h"

/* Steps that share a time and a thread. */
struct ptk_run {
	struct ptk_stamp stamp;
	struct ptk_graph *graph;
	bool selected; /* else they are not to be written */
};

struct ptk_view {
	/* Takes PATH and STEP events up to one of another type or the end, and
	 * returns where it stopped. */
	const uint64_t *(*steps)(struct ptk_view *v, const struct ptk_run *run,
				 const uint64_t *event, const uint64_t *end);
	void (*free)(struct ptk_view *v);

	/* A view that follows threads has these two, and gets the steps that
	 * are not selected as well. */
	void (*task)(struct ptk_view *v, const struct ptk_record *rec);
	void (*gap)(struct ptk_view *v, int32_t tid);
};

struct ptk_view *ptk_branches_view(struct ptk_session *s, bool calls_only);
struct ptk_view *ptk_insns_view(struct ptk_session *s);
struct ptk_view *ptk_profile_view(struct ptk_session *s);

static inline bool ptk_flow_is_steps(uint64_t event)
{
	return ptk_flow_type(event) <= PTK_FLOW_STEP;
}

#endif
