/* lines.c - branches, calls and instructions as lines.
 *
 * A line is a head, which the lines of a run share, and a tail, which is
 * rendered once for each step. So writing one is two copies. Events go in
 * batches, one pass for each pointer to follow, so that cache misses overlap.
 */
#include "decode/branch.h"
#include "decode/view.h"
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
	uint32_t count;
	uint32_t bytes;
	const struct tail *at[]; /* readable for FEW_TAILS at least */
};

struct lines {
	struct ptk_view view;
	struct ptk_session *s;
	const char *kind;
	/* Calls add_tail() for each line of a step. */
	void (*render)(struct lines *l, const struct ptk_run *run,
		       const struct ptk_step *step);
	bool calls_only;
	struct ptk_insn_decoder *decoder; /* for instructions */

	struct ptk_stamp stamp; /* of the head */
	struct ptk_buf head, text;
	PTK_VEC(const struct tail *) gathered;
};

static const union {
	struct tails tails;
	const void *room[1 + FEW_TAILS];
} no_tails;

/* Turns l->text into the next tail. */
static void add_tail(struct lines *l, struct ptk_graph *graph)
{
	struct tail *tail;

	ptk_buf_char(&l->text, '\n');
	tail = ptk_arena_alloc(&graph->user_arena,
			       sizeof(*tail) + PTK_MAX(l->text.len, TAIL_COPY));
	tail->len = (uint32_t)l->text.len;
	memcpy(tail->text, l->text.data, l->text.len);
	l->text.len = 0;
	*PTK_PUSH(l->gathered) = tail;
}

static struct tails *keep_gathered(struct lines *l, struct ptk_graph *graph)
{
	size_t count = l->gathered.count;
	struct tails *tails;

	if (!count)
		return (struct tails *)&no_tails;
	tails = ptk_arena_alloc(&graph->user_arena,
				sizeof(*tails) + PTK_MAX(count, FEW_TAILS) *
							 sizeof(struct tail *));
	for (size_t i = 0; i < count; i++) {
		tails->at[tails->count++] = l->gathered.at[i];
		tails->bytes += l->gathered.at[i]->len;
	}
	l->gathered.count = 0;
	return tails;
}

static bool leaves_function(int32_t pid, const struct ptk_branch *b)
{
	return b->from.module != b->to.module ||
	       ptk_branch_function(pid, &b->from) !=
		       ptk_branch_function(pid, &b->to);
}

static void render_branch(struct lines *l, const struct ptk_run *run,
			  const struct ptk_step *step)
{
	struct ptk_branch b = ptk_branch_of(step);
	bool jump = b.kind == PTK_BRANCH_JCC || b.kind == PTK_BRANCH_JMP;

	if (b.kind == PTK_BRANCH_NONE || (l->calls_only && jump && !b.off &&
					  !leaves_function(run->stamp.pid, &b)))
		return;
	ptk_branch_put(&b, &l->text, &l->s->out->buf);
	add_tail(l, run->graph);
}

/* An instruction may run on into the next mapping. */
static size_t read_insn(const struct lines *l, const struct ptk_run *run,
			const struct ptk_branch_end *at, uint8_t *bytes)
{
	size_t got =
		ptk_module_read(at->module, at->offset, bytes, PTK_INSN_MAX);
	struct ptk_mapping map;

	if (got < PTK_INSN_MAX &&
	    ptk_machine_locate(l->s->machine, run->stamp.pid, run->stamp.time,
			       at->ip + got, &map))
		got += ptk_module_read(map.module,
				       at->ip + got - map.start + map.offset,
				       bytes + got, PTK_INSN_MAX - got);
	return got;
}

static void render_insns(struct lines *l, const struct ptk_run *run,
			 const struct ptk_step *step)
{
	const struct ptk_block *b = step->block;

	for (unsigned i = 0, distance = 0; i < step->count; i++) {
		struct ptk_branch_end at = { b->ip + distance,
					     b->offset + distance, b->module,
					     true };
		uint8_t bytes[PTK_INSN_MAX];
		struct ptk_listing listing;
		bool known = ptk_insn_list(l->decoder, b->mode, bytes,
					   read_insn(l, run, &at, bytes), at.ip,
					   &listing);

		ptk_put_field(&l->text, known ? listing.mnemonic : NULL);
		ptk_branch_put_end(&at, &l->text, &l->s->out->buf);
		ptk_put_unknown(&l->text, 2);
		if (known) {
			ptk_buf_text(&l->text, "\tbytes=");
			ptk_buf_hex_bytes(&l->text, bytes, listing.len);
			ptk_put_tag(&l->text, "asm", listing.text);
		}
		add_tail(l, run->graph);
		if (!known)
			break;
		distance += listing.len;
	}
}

