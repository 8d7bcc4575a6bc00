/* parked.c - the stacks that a process has switched away from. */
#include "calls/parked.h"

#include <stdlib.h>

/* A coroutine that has finished looks like one that waits, so stacks pile up.
 * These bound the stacks of a group, and the calls in all patterns. */
#define GROUP_STACKS_MAX 1024
#define PATTERN_CALLS_MAX ((size_t)1 << 16)

/* Stacks with the same return addresses, which nothing can tell apart. A group
 * lives as long as its set, and is a candidate while it is not empty. */
struct ptk_stack_group {
	struct ptk_stack pattern; /* its calls are not watched */
	PTK_VEC(struct ptk_stack) stacks;
	bool has_others; /* whose calls were ended, but which may yet resume */
	bool mixed; /* one of its stacks may have been taken for another */
	struct ptk_stack_group *next; /* that waits at the same address */
};

static uint64_t hash_of(const struct ptk_stack *s)
{
	uint64_t hash = s->partial;

	for (size_t i = 0; i < s->calls.count; i++) {
		const struct ptk_call *call = &s->calls.at[i];
		uint64_t words[] = { hash, call->resume.ip, call->function };

		hash = ptk_hash(words, sizeof(words));
	}
	return hash;
}

static struct ptk_stack_group *group_for(struct ptk_parked *p,
					 const struct ptk_stack *s)
{
	uint64_t hash = hash_of(s), address = ptk_stack_top(s)->resume.ip;
	struct ptk_stack_group *g = ptk_map_get(&p->groups, hash);

	if (g)
		return g;
	if (p->calls > PATTERN_CALLS_MAX)
		ptk_parked_clear(p);
	g = PTK_NEW(struct ptk_stack_group);
	g->pattern.hooks = s->hooks;
	ptk_stack_copy(&g->pattern, s);
	for (size_t i = 0; i < s->calls.count; i++)
		g->pattern.calls.at[i].watched = false;
	g->next = ptk_map_get(&p->waiting, address);
	ptk_map_put(&p->waiting, address, g);
	ptk_map_put(&p->groups, hash, g);
	p->calls += s->calls.count;
	return g;
}

static void end_stacks(struct ptk_stack_group *g)
{
	g->has_others |= g->stacks.count > 0;
	for (size_t i = 0; i < g->stacks.count; i++)
		ptk_stack_clear(&g->stacks.at[i]);
	g->stacks.count = 0;
}

void ptk_parked_add(struct ptk_parked *p, struct ptk_stack *stack)
{
	struct ptk_stack_group *g;

	if (!stack->calls.count)
		return;
	g = group_for(p, stack);
	if (g->stacks.count == GROUP_STACKS_MAX)
		end_stacks(g);
	for (size_t i = 0; i < stack->calls.count; i++)
		g->pattern.calls.at[i].returns |= stack->calls.at[i].returns;
	*PTK_PUSH(g->stacks) = *stack;
	memset(&stack->calls, 0, sizeof(stack->calls));
}

static bool is_candidate(const struct ptk_stack_group *g)
{
	return g->stacks.count || g->has_others;
}

bool ptk_parked_waits_at(const struct ptk_parked *p, uint64_t address)
{
	const struct ptk_stack_group *g = ptk_map_get(&p->waiting, address);

	while (g && !is_candidate(g))
		g = g->next;
	return address && g;
}

static void free_group(void *group)
{
	struct ptk_stack_group *g = group;

	end_stacks(g);
	ptk_stack_clear(&g->pattern);
	free(g->stacks.at);
	free(g);
}

void ptk_parked_clear(struct ptk_parked *p)
{
	ptk_map_clear(&p->groups, free_group);
	ptk_map_clear(&p->waiting, NULL);
	*p = (struct ptk_parked){ .generation = p->generation + 1 };
}

static void add_candidate(struct ptk_stack_search *search,
			  struct ptk_stack_group *g, size_t keep)
{
	if (is_candidate(g))
		*PTK_PUSH(search->candidates) =
			(struct ptk_candidate){ g, keep, keep };
}

static void add_saved_points(struct ptk_stack_search *search,
			     struct ptk_stack_group *g,
			     const struct ptk_transfer *t)
{
	uint64_t bits = ptk_return_bits(t->to.ip);

	for (size_t i = 0; g && i < g->pattern.calls.count; i++) {
		const struct ptk_call *call = &g->pattern.calls.at[i];

		if (call->function == t->to_function &&
		    (call->returns & bits) == bits)
			add_candidate(search, g, i + 1);
	}
}

