/* stacks.c - the view of --stacks: every thread's call stack, at the moments
 * that matter. */
#include "decode/stacks.h"

#include "decode/branch.h"
#include "decode/thread-events.h"
#include "module/function.h"

#include <stdlib.h>

/* Of a deeper stack, the two ends are shown. */
#define INNER_FRAMES 1024
#define OUTER_FRAMES 64

struct ptk_stacks {
	struct ptk_session *s;
	struct ptk_call_records *records;
	struct ptk_map places; /* where each thread is, by its key */
	uint64_t latest; /* time */
	bool saw_flow, ended;
	PTK_VEC(struct ptk_place) chain;
	PTK_VEC(uint64_t) resumes;
};

/* Why and when stacks are wanted. */
struct occasion {
	uint64_t time;
	const char *at;
	const char *signal; /* that the thread got, or NULL */
};

struct ptk_stacks *ptk_stacks_new(struct ptk_session *s,
				  struct ptk_call_records *records)
{
	struct ptk_stacks *st = PTK_NEW(struct ptk_stacks);

	st->s = s;
	st->records = records;
	return st;
}

void ptk_stacks_free(struct ptk_stacks *st)
{
	if (!st)
		return;
	ptk_map_clear(&st->places, free);
	free(st->chain.at);
	free(st->resumes.at);
	free(st);
}

static void set_place(struct ptk_stacks *st, const struct ptk_thread *th,
		      struct ptk_place place)
{
	struct ptk_place *kept = ptk_map_get(&st->places, th->key);

	if (!kept) {
		kept = PTK_NEW(struct ptk_place);
		ptk_map_put(&st->places, th->key, kept);
	}
	*kept = place;
	st->saw_flow = true;
	st->latest = PTK_MAX(st->latest, th->stack.stamp.time);
}

void ptk_stacks_ran(struct ptk_stacks *st, const struct ptk_thread *th,
		    uint64_t event)
{
	const struct ptk_path *path = ptk_flow_pointer(event);
	bool is_path = ptk_flow_type(event) == PTK_FLOW_PATH;
	struct ptk_branch b;

	if (is_path && !path->step_count)
		return;
	b = ptk_branch_of(is_path ? path->steps[path->step_count - 1] :
				    ptk_flow_pointer(event));
	/* A thread in a system call is shown at the call's instruction. */
	set_place(st, th, th->paused.kind || !b.to.known ? b.from : b.to);
}

/* Stands for the frames that a saved stack leaves out. */
static bool is_hole(const struct ptk_call *call)
{
	return call->unseen && call->depth && !call->resume.ip &&
	       !call->site.ip && !call->function;
}

/* Adds a call that is running at inside, and returns to resume. */
static struct ptk_call *restore_call(struct ptk_stacks *st,
				     struct ptk_thread *th, uint64_t resume,
				     uint64_t inside)
{
	const uint64_t address = ~PTK_FRAME_INTERRUPTED;
	struct ptk_stack *stack = &th->stack;
	struct ptk_place from =
		ptk_session_place(st->s, &stack->stamp, resume & address);
	struct ptk_place to = ptk_session_place(
		st->s, &stack->stamp,
		inside & ~address ? inside & address : inside - 1);
	const struct ptk_symbol *function =
		to.module ? ptk_module_function(to.module, stack->stamp.pid,
						to.offset) :
			    NULL;
	struct ptk_transfer t = {
		.to.ip = to.ip,
		.to_function =
			function ? to.ip - to.offset + function->start : 0,
	};
	struct ptk_call *call;

	ptk_call_records_prepare(st->records, stack->stamp.pid, &from, &to, &t);
	call = ptk_stack_push(stack, &t,
			      (struct ptk_code_point){ from.ip, t.from.owner });
	call->unseen = true;
	call->interrupts = resume & ~address;
	stack->hooks->begun(stack->hooks->user, stack);
	return call;
}

