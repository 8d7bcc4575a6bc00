/* calls.c - the calls that each thread has open, from branch lines. */
#include "report/render/calls.h"

#include <stdlib.h>

static bool contains(struct ptk_str text, const char *part)
{
	return memmem(text.at, text.len, part, strlen(part)) != NULL;
}

static bool is_stub(const struct ptk_function *function)
{
	struct ptk_str name = ptk_row_key(function);

	return name.len > 4 && memcmp(name.at + name.len - 4, "@plt", 4) == 0;
}

/* The compiler moves a function's rare paths out to NAME.cold, which is
 * reached by jumps and is no call. Returns the length without that suffix. */
static size_t length_without_cold(struct ptk_place_text place)
{
	static const char *const suffixes[] = { " [clone .cold", ".cold" };

	for (size_t i = 0; place.symbol.len && i < PTK_COUNT(suffixes); i++) {
		size_t len = strlen(suffixes[i]);
		const char *at = memmem(place.symbol.at, place.symbol.len,
					suffixes[i], len);

		if (at && at > place.symbol.at &&
		    (at + len == place.symbol.at + place.symbol.len ||
		     strchr(".]#", at[len])))
			return (size_t)(at - place.function.at);
	}
	return place.function.len;
}

struct end {
	struct ptk_place_text place;
	struct ptk_function *function;
	uint64_t address, id;
	bool start;
};

static struct end parse_end(struct ptk_calls *c, const struct ptk_str *columns)
{
	struct end end = { 0 };
	struct ptk_str name;

	if (!ptk_parse_hex(columns[0], &end.address))
		end.address = 0;
	if (!ptk_place_parse(columns[1], &end.place))
		return end;
	name = (struct ptk_str){ end.place.function.at,
				 length_without_cold(end.place) };
	end.function = ptk_tree_function(c->tree, name);
	if (end.place.symbol.len) {
		end.id = end.function->id;
		end.start =
			!end.place.offset && name.len == end.place.function.len;
	}
	return end;
}

static bool may_unwind(const struct end *from, const struct end *to)
{
	if (!from->function || !to->id || to->start || is_stub(from->function))
		return false;
	return !ptk_str_equal(from->place.module, to->place.module) ||
	       (from->id && from->id != to->id &&
		(contains(from->place.symbol, "longjmp") ||
		 contains(from->place.symbol, "_Unwind_")));
}

/* Reading a module's tables takes time, so few branches are checked. */
static bool may_land(const struct ptk_calls *c, const struct ptk_branch_line *b,
		     const struct end *from)
{
	enum ptk_branch_kind kind = b->move.transfer.kind;

	if (kind == PTK_BRANCH_ENTER)
		return c->pads.filtered;
	return b->may_unwind ||
	       (kind == PTK_BRANCH_JMP && b->from && b->from != b->to &&
		contains(from->place.module, "libgcc_s"));
}

static int parse_branch(struct ptk_calls *c, struct ptk_scan *scan,
			const struct ptk_item *item, struct ptk_branch_line *b)
{
	const struct ptk_line *line = item->line;
	struct end from = parse_end(c, &line->col[PTK_COL_IP]);
	struct end to = parse_end(c, &line->col[PTK_COL_TARGET]);
	enum ptk_branch_kind kind = PTK_BRANCH_KINDS - 1;
	uint64_t len;

	if (ptk_line_tag(line, "count", &(struct ptk_str){ 0 }))
		return ptk_text_error(
			scan->reader, scan->err,
			"counted branches have lost their order, so they give "
			"no stacks; decode without --edges, or use --to dot");
	while (kind &&
	       !ptk_str_is(line->col[PTK_COL_WHAT], ptk_branch_name(kind)))
		kind--;
	if (ptk_scan_number(scan, line, "len",
			    kind == PTK_BRANCH_SYSCALL ? 2 : 0, &len) < 0)
		return -1;
	if (kind == PTK_BRANCH_CALL && !len)
		return ptk_text_error(scan->reader, scan->err,
				      "this call has no len=, which tells "
				      "where it returns to; keep the tags");
	b->move.transfer = (struct ptk_transfer){
		.kind = kind,
		.from = from.address,
		.to = to.address,
		.len = (unsigned)len,
		.off = ptk_str_is(ptk_item_tag(item, "trace"), "off"),
		.from_function = from.id,
		.to_function = to.id,
		.to_start = to.start,
	};
	b->from = from.function;
	b->to = to.function;
	b->from_stub = from.function && is_stub(from.function);
	b->from_nameless = !from.id || ptk_is_sub_hex(from.place.symbol);
	b->may_unwind = kind == PTK_BRANCH_JMP && may_unwind(&from, &to);
	if (to.function && may_land(c, b, &from))
		ptk_pads_check(&c->pads, &to.place, &b->move);
	b->ready = true;
	return 0;
}

