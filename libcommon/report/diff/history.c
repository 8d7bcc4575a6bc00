/* history.c - from branch lines to each thread's history. */
#include "report/diff/history.h"

#include "calls/line.h"
#include "report/render/calls.h"

#include <stdlib.h>

#define NUMBER_MAX (UINT32_MAX >> PTK_WORD_SHIFT)

/* The words of a tracked call. The first is 0 until the call is labelled. */
enum {
	SERIAL,
	SITE, /* the id of the branch that made it */
	USE, /* enum ptk_code_use */
};

struct ptk_history_call {
	uint64_t serial;
	bool compared;
};

struct line_state {
	struct ptk_branch_line line;
	struct ptk_run_branch *branch;
	struct ptk_run_branch *arrival; /* if it comes from other code */
	bool from_compared;
};

struct reader {
	struct ptk_histories *h;
	enum ptk_diff_run run;
	const char *name;
	struct ptk_calls calls;
	struct ptk_tree functions;
	PTK_VEC(uint8_t) uses; /* by the id of a function */
	struct ptk_map by_tid;
	struct ptk_thread_history *current, *written;
	struct ptk_buf from, to;
	uint64_t serials;
	uint32_t roots, turns;
};

static void put(struct reader *r, struct ptk_thread_history *t,
		enum ptk_history_word type, uint64_t number)
{
	ptk_words_add(r->h->file, &t->words,
		      (uint32_t)number << PTK_WORD_SHIFT | type);
}

/* Threads */

static void end_history(struct reader *r, struct ptk_thread_history *t,
			bool gap)
{
	if (t->ended)
		return;
	t->ended = true;
	if (gap)
		put(r, t, PTK_WORD_GAP, 0);
	ptk_words_flush(r->h->file, &t->words);
	for (size_t i = 0; i < t->latest.count; i++)
		ptk_run_graph_link(&r->h->graph, t->latest.at[i], NULL);
	free(t->calls.at);
	free(t->latest.at);
}

static struct ptk_thread_history *new_history(struct reader *r, int32_t tid,
					      struct ptk_thread_history *parent)
{
	char *origin = parent ? ptk_format("%s.%u", ptk_row_key(parent).at,
					   ++parent->children) :
				ptk_format("%u", ++r->roots);
	struct ptk_thread_history *t =
		ptk_table_put(&r->h->threads[r->run], origin, strlen(origin),
			      sizeof(*t), NULL);

	free(origin);
	t->tid = tid;
	*PTK_PUSH(t->latest) = NULL; /* for what no compared call is open in */
	ptk_map_put(&r->by_tid, (uint64_t)tid, t);
	return r->current = t;
}

static struct ptk_thread_history *history_of(struct reader *r, int32_t tid)
{
	if (!r->current || r->current->tid != tid)
		r->current = ptk_map_get(&r->by_tid, (uint64_t)tid);
	return r->current ? r->current : new_history(r, tid, NULL);
}

static void end_histories(struct reader *r, bool gap)
{
	const struct ptk_table *threads = &r->h->threads[r->run];

	for (size_t i = 0; i < threads->values.count; i++)
		end_history(r, threads->values.at[i], gap);
}

static void take_task(struct reader *r, const struct ptk_item *item)
{
	struct ptk_str what = item->line->col[PTK_COL_WHAT];
	struct ptk_thread_history *t;
	uint64_t parent;

	if (ptk_str_is(what, "fork")) {
		t = ptk_parse_number(ptk_item_tag(item, "parent"), &parent) ?
			    ptk_map_get(&r->by_tid, parent) :
			    NULL;
		new_history(r, item->stamp.tid, t);
	} else if (ptk_str_is(what, "exit") &&
		   (t = ptk_map_remove(&r->by_tid,
				       (uint64_t)item->stamp.tid))) {
		end_history(r, t, false);
		r->current = NULL;
	}
}

/* Calls */

static enum ptk_code_use use_of(struct reader *r,
				const struct ptk_function *function)
{
	while (r->uses.count <= function->id)
		*PTK_PUSH(r->uses) = UINT8_MAX;
	if (r->uses.at[function->id] == UINT8_MAX)
		r->uses.at[function->id] = (uint8_t)ptk_own_code_use(
			r->h->own, r->run, ptk_row_key(function));
	return r->uses.at[function->id];
}

/* Labels the calls that are new, or have left their stub. site made the top. */
static void label_calls(struct reader *r, struct ptk_stack *stack,
			uint64_t site)
{
	struct ptk_call *calls = stack->calls.at;
	size_t i = stack->calls.count;

	while (i && !calls[i - 1].user[SERIAL])
		i--;
	for (; i < stack->calls.count; i++) {
		struct ptk_call *call = &calls[i];

		call->user[SERIAL] = ++r->serials;
		if (i && call[-1].user[USE] == PTK_CODE_IGNORED)
			call->user[USE] = PTK_CODE_IGNORED;
		else if (call->state == PTK_CALL_NAMED)
			call->user[USE] = use_of(r, ptk_call_function(call));
		if (!call->user[SITE] && call->resume.ip &&
		    call->state != PTK_CALL_HIDDEN)
			call->user[SITE] = site;
	}
}

