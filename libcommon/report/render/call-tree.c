/* call-tree.c - the calls in order, as indented text: --to tree. */
#include "base/escape.h"
#include "report/render/call-list.h"
#include "report/render/calls.h"
#include "report/render/formats.h"

#include <stdlib.h>

/* All lines are held until the input ends. */
#define LINES_MAX ((size_t)4 << 20)

/* The words of a call that are ours. */
enum {
	BEGUN_BY = 1, /* a time by which it is known to have begun */
	SOURCE_LINE,
};

struct thread {
	int32_t pid, tid;
	const void *comm;
	uint64_t time; /* of its latest line */
	uint64_t stack; /* the number of the one that it ran on last */
	uint32_t least_depth; /* of its spans so far; 0 for branches */
	bool has_spans, ended;
	struct ptk_table lists; /* by the number of the stack */
};

struct branch {
	struct ptk_branch_line line;
	const void *source_line, *event;
	bool ready, wild;
};

struct tree {
	const struct ptk_render_options *options;
	struct ptk_tree functions;
	struct ptk_calls calls;
	struct ptk_table threads, texts;
	struct ptk_buf text;
	struct ptk_list_style style;
	size_t lines;
	enum ptk_kind source; /* of the calls; PTK_KINDS until one comes */
};

static const void *intern(struct tree *t, struct ptk_str text)
{
	return ptk_table_put(&t->texts, text.at, text.len, 1, NULL);
}

/* Of what has been put into t->text, which is then emptied. */
static const void *take_text(struct tree *t)
{
	const void *text = intern(t, ptk_str_of(ptk_buf_cstr(&t->text)));

	t->text.len = 0;
	return text;
}

/* Without its directory. */
static const void *source_line_of(struct tree *t, const struct ptk_item *item)
{
	struct ptk_str rest, name;

	if (!ptk_line_tag(item->line, "line", &rest))
		return NULL;
	for (name = rest; ptk_parse_field(&rest, '/', &name);)
		;
	return intern(t, name);
}

static struct thread *thread_of(struct tree *t, const struct ptk_stamp *stamp)
{
	const int32_t key[] = { stamp->pid, stamp->tid,
				stamp->tid < 0 ? stamp->cpu : -1 };
	struct thread *th =
		ptk_table_put(&t->threads, key, sizeof(key), sizeof(*th), NULL);

	th->pid = stamp->pid;
	th->tid = stamp->tid;
	return th;
}

static void add_line(struct tree *t, struct thread *th, uint64_t stack,
		     struct ptk_listed line, const struct ptk_span_extent *span)
{
	struct ptk_call_list *list;

	/* A call that is too deep is dropped, but not a signal inside it. */
	if (line.kind <= PTK_LISTED_SYSCALL && line.depth >= th->least_depth &&
	    line.depth - th->least_depth >= t->style.depth)
		return;
	if (t->source == PTK_KIND_BRANCH)
		line.depth = (uint32_t)PTK_MIN(line.depth, t->style.depth);
	list = ptk_table_put(&th->lists, &stack, sizeof(stack), sizeof(*list),
			     NULL);
	list->last = t->options->last;
	t->lines -= list->lines.count;
	ptk_call_list_add(list, line, span);
	t->lines += list->lines.count;
	t->style.durations |= line.duration > 0;
}

static void call_ended(void *user, const struct ptk_stack *stack,
		       const struct ptk_call *call, enum ptk_call_end how)
{
	struct tree *t = user;
	struct thread *th = thread_of(t, &stack->stamp);
	uint64_t begun_by = call->user[BEGUN_BY];
	bool timed = !call->unseen && begun_by && begun_by < th->time;

	add_line(t, th, stack->number,
		 (struct ptk_listed){
			 .text = ptk_call_function(call),
			 .source_line = (const void *)(uintptr_t)
						call->user[SOURCE_LINE],
			 .time = th->time,
			 .duration = timed ? th->time - begun_by : 0,
			 .depth = call->depth,
			 .how = (uint8_t)how,
			 .unseen = call->unseen },
		 NULL);
}

