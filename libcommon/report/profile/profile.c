/* profile.c - the costs in a stream of lines, added up by location. */
#include "report/profile/profile.h"

#include "report/stat/taken.h"

#include <stdlib.h>

static struct ptk_cost *cost_at(struct ptk_costs *costs,
				struct ptk_location *location)
{
	while (costs->by_location.count <= location->id)
		*PTK_PUSH(costs->by_location) = (struct ptk_cost){ 0 };
	costs->by_location.at[location->id].location = location;
	return &costs->by_location.at[location->id];
}

struct ptk_profile_edge *ptk_costs_edge(struct ptk_costs *costs,
					struct ptk_location *from,
					struct ptk_location *to, bool returns)
{
	const uint32_t key[] = { from ? from->id : 0, to ? to->id : 0,
				 returns };
	struct ptk_profile_edge *edge = ptk_table_put(
		&costs->edges, key, sizeof(key), sizeof(*edge), NULL);

	edge->from = from;
	edge->to = to;
	edge->returns = returns;
	return edge;
}

static struct ptk_location *known_location(struct ptk_profile *p,
					   const struct ptk_item *item,
					   enum ptk_column column)
{
	struct ptk_str place = item->line->col[column];

	return ptk_str_is(place, "-") ?
		       NULL :
		       ptk_locations_find(&p->locations, place, false);
}

static void take_branch(struct ptk_profile *p, const struct ptk_item *item)
{
	struct ptk_location *from = known_location(p, item, PTK_COL_PLACE);
	struct ptk_location *to = known_location(p, item, PTK_COL_TARGET_PLACE);
	bool returns = ptk_str_is(item->line->col[PTK_COL_WHAT], "ret");

	ptk_amount_add(
		&ptk_costs_edge(item->series->state, from, to, returns)->amount,
		item->amount);
}

static int take_span(struct ptk_profile *p, const struct ptk_item *item,
		     struct ptk_cost *entry)
{
	struct ptk_location *from = known_location(p, item, PTK_COL_PLACE);
	struct ptk_scan *scan = &p->job->scan;
	uint64_t insns, self, count = item->amount.count;

	if (ptk_scan_number(scan, item->line, "insns", 0, &insns) < 0 ||
	    ptk_scan_number(scan, item->line, "self", 0, &self) < 0)
		return -1;
	ptk_amount_add(&entry->amount,
		       (struct ptk_amount){ count, count * self });
	if (from)
		ptk_amount_add(&ptk_costs_edge(item->series->state, from,
					       entry->location, false)
					->amount,
			       (struct ptk_amount){ count, count * insns });
	return 0;
}

static bool is_listed(struct ptk_str numbers, uint64_t wanted)
{
	struct ptk_str field;
	uint64_t number;

	while (ptk_parse_field(&numbers, ',', &field))
		if (ptk_parse_number(field, &number) && number == wanted)
			return true;
	return false;
}

static bool is_inlined(struct ptk_str frame)
{
	static const char end[] = "[inlined]+0x0";
	const size_t len = sizeof(end) - 1;

	return frame.len > len && !memcmp(frame.at + frame.len - len, end, len);
}

/* Inlined frames are left out, since the locations give them again. */
static void take_chain(struct ptk_profile *p, const struct ptk_item *item,
		       struct ptk_location *own)
{
	struct ptk_str rest = ptk_item_tag(item, "chain"), frame;
	struct ptk_str resumed = ptk_item_tag(item, "resume");
	struct ptk_costs *costs = item->series->state;
	struct ptk_profile_chain *chain;
	bool first = true;

	p->chain.count = 0;
	*PTK_PUSH(p->chain) = own;
	for (uint64_t i = 0; ptk_parse_field(&rest, ';', &frame); i++) {
		if (is_inlined(frame))
			continue;
		if (!first)
			*PTK_PUSH(p->chain) = ptk_locations_find(
				&p->locations, frame, !is_listed(resumed, i));
		first = false;
	}
	chain = ptk_table_put(&costs->chains, p->chain.at,
			      p->chain.count * sizeof(void *), sizeof(*chain),
			      NULL);
	ptk_amount_add(&chain->amount, item->amount);
}

