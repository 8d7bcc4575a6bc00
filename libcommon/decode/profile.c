/* profile.c - a sample with its rebuilt call chain every N instructions. */
#include "decode/branch.h"
#include "decode/stack.h"
#include "decode/view.h"
#include "module/landing.h"

#include <stdlib.h>

#define CHAIN_MAX 4096
#define LOOKAHEAD 12

struct thread {
	struct ptk_stack stack;
	uint64_t left; /* instructions up to and with the next sample's */
};

/* What the user field of a step or a path points to: its branches that can
 * change a stack. A frame's label is the module and offset of its resume. */
struct moves {
	const uint16_t *distances; /* of a step's instructions, once sampled */
	size_t count;
	const struct ptk_transfer *at[];
};

struct profile {
	struct ptk_view view;
	struct ptk_session *s;
	struct ptk_insn_decoder *decoder;
	struct ptk_map threads;
	struct ptk_map landings; /* by module */
	struct ptk_buf line, resumes;
};

static struct thread *thread_of(struct profile *p, int32_t tid)
{
	struct thread *t = ptk_map_get(&p->threads, (uint32_t)tid);

	if (!t) {
		t = PTK_NEW(struct thread);
		t->stack.partial = true; /* until its start is seen */
		t->left = p->s->opt->period;
		ptk_map_put(&p->threads, (uint32_t)tid, t);
	}
	return t;
}

static void free_thread(void *value)
{
	struct thread *t = value;

	if (t)
		ptk_stack_clear(&t->stack);
	free(t);
}

static struct moves *new_moves(struct ptk_graph *graph, size_t room)
{

	return ptk_arena_alloc(&graph->user_arena,
			       sizeof(struct moves) +
				       room * sizeof(struct ptk_transfer *));
}

/* A jump to an exception's landing pad. */
struct landing {
	struct ptk_transfer transfer;
	const struct ptk_landings *table;
	struct ptk_branch_end pad;
};

static bool lands(const struct ptk_frame *frame, const struct ptk_transfer *t)
{
	const struct landing *l = (const struct landing *)t;
	uint64_t pad;

	return frame->label[0] == (uintptr_t)l->pad.module &&
	       ptk_landing_pad(l->table, frame->label[1] - !frame->interrupted,
			       &pad) &&
	       pad == l->pad.offset;
}

static const struct ptk_transfer *keep(struct profile *p,
				       struct ptk_graph *graph,
				       const struct ptk_transfer *t,
				       const struct ptk_branch_end *to)
{
	struct landing l = { .transfer = *t, .pad = *to };

	(void)p;
	/* Only unwinders and longjmp jump into the middle of another function.
	 */
	if (t->kind == PTK_BRANCH_JMP && to->module && !t->to_start &&
	    t->to_function != t->from_function)
		l.table = ptk_module_landings(to->module);
	if (!l.table || !ptk_landing_is_pad(l.table, to->offset))
		return ptk_arena_dup(&graph->user_arena, t, sizeof(*t));
	l.transfer.lands = lands;
	l.transfer.nonlocal = true;
	return ptk_arena_dup(&graph->user_arena, &l, sizeof(l));
}

static struct moves *study_step(struct profile *p, const struct ptk_run *run,
				const struct ptk_step *step)
{
	struct ptk_branch b = ptk_branch_of(step);
	struct ptk_transfer t = {
		.kind = b.kind,
		.from = b.from.ip,
		.to = b.to.ip,
		.len = b.len,
		.off = b.off,
		.label = { (uintptr_t)b.from.module, b.from.offset + b.len },
	};
	struct moves *moves;

	if (b.kind == PTK_BRANCH_NONE || b.kind == PTK_BRANCH_JCC ||
	    (b.kind == PTK_BRANCH_JMP && step->block->exit == PTK_EXIT_JUMP))
		return new_moves(run->graph, 0);
	t.from_function = ptk_branch_function(run->stamp.pid, &b.from);
	t.to_function = ptk_branch_function(run->stamp.pid, &b.to);
	t.to_start = t.to_function && t.to_function == t.to;
	t.nonlocal =
		t.to_function && !t.to_start && b.from.module != b.to.module;
	moves = new_moves(run->graph, 1);
	moves->at[moves->count++] = keep(p, run->graph, &t, &b.to);
	return moves;
}