static PTK_VECTORISED void put_tails(const struct lines *l,
				     const struct tail *const *tails,
				     size_t count, size_t bytes)
{
	struct ptk_buf *out = &l->s->out->buf;
	const size_t head_len = l->head.len;
	const ptk_block *head = (const void *)l->head.data;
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

static void put_step(struct lines *l, const struct ptk_run *run,
		     struct ptk_step *step)
{
	const struct tails *tails;

	if (!step->user) {
		l->render(l, run, step);
		step->user = keep_gathered(l, run->graph);
	}
	tails = step->user;
	put_tails(l, tails->at, tails->count, tails->bytes);
}

/* The first time, step by step: a module's "#" lines must stand in the same
 * place whichever engine made the events. */
static void put_path(struct lines *l, const struct ptk_run *run,
		     struct ptk_path *path)
{
	for (unsigned i = 0; i < path->step_count; i++)
		put_step(l, run, path->steps[i]);
	if (path->user)
		return;
	for (unsigned i = 0; i < path->step_count; i++) {
		const struct tails *tails = path->steps[i]->user;

		for (uint32_t j = 0; j < tails->count; j++)
			*PTK_PUSH(l->gathered) = tails->at[j];
	}
	path->user = keep_gathered(l, run->graph);
}

static void set_head(struct lines *l, const struct ptk_stamp *stamp)
{
	if (l->head.len && l->stamp.time == stamp->time &&
	    l->stamp.tid == stamp->tid && l->stamp.pid == stamp->pid &&
	    l->stamp.cpu == stamp->cpu)
		return;
	l->stamp = *stamp;
	l->head.len = 0;
	ptk_put_head(&l->head, l->kind, stamp);
	ptk_buf_reserve(&l->head, HEAD_MAX);
}

/* Writes some events that have their tails already; returns how many. */
static size_t put_batch(const struct lines *l, const uint64_t *events,
			size_t most)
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
	for (; taken < known && count + found[taken]->count <= BATCH_TAILS;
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
	put_tails(l, all, count, bytes);
	return taken;
}

static const uint64_t *put_steps(struct ptk_view *v, const struct ptk_run *run,
				 const uint64_t *event, const uint64_t *end)
{
	struct lines *l = (struct lines *)v;

	set_head(l, &run->stamp);
	while (event < end && ptk_flow_is_steps(*event)) {
		size_t taken = put_batch(l, event, (size_t)(end - event));

		if (taken)
			event += taken;
		else if (ptk_flow_type(*event) == PTK_FLOW_STEP)
			put_step(l, run, ptk_flow_pointer(*event++));
		else
			put_path(l, run, ptk_flow_pointer(*event++));
		if (!ptk_out_tick(l->s->out))
			return end;
	}
	return event;
}

static void free_lines(struct ptk_view *v)
{
	struct lines *l = (struct lines *)v;

	ptk_insn_decoder_free(l->decoder);
	ptk_buf_free(&l->head);
	ptk_buf_free(&l->text);
	free(l->gathered.at);
	free(l);
}

static struct lines *new_lines(struct ptk_session *s, const char *kind)
{
	struct lines *l = PTK_NEW(struct lines);

	l->view = (struct ptk_view){ .steps = put_steps, .free = free_lines };
	l->s = s;
	l->kind = kind;
	return l;
}

struct ptk_view *ptk_branches_view(struct ptk_session *s, bool calls_only)
{
	struct lines *l = new_lines(s, "branch");

	l->render = render_branch;
	l->calls_only = calls_only;
	return &l->view;
}

struct ptk_view *ptk_insns_view(struct ptk_session *s)
{
	struct lines *l = new_lines(s, "insn");

	l->render = render_insns;
	l->decoder = ptk_insn_decoder_new();
	return &l->view;
}
