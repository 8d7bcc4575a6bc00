/* calls.h - the calls that each thread has open, from branch lines.
 *
 * The shadow stack of the decoder says which frames a branch ends. This adds
 * what a picture needs: a call for each function that runs in a frame, so
 * that a tail call ends one and begins the next.
 */
#ifndef PTK_REPORT_RENDER_CALLS_H
#define PTK_REPORT_RENDER_CALLS_H

#include "report/render/pads.h"
#include "report/stat/tree.h"

struct ptk_call {
	struct ptk_function *function;
	struct ptk_node *node; /* the user's; NULL at first */
	uint64_t start;
	uint32_t frames; /* on the shadow stack while it runs */
	bool entered; /* untraced code called it, so it has no frame */
	bool unseen; /* it began before the trace did, or in a gap */
};

struct ptk_thread {
	int32_t pid, tid, cpu;
	PTK_VEC(struct ptk_call) calls; /* the outermost first */
	/* Each branch that begins or ends a call is at least 1 ns after the one
	 * before, so that calls nest even where they share a timestamp. */
	uint64_t now;

	/* Private. */
	struct ptk_stack stack;
	uint64_t stamped; /* the latest branch's own time */
	uint64_t since; /* the time from which nothing is missing */
	struct ptk_function *stub; /* that made the latest branch, if one did */
	bool running, from_middle;
	bool outside; /* its tracing is off */
	bool interrupted; /* and that is because it is in the kernel */
};

/* What a branch line says. The scan keeps one for each distinct line. */
struct ptk_branch_line {
	struct ptk_pad_transfer move;
	struct ptk_function *from, *to; /* NULL where unknown */
	bool from_stub; /* in the PLT */
	bool from_nameless; /* in a function with no symbol, or in none */
	bool may_unwind; /* it leaves as longjmp and exceptions do */
	bool ready;
};

/* Set tree, and ended if wanted; the rest is zero at first. */
struct ptk_calls {
	struct ptk_tree *tree; /* holds the functions */
	/* The thread's innermost call ends now. Unless it is whole, the trace
	 * ended or broke off first. */
	void (*ended)(void *context, const struct ptk_thread *thread,
		      bool whole);
	void *context;
	struct ptk_pads pads; /* give it the "#" lines */
	uint64_t steps, moved; /* such branches, and those moved on by 1 ns */

	/* Private. */
	struct ptk_table threads;
	struct ptk_thread *latest;
};

struct ptk_thread *ptk_calls_thread(struct ptk_calls *c,
				    struct ptk_stamp stamp);

/* For a branch item whose memo is a struct ptk_branch_line: returns its thread,
 * with the call that makes the branch on top. Or NULL, with the scan's err
 * filled, if the line is one of those that have lost their order. */
struct ptk_thread *ptk_calls_before(struct ptk_calls *c, struct ptk_scan *scan,
				    const struct ptk_item *item);
/* Then takes the branch. */
void ptk_calls_follow(struct ptk_calls *c, struct ptk_thread *thread,
		      const struct ptk_item *item);
/* Takes a gap or a task record, and ignores the other kinds. */
void ptk_calls_notice(struct ptk_calls *c, const struct ptk_item *item);
/* Ends the calls that are open, and frees everything. */
void ptk_calls_finish(struct ptk_calls *c);

#endif
