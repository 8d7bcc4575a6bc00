/* edge-calls.c - who called whom, from counted edges that have no order. */
#include "report/stat/edge-calls.h"

#include "module/function.h"
#include "report/stat/scan.h"

struct edge {
	bool call, jump, conditional;
	struct ptk_place_text from, to;
	struct ptk_amount amount;
};

/* What the edges show of one function. */
struct facts {
	bool binds; /* it is on the way from a stub that is bound lazily */
	bool called, conditionally_entered;
};

struct graph {
	const struct ptk_tally *edges;
	struct ptk_table functions; /* of struct facts */
};

static struct edge edge_at(const struct graph *g, size_t i)
{
	const struct ptk_amount *row = g->edges->rows.values.at[i];
	struct ptk_str rest = ptk_row_key(row), what = rest, from = rest;
	struct edge e = { .amount = *row };

	ptk_parse_field(&rest, '\t', &what);
	ptk_parse_field(&rest, '\t', &from);
	if (!ptk_place_parse(from, &e.from))
		e.from = (struct ptk_place_text){ .function = from };
	if (!ptk_place_parse(rest, &e.to))
		e.to = (struct ptk_place_text){ .function = rest };
	e.call = ptk_str_is(what, "call");
	e.conditional = ptk_str_is(what, "jcc");
	e.jump = (e.conditional || ptk_str_is(what, "jmp")) &&
		 !ptk_str_equal(e.from.function, e.to.function);
	return e;
}

static struct facts *facts_of(struct graph *g, struct ptk_place_text place)
{
	return ptk_table_put(&g->functions, place.function.at,
			     place.function.len, sizeof(struct facts), NULL);
}

static bool is_stub(struct ptk_place_text place)
{
	return place.symbol.len &&
	       memmem(place.symbol.at, place.symbol.len, "@plt", 4);
}

static bool is_entry(struct ptk_place_text place)
{
	return place.symbol.len && !place.offset &&
	       ptk_name_without_cold(place.symbol) == place.symbol.len;
}

static void study(struct graph *g, const struct edge *e)
{
	if (e->call)
		facts_of(g, e->to)->called = true;
	if (!e->jump)
		return;
	facts_of(g, e->to)->conditionally_entered |= e->conditional;
	if (ptk_str_is(e->from.symbol, PTK_LAZY_BINDER) ||
	    ptk_str_starts(e->to.symbol, "_dl_runtime_resolve"))
		facts_of(g, e->from)->binds = facts_of(g, e->to)->binds = true;
}

/* In a stripped module, a cold part looks like a function. It is told by never
 * being called, and by a conditional jump into it. */
static bool is_tail_call(struct graph *g, const struct edge *e)
{
	const struct facts *to;

	if (!e->jump || !is_entry(e->to) || is_stub(e->from) ||
	    facts_of(g, e->from)->binds)
		return false;
	to = facts_of(g, e->to);
	return !to->binds && (to->called || !to->conditionally_entered ||
			      !ptk_is_sub_hex(e->to.symbol));
}

void ptk_calls_from_edges(const struct ptk_tally *edges,
			  struct ptk_tally *calls)
{
	struct graph g = { .edges = edges };

	for (size_t i = 0; i < edges->rows.values.count; i++) {
		struct edge e = edge_at(&g, i);

		study(&g, &e);
	}
	for (size_t i = 0; i < edges->rows.values.count; i++) {
		struct edge e = edge_at(&g, i);
		struct ptk_str pair[] = { e.from.function, e.to.function };

		if (e.call || is_tail_call(&g, &e))
			ptk_tally_add(calls, pair, PTK_COUNT(pair), e.amount);
	}
	ptk_table_clear(&g.functions);
}