static void restore(struct ptk_stacks *st, const struct ptk_stamp *stamp,
		    const struct ptk_thread_event *saved)
{
	const struct ptk_thread_event_body *body = &saved->body;
	struct ptk_thread *th = ptk_tracker_thread(&st->s->tracker, stamp, 0);
	bool in_syscall = body->number >= 0;
	struct ptk_place place = ptk_session_place(
		st->s, stamp, body->ip - (in_syscall ? PTK_SYSCALL_LENGTH : 0));
	struct ptk_transfer pause = {
		.from.ip = place.ip,
		.kind = in_syscall ? PTK_BRANCH_SYSCALL : PTK_BRANCH_INT,
		.len = in_syscall ? PTK_SYSCALL_LENGTH : 0,
	};
	uint64_t resume = 0;

	if (body->ip && body->flags & PTK_THREAD_PARTIAL &&
	    th->stack.calls.count &&
	    th->stack.calls.count > saved->frames.count)
		return;
	ptk_thread_lose_track(th, PTK_END_OPEN);
	if (!body->ip)
		return;
	th->stack.stamp = *stamp;
	th->stack.partial = body->flags & PTK_THREAD_PARTIAL;
	for (size_t i = 0; i < saved->frames.count; i++) {
		uint64_t frame = ptk_word(saved->frames, i);

		if (body->value && i == (uint32_t)body->code) {
			restore_call(st, th, resume, 0);
			restore_call(st, th, 0, 0)->depth +=
				(uint32_t)PTK_MIN(body->value - 1, INT32_MAX);
		} else {
			restore_call(st, th, resume, frame);
		}
		resume = frame;
	}
	restore_call(st, th, resume, place.ip | PTK_FRAME_INTERRUPTED);
	set_place(st, th, place);
	if (body->flags & PTK_THREAD_RUNNING)
		return;
	ptk_call_records_prepare(st->records, stamp->pid, &place, &place,
				 &pause);
	th->paused = pause;
	th->outside = true;
}

/* Adds return addresses to the chain, from the innermost of the first count
 * calls outwards. Returns how many calls are left. */
static size_t add_callers(struct ptk_stacks *st, const struct ptk_stack *stack,
			  size_t count, size_t most)
{
	for (; count && !is_hole(&stack->calls.at[count - 1]); count--) {
		const struct ptk_call *call = &stack->calls.at[count - 1];

		if (!call->resume.ip)
			continue;
		if (st->chain.count == most)
			break;
		if (call->interrupts)
			*PTK_PUSH(st->resumes) = st->chain.count;
		*PTK_PUSH(st->chain) = ptk_call_records_place(call->resume);
	}
	return count;
}

static void emit_chain(struct ptk_stacks *st, struct ptk_trace_record *rec,
		       const char *cut)
{
	ptk_tag_list(rec, "chain", PTK_TAG_PLACES, st->chain.at,
		     st->chain.count);
	ptk_tag_list(rec, "resume", PTK_TAG_NUMBERS, st->resumes.at,
		     st->resumes.count);
	if (cut)
		ptk_tag_text(rec, "cut", cut);
	ptk_session_emit(st->s, rec);
	st->chain.count = st->resumes.count = 0;
}

static const char *cut_of(const struct ptk_stack *stack)
{
	return stack->too_deep ? "depth" : stack->partial ? "trace" : NULL;
}

/* The outermost of the first count calls. */
static void emit_base(struct ptk_stacks *st, const struct ptk_stack *stack,
		      const struct ptk_stamp *stamp, size_t count)
{
	struct ptk_trace_record rec;
	size_t end = 0;

	while (end < PTK_MIN(count, OUTER_FRAMES + 1) &&
	       !is_hole(&stack->calls.at[end]))
		end++;
	add_callers(st, stack, end, SIZE_MAX);
	if (!st->chain.count)
		return;
	/* A chain's first frame is no return address, but lies in the call. */
	if (!st->resumes.count || st->resumes.at[0]) {
		st->chain.at->ip--;
		st->chain.at->offset--;
	}
	ptk_record_start(&rec, PTK_RECORD_SAMPLE, stamp, "stack-base");
	rec.ip = *st->chain.at;
	ptk_tag_dec(&rec, "skipped",
		    stack->calls.at[count - 1].depth -
			    stack->calls.at[end - 1].depth);
	emit_chain(st, &rec, cut_of(stack));
}