/* Puts the line inside the call that the thread is running. */
static void add_event(struct tree *t, struct thread *th, struct ptk_listed line)
{
	const struct ptk_thread *tracked =
		ptk_tracker_find(&t->calls.tracker, th->tid);
	const struct ptk_call *top =
		tracked ? ptk_stack_top(&tracked->stack) : NULL;

	if (top)
		line.depth = top->depth + (top->state != PTK_CALL_HIDDEN);
	else if (t->source != PTK_KIND_BRANCH && line.kind != PTK_LISTED_GAP &&
		 !th->ended)
		line.depth = t->source == PTK_KIND_SPAN ? PTK_NO_DEPTH : 0;
	add_line(t, th, top ? tracked->stack.number : th->stack, line, NULL);
}

static void study_branch(struct tree *t, const struct ptk_item *item,
			 struct branch *b)
{
	const struct ptk_transfer *transfer = &b->line.transfer;
	const struct ptk_str *col = item->line->col;

	b->ready = true;
	b->source_line = source_line_of(t, item);
	b->wild = !transfer->off &&
		  ptk_str_starts(col[PTK_COL_TARGET_PLACE], "?+") &&
		  (transfer->kind == PTK_BRANCH_CALL ||
		   transfer->kind == PTK_BRANCH_RET ||
		   transfer->kind == PTK_BRANCH_JMP);
	if (b->wild)
		ptk_buf_printf(&t->text,
			       "[%.*s to %.*s, where no code is known]",
			       PTK_STR_ARGS(col[PTK_COL_WHAT]),
			       PTK_STR_ARGS(col[PTK_COL_TARGET]));
	else if (transfer->kind == PTK_BRANCH_SYSCALL)
		ptk_buf_printf(&t->text, "[syscall %.*s]",
			       PTK_STR_ARGS(ptk_item_tag(item, "syscall")));
	if (t->text.len)
		b->event = take_text(t);
}

/* A branch has the time of the last stamp before it. So a call is timed from
 * its own line if that has a new time, and else from the next that has. */
static void stamp_calls(struct ptk_stack *stack, uint64_t time)
{
	for (size_t i = stack->calls.count;
	     i-- && !stack->calls.at[i].user[BEGUN_BY];)
		stack->calls.at[i].user[BEGUN_BY] = time;
}

static int take_branch(struct tree *t, struct ptk_scan *scan,
		       const struct ptk_item *item)
{
	struct ptk_drawn_thread *drawn =
		ptk_calls_before(&t->calls, scan, item);
	struct thread *th = thread_of(t, &item->stamp);
	bool stamped = item->stamp.time != th->time;
	struct branch *b = item->line_state;
	struct ptk_call *top;

	if (!drawn)
		return -1;
	if (!b->ready)
		study_branch(t, item, b);
	th->time = item->stamp.time;
	th->ended = false;
	if (stamped)
		stamp_calls(&drawn->tracked.stack, th->time);
	if (b->event)
		add_event(t, th,
			  (struct ptk_listed){
				  .text = b->event,
				  .source_line = b->source_line,
				  .kind = b->wild ? PTK_LISTED_SIGNAL :
						    PTK_LISTED_SYSCALL });
	if (b->wild || ptk_str_starts(item->line->col[PTK_COL_PLACE], "?+"))
		return 0;
	ptk_calls_follow(&t->calls, drawn, item);
	th->stack = drawn->tracked.stack.number;
	top = ptk_stack_top(&drawn->tracked.stack);
	if (top && top->site.ip && top->site.ip == b->line.transfer.from.ip)
		top->user[SOURCE_LINE] = (uintptr_t)b->source_line;
	if (stamped)
		stamp_calls(&drawn->tracked.stack, th->time);
	return 0;
}

