/* calls.h - feed branch lines to the call tracker, for a picture of calls. */
#ifndef PTK_REPORT_RENDER_CALLS_H
#define PTK_REPORT_RENDER_CALLS_H

#include "calls/tracker.h"
#include "report/stat/tree.h"

struct ptk_drawn_thread {
	struct ptk_thread tracked;
	/* Each branch that begins or ends a call is at least 1 ns after the one
	 * before, so that calls nest even where they share a timestamp. */
	uint64_t now;
};

/* What a branch line says. The scan keeps one for each distinct line. Its
 * owners are of the type struct ptk_function, and are never NULL. */
struct ptk_branch_line {
	struct ptk_transfer transfer;
	bool ready;
	bool stays_in_call;
	uint8_t shortcut; /* for those who watch no call */
};

struct ptk_calls {
	struct ptk_tracker tracker;
	struct ptk_tree *tree; /* holds the functions; the user sets it */
	uint64_t steps, moved; /* such branches, and those moved on by 1 ns */

	/* Private. */
	struct ptk_table ranges;
	struct ptk_map parts; /* the functions that are parts of others */
};

/* ended may be NULL. It sees every call. */
void ptk_calls_init(struct ptk_calls *c,
		    void (*ended)(void *user, const struct ptk_stack *stack,
				  const struct ptk_call *call,
				  enum ptk_call_end how),
		    void *user);

static inline struct ptk_function *ptk_call_function(const struct ptk_call *c)
{
	return c->entry.owner;
}

/* For a branch item whose line_state is a struct ptk_branch_line: returns its
 * thread, with the call that makes the branch on top. Or NULL, with the scan's
 * err filled, if the line is one of those that have lost their order. */
struct ptk_drawn_thread *ptk_calls_before(struct ptk_calls *c,
					  struct ptk_scan *scan,
					  const struct ptk_item *item);
/* Then takes the branch. */
void ptk_calls_follow(struct ptk_calls *c, struct ptk_drawn_thread *thread,
		      const struct ptk_item *item);
/* Ends the calls that are open, warns of what made the stacks stop short, and
 * frees everything. */
void ptk_calls_finish(struct ptk_calls *c, const struct ptk_scan *scan);

#endif