static void emit_stack(struct ptk_stacks *st, const struct ptk_thread *th,
		       const struct occasion *o)
{
	struct ptk_session *s = st->s;
	const struct ptk_stack *stack = &th->stack;
	const struct ptk_place *place = ptk_map_get(&st->places, th->key);
	struct ptk_stamp stamp = stack->stamp;
	const char *comm = ptk_machine_comm(s->machine, stamp.tid, o->time);
	const char *syscall = ptk_session_syscall(s, stamp.tid);
	struct ptk_trace_record rec;
	size_t left = 0;

	stamp.time = o->time;
	if (!st->saw_flow || !ptk_selection_has(&s->selection, &stamp) ||
	    !ptk_stack_is_within(s->opt, stack))
		return;
	ptk_record_start(&rec, PTK_RECORD_SAMPLE, &stamp, "stack");
	/* A child that has not run yet is where its parent was. */
	if (stack->calls.count)
		rec.ip = place ? *place :
				 ptk_call_records_place(th->paused.from);
	if (comm)
		ptk_tag_text(&rec, "comm", comm);
	ptk_tag_text(&rec, "at", o->at);
	if (o->signal)
		ptk_tag_text(&rec, "signal", o->signal);
	if (syscall && th->paused.kind == PTK_BRANCH_SYSCALL)
		ptk_tag_text(&rec, "syscall", syscall);
	if (rec.ip.known) {
		*PTK_PUSH(st->chain) = rec.ip;
		left = add_callers(st, stack, stack->calls.count, INNER_FRAMES);
	}
	emit_chain(st, &rec,
		   left		? "depth" :
		   rec.ip.known ? cut_of(stack) :
				  "trace");
	if (left)
		emit_base(st, stack, &stamp, left);
}

static int by_key(const void *left, const void *right)
{
	const struct ptk_thread *a = *(struct ptk_thread *const *)left;
	const struct ptk_thread *b = *(struct ptk_thread *const *)right;

	return PTK_ORDER(a->key, b->key);
}

/* With a pid of -1, those of every process. */
static void emit_threads(struct ptk_stacks *st, int32_t pid,
			 const struct ptk_thread *except,
			 const struct occasion *o)
{
	const struct ptk_map *all = &st->s->tracker.threads;
	PTK_VEC(struct ptk_thread *) list = { 0 };

	st->latest = PTK_MAX(st->latest, o->time);
	for (size_t i = 0; i < all->room; i++) {
		struct ptk_thread *th = all->slots[i].value;

		if (th && th != except && (pid < 0 || th->process->pid == pid))
			*PTK_PUSH(list) = th;
	}
	PTK_SORT(list, by_key);
	for (size_t i = 0; i < list.count; i++)
		emit_stack(st, list.at[i], o);
	free(list.at);
}

void ptk_stacks_at_mark(struct ptk_stacks *st, uint64_t time, const char *at)
{
	emit_threads(st, -1, NULL, &(struct occasion){ time, at, NULL });
}

static void emit_at_signal(struct ptk_stacks *st, const struct ptk_stamp *stamp,
			   const char *signal)
{
	const struct ptk_thread *th =
		ptk_tracker_thread(&st->s->tracker, stamp, 0);

	emit_stack(st, th, &(struct occasion){ stamp->time, "signal", signal });
	emit_threads(st, stamp->pid, th,
		     &(struct occasion){ stamp->time, "signal", NULL });
}

void ptk_stacks_event(struct ptk_stacks *st, const struct ptk_stamp *stamp,
		      const struct ptk_thread_event *event)
{
	const struct ptk_thread_event_body *body = &event->body;

	if (body->kind == PTK_THREAD_STACK)
		restore(st, stamp, event);
	else if (body->kind == PTK_THREAD_SIGNAL &&
		 body->flags & PTK_THREAD_FATAL)
		emit_at_signal(st, stamp, ptk_signal_name(body->number).text);
}

void ptk_stacks_at_exit(struct ptk_stacks *st, const struct ptk_stamp *stamp)
{
	const struct ptk_thread *th =
		ptk_tracker_find(&st->s->tracker, stamp->tid);

	st->latest = PTK_MAX(st->latest, stamp->time);
	if (!th)
		return;
	if (!ptk_session_exit_is_explained(st->s, stamp->tid))
		emit_stack(st, th,
			   &(struct occasion){ stamp->time, "exit", NULL });
	free(ptk_map_remove(&st->places, th->key));
}

void ptk_stacks_at_end(struct ptk_stacks *st)
{
	if (st->ended)
		return;
	st->ended = true;
	emit_threads(st, -1, NULL,
		     &(struct occasion){ st->latest, "end", NULL });
}