static int take_span(struct tree *t, struct ptk_scan *scan,
		     const struct ptk_item *item)
{
	const struct ptk_line *line = item->line;
	struct thread *th = thread_of(t, &item->stamp);
	struct ptk_span_extent extent = { 0 };
	uint64_t depth, self, stack = 0;
	struct ptk_listed l = {
		.text = intern(t, ptk_function_of(ptk_item_place(item))),
		.source_line = source_line_of(t, item),
		.time = item->stamp.time,
		.unseen = ptk_str_is(ptk_item_tag(item, "insns"), "-"),
	};

	if (ptk_scan_number(scan, line, "depth", 0, &depth) < 0 ||
	    ptk_scan_number(scan, line, "dur", 0, &l.duration) < 0 ||
	    ptk_scan_number(scan, line, "insns", 0, &l.insns) < 0 ||
	    ptk_scan_number(scan, line, "self", 0, &self) < 0 ||
	    ptk_scan_number(scan, line, "stack", 0, &stack) < 0)
		return -1;
	while (l.how < PTK_END_OPEN &&
	       !ptk_str_is(line->col[PTK_COL_WHAT], ptk_call_end_name(l.how)))
		l.how++;
	if (stack == th->stack && l.how != PTK_END_OPEN && l.time < th->time)
		return ptk_text_error(
			scan->reader, scan->err,
			"this span ended before the one above it; "
			"a tree needs them in their own order");
	if (l.how != PTK_END_OPEN || !th->time) {
		th->time = l.time;
		th->stack = stack;
	}
	ptk_parse_seconds(ptk_item_tag(item, "start"), &extent.start);
	extent.callee_insns = l.insns - self;
	l.depth = (uint32_t)PTK_MIN(depth, PTK_NO_DEPTH - 2);
	if (!th->has_spans || l.depth < th->least_depth)
		th->least_depth = l.depth;
	th->has_spans = t->style.insns = true;
	th->ended = false;
	add_line(t, th, stack, l, &extent);
	return 0;
}

/* Appends before and the tag's value, if the line has the tag. */
static void put_tag(struct tree *t, const struct ptk_item *item,
		    const char *before, const char *key)
{
	struct ptk_str value;

	if (ptk_line_tag(item->line, key, &value) && value.len)
		ptk_buf_printf(&t->text, "%s%.*s", before, PTK_STR_ARGS(value));
}

static struct ptk_listed describe(struct tree *t, const struct ptk_item *item,
				  enum ptk_listed_kind kind)
{
	const struct ptk_str *col = item->line->col;

	ptk_buf_printf(&t->text, "[%s%.*s",
		       kind == PTK_LISTED_GAP ? "gap, " : "",
		       PTK_STR_ARGS(col[PTK_COL_WHAT]));
	put_tag(t, item, kind == PTK_LISTED_SIGNAL ? " " : " by ", "signal");
	put_tag(t, item, " with status ", "status");
	put_tag(t, item, ": ", "text");
	put_tag(t, item, ": ", "detail");
	if (ptk_str_is(col[PTK_COL_WHAT], "exec"))
		put_tag(t, item, " ", "comm");
	if (!ptk_str_is(col[PTK_COL_TARGET], "-"))
		ptk_buf_printf(&t->text, ", address %.*s",
			       PTK_STR_ARGS(col[PTK_COL_TARGET]));
	ptk_buf_char(&t->text, ']');
	return (struct ptk_listed){ .text = take_text(t),
				    .source_line = source_line_of(t, item),
				    .time = item->stamp.time,
				    .kind = (uint8_t)kind };
}

static void take_task(struct tree *t, const struct ptk_item *item)
{
	struct ptk_str what = item->line->col[PTK_COL_WHAT], comm;
	struct thread *th = thread_of(t, &item->stamp);
	uint64_t parent = UINT32_MAX;

	if (ptk_line_tag(item->line, "comm", &comm))
		th->comm = intern(t, comm);
	if (ptk_str_is(what, "fork")) {
		ptk_parse_number(ptk_item_tag(item, "parent"), &parent);
		ptk_tracker_fork(&t->calls.tracker, &item->stamp,
				 (int32_t)parent);
	} else if (ptk_str_is(what, "exec")) {
		ptk_tracker_exec(&t->calls.tracker, &item->stamp);
		th->ended = true;
		if (th->lists.values.count)
			add_event(t, th, describe(t, item, PTK_LISTED_NOTICE));
	} else if (ptk_str_is(what, "exit")) {
		ptk_tracker_exit(&t->calls.tracker, item->stamp.tid);
		th->ended = true;
		if (th->lists.values.count)
			add_event(t, th, describe(t, item, PTK_LISTED_NOTICE));
	} else if (ptk_str_is(what, "signal")) {
		add_event(t, th, describe(t, item, PTK_LISTED_SIGNAL));
	}
}

