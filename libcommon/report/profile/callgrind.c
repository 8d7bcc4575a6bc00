/* callgrind.c - a profile in Callgrind's format, for KCachegrind and
 * callgrind_annotate. */
#include "base/escape.h"
#include "report/profile/profile.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum name_kind {
	NAME_MODULE,
	NAME_FILE,
	NAME_FUNCTION,
	NAME_KINDS,
};

/* A line of costs: a location's own, or that of its calls to another. */
struct entry {
	const struct ptk_location *location, *callee;
	struct ptk_amount amount;
};

struct writer {
	struct ptk_profile profile;
	struct ptk_buf *out;
	PTK_VEC(struct entry) entries;
	struct ptk_table numbers[NAME_KINDS]; /* of the names written so far */
	const struct ptk_profile_function *function;
	const struct ptk_source_file *own_file, *file;
};

/* A name is spelt out the first time, and is a number from then on. */
static void put_name(struct writer *w, const char *key, enum name_kind kind,
		     struct ptk_str name)
{
	size_t *number = ptk_table_put(&w->numbers[kind], name.at, name.len,
				       sizeof(*number), NULL);

	if (*number) {
		ptk_buf_printf(w->out, "%s=(%zu)\n", key, *number);
		return;
	}
	*number = w->numbers[kind].values.count;
	ptk_buf_printf(w->out, "%s=(%zu) %.*s\n", key, *number,
		       PTK_STR_ARGS(name));
}

static void put_file(struct writer *w, const char *key,
		     const struct ptk_source_file *file)
{
	put_name(w, key, NAME_FILE, file ? file->path : ptk_str_of("???"));
}

/* Returns the function's first line. */
static struct ptk_source_line put_function(
	struct writer *w, const struct ptk_profile_function *function,
	bool callee)
{
	const struct ptk_profile_module *module = function->module;
	struct ptk_source_line first =
		ptk_locations_first_line(&w->profile.locations, function);
	struct ptk_buf path = { 0 };

	if (module->mod && *ptk_module_path(module->mod) == '/')
		ptk_escape(&path, ptk_str_of(ptk_module_path(module->mod)), "");
	else
		ptk_buf_str(&path, module->name);
	put_name(w, callee ? "cob" : "ob", NAME_MODULE,
		 (struct ptk_str){ path.data, path.len });
	put_file(w, callee ? "cfi" : "fl", first.file);
	put_name(w, callee ? "cfn" : "fn", NAME_FUNCTION,
		 function->name.len ? function->name : module->name);
	ptk_buf_free(&path);
	return first;
}

static void put_position(struct writer *w, const struct ptk_location *location,
			 uint32_t line)
{
	ptk_buf_hex(w->out,
		    ptk_location_address(location->function, location->offset));
	ptk_buf_char(w->out, ' ');
	ptk_buf_dec(w->out, line);
}

static void put_entry(struct writer *w, const struct entry *e)
{
	struct ptk_source_line line =
		ptk_locations_line(&w->profile.locations, e->location->function,
				   e->location->offset);

	if (e->location->function != w->function) {
		w->function = e->location->function;
		ptk_buf_char(w->out, '\n');
		w->file = w->own_file =
			put_function(w, w->function, false).file;
	}
	if (line.file && line.file != w->file) {
		w->file = line.file;
		put_file(w, w->file == w->own_file ? "fe" : "fi", w->file);
	}
	if (e->callee) {
		uint32_t first =
			put_function(w, e->callee->function, true).number;

		ptk_buf_printf(w->out, "calls=%" PRIu64 " ", e->amount.count);
		put_position(w, e->callee, first);
		ptk_buf_char(w->out, '\n');
	}
	put_position(w, e->location, line.number);
	ptk_buf_char(w->out, ' ');
	ptk_buf_dec(w->out, e->amount.weight);
	ptk_buf_char(w->out, '\n');
}

/* A chain counts once for each function on it, at its outermost call, so that
 * recursion does not make a function cost more than the whole. */
static void add_chain(struct writer *w, const struct ptk_profile_chain *chain,
		      struct ptk_location **entries, const void **seen)
{
	struct ptk_location **locations;
	size_t count = ptk_chain_locations(chain, &locations);

