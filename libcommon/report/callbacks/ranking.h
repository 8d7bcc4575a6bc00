/* ranking.h - count callbacks under each mark, and rank them there. */
#ifndef PTK_REPORT_CALLBACKS_RANKING_H
#define PTK_REPORT_CALLBACKS_RANKING_H

#include "base/buf.h"
#include "base/table.h"

/* Names and places here are escaped, as in a line. */

/* All marks with one text; or a burst of activity before the first mark. */
struct ptk_action {
	const char *name;
	bool burst;
	bool baseline;
	uint64_t rounds; /* how often it was marked */
	PTK_VEC(struct ptk_callback_count *) tallies;
};

/* The first outside functions that a callback called. */
struct ptk_outside_calls {
	PTK_VEC(const char *) list;
};

struct ptk_callback {
	const char *place;
	bool hidden; /* it ran under a baseline */
	uint64_t count;
	PTK_VEC(struct ptk_action *) actions; /* under which it ran */
	struct ptk_outside_calls calls;
};

/* A callback under one action. */
struct ptk_share {
	struct ptk_callback *callback;
	uint64_t count;
	uint64_t rounds, last_round; /* of the action's, those that it ran in */
	struct ptk_outside_calls calls;
	size_t rank; /* from 1 */
};

/* A callback under one action and one outside function. */
struct ptk_callback_count {
	struct ptk_share *share;
	const char *via; /* or NULL */
	uint64_t count, uncertain;
	uint64_t time;
	bool timed; /* its runs had times */
	size_t order; /* of its first run */
};

struct ptk_callback_ranking {
	uint64_t quiet; /* the silence that ends a burst */
	PTK_VEC(const char *) baselines; /* the caller's strings */

	struct ptk_table actions, callbacks, shares, tallies;
	struct ptk_action *current; /* NULL before any activity */
	bool marked;
	bool was_quiet;
	uint64_t bursts, last_activity;
	size_t snapshot_start; /* the actions from before this snapshot */
};

/* Set quiet and baselines in one that is all zero, and use it. */
void ptk_ranking_clear(struct ptk_callback_ranking *r);

void ptk_ranking_mark(struct ptk_callback_ranking *r, struct ptk_str text);
/* A snapshot ends. Its label, unless empty, names the bursts in it. */
void ptk_ranking_snapshot(struct ptk_callback_ranking *r, struct ptk_str label);
/* Control has entered the module. */
void ptk_ranking_activity(struct ptk_callback_ranking *r, uint64_t time);
/* A callback begins. Equal places are one pointer, which outlives r. */
struct ptk_callback_count *ptk_ranking_count(struct ptk_callback_ranking *r,
					     const char *place, const char *via,
					     bool uncertain);
/* Takes back the run of a dispatcher, whose callback counts in its stead. */
void ptk_tally_withdraw(struct ptk_callback_count *tally, bool uncertain);
void ptk_tally_call(struct ptk_callback_count *tally, const char *callee);
void ptk_tally_end(struct ptk_callback_count *tally, uint64_t since,
		   uint64_t now);

/* A baseline that no mark or burst has been named, or NULL. */
const char *ptk_ranking_missing_baseline(const struct ptk_callback_ranking *r);

/* Leaves in each action's tallies those that are not hidden, best first. If
 * there were marks, the bursts before them have become one action. */
void ptk_ranking_finish(struct ptk_callback_ranking *r);

#endif