/* One that is no thread's is shown in each thread that is running. */
static void take_notice(struct tree *t, const struct ptk_item *item,
			enum ptk_listed_kind kind)
{
	struct ptk_listed line = describe(t, item, kind);

	if (kind == PTK_LISTED_GAP)
		ptk_tracker_gap(&t->calls.tracker, &item->stamp);
	if (item->stamp.tid >= 0) {
		add_event(t, thread_of(t, &item->stamp), line);
		return;
	}
	for (size_t i = 0; i < t->threads.values.count; i++) {
		struct thread *th = t->threads.values.at[i];

		if (!th->ended && th->time)
			add_event(t, th, line);
	}
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct tree *t = scan->context;
	enum ptk_kind kind = item->series->kind;

	if (t->lines > LINES_MAX)
		return ptk_text_error(
			scan->reader, scan->err,
			"the tree has more than %s lines; choose calls with "
			"--depth or --last, or with ptk-decode's --within, "
			"--time or --tid",
			ptk_figure_count(LINES_MAX).text);
	if (t->source == PTK_KINDS &&
	    (kind == PTK_KIND_BRANCH || kind == PTK_KIND_SPAN))
		t->source = kind;
	if (kind == t->source)
		return kind == PTK_KIND_SPAN ? take_span(t, scan, item) :
					       take_branch(t, scan, item);
	if (kind == PTK_KIND_TASK)
		take_task(t, item);
	else if (kind == PTK_KIND_MARK)
		take_notice(t, item, PTK_LISTED_NOTICE);
	else if (kind == PTK_KIND_GAP)
		take_notice(t, item, PTK_LISTED_GAP);
	return 0;
}

static void print_thread(struct tree *t, const struct thread *th,
			 struct ptk_out *out, bool *first)
{
	for (size_t i = 0; i < th->lists.values.count; i++) {
		const struct ptk_call_list *list = th->lists.values.at[i];
		uint64_t stack = ptk_le(ptk_table_key(list, NULL), 8);

		if (t->options->last && stack != th->stack)
			continue;
		ptk_buf_printf(&out->buf, "%s%s%s  ", *first ? "" : "\n",
			       t->style.durations ? "    duration " : "",
			       t->style.insns ? " instructions " : "");
		*first = false;
		ptk_render_thread(&out->buf, th->pid, th->tid,
				  th->comm ? ptk_row_key(th->comm) :
					     ptk_str_of("-"));
		if (stack && !t->options->last)
			ptk_buf_printf(&out->buf, ", on stack %s",
				       ptk_figure_count(stack).text);
		ptk_buf_char(&out->buf, '\n');
		ptk_call_list_print(list, &t->style, out);
	}
}

static void clear_thread(struct thread *th)
{
	for (size_t i = 0; i < th->lists.values.count; i++)
		free(((struct ptk_call_list *)th->lists.values.at[i])
			     ->lines.at);
	ptk_table_clear(&th->lists);
}

int ptk_render_tree(struct ptk_render_job *job)
{
	static const struct ptk_report report = {
		.line_state_size = sizeof(struct branch),
		.take = take,
	};
	const struct ptk_render_options *options = job->options;
	struct tree t = { .options = options,
			  .style = { .depth = options->depth ?: UINT64_MAX,
				     .colour = options->colour },
			  .source = PTK_KINDS };
	bool first = true;
	int rc;

	ptk_calls_init(&t.calls, call_ended, &t);
	t.calls.tree = &t.functions;
	job->scan.report = &report;
	job->scan.context = &t;
	rc = ptk_scan_read(&job->scan, options->path);
	ptk_calls_finish(&t.calls, &job->scan);
	if (rc == 0 && t.source == PTK_KINDS && !t.lines)
		rc = ptk_scan_lacks(&job->scan, "spans or branches",
				    "'ptk-decode --spans' or --calls writes "
				    "them from a trace of control flow");
	for (size_t i = 0; i < t.threads.values.count; i++) {
		if (rc == 0)
			print_thread(&t, t.threads.values.at[i], job->scan.out,
				     &first);
		clear_thread(t.threads.values.at[i]);
	}
	ptk_table_clear(&t.threads);
	ptk_table_clear(&t.texts);
	ptk_buf_free(&t.text);
	ptk_tree_clear(&t.functions);
	return rc;
}