struct ptk_thread *ptk_calls_thread(struct ptk_calls *c, struct ptk_stamp stamp)
{
	/* Where the thread is unknown, each CPU's branches are in order. */
	int32_t key[] = { stamp.pid, stamp.tid, stamp.tid < 0 ? stamp.cpu : 0 };
	struct ptk_thread *thread = c->latest;

	if (thread && thread->tid == stamp.tid && thread->pid == stamp.pid &&
	    stamp.tid >= 0)
		return thread;
	thread = ptk_table_put(&c->threads, key, sizeof(key), sizeof(*thread),
			       NULL);
	thread->pid = stamp.pid;
	thread->tid = stamp.tid;
	thread->cpu = stamp.cpu;
	return c->latest = thread;
}

static struct ptk_call *top_of(struct ptk_thread *thread)
{
	return thread->calls.count ?
		       &thread->calls.at[thread->calls.count - 1] :
		       NULL;
}

static struct ptk_call *begin(struct ptk_calls *c, struct ptk_thread *thread,
			      struct ptk_function *function)
{
	struct ptk_call *call = PTK_PUSH(thread->calls);

	*call = (struct ptk_call){
		.function = function ?
				    function :
				    ptk_tree_function(c->tree, ptk_str_of("-")),
		.start = thread->now,
		.frames = (uint32_t)thread->stack.frames.count,
	};
	return call;
}

/* A call whose beginning the trace does not have: it was open all along. */
static void begin_unseen(struct ptk_calls *c, struct ptk_thread *thread,
			 struct ptk_function *function)
{
	struct ptk_call *call = begin(c, thread, function);

	call->start = thread->since;
	call->unseen = true;
}

static void end(struct ptk_calls *c, struct ptk_thread *thread, bool whole)
{
	if (c->ended)
		c->ended(c->context, thread, whole);
	thread->calls.count--;
}

/* Moves the clock on, for a branch that begins or ends a call. */
static void tick(struct ptk_calls *c, struct ptk_thread *thread)
{
	c->steps++;
	c->moved += thread->stamped <= thread->now;
	thread->now = PTK_MAX(thread->stamped, thread->now + 1);
}

struct ptk_thread *ptk_calls_before(struct ptk_calls *c, struct ptk_scan *scan,
				    const struct ptk_item *item)
{
	struct ptk_thread *thread = ptk_calls_thread(c, item->stamp);
	struct ptk_branch_line *b = item->memo;

	if (!b->ready && parse_branch(c, scan, item, b) < 0)
		return NULL;
	thread->stamped = item->stamp.time;
	if (!thread->running) {
		/* What was open already began before the first branch. */
		if (thread->stamped > thread->now)
			thread->now = thread->stamped - 1;
		thread->since = thread->now;
		thread->running = true;
		thread->from_middle =
			b->move.transfer.kind != PTK_BRANCH_ENTER ||
			!b->move.transfer.to_start;
	}
	if (!thread->calls.count && b->move.transfer.kind != PTK_BRANCH_ENTER)
		begin_unseen(c, thread, b->from);
	return thread;
}

/* Another function runs in the innermost frame. */
static void replace(struct ptk_calls *c, struct ptk_thread *thread,
		    struct ptk_function *function)
{
	struct ptk_call *top = top_of(thread);
	bool entered = top->entered;

	if (is_stub(top->function)) {
		top->function = function;
		top->node = NULL;
		return;
	}
	end(c, thread, true);
	begin(c, thread, function)->entered = entered;
}

/* Tracing begins at a function's start: a thread's, or a callback's. Of the
 * callback before it, which left by a tail jump, the end was not seen. */
static void enter(struct ptk_calls *c, struct ptk_thread *thread,
		  struct ptk_function *function)
{
	if (thread->calls.count && top_of(thread)->entered)
		end(c, thread, false);
	begin(c, thread, function)->entered = true;
}

/* The branch has pushed no frame; popped says whether it ended any. */
static void arrive(struct ptk_calls *c, struct ptk_thread *thread,
		   const struct ptk_branch_line *b, bool popped, bool unwound)
{
	const struct ptk_transfer *t = &b->move.transfer;
	struct ptk_call *top = top_of(thread);

	if (t->kind == PTK_BRANCH_ENTER && t->to_start && !popped &&
	    !(thread->interrupted && top && top->function == b->to)) {
		enter(c, thread, b->to);
		return;
	}
	if (top && (unwound || (t->kind == PTK_BRANCH_RET && !popped &&
				(top->entered || !top->frames))))
		end(c, thread, true);
	/* Lazy binding goes from the stub to the head of the PLT and on to the
	 * loader. If tracing stops there, the stub is the best name. */
	if (t->off && t->kind == PTK_BRANCH_JMP && thread->stub &&
	    b->from_nameless && thread->calls.count) {
		replace(c, thread, thread->stub);
		return;
	}
	if (!b->to || (t->off && t->kind > PTK_BRANCH_JMP))
		return;
	if (!thread->calls.count)
		begin_unseen(c, thread, b->to);
	else if (top_of(thread)->function != b->to)
		replace(c, thread, b->to);
}

