/* call-costs.c - what the calls of each function cost, from spans.
 *
 * A span comes after those of its callees. The lines may have been thinned or
 * sorted, so the deeper spans before it are taken for its callees only if their
 * instructions add up to its own count.
 */
#include "report/stat/call-costs.h"

#include <stdlib.h>

/* The spans of one stack that wait for their caller, the deepest last. Those of
 * one depth and function are summed up. */
struct waiting {
	PTK_VEC(struct ptk_callee_cost) sums;
	PTK_VEC(uint64_t) depths;
};

static struct waiting *waiting_of(struct ptk_call_costs *c,
				  const struct ptk_item *item)
{
	struct ptk_stamp at = item->stamp;
	struct ptk_str stack;
	uint64_t key[] = { (uint64_t)at.pid,
			   (uint64_t)(at.tid >= 0 ? at.tid : -2 - at.cpu), 0 };

	/* A coroutine may move to another thread. */
	if (ptk_line_tag(item->line, "stack", &stack)) {
		if (ptk_parse_number(stack, &key[2]))
			key[1] = 0;
		else
			key[2] = UINT64_MAX;
	}
	return ptk_table_put(&c->stacks, key, sizeof(key),
			     sizeof(struct waiting), NULL);
}

static void add_to(struct ptk_callee_cost *sum,
		   const struct ptk_callee_cost *more)
{
	sum->callee = more->callee;
	sum->calls += more->calls;
	for (size_t k = 0; k < PTK_COSTS; k++)
		sum->costs[k] += more->costs[k];
}

static struct ptk_callee_cost cost_of(const struct ptk_slow_call *call)
{
	struct ptk_callee_cost cost = { call->function, 1, { 0 } };

	for (size_t k = 0; k < PTK_COSTS; k++)
		if (call->costs[k] != PTK_COST_UNKNOWN)
			cost.costs[k] = call->costs[k];
	return cost;
}

/* Takes the spans that are deeper than the call off the stack. If they are its
 * callees, the call borrows them, and one more for what it did itself. */
static void take_callees(struct waiting *w, struct ptk_slow_call *call,
			 uint64_t depth, uint64_t self)
{
	struct ptk_callee_cost own = cost_of(call), sum = { 0 };
	size_t end = w->sums.count, first;

	while (end && w->depths.at[end - 1] > depth + 1)
		end--;
	for (first = end; first && w->depths.at[first - 1] > depth; first--)
		add_to(&sum, &w->sums.at[first - 1]);
	w->sums.count = w->depths.count = first;
	if (self == PTK_COST_UNKNOWN ||
	    sum.costs[PTK_COST_INSNS] + self != call->costs[PTK_COST_INSNS])
		return;
	own.callee = NULL;
	for (size_t k = 0; k < PTK_COSTS; k++)
		own.costs[k] -= PTK_MIN(own.costs[k], sum.costs[k]);
	PTK_RESERVE(w->sums, end + 1);
	w->sums.at[end] = own;
	call->callees.at = w->sums.at + first;
	call->callees.count = end + 1 - first;
}

static void wait_for_caller(struct waiting *w, const struct ptk_slow_call *call,
			    uint64_t depth)
{
	struct ptk_callee_cost cost = cost_of(call);

	for (size_t i = w->sums.count; i-- && w->depths.at[i] == depth;) {
		if (w->sums.at[i].callee == cost.callee) {
			add_to(&w->sums.at[i], &cost);
			return;
		}
	}
	*PTK_PUSH(w->sums) = cost;
	*PTK_PUSH(w->depths) = depth;
}

static void sum_callees(struct ptk_function_costs *f,
			const struct ptk_slow_call *call)
{
	f->calls_with_callees += call->callees.count > 0;
	for (size_t i = 0; i < call->callees.count; i++) {
		const struct ptk_callee_cost *cost = &call->callees.at[i];
		uintptr_t key = (uintptr_t)cost->callee;
		struct ptk_callee_cost *sum = ptk_map_get(&f->callees, key);

		if (!sum)
			ptk_map_put(&f->callees, key,
				    sum = PTK_NEW(struct ptk_callee_cost));
		add_to(sum, cost);
	}
}

/* Ties go to the earlier call, so that the order of the input does not count.
 */
