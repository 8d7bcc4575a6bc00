/* flow.c - branches, calls and instructions as lines.
 *
 * A line is a head, which the lines of a run share, and a tail, which is
 * rendered once for each step. So writing one is two copies. Events go in
 * batches, one pass for each pointer to follow, so that cache misses overlap.
 */
#include "print/flow.h"

#include "decode/branch.h"
#include "decode/insns.h"
#include "print/columns.h"
#include "text/scan.h"

#include <stdlib.h>

/* Copies of these fixed sizes cover nearly every line, with no branch. */
#define HEAD_COPY (2 * sizeof(ptk_block))
#define TAIL_COPY (3 * sizeof(ptk_block))
#define FEW_TAILS 4
#define HEAD_MAX (3 * sizeof(ptk_block))
#define BATCH 64
#define BATCH_TAILS 256

struct tail {
	uint32_t len;
	char text[]; /* readable for TAIL_COPY bytes at least */
};

/* What the user field of a step or a path points to. */
struct tails {
	uint32_t count : 30;
	uint32_t makes_syscall : 1; /* whose name may differ each time */
	uint32_t leaves_stack : 1; /* see ptk_step_leaves_stack() */
	uint32_t bytes;
	const struct tail *at[]; /* readable for FEW_TAILS at least */
};

struct ptk_flow_printer {
	enum ptk_decode_mode mode;
	struct ptk_out *out;
	struct ptk_insn_decoder *decoder; /* for instructions */
	/* The threads whose next branch that can switch stacks does. */
	struct ptk_map left_stack;
	struct ptk_trace_record rec;

	struct ptk_stamp stamp; /* of the head */
	struct ptk_buf head, text;
	PTK_VEC(const struct tail *) gathered;
};

static const union {
	struct tails tails;
	const void *room[1 + FEW_TAILS];
} no_tails;

/* Turns p->rec into the next tail. */
static void add_tail(struct ptk_flow_printer *p, struct ptk_graph *graph)
{
	struct tail *tail;

	ptk_put_tail(&p->text, &p->out->buf, &p->rec);
	tail = ptk_arena_alloc(&graph->user_arena,
			       sizeof(*tail) + PTK_MAX(p->text.len, TAIL_COPY));
	tail->len = (uint32_t)p->text.len;
	memcpy(tail->text, p->text.data, p->text.len);
	p->text.len = 0;
	*PTK_PUSH(p->gathered) = tail;
}

static struct tails *keep_gathered(struct ptk_flow_printer *p,
				   struct ptk_graph *graph, bool leaves_stack,
				   bool makes_syscall)
{
	size_t count = p->gathered.count;
	struct tails *tails;

	if (!count && !leaves_stack)
		return (struct tails *)&no_tails;
	tails = ptk_arena_alloc(&graph->user_arena,
				sizeof(*tails) + PTK_MAX(count, FEW_TAILS) *
							 sizeof(struct tail *));
	for (size_t i = 0; i < count; i++) {
		tails->at[tails->count++] = p->gathered.at[i];
		tails->bytes += p->gathered.at[i]->len;
	}
	tails->leaves_stack = leaves_stack;
	tails->makes_syscall = makes_syscall;
	p->gathered.count = 0;
	return tails;
}

/* Returns false if the step has no line. */
static bool make_branch(struct ptk_flow_printer *p, const struct ptk_run *run,
			const struct ptk_step *step, bool switches)
{
	struct ptk_branch b = ptk_branch_of(step);
	struct ptk_transfer t;

	if (b.kind == PTK_BRANCH_NONE)
		return false;
	t = ptk_step_transfer(run, step, switches);
	if (p->mode == PTK_DECODE_CALLS && ptk_transfer_stays_in_call(&t) &&
	    t.into != PTK_INTO_PART && b.from.module == b.to.module)
		return false;
	ptk_branch_record(&b, &run->stamp, &p->rec);
	ptk_transfer_tag(&t, &p->rec);
	return true;
}

static struct tails *render(struct ptk_flow_printer *p,
			    const struct ptk_run *run,
			    const struct ptk_step *step)
{
	struct ptk_step_insns insns = { .decoder = p->decoder,
					.run = run,
					.step = step };

	if (p->mode == PTK_DECODE_INSNS) {
		while (ptk_step_next_insn(&insns, &p->rec))
			add_tail(p, run->graph);
		return keep_gathered(p, run->graph, false, false);
	}
	if (make_branch(p, run, step, false))
		add_tail(p, run->graph);
	return keep_gathered(p, run->graph, ptk_step_leaves_stack(step),
			     p->gathered.count &&
				     step->kind == PTK_BRANCH_SYSCALL);
}

static PTK_VECTORISED void put_tails(const struct ptk_flow_printer *p,
				     const struct tail *const *tails,
				     size_t count, size_t bytes)
{
	struct ptk_buf *out = &p->out->buf;
	const size_t head_len = p->head.len;
	const ptk_block *head = (const void *)p->head.data;
	const ptk_block head_0 = head[0], head_1 = head[1];
	char *at = ptk_buf_reserve(out, count * head_len + bytes + HEAD_MAX +
						TAIL_COPY);

	for (size_t i = 0; i < count; i++) {
		const ptk_block *from = (const void *)tails[i]->text;
		size_t len = tails[i]->len;
		ptk_block *to = (void *)at;

		to[0] = head_0;
		to[1] = head_1;
		if (head_len > HEAD_COPY)
			to[2] = head[2];
		to = (void *)(at += head_len);
		to[0] = from[0];
		to[1] = from[1];
		to[2] = from[2];
		if (len > TAIL_COPY)
			memcpy(at, tails[i]->text, len);
		at += len;
	}
	out->len = (size_t)(at - out->data);
}