static bool is_ignoring(const struct ptk_stack *stack)
{
	return stack->calls.count &&
	       ptk_stack_top(stack)->user[USE] == PTK_CODE_IGNORED;
}

/* Writes how the stack has changed since the thread's last written branch. */
static void put_calls(struct reader *r, struct ptk_thread_history *t,
		      const struct ptk_stack *stack)
{
	size_t same = PTK_MIN(t->calls.count, stack->calls.count);

	while (same && t->calls.at[same - 1].serial !=
			       stack->calls.at[same - 1].user[SERIAL])
		same--;
	if (same < t->calls.count)
		put(r, t, PTK_WORD_POP, t->calls.count - same);
	while (same < t->calls.count)
		if (t->calls.at[--t->calls.count].compared)
			ptk_run_graph_link(&r->h->graph,
					   t->latest.at[--t->latest.count],
					   NULL);
	for (; same < stack->calls.count; same++) {
		const uint64_t *user = stack->calls.at[same].user;
		bool compared = user[USE] == PTK_CODE_COMPARED;

		*PTK_PUSH(t->calls) =
			(struct ptk_history_call){ user[SERIAL], compared };
		if (compared)
			*PTK_PUSH(t->latest) = NULL;
		put(r, t,
		    compared ? PTK_WORD_COMPARED_CALL : PTK_WORD_OTHER_CALL,
		    user[SITE]);
	}
}

/* Branches */

static void put_branch(struct reader *r, struct ptk_thread_history *t,
		       const struct ptk_stack *stack, struct ptk_run_branch *b)
{
	struct ptk_run_branch **latest;

	if (r->written != t) {
		r->turns += r->turns < NUMBER_MAX;
		put(r, t, PTK_WORD_TURN, r->turns);
		r->written = t;
	}
	put_calls(r, t, stack);
	put(r, t, PTK_WORD_BRANCH, b->id);
	latest = &t->latest.at[t->latest.count - 1];
	ptk_run_graph_link(&r->h->graph, *latest, b);
	*latest = b;
}

/* Where in a library control goes back to, or comes from, is the library's
 * own business, and so is left out. */
static void study(struct reader *r, const struct ptk_item *item)
{
	const struct ptk_str *col = item->line->col;
	const struct ptk_str unknown = { "-", 1 };
	struct line_state *m = item->line_state;
	const struct ptk_transfer *t = &m->line.transfer;
	struct ptk_run_graph *graph = &r->h->graph;
	bool binds = t->into == PTK_INTO_BINDER;
	bool to_compared = !binds && !t->off &&
			   use_of(r, t->to.owner) == PTK_CODE_COMPARED;
	struct ptk_str to, line;

	r->from.len = r->to.len = 0;
	ptk_own_code_put_place(r->h->own, r->run, col[PTK_COL_PLACE], &r->from);
	ptk_own_code_put_place(r->h->own, r->run, col[PTK_COL_TARGET_PLACE],
			       &r->to);
	to = (struct ptk_str){ r->to.data, r->to.len };
	m->from_compared =
		!binds && use_of(r, t->from.owner) == PTK_CODE_COMPARED;
	if (!m->from_compared && to_compared)
		m->arrival =
			ptk_run_graph_add(graph, PTK_BRANCH_ENTER, unknown, to);
	if (t->kind > PTK_BRANCH_CALL && !to_compared)
		to = unknown;
	m->branch = ptk_run_graph_add(
		graph, t->kind, (struct ptk_str){ r->from.data, r->from.len },
		to);
	if (!m->branch->line && ptk_line_tag(item->line, "line", &line))
		m->branch->line = ptk_arena_dup(&graph->branches.arena, line.at,
						line.len);
}

/* An interrupt comes by chance, so it is left out, and so is the way back. */
static struct ptk_run_branch *branch_to_compare(struct ptk_thread_history *h,
						const struct line_state *m)
{
	const struct ptk_transfer *t = &m->line.transfer;
	uint64_t interrupted = h->interrupted;

	if (m->from_compared && t->kind == PTK_BRANCH_INT) {
		h->interrupted = t->from.ip;
		return NULL;
	}
	if (m->from_compared)
		return m->branch;
	if (!m->arrival)
		return NULL;
	h->interrupted = 0;
	return interrupted && interrupted == t->to.ip ? NULL : m->arrival;
}