static struct moves *moves_of_step(struct profile *p, const struct ptk_run *run,
				   struct ptk_step *step)
{
	if (!step->user)
		step->user = study_step(p, run, step);
	return step->user;
}

static struct moves *study_path(struct profile *p, const struct ptk_run *run,
				const struct ptk_path *path)
{
	struct moves *moves;
	size_t count = 0;

	for (unsigned i = 0; i < path->step_count; i++)
		count += moves_of_step(p, run, path->steps[i])->count;
	moves = new_moves(run->graph, count);
	for (unsigned i = 0; i < path->step_count; i++) {
		const struct moves *one = path->steps[i]->user;

		if (one->count)
			moves->at[moves->count++] = one->at[0];
	}
	return moves;
}

static void follow(struct thread *t, const struct moves *moves)
{
	for (size_t i = 0; i < moves->count; i++)
		ptk_stack_follow(&t->stack, moves->at[i]);
}

static void put_chain(struct profile *p, const struct ptk_stack *stack,
		      const struct ptk_branch_end *leaf)
{
	size_t depth = stack->frames.count,
	       shown = PTK_MIN(depth, CHAIN_MAX - 1);
	struct ptk_buf *notes = &p->s->out->buf;

	ptk_buf_text(&p->line, "\tchain=");
	ptk_put_place(leaf->module, leaf->offset, &p->line, notes);
	p->resumes.len = 0;
	for (size_t i = 1; i <= shown; i++) {
		const struct ptk_frame *f = &stack->frames.at[depth - i];

		ptk_buf_char(&p->line, ';');
		ptk_put_place((struct ptk_module *)(uintptr_t)f->label[0],
			      f->label[1], &p->line, notes);
		if (f->interrupted)
			ptk_buf_printf(&p->resumes, "%s%zu",
				       p->resumes.len ? "," : "", i);
	}
	if (p->resumes.len)
		ptk_put_tag(&p->line, "resume", ptk_buf_cstr(&p->resumes));
	if (shown < depth || stack->partial)
		ptk_put_tag(&p->line, "cut", shown < depth ? "depth" : "trace");
}

static const uint16_t *measure(const struct profile *p, struct ptk_graph *graph,
			       const struct ptk_block *b)
{
	uint16_t *distances = ptk_arena_alloc(&graph->user_arena,
					      b->count * sizeof(*distances));
	uint8_t bytes[PTK_BLOCK_BYTES];
	size_t have = ptk_module_read(b->module, b->offset, bytes, b->last);
	struct ptk_insn insn;

	for (unsigned i = 1, at = 0;
	     i < b->count && ptk_insn_decode(p->decoder, b->mode, bytes + at,
					     have - at, 0, &insn) > 0;
	     i++)
		distances[i] = (uint16_t)(at += insn.len);
	return distances;
}

/* The address and place of a step's instruction number index. */
static struct ptk_branch_end insn_of(struct profile *p,
				     const struct ptk_run *run,
				     struct ptk_step *step, unsigned index)
{
	struct moves *moves = moves_of_step(p, run, step);
	const struct ptk_block *b = step->block;
	unsigned distance;

	if (!moves->distances)
		moves->distances = measure(p, run->graph, b);
	distance = moves->distances[index];
	return (struct ptk_branch_end){ b->ip + distance, b->offset + distance,
					b->module, true };
}

