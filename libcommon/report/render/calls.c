/* calls.c - feed branch lines to the call tracker, for a picture of calls. */
#include "report/render/calls.h"

#include "calls/follow.h"
#include "calls/line.h"
#include "calls/shortcuts.h"
#include "module/function.h"

struct end {
	struct ptk_place_text place;
	struct ptk_function *function;
	uint64_t id; /* 0 if it has no symbol */
	enum ptk_into into;
};

/* NAME@plt, or NAME@plt#HEX if two stubs have that name. */
static bool is_stub(struct ptk_str symbol)
{
	const char *at = memrchr(symbol.at, '@', symbol.len);
	struct ptk_str end = { at,
			       at ? (size_t)(symbol.at + symbol.len - at) : 0 };

	return ptk_str_is(end, "@plt") || ptk_str_starts(end, "@plt#");
}

/* A cold part is drawn as its function. */
static struct end parse_end(struct ptk_calls *c, struct ptk_str column)
{
	struct end end = { .place.function = { "-", 1 } };
	struct ptk_str name, symbol;
	size_t cold; /* the length of the suffix that says so */

	ptk_place_parse(column, &end.place);
	name = end.place.function;
	symbol = end.place.symbol;
	cold = symbol.len - ptk_name_without_cold(symbol);
	name.len -= cold;
	end.function = ptk_tree_function(c->tree, name);
	if (!symbol.len)
		return end;
	end.id = end.function->id;
	if (is_stub(symbol))
		end.into = PTK_INTO_STUB;
	else
		end.into = end.place.offset || cold ? PTK_INTO_BODY :
						      PTK_INTO_ENTRY;
	return end;
}

static int parse_branch(struct ptk_calls *c, struct ptk_scan *scan,
			const struct ptk_line *line, struct ptk_branch_line *b)
{
	struct ptk_transfer *t = &b->transfer;
	struct end from = parse_end(c, line->col[PTK_COL_PLACE]);
	struct end to = parse_end(c, line->col[PTK_COL_TARGET_PLACE]);

	if (ptk_line_tag(line, "count", &(struct ptk_str){ 0 }))
		return ptk_text_error(
			scan->reader, scan->err,
			"counted branches have lost their order, so they give "
			"no stacks; decode without --edges, or use --to dot");
	if (ptk_transfer_read(scan->reader, line, &c->ranges, t, scan->err) < 0)
		return -1;
	if (t->kind == PTK_BRANCH_CALL && !t->len)
		return ptk_text_error(scan->reader, scan->err,
				      "this call has no len=, which tells "
				      "where it returns to; keep the tags");
	if (t->into == PTK_INTO_PART && t->kind != PTK_BRANCH_CALL &&
	    to.function != from.function)
		ptk_map_put(&c->parts, to.id, c);
	t->from.owner = from.function;
	t->to.owner = to.function;
	t->from_function = from.id;
	t->to_function = to.id;
	t->into = t->into ?: (uint8_t)to.into;
	t->other_module = to.place.module.len &&
			  !ptk_str_equal(from.place.module, to.place.module) &&
			  !ptk_str_starts(to.place.module, "[jit]");
	b->stays_in_call = ptk_transfer_stays_in_call(t);
	b->shortcut = (uint8_t)ptk_shortcut_for(t);
	b->ready = t->watched = true;
	return 0;
}

static struct ptk_str module_of(const struct ptk_function *function)
{
	struct ptk_str rest = ptk_row_key(function), module = rest;

	ptk_parse_field(&rest, '!', &module);
	return module;
}

/* Whether a branch's source can be reached from a call with no line to show it.
 * Within a module it can: ptk-decode --calls leaves out a jump between two
 * functions that only ptk-symbolize has names for. */
static bool can_reach(const struct ptk_call *call, const struct ptk_transfer *t)
{
	struct ptk_str module = module_of(t->from.owner);

	return !call->entry.owner || ptk_str_starts(module, "[jit]") ||
	       ptk_str_equal(module, module_of(call->entry.owner));
}

/* ptk-decode --within goes from the end of one call to the start of another.
 * No caller is known there, so none can be wrong. */
static bool may_start_selection(const struct ptk_stack *s,
				const struct ptk_transfer *t)
{
	return s->calls.count == 1 && s->calls.at->unseen &&
	       t->into != PTK_INTO_BODY;
}

/* The branch comes from another function than the one that was running. Code
 * may run on into the next function; but if it is the caller, a line is gone.
 */