static bool is_slower(const struct ptk_slow_call *a,
		      const struct ptk_slow_call *b, enum ptk_cost_kind k)
{
	if (a->costs[k] != b->costs[k])
		return a->costs[k] > b->costs[k];
	return a->number != b->number ? a->number < b->number :
					a->start < b->start;
}

static void keep_if_slow(struct ptk_function_costs *f, enum ptk_cost_kind k,
			 const struct ptk_slow_call *call, size_t kept)
{
	struct ptk_slow_call *at;

	if (f->slowest[k].count == kept) {
		if (!is_slower(call, &f->slowest[k].at[kept - 1], k))
			return;
		free(f->slowest[k].at[--f->slowest[k].count].callees.at);
	}
	at = PTK_PUSH(f->slowest[k]);
	for (; at > f->slowest[k].at && is_slower(call, at - 1, k); at--)
		*at = at[-1];
	*at = *call;
	if (call->callees.count)
		at->callees.at = ptk_memdup(call->callees.at,
					    call->callees.count *
						    sizeof(*call->callees.at));
}

static int read_call(struct ptk_scan *scan, const struct ptk_item *item,
		     struct ptk_slow_call *call)
{
	static const char *const tags[PTK_COSTS] = { "insns", "dur", "off" };
	const struct ptk_line *line = item->line;

	*call = (struct ptk_slow_call){
		.end = item->stamp,
		.open = ptk_str_is(line->col[PTK_COL_WHAT], "open"),
	};
	if (!ptk_parse_seconds(ptk_item_tag(item, "start"), &call->start))
		call->start = PTK_NO_TIME;
	for (size_t k = 0; k < PTK_COSTS; k++)
		if (ptk_scan_number(scan, line, tags[k], PTK_COST_UNKNOWN,
				    &call->costs[k]) < 0)
			return -1;
	return ptk_scan_number(scan, line, "call", 0, &call->number);
}

int ptk_call_costs_add(struct ptk_call_costs *c, struct ptk_scan *scan,
		       const struct ptk_item *item)
{
	struct ptk_str name = ptk_function_of(ptk_item_place(item));
	struct ptk_function_costs *f = ptk_table_put(
		&c->functions, name.at, name.len, sizeof(*f), NULL);
	struct waiting *w = waiting_of(c, item);
	uint64_t count = item->amount.count, depth, self;
	struct ptk_slow_call call;

	if (read_call(scan, item, &call) < 0 ||
	    ptk_scan_number(scan, item->line, "depth", 0, &depth) < 0 ||
	    ptk_scan_number(scan, item->line, "self", PTK_COST_UNKNOWN, &self) <
		    0)
		return -1;
	call.function = f;
	take_callees(w, &call, depth, self);
	if (call.costs[PTK_COST_INSNS] == PTK_COST_UNKNOWN &&
	    call.costs[PTK_COST_TIME] == PTK_COST_UNKNOWN) {
		c->startless += count;
		return 0;
	}
	f->calls += count;
	c->open += call.open ? count : 0;
	sum_callees(f, &call);
	for (enum ptk_cost_kind k = 0; k < PTK_COSTS; k++) {
		if (call.costs[k] == PTK_COST_UNKNOWN)
			continue;
		c->known[k] += count;
		ptk_distribution_add(&f->costs[k], call.costs[k], count);
		if (call.costs[k])
			keep_if_slow(f, k, &call, c->kept);
	}
	wait_for_caller(w, &call, depth);
	return 0;
}

static void clear_function(struct ptk_function_costs *f)
{
	for (size_t k = 0; k < PTK_COSTS; k++) {
		ptk_distribution_clear(&f->costs[k]);
		for (size_t i = 0; i < f->slowest[k].count; i++)
			free(f->slowest[k].at[i].callees.at);
		free(f->slowest[k].at);
	}
	ptk_map_clear(&f->callees, free);
}

void ptk_call_costs_clear(struct ptk_call_costs *c)
{
	for (size_t i = 0; i < c->functions.values.count; i++)
		clear_function(c->functions.values.at[i]);
	for (size_t i = 0; i < c->stacks.values.count; i++) {
		struct waiting *w = c->stacks.values.at[i];

		free(w->sums.at);
		free(w->depths.at);
	}
	ptk_table_clear(&c->functions);
	ptk_table_clear(&c->stacks);
}