	for (size_t i = count - 1; i > 0; i--) {
		uint32_t callee = locations[i - 1]->function->id;

		if (seen[callee] == chain)
			continue;
		seen[callee] = chain;
		if (!entries[callee])
			entries[callee] = locations[i - 1];
		ptk_amount_add(&ptk_costs_edge(w->profile.costs, locations[i],
					       entries[callee], false)
					->amount,
			       chain->amount);
	}
	free(locations);
}

static void add_chains(struct writer *w)
{
	const struct ptk_table *chains = &w->profile.costs->chains;
	size_t functions = w->profile.locations.functions.count + 1;
	struct ptk_location **entries = ptk_alloc(functions, sizeof(void *));
	const void **seen = ptk_alloc(functions, sizeof(void *));

	for (size_t i = 0; i < chains->values.count; i++)
		add_chain(w, chains->values.at[i], entries, seen);
	free(entries);
	free(seen);
}

static void add_calls(struct writer *w, const struct ptk_costs *costs)
{
	for (size_t i = 0; i < costs->edges.values.count; i++) {
		const struct ptk_profile_edge *edge = costs->edges.values.at[i];

		*PTK_PUSH(w->entries) =
			(struct entry){ edge->from, edge->to, edge->amount };
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = ptk_location_compare(a->location, b->location);

	if (order || !a->callee || !b->callee)
		return order ?: PTK_ORDER(!b->callee, !a->callee);
	return ptk_location_compare(a->callee, b->callee);
}

/* Returns the sum of the locations' own costs. */
static uint64_t gather(struct writer *w)
{
	const struct ptk_scan *scan = &w->profile.job->scan;
	const struct ptk_costs *costs = w->profile.costs;
	uint64_t total = 0;

	for (size_t i = 0; i < costs->by_location.count; i++) {
		const struct ptk_cost *cost = &costs->by_location.at[i];

		if (cost->location)
			*PTK_PUSH(w->entries) =
				(struct entry){ cost->location, NULL,
						cost->amount };
		total += cost->amount.weight;
	}
	add_chains(w);
	add_calls(w, costs);
	for (size_t i = 0; i < scan->series.count; i++)
		if (w->profile.series->kind == PTK_KIND_INSN &&
		    scan->series.at[i]->kind == PTK_KIND_SPAN)
			add_calls(w, scan->series.at[i]->state);
	PTK_SORT(w->entries, compare_entries);
	return total;
}

/* An event's name is one word. */
static void put_event(struct ptk_buf *out, const struct ptk_series *series)
{
	if (series->kind != PTK_KIND_SAMPLE)
		ptk_buf_text(out, "Ir");
	else
		for (const char *c = series->name; *c; c++)
			ptk_buf_char(out, isalnum((uint8_t)*c) ? *c : '_');
}

static void write_profile(struct writer *w)
{
	uint64_t total = gather(w);

	ptk_buf_text(w->out, "# callgrind format\nversion: 1\ncreator: ptkit\n"
			     "positions: instr line\nevents: ");
	put_event(w->out, w->profile.series);
	ptk_buf_printf(w->out, "\nsummary: %" PRIu64 "\n", total);
	for (size_t i = 0;
	     i < w->entries.count && ptk_out_tick(w->profile.job->scan.out);
	     i++)
		put_entry(w, &w->entries.at[i]);
	ptk_buf_printf(w->out, "\ntotals: %" PRIu64 "\n", total);
}

int ptk_render_callgrind(struct ptk_render_job *job)
{
	static const enum ptk_kind kinds[] = { PTK_KIND_INSN, PTK_KIND_SAMPLE,
					       PTK_KIND_SPAN };
	struct writer w = { .profile = { .job = job, .wants_chains = true },
			    .out = &job->scan.out->buf };
	int rc = ptk_profile_read(
		&w.profile, kinds, PTK_COUNT(kinds),
		"instructions, samples or spans",
		"'ptk-decode --counts' gives the instructions");

	if (!rc)
		write_profile(&w);
	for (size_t i = 0; i < NAME_KINDS; i++)
		ptk_table_clear(&w.numbers[i]);
	free(w.entries.at);
	ptk_profile_clear(&w.profile);
	return rc;
}
