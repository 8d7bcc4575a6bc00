/* align.c - line up two histories of a thread, and find where they part.
 *
 * Equal branches alone do not show where two runs join: they may belong to
 * different calls, or to different turns of a loop. So each run goes on, in the
 * call in which they parted, to the branch that all its paths lead through.
 */
#include "report/diff/align.h"

#include <stdlib.h>

#define TYPE_MASK ((1U << PTK_WORD_SHIFT) - 1)

/* It stands before a branch, with the calls that are open there. */
struct cursor {
	struct ptk_histories *h;
	const struct ptk_thread_history *thread;
	uint32_t id; /* of that branch; 0 at the end */
	bool at_gap;
	uint64_t position, turn;
	PTK_VEC(uint32_t) calls; /* their words */
	size_t level; /* how many of them are compared */

	size_t block, at, count;
	uint32_t words[PTK_WORDS_BLOCK];
};

static bool refill(struct cursor *c)
{
	c->count = ptk_words_read(c->h->file, &c->thread->words, c->block++,
				  c->words);
	c->at = 0;
	return c->count;
}

static void advance(struct cursor *c)
{
	c->position += c->id != 0;
	for (c->id = 0; !c->id && (c->at < c->count || refill(c));) {
		uint32_t word = c->words[c->at++];
		uint32_t number = word >> PTK_WORD_SHIFT;

		switch (word & TYPE_MASK) {
		case PTK_WORD_BRANCH:
			c->id = number;
			break;
		case PTK_WORD_POP:
			while (number-- && c->calls.count)
				c->level -=
					(c->calls.at[--c->calls.count] &
					 TYPE_MASK) == PTK_WORD_COMPARED_CALL;
			break;
		case PTK_WORD_TURN:
			c->turn = number;
			break;
		case PTK_WORD_GAP:
			c->at_gap = true;
			break;
		default:
			c->level +=
				(word & TYPE_MASK) == PTK_WORD_COMPARED_CALL;
			*PTK_PUSH(c->calls) = word;
		}
	}
}

static struct ptk_run_branch *branch_of(const struct cursor *c, uint32_t id)
{
	return id ? ptk_run_graph_at(&c->h->graph, id) : NULL;
}

/* Goes on to that branch in the present call, or else out of the call. */
static void advance_to(struct cursor *c, uint32_t id)
{
	size_t level = c->level;

	while (c->id && c->level >= level && (c->level > level || c->id != id))
		advance(c);
}

/* Returns whether they join before either ends. */
static bool rejoin(struct cursor *a, struct cursor *b)
{
	while (a->id && b->id && (a->id != b->id || a->level != b->level)) {
		const struct ptk_run_branch *join;

		if (a->level != b->level) {
			advance(a->level > b->level ? a : b);
			continue;
		}
		join = ptk_run_graph_join(&a->h->graph, branch_of(a, a->id),
					  branch_of(b, b->id));
		advance_to(a, join ? join->id : 0);
		advance_to(b, join ? join->id : 0);
	}
	return a->id && b->id;
}

static void keep_calls(struct ptk_parting *p, const struct cursor *c)
{
	for (size_t i = c->calls.count; i--;) {
		const struct ptk_run_branch *site =
			branch_of(c, c->calls.at[i] >> PTK_WORD_SHIFT);

		if (site && p->call_count < PTK_PARTING_CALLS)
			p->calls[p->call_count++] = site;
		else if (site)
			p->more_calls++;
	}
}

static void part(struct cursor *c, struct ptk_parting *p)
{
	p->turn = c[PTK_RUN_NEW].turn;
	keep_calls(p, c[PTK_RUN_NEW].id ? &c[PTK_RUN_NEW] : &c[PTK_RUN_OLD]);
	for (size_t run = 0; run < PTK_RUNS; run++) {
		p->threads[run] = c[run].thread;
		p->sides[run].next = branch_of(c, c[run].id);
		p->sides[run].position = c[run].position;
	}
	if (rejoin(&c[PTK_RUN_OLD], &c[PTK_RUN_NEW]))
		p->join = branch_of(c, c->id);
	for (size_t run = 0; run < PTK_RUNS; run++) {
		while (!p->join && c[run].id)
			advance(&c[run]);
		p->sides[run].apart = c[run].position - p->sides[run].position;
	}
}

enum ptk_diff_run ptk_align(struct ptk_histories *h,
			    const struct ptk_thread_history *old,
			    const struct ptk_thread_history *new, size_t most,
			    struct ptk_alignment *found)
{
	struct cursor *c = ptk_alloc(PTK_RUNS, sizeof(*c));
	struct cursor *a = &c[PTK_RUN_OLD], *b = &c[PTK_RUN_NEW];
	enum ptk_diff_run gap;
	uint32_t before = 0;
	size_t number = 0;

	a->h = b->h = h;
	a->thread = old;
	b->thread = new;
	advance(a);
	advance(b);
	while ((a->id || b->id) && !a->at_gap && !b->at_gap && number < most) {
		struct ptk_parting *p;

		if (a->id == b->id) {
			before = a->id;
			found->equal++;
			advance(a);
			advance(b);
			continue;
		}
		p = PTK_PUSH(found->partings);
		*p = (struct ptk_parting){ .number = number++,
					   .before = branch_of(a, before) };
		part(c, p);
	}
	gap = a->at_gap ? PTK_RUN_OLD : b->at_gap ? PTK_RUN_NEW : PTK_RUNS;
	free(a->calls.at);
	free(b->calls.at);
	free(c);
	return gap;
}