/* After a tail call, the caller still stands at its own call. */
static void follow(struct reader *r, struct ptk_thread_history *t,
		   struct ptk_drawn_thread *thread, const struct ptk_item *item)
{
	const struct line_state *m = item->line_state;
	struct ptk_stack *stack = &thread->tracked.stack;
	size_t depth = stack->calls.count;
	uint64_t site = depth ? ptk_stack_top(stack)->user[SITE] : 0;

	if (m->line.transfer.kind != PTK_BRANCH_ENTER)
		t->source = m->branch;
	ptk_calls_follow(&r->calls, thread, item);
	if (stack->calls.count > depth && t->source)
		site = t->source->id;
	label_calls(r, stack, site);
}

static int take_branch(struct reader *r, struct ptk_scan *scan,
		       const struct ptk_item *item)
{
	struct ptk_drawn_thread *thread =
		ptk_calls_before(&r->calls, scan, item);
	struct ptk_thread_history *t = history_of(r, item->stamp.tid);
	const struct line_state *m = item->line_state;
	struct ptk_run_branch *branch;
	struct ptk_stack *stack;
	bool fresh;

	if (!thread)
		return -1;
	if (item->stamp.tid < 0 && item->stamp.cpu >= 0)
		return ptk_error_set(
			scan->err,
			"%s: its branches have a CPU and no thread, so they "
			"cannot be matched; record with context switches",
			r->name);
	if (!m->branch)
		study(r, item);
	stack = &thread->tracked.stack;
	fresh = thread->tracked.fresh;
	label_calls(r, stack, 0);
	branch = branch_to_compare(t, m);
	if (branch && !t->ended && !is_ignoring(stack))
		put_branch(r, t, stack, branch);
	follow(r, t, thread, item);
	if (!t->begun)
		t->late = !fresh ||
			  (stack->partial && !strchr(ptk_row_key(t).at, '.'));
	t->begun = true;
	return 0;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct reader *r = scan->context;
	enum ptk_kind kind = item->series->kind;

	if (kind == PTK_KIND_BRANCH)
		return take_branch(r, scan, item);
	if (kind == PTK_KIND_TASK)
		take_task(r, item);
	else if (kind == PTK_KIND_GAP && item->stamp.tid >= 0)
		end_history(r, history_of(r, item->stamp.tid), true);
	else if (kind == PTK_KIND_GAP)
		end_histories(r, true);
	ptk_tracker_take_line(&r->calls.tracker, item->line);
	return 0;
}

static int read_run(struct ptk_histories *h, struct ptk_diff_input *in,
		    enum ptk_diff_run run)
{
	static const struct ptk_report report = {
		.line_state_size = sizeof(struct line_state),
		.take = take,
		.note = ptk_diff_input_note,
	};
	struct reader r = { .h = h, .run = run, .name = in->name };
	int rc;

	ptk_calls_init(&r.calls, NULL, NULL);
	r.calls.tree = &r.functions;
	rc = ptk_diff_input_read(in, NULL, true, &report, &r);
	end_histories(&r, in->scan.status != PTK_OK);
	ptk_calls_finish(&r.calls, &in->scan);
	ptk_tree_clear(&r.functions);
	ptk_map_clear(&r.by_tid, NULL);
	ptk_buf_free(&r.from);
	ptk_buf_free(&r.to);
	free(r.uses.at);
	if (!rc && !in->scan.records[PTK_KIND_BRANCH])
		return ptk_scan_lacks(&in->scan, "branches",
				      "--first needs a recording of "
				      "'ptk-capture --flow', or the lines of "
				      "ptk-decode with no view chosen");
	return rc;
}

int ptk_histories_read(struct ptk_histories *h, struct ptk_diff_input *inputs,
		       struct ptk_error *err)
{
	h->own = ptk_own_code_new(inputs);
	h->file = ptk_word_file_open(err);
	if (!h->file || read_run(h, &inputs[PTK_RUN_OLD], PTK_RUN_OLD) < 0 ||
	    read_run(h, &inputs[PTK_RUN_NEW], PTK_RUN_NEW) < 0 ||
	    ptk_word_file_check(h->file, err) < 0)
		return -1;
	return ptk_own_code_check(h->own, err);
}

void ptk_histories_clear(struct ptk_histories *h)
{
	for (size_t run = 0; run < PTK_RUNS; run++) {
		struct ptk_table *threads = &h->threads[run];

		for (size_t i = 0; i < threads->values.count; i++)
			ptk_words_clear(&((struct ptk_thread_history *)
						  threads->values.at[i])
						 ->words);
		ptk_table_clear(threads);
	}
	ptk_run_graph_clear(&h->graph);
	ptk_word_file_close(h->file);
	ptk_own_code_free(h->own);
}