size_t ptk_chain_locations(const struct ptk_profile_chain *chain,
			   struct ptk_location ***locations)
{
	struct ptk_str key = ptk_row_key(chain);

	*locations = ptk_memdup(key.at, key.len);
	return key.len / sizeof(void *);
}

static int take_access(struct ptk_scan *scan, const struct ptk_item *item,
		       struct ptk_cost *cost)
{
	struct ptk_str source = ptk_item_tag(item, "src");
	bool has_source = !ptk_str_is(source, "-");
	uint64_t cycles;

	if (ptk_scan_number(scan, item->line, "lat", 0, &cycles) < 0)
		return -1;
	if (!cycles && !has_source)
		return 0;
	if (!cost->accesses)
		cost->accesses = PTK_NEW(struct ptk_accesses);
	cost->accesses->timed += cycles ? item->amount.count : 0;
	cost->accesses->cycles += cycles * item->amount.count;
	if (has_source)
		ptk_tally_add(&cost->accesses->sources, &source, 1,
			      item->amount);
	return 0;
}

static bool reads(const struct ptk_profile *p, enum ptk_kind kind)
{
	for (size_t i = 0; i < p->kind_count; i++)
		if (p->kinds[i] == kind)
			return true;
	return false;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct ptk_profile *p = scan->context;
	enum ptk_kind kind = item->series->kind;
	struct ptk_cost *cost;
	uint64_t taken;

	if (!reads(p, kind))
		return 0;
	if (kind == PTK_KIND_BRANCH) {
		take_branch(p, item);
		return 0;
	}
	cost = cost_at(
		item->series->state,
		ptk_locations_find(&p->locations, ptk_item_place(item), false));
	if (kind == PTK_KIND_SPAN)
		return take_span(p, item, cost);
	ptk_amount_add(&cost->amount, item->amount);
	if (kind == PTK_KIND_SAMPLE) {
		if (p->wants_chains)
			take_chain(p, item, cost->location);
		return take_access(scan, item, cost);
	}
	if (ptk_str_is(ptk_item_tag(item, "taken"), "-"))
		return 0;
	if (ptk_item_taken(scan, item, &taken) < 0)
		return -1;
	cost->conditional = true;
	cost->taken += taken;
	return 0;
}

static void take_note(struct ptk_scan *scan, const struct ptk_line *line)
{
	struct ptk_profile *p = scan->context;
	struct ptk_traced_range range;

	if (ptk_str_is(line->col[0], "#only") &&
	    ptk_parse_hex(line->col[2], &range.start) &&
	    ptk_parse_hex(line->col[3], &range.end)) {
		range.module = ptk_memdup(line->col[1].at, line->col[1].len);
		*PTK_PUSH(p->traced) = range;
	}
	ptk_locations_take_note(&p->locations, line);
}

static void clear_costs(void *state)
{
	struct ptk_costs *costs = state;

	for (size_t i = 0; i < costs->by_location.count; i++) {
		struct ptk_accesses *accesses =
			costs->by_location.at[i].accesses;

		if (accesses)
			ptk_tally_clear(&accesses->sources);
		free(accesses);
	}
	free(costs->by_location.at);
	ptk_table_clear(&costs->edges);
	ptk_table_clear(&costs->chains);
}

/* The scan judged by the places' text, and the locations know more names. */
static void recount_unnamed(struct ptk_series *series)
{
	const struct ptk_costs *costs = series->state;

	ptk_tally_clear(&series->unnamed);
	series->unnamed = (struct ptk_tally){ 0 };
	for (size_t i = 0; i < costs->by_location.count; i++) {
		const struct ptk_cost *cost = &costs->by_location.at[i];
		struct ptk_amount amount = cost->amount;

		if (!cost->location)
			continue;
		if (series->kind == PTK_KIND_SPAN)
			amount.weight = amount.count;
		if (cost->location->function->name.len)
			series->named.count += amount.count;
		else
			ptk_tally_add(&series->unnamed,
				      &cost->location->function->module->name,
				      1, amount);
	}
}