void ptk_calls_follow(struct ptk_calls *c, struct ptk_thread *thread,
		      const struct ptk_item *item)
{
	const struct ptk_branch_line *b = item->memo;
	const struct ptk_transfer *t = &b->move.transfer;
	size_t before = thread->stack.frames.count, kept;
	bool unwound;

	if (t->kind <= PTK_BRANCH_JMP && b->from == b->to)
		return;
	kept = ptk_stack_follow(&thread->stack, t);
	/* It lands in a function that was called before the trace began. */
	unwound = b->may_unwind && thread->from_middle && kept == before;
	if (unwound) {
		ptk_stack_reset(&thread->stack, true);
		kept = 0;
	}
	tick(c, thread);
	while (thread->calls.count && top_of(thread)->frames > kept)
		end(c, thread, true);
	if (thread->stack.frames.count > kept)
		begin(c, thread, b->to);
	else
		arrive(c, thread, b, kept < before, unwound);
	thread->stub = b->from_stub && !t->off ? b->from : NULL;
	thread->outside = t->off;
	thread->interrupted = t->off && (t->kind == PTK_BRANCH_INT ||
					 t->kind == PTK_BRANCH_SYSCALL);
}

/* The calls end where they were last known to be open. */
static void break_off(struct ptk_calls *c, struct ptk_thread *thread)
{
	if (thread->calls.count)
		thread->now = PTK_MAX(thread->stamped, thread->now + 1);
	while (thread->calls.count)
		end(c, thread, false);
	ptk_stack_reset(&thread->stack, true);
	thread->running = thread->outside = thread->interrupted = false;
}

/* Without a thread, a gap is in all that it could be in. */
static void take_gap(struct ptk_calls *c, struct ptk_stamp at)
{
	if (at.tid >= 0) {
		break_off(c, ptk_calls_thread(c, at));
		return;
	}
	for (size_t i = 0; i < c->threads.values.count; i++) {
		struct ptk_thread *thread = c->threads.values.at[i];

		if (at.pid < 0 || at.pid == thread->pid)
			break_off(c, thread);
	}
}

/* A new process begins inside the calls of the thread that made it, if that
 * one has not come back from making it. */
static void take_fork(struct ptk_calls *c, const struct ptk_item *item)
{
	struct ptk_thread *child = ptk_calls_thread(c, item->stamp);
	uint64_t tid;

	if (child->running || child->pid != child->tid ||
	    !ptk_parse_number(ptk_item_tag(item, "parent"), &tid))
		return;
	for (size_t i = c->threads.values.count; i--;) {
		const struct ptk_thread *parent = c->threads.values.at[i];

		if ((uint64_t)parent->tid != tid || !parent->outside)
			continue;
		ptk_stack_copy(&child->stack, &parent->stack);
		child->since = child->now =
			PTK_MAX(child->now, item->stamp.time);
		for (size_t depth = 0; depth < parent->calls.count; depth++) {
			struct ptk_call call = parent->calls.at[depth];

			call.start = child->now++;
			call.unseen = true;
			*PTK_PUSH(child->calls) = call;
		}
		child->running = child->outside = true;
		child->interrupted = parent->interrupted;
		child->from_middle = parent->from_middle;
		return;
	}
}

static void release(struct ptk_calls *c, struct ptk_thread *thread)
{
	break_off(c, thread);
	free(thread->calls.at);
	memset(&thread->calls, 0, sizeof(thread->calls));
	ptk_stack_clear(&thread->stack);
}

void ptk_calls_notice(struct ptk_calls *c, const struct ptk_item *item)
{
	struct ptk_str what = item->line->col[PTK_COL_WHAT];

	if (item->series->kind == PTK_KIND_GAP)
		take_gap(c, item->stamp);
	else if (item->series->kind != PTK_KIND_TASK)
		return;
	else if (ptk_str_is(what, "fork"))
		take_fork(c, item);
	else if (ptk_str_is(what, "exec") || ptk_str_is(what, "exit"))
		release(c, ptk_calls_thread(c, item->stamp));
}

void ptk_calls_finish(struct ptk_calls *c)
{
	for (size_t i = 0; i < c->threads.values.count; i++)
		release(c, c->threads.values.at[i]);
	ptk_table_clear(&c->threads);
	ptk_pads_clear(&c->pads);
	c->latest = NULL;
}