static void catch_up(struct ptk_calls *c, struct ptk_thread *th,
		     const struct ptk_transfer *t)
{
	const struct ptk_call *top = ptk_stack_top(&th->stack);
	struct ptk_transfer jump = { .to = t->from,
				     .to_function = t->from_function,
				     .from_function = top->function,
				     .kind = PTK_BRANCH_JMP,
				     .into = PTK_INTO_ENTRY,
				     .other_module = true };
	bool unseen = top->unseen;

	if (top->state != PTK_CALL_NAMED || !t->from_function ||
	    ptk_map_get(&c->parts, t->from_function))
		return;
	/* speedscope cannot nest a call that takes no time. */
	th->stack.stamp.time = ++((struct ptk_drawn_thread *)th)->now;
	if (th->stack.calls.count > 1 && top[-1].function == t->from_function) {
		c->tracker.breaks++;
		ptk_thread_lose_track(th, PTK_END_OPEN);
		ptk_thread_prepare(th, t);
	} else {
		c->tracker.breaks += !may_start_selection(&th->stack, t) &&
				     !can_reach(top, t);
		ptk_thread_follow(th, &jump);
		ptk_stack_top(&th->stack)->unseen = unseen;
	}
}

struct ptk_drawn_thread *ptk_calls_before(struct ptk_calls *c,
					  struct ptk_scan *scan,
					  const struct ptk_item *item)
{
	struct ptk_thread *th =
		ptk_tracker_thread(&c->tracker, &item->stamp, 0);
	struct ptk_drawn_thread *thread = (struct ptk_drawn_thread *)th;
	struct ptk_branch_line *b = item->line_state;
	const struct ptk_transfer *t = &b->transfer;
	struct ptk_stack *s = &th->stack;

	if (!b->ready && parse_branch(c, scan, item->line, b) < 0)
		return NULL;
	ptk_thread_check_order(th, &item->stamp);
	/* Tracing starts only after it has stopped, and the reverse. */
	c->tracker.breaks += s->calls.count && !may_start_selection(s, t) &&
			     th->outside != (t->kind == PTK_BRANCH_ENTER);
	if (!s->since && !s->calls.count) {
		/* What was open already began before the first branch. */
		if (thread->now)
			thread->now = s->stamp.time;
		if (item->stamp.time > thread->now)
			thread->now = item->stamp.time - 1;
	}
	thread->now = PTK_MAX(thread->now, s->since);
	s->stamp = item->stamp;
	s->stamp.time = thread->now;
	ptk_thread_prepare(th, t);
	if (t->kind != PTK_BRANCH_ENTER &&
	    ptk_stack_top(s)->function != t->from_function)
		catch_up(c, th, t);
	return thread;
}

void ptk_calls_follow(struct ptk_calls *c, struct ptk_drawn_thread *thread,
		      const struct ptk_item *item)
{
	const struct ptk_branch_line *b = item->line_state;
	struct ptk_stamp *stamp = &thread->tracked.stack.stamp;

	if (!b->stays_in_call) {
		c->steps++;
		c->moved += item->stamp.time <= thread->now;
		stamp->time = thread->now =
			PTK_MAX(item->stamp.time, thread->now + 1);
		ptk_thread_follow(&thread->tracked, &b->transfer);
	}
	/* Where the calls end, if the trace does. */
	stamp->time = PTK_MAX(item->stamp.time, thread->now + 1);
}

/* A call that has got out of its stub has another name. */
static void forget_picture(void *user, struct ptk_stack *stack)
{
	struct ptk_call *call = ptk_stack_top(stack);

	(void)user;
	call->user[0] = 0;
	call->watched = stack->hooks->ended;
}

void ptk_calls_init(struct ptk_calls *c,
		    void (*ended)(void *user, const struct ptk_stack *stack,
				  const struct ptk_call *call,
				  enum ptk_call_end how),
		    void *user)
{
	*c = (struct ptk_calls){
		.tracker = { .hooks = { forget_picture, ended, user },
			     .thread_size = sizeof(struct ptk_drawn_thread) }
	};
}

void ptk_calls_finish(struct ptk_calls *c, const struct ptk_scan *scan)
{
	ptk_tracker_clear(&c->tracker);
	if (c->tracker.too_deep)
		scan->warn(PTK_TOO_DEEP);
	if (!scan->out->error)
		ptk_tracker_warn_of_lines(&c->tracker, scan->name, scan->warn);
	ptk_table_clear(&c->ranges);
	ptk_map_clear(&c->parts, NULL);
}