static int check_module(const struct ptk_profile *p)
{
	const char *name = p->job->options->module;
	struct ptk_buf all = { 0 };

	for (size_t i = 0; i < p->locations.modules.count; i++)
		if (ptk_profile_wants(p, p->locations.modules.at[i]))
			return 0;
	if (!name)
		return 0;
	for (size_t i = 0; i < p->locations.modules.count; i++)
		ptk_buf_printf(&all, "%s%s", i ? ", " : "",
			       p->locations.modules.at[i]->name.at);
	ptk_error_set(p->job->scan.err, "%s has no module %s; it has %s",
		      p->job->scan.name, name, ptk_buf_cstr(&all));
	ptk_buf_free(&all);
	return -1;
}

int ptk_profile_read(struct ptk_profile *p, const enum ptk_kind *kinds,
		     size_t count, const char *wanted, const char *remedy)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct ptk_costs),
		.take = take,
		.note = take_note,
		.clear = clear_costs,
	};
	const struct ptk_render_options *options = p->job->options;
	struct ptk_scan *scan = &p->job->scan;
	size_t found = 0;

	p->kinds = kinds;
	p->kind_count = count;
	p->locations.search =
		(struct ptk_search){ .sysroot = options->sysroot,
				     .debug_dir = options->debug_dir,
				     .warn = options->warn };
	scan->report = &report;
	scan->context = p;
	if (ptk_scan_read(scan, options->path) < 0)
		return -1;
	for (size_t i = 0; i < scan->series.count; i++)
		recount_unnamed(scan->series.at[i]);
	for (size_t i = 0; i < count; i++)
		found += scan->records[kinds[i]] > 0;
	if (!found)
		return ptk_scan_lacks(scan, wanted, remedy);
	/* Spans add the calls to instructions; they are no rival to them. */
	if (scan->records[PTK_KIND_INSN] && kinds[count - 1] == PTK_KIND_SPAN)
		count--;
	p->series = ptk_render_choose(p->job, kinds, count, wanted);
	if (!p->series)
		return -1;
	p->costs = p->series->state;
	return check_module(p);
}

void ptk_profile_clear(struct ptk_profile *p)
{
	ptk_locations_clear(&p->locations);
	free(p->chain.at);
	for (size_t i = 0; i < p->traced.count; i++)
		free(p->traced.at[i].module);
	free(p->traced.at);
}

const struct ptk_cost *ptk_profile_cost(const struct ptk_profile *p,
					const struct ptk_location *location)
{
	static const struct ptk_cost none;

	return location && location->id < p->costs->by_location.count ?
		       &p->costs->by_location.at[location->id] :
		       &none;
}

int ptk_location_compare(const struct ptk_location *a,
			 const struct ptk_location *b)
{
	const struct ptk_profile_function *f = a->function, *g = b->function;

	if (f == g)
		return PTK_ORDER(a->offset, b->offset);
	if (f->module == g->module)
		return ptk_str_compare(f->name, g->name);
	return ptk_str_compare(f->module->name, g->module->name) ?:
		       PTK_ORDER(f->module->id, g->module->id);
}

static int compare_costs(const void *left, const void *right)
{
	const struct ptk_cost *a = *(const struct ptk_cost *const *)left;
	const struct ptk_cost *b = *(const struct ptk_cost *const *)right;

	return ptk_location_compare(a->location, b->location);
}

const struct ptk_cost **ptk_profile_sorted(const struct ptk_profile *p,
					   size_t *count)
{
	const struct ptk_cost **list =
		ptk_alloc(p->costs->by_location.count + 1, sizeof(void *));

	*count = 0;
	for (size_t i = 0; i < p->costs->by_location.count; i++)
		if (p->costs->by_location.at[i].location)
			list[(*count)++] = &p->costs->by_location.at[i];
	qsort(list, *count, sizeof(void *), compare_costs);
	return list;
}

bool ptk_profile_wants(const struct ptk_profile *p,
		       const struct ptk_profile_module *module)
{
	const char *name = p->job->options->module;

	return !name || ptk_str_is(module->name, name);
}

bool ptk_profile_traced(const struct ptk_profile *p,
			const struct ptk_profile_module *module,
			uint64_t offset)
{
	for (size_t i = 0; i < p->traced.count; i++) {
		const struct ptk_traced_range *range = &p->traced.at[i];

		if (offset >= range->start && offset < range->end &&
		    ptk_str_is(module->name, range->module))
			return true;
	}
	return !p->traced.count;
}