static bool has_left_stack(const struct ptk_flow_printer *p,
			   const struct ptk_run *run)
{
	return ptk_map_get(&p->left_stack, (uint32_t)run->stamp.tid);
}

static void put_step(struct ptk_flow_printer *p, const struct ptk_run *run,
		     struct ptk_step *step)
{
	const struct tails *tails =
		step->user ?: (step->user = render(p, run, step));

	if (tails->leaves_stack)
		ptk_map_put(&p->left_stack, (uint32_t)run->stamp.tid, p);
	if (has_left_stack(p, run) && ptk_step_can_switch(step)) {
		ptk_map_remove(&p->left_stack, (uint32_t)run->stamp.tid);
		make_branch(p, run, step, true);
	} else if (tails->makes_syscall && run->syscall) {
		make_branch(p, run, step, false);
		ptk_tag_text(&p->rec, "syscall", run->syscall);
	} else {
		put_tails(p, tails->at, tails->count, tails->bytes);
		return;
	}
	ptk_put_tail(&p->text, &p->out->buf, &p->rec);
	ptk_buf_add(&p->out->buf, p->head.data, p->head.len);
	ptk_buf_add(&p->out->buf, p->text.data, p->text.len);
	p->text.len = 0;
}

/* The first time, step by step: a module's "#" lines must stand in the same
 * place whichever engine made the events. */
static void put_path(struct ptk_flow_printer *p, const struct ptk_run *run,
		     struct ptk_path *path)
{
	bool leaves_stack = false, makes_syscall = false;

	for (unsigned i = 0; i < path->step_count; i++)
		put_step(p, run, path->steps[i]);
	if (path->user)
		return;
	for (unsigned i = 0; i < path->step_count; i++) {
		const struct tails *tails = path->steps[i]->user;

		leaves_stack |= tails->leaves_stack;
		makes_syscall |= tails->makes_syscall;
		for (uint32_t j = 0; j < tails->count; j++)
			*PTK_PUSH(p->gathered) = tails->at[j];
	}
	path->user = keep_gathered(p, run->graph, leaves_stack, makes_syscall);
}

static void set_head(struct ptk_flow_printer *p, const struct ptk_stamp *stamp)
{
	if (p->head.len && p->stamp.time == stamp->time &&
	    p->stamp.tid == stamp->tid && p->stamp.pid == stamp->pid &&
	    p->stamp.cpu == stamp->cpu)
		return;
	p->stamp = *stamp;
	p->head.len = 0;
	ptk_put_head(&p->head, p->mode == PTK_DECODE_INSNS ? "insn" : "branch",
		     stamp);
	ptk_buf_reserve(&p->head, HEAD_MAX);
}

/* Writes some events that have their tails already; returns how many. */
static size_t put_batch(const struct ptk_flow_printer *p,
			const uint64_t *events, size_t most)
{
	const struct tail *all[BATCH_TAILS + FEW_TAILS];
	const struct tails *found[BATCH];
	size_t known = 0, taken = 0, count = 0, bytes = 0;

	for (; known < PTK_MIN(most, BATCH) && ptk_flow_is_steps(events[known]);
	     known++) {
		found[known] = ptk_flow_user(events[known]);
		if (!found[known])
			break;
		__builtin_prefetch(found[known]);
	}
	for (; taken < known && !found[taken]->leaves_stack &&
	       !found[taken]->makes_syscall &&
	       count + found[taken]->count <= BATCH_TAILS;
	     taken++) {
		const struct tails *tails = found[taken];

		memcpy(all + count, tails->at,
		       FEW_TAILS * sizeof(struct tail *));
		for (size_t i = FEW_TAILS; i < tails->count; i++)
			all[count + i] = tails->at[i];
		count += tails->count;
		bytes += tails->bytes;
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(all[i]);
		__builtin_prefetch(all[i]->text + TAIL_COPY - 1);
	}
	put_tails(p, all, count, bytes);
	return taken;
}

const uint64_t *ptk_flow_print(struct ptk_flow_printer *p,
			       const struct ptk_run *run, const uint64_t *event,
			       const uint64_t *end)
{
	set_head(p, &run->stamp);
	while (event < end && ptk_flow_is_steps(*event)) {
		size_t taken =
			has_left_stack(p, run) ?
				0 :
				put_batch(p, event, (size_t)(end - event));

		if (taken)
			event += taken;
		else if (ptk_flow_type(*event) == PTK_FLOW_STEP)
			put_step(p, run, ptk_flow_pointer(*event++));
		else
			put_path(p, run, ptk_flow_pointer(*event++));
		if (!ptk_out_tick(p->out))
			return end;
	}
	return event;
}

struct ptk_flow_printer *ptk_flow_printer_new(enum ptk_decode_mode mode,
					      struct ptk_out *out)
{
	struct ptk_flow_printer *p = PTK_NEW(struct ptk_flow_printer);

	p->mode = mode;
	p->out = out;
	p->decoder = ptk_insn_decoder_new();
	return p;
}

void ptk_flow_printer_free(struct ptk_flow_printer *p)
{
	ptk_insn_decoder_free(p->decoder);
	ptk_map_clear(&p->left_stack, NULL);
	ptk_buf_free(&p->head);
	ptk_buf_free(&p->text);
	free(p->gathered.at);
	free(p);
}