static void put_sample(struct profile *p, const struct ptk_run *run,
		       const struct thread *t, struct ptk_branch_end at)
{
	const char *comm = ptk_machine_comm(p->s->machine, run->stamp.tid,
					    run->stamp.time);
	struct ptk_out *out = p->s->out;

	p->line.len = 0;
	ptk_put_head(&p->line, "sample", &run->stamp);
	ptk_buf_text(&p->line, "\tinstructions");
	ptk_branch_put_end(&at, &p->line, &out->buf);
	ptk_put_unknown(&p->line, 2);
	if (comm)
		ptk_put_tag(&p->line, "comm", comm);
	ptk_put_tag_dec(&p->line, "period", p->s->opt->period);
	ptk_buf_text(&p->line, "\texact=1");
	put_chain(p, &t->stack, &at);
	ptk_buf_char(&p->line, '\n');
	ptk_buf_add(&out->buf, p->line.data, p->line.len);
	ptk_out_tick(out);
}

static void take_step(struct profile *p, const struct ptk_run *run,
		      struct thread *t, struct ptk_step *step)
{
	unsigned done = 0;

	while (t->left <= step->count - done) {
		done += (unsigned)t->left;
		t->left = p->s->opt->period;
		if (run->selected)
			put_sample(p, run, t, insn_of(p, run, step, done - 1));
	}
	t->left -= step->count - done;
	follow(t, moves_of_step(p, run, step));
}

/* Fetches an event that is further on, and the moves of a nearer one. A word
 * after a TIME event is no pointer, whatever it looks like. */
static void prefetch(const uint64_t *event, const uint64_t *end)
{
	if (end - event > LOOKAHEAD)
		__builtin_prefetch(ptk_flow_pointer(event[LOOKAHEAD]));
	if (end - event > 4 && ptk_flow_is_steps(event[3]) &&
	    ptk_flow_is_steps(event[4]))
		__builtin_prefetch(ptk_flow_user(event[4]));
}

static const uint64_t *take_steps(struct ptk_view *v, const struct ptk_run *run,
				  const uint64_t *event, const uint64_t *end)
{
	struct profile *p = (struct profile *)v;
	struct thread *t = thread_of(p, run->stamp.tid);

	for (; event < end && ptk_flow_is_steps(*event); event++) {
		struct ptk_path *path = ptk_flow_pointer(*event);

		prefetch(event, end);

		if (ptk_flow_type(*event) == PTK_FLOW_STEP) {
			take_step(p, run, t, ptk_flow_pointer(*event));
		} else if (t->left <= path->count) {
			for (unsigned i = 0; i < path->step_count; i++)
				take_step(p, run, t, path->steps[i]);
		} else {
			if (!path->user)
				path->user = study_path(p, run, path);
			t->left -= path->count;
			follow(t, path->user);
		}
	}
	return event;
}

static void take_task(struct ptk_view *v, const struct ptk_record *rec)
{
	struct profile *p = (struct profile *)v;

	if (rec->type == PERF_RECORD_COMM) {
		if (rec->comm.exec)
			ptk_stack_reset(&thread_of(p, rec->comm.tid)->stack,
					false);
	} else if (rec->type == PERF_RECORD_EXIT) {
		free_thread(
			ptk_map_remove(&p->threads, (uint32_t)rec->task.tid));
	} else if (rec->task.pid == rec->task.parent_pid) {
		ptk_stack_reset(&thread_of(p, rec->task.tid)->stack, false);
	} else if (rec->task.tid != rec->task.parent_tid) {
		ptk_stack_copy(&thread_of(p, rec->task.tid)->stack,
			       &thread_of(p, rec->task.parent_tid)->stack);
	}
}

static void take_gap(struct ptk_view *v, int32_t tid)
{
	ptk_stack_reset(&thread_of((struct profile *)v, tid)->stack, true);
}

static void free_profile(struct ptk_view *v)
{
	struct profile *p = (struct profile *)v;

	ptk_insn_decoder_free(p->decoder);
	ptk_map_clear(&p->threads, free_thread);
	ptk_buf_free(&p->line);
	ptk_buf_free(&p->resumes);
	free(p);
}

struct ptk_view *ptk_profile_view(struct ptk_session *s)
{
	struct profile *p = PTK_NEW(struct profile);

	p->view = (struct ptk_view){ take_steps, free_profile, take_task,
				     take_gap };
	p->s = s;
	p->decoder = ptk_insn_decoder_new();
	return &p->view;
}
