/* history.h - what each thread of a run did in the code that is compared, in a
 * form that does not depend on addresses, thread ids or scheduling. */
#ifndef PTK_REPORT_DIFF_HISTORY_H
#define PTK_REPORT_DIFF_HISTORY_H

#include "report/diff/graph.h"
#include "report/diff/own.h"
#include "report/diff/words.h"

/* A history is a sequence of words: one of these, and a number above it. */
enum ptk_history_word {
	PTK_WORD_BRANCH, /* the id of a branch that was taken */
	/* A call is open. The id is that of the branch that made it, or 0. */
	PTK_WORD_COMPARED_CALL,
	PTK_WORD_OTHER_CALL,
	PTK_WORD_POP, /* that many calls have ended */
	PTK_WORD_TURN, /* how often the run has gone from thread to thread */
	PTK_WORD_GAP, /* branches are missing; the history ends */
};

#define PTK_WORD_SHIFT 3

/* Its key is the thread's origin: "1" for the first in the recording, and "1.2"
 * for the second that this one made. */
struct ptk_thread_history {
	int32_t tid;
	bool late; /* the thread had run before the recording began */
	struct ptk_word_list words;

	/* Private. */
	PTK_VEC(struct ptk_history_call) calls; /* as last written */
	PTK_VEC(struct ptk_run_branch *) latest; /* of each compared call */
	const struct ptk_run_branch *source; /* the last branch that had one */
	uint64_t interrupted; /* the ip at which compared code will go on */
	uint32_t children;
	bool begun, ended;
};

struct ptk_histories {
	struct ptk_run_graph graph;
	struct ptk_word_file *file;
	struct ptk_own_code *own;
	struct ptk_table threads[PTK_RUNS]; /* of struct ptk_thread_history */
};

/* Reads both runs into one that is all zero. Returns 0 or -1. */
int ptk_histories_read(struct ptk_histories *h, struct ptk_diff_input *inputs,
		       struct ptk_error *err);
void ptk_histories_clear(struct ptk_histories *h);

#endif