void ptk_search_start(struct ptk_stack_search *search, struct ptk_parked *p,
		      const struct ptk_transfer *t, uint64_t time)
{
	search->address = t->to.ip;
	search->time = time;
	search->generation = p->generation;
	if (ptk_parked_waits_at(p, t->to.ip)) {
		for (struct ptk_stack_group *g =
			     ptk_map_get(&p->waiting, t->to.ip);
		     g; g = g->next)
			add_candidate(search, g, g->pattern.calls.count - 1);
		if (!p->complete)
			ptk_search_give_up(search, p);
	} else if (t->to_function && t->into != PTK_INTO_ENTRY) {
		for (size_t i = 0; i < p->groups.room; i++)
			add_saved_points(search, p->groups.slots[i].value, t);
	}
}

/* Another thread may have cleared the set. */
static void check_candidates(struct ptk_stack_search *search,
			     const struct ptk_parked *p)
{
	if (search->generation != p->generation)
		search->candidates.count = 0;
}

void ptk_search_narrow(struct ptk_stack_search *search,
		       const struct ptk_parked *p, uint64_t address)
{
	size_t kept = 0;
	bool expected = false;

	check_candidates(search, p);
	for (size_t i = 0; i < search->candidates.count; i++) {
		struct ptk_candidate *c = &search->candidates.at[i];

		expected |= c->group->pattern.calls.at[--c->keep].resume.ip ==
			    address;
	}
	for (size_t i = 0; i < search->candidates.count; i++) {
		struct ptk_candidate c = search->candidates.at[i];
		const struct ptk_stack *pattern = &c.group->pattern;
		uint64_t resume = pattern->calls.at[c.keep].resume.ip;

		/* The first function of a whole stack returns to a place that
		 * follows no call. */
		if (resume == address ||
		    (!resume && !c.keep && (pattern->partial || !expected)))
			search->candidates.at[kept++] = c;
	}
	search->candidates.count = kept;
}

static void stop(struct ptk_stack_search *search)
{
	search->candidates.count = search->ends.count = 0;
}

void ptk_search_give_up(struct ptk_stack_search *search, struct ptk_parked *p)
{
	check_candidates(search, p);
	for (size_t i = 0; i < search->candidates.count; i++)
		end_stacks(search->candidates.at[i].group);
	stop(search);
}

/* Any of the group's stacks has the right callers. If there is a choice, the
 * times and counts of their calls may be mixed up. */
static struct ptk_stack take_stack(struct ptk_stack_group *g,
				   const struct ptk_stack *running)
{
	struct ptk_stack s = { .stamp = running->stamp,
			       .since = running->since,
			       .unidentified = true,
			       .hooks = running->hooks };

	if (!g->stacks.count) {
		ptk_stack_copy(&s, &g->pattern);
		return s;
	}
	s = g->stacks.at[--g->stacks.count];
	g->mixed |= g->stacks.count || g->has_others;
	for (size_t i = 0; g->mixed && i < s.calls.count; i++)
		s.calls.at[i].unseen = true;
	g->mixed = g->stacks.count > 0;
	return s;
}

/* Adds to s what ran from the count *done up to insns. All but self of that
 * was in callees of its top call. */
static void catch_up(struct ptk_stack *s, uint64_t *done, uint64_t insns,
		     uint64_t self)
{
	if (s->calls.count)
		ptk_stack_top(s)->callee_insns += insns - *done - self;
	s->insns += insns - *done;
	*done = insns;
}

static void adopt(struct ptk_stack_search *search, struct ptk_stack *running)
{
	const struct ptk_candidate *c = search->candidates.at;
	struct ptk_stack s = take_stack(c->group, running);
	uint64_t done = 0;

	s.stamp = running->stamp;
	s.stamp.time = search->time;
	ptk_stack_pop_to(&s, c->arrival,
			 ptk_stack_top(&s)->resume.ip == search->address ?
				 PTK_END_RETURN :
				 PTK_END_UNWOUND);
	for (size_t i = 0; i < search->ends.count && s.calls.count; i++) {
		const struct ptk_late_end *end = &search->ends.at[i];

		catch_up(&s, &done, end->insns, end->self);
		s.stamp.time = end->time;
		ptk_stack_pop_to(&s, s.calls.count - 1, end->how);
	}
	catch_up(&s, &done, running->insns, 0);
	s.stamp = running->stamp;
	ptk_stack_clear(running);
	*running = s;
	stop(search);
}

bool ptk_search_settle(struct ptk_stack_search *search, struct ptk_parked *p,
		       struct ptk_stack *running)
{
	bool hopeless = !search->candidates.count;

	if (search->candidates.count == 1) {
		adopt(search, running);
		return true;
	}
	/* No return can rule out a stack whose callers are not known. */
	for (size_t i = 0; i < search->candidates.count; i++)
		hopeless |= !search->candidates.at[i].keep;
	if (hopeless)
		ptk_search_give_up(search, p);
	return hopeless;
}
