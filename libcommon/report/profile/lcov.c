/* lcov.c - line, function and branch coverage, as a tracefile for lcov.
 *
 * The counts tell what ran. What did not is found by disassembling every
 * function of the modules that ran.
 */
#include "base/escape.h"
#include "module/function.h"
#include "report/profile/profile.h"
#include "report/profile/sources.h"

#include <inttypes.h>
#include <stdlib.h>

enum fact_kind {
	FACT_FUNCTION,
	FACT_JUMP,
	FACT_LINE,
};

/* One instruction's part in the coverage. */
struct fact {
	const struct ptk_source_text *text;
	uint32_t line;
	enum fact_kind kind;
	const struct ptk_profile_function *function;
	size_t order;
	uint64_t count, taken;
};

struct coverage {
	struct ptk_profile profile;
	struct ptk_sources sources;
	struct ptk_buf *out;
	PTK_VEC(struct fact) facts;
	bool lacks_taken;
};

static void add_fact(struct coverage *c, enum fact_kind kind,
		     const struct ptk_profile_function *function,
		     struct ptk_source_line line, const struct ptk_cost *cost)
{
	struct fact fact = { .line = line.number,
			     .kind = kind,
			     .function = function,
			     .order = c->facts.count,
			     .count = cost->amount.count,
			     .taken = cost->taken };

	if (!line.file)
		return;
	fact.text = ptk_sources_get(&c->sources, function->module, line);
	if (fact.text->state == PTK_SOURCE_GOOD)
		*PTK_PUSH(c->facts) = fact;
}

static bool is_cold_part(const struct ptk_profile_function *function)
{
	return ptk_name_without_cold(function->name) < function->name.len;
}

static void add_function(struct coverage *c,
			 const struct ptk_profile_function *function)
{
	struct ptk_location_set *locations = &c->profile.locations;
	const struct ptk_symbol *symbol = function->symbol;
	struct ptk_insn insn;

	for (uint64_t at = symbol->start; at < symbol->end;
	     at = ptk_location_next(function->module, at, insn.len)) {
		const struct ptk_cost *cost = ptk_profile_cost(
			&c->profile, ptk_location_at(function->module, at));
		struct ptk_source_line line;

		if (!ptk_locations_insn(locations, function, at, &insn, NULL)) {
			insn.len = 1;
			continue;
		}
		if (!ptk_profile_traced(&c->profile, function->module, at))
			continue;
		if (at == symbol->start && symbol->name &&
		    !is_cold_part(function))
			add_fact(c, FACT_FUNCTION, function,
				 ptk_locations_first_line(locations, function),
				 cost);
		line = ptk_locations_line(locations, function, at);
		add_fact(c, FACT_LINE, function, line, cost);
		if (insn.exit != PTK_EXIT_CONDITIONAL)
			continue;
		add_fact(c, FACT_JUMP, function, line, cost);
		c->lacks_taken |= cost->amount.count && !cost->conditional;
	}
}

static void add_module(struct coverage *c, struct ptk_profile_module *module)
{
	size_t count;
	const struct ptk_symbol *all = ptk_symtab_all(module->tab, &count);

	for (size_t i = 0; i < count; i++)
		if (all[i].kind != PTK_SYMBOL_VARIABLE &&
		    all[i].kind != PTK_SYMBOL_PLT &&
		    ptk_symtab_at(module->tab, all[i].start) == &all[i])
			add_function(c, ptk_locations_function(
						&c->profile.locations, module,
						all[i].start));
}

/* Only a module with a source file at hand is worth disassembling. */
static void add_modules(struct coverage *c)
{
	struct ptk_location_set *locations = &c->profile.locations;
	bool *added = ptk_alloc(locations->modules.count + 1, sizeof(*added));

	for (size_t i = 0; i < locations->all.count; i++) {
		const struct ptk_location *location = locations->all.at[i];
		struct ptk_profile_module *module = location->function->module;
		struct ptk_source_line line;

		if (added[module->id] ||
		    !ptk_profile_wants(&c->profile, module))
			continue;
		line = ptk_locations_line(locations, location->function,
					  location->offset);
		if (!line.file ||
		    ptk_sources_get(&c->sources, module, line)->state)
			continue;
		added[module->id] = true;
		add_module(c, module);
	}
	free(added);
}

static int compare_facts(const void *left, const void *right)
{
	const struct fact *a = left, *b = right;
	int order =
		a->text == b->text ? 0 : strcmp(a->text->path, b->text->path);

	if (order || a->kind != b->kind)
		return order ?: PTK_ORDER(a->kind, b->kind);
	if (a->line != b->line)
		return PTK_ORDER(a->line, b->line);
	if (a->kind == FACT_FUNCTION)
		order = strcmp(a->function->symbol->name,
			       b->function->symbol->name);
	return order ?: PTK_ORDER(a->order, b->order);
}

/* Names are mangled, as gcov's are; lcov would cut one at a comma. */
static void put_name(struct ptk_buf *out, const struct fact *fact)
{
	ptk_escape(out, ptk_str_of(fact->function->symbol->name), ",");
	ptk_buf_char(out, '\n');
}

/* Each of these three takes the facts of its kind that start the list, and
 * returns where it stopped. */

/* A static function in a header may have a copy in each file that uses it. */
static const struct fact *put_functions(struct ptk_buf *out,
					const struct fact *at,
					const struct fact *end)
{
	size_t found = 0, hit = 0;

	while (at < end && at->kind == FACT_FUNCTION) {
		const struct fact *first = at;
		uint64_t count = 0;

		for (; at < end && at->kind == FACT_FUNCTION &&
		       !strcmp(at->function->symbol->name,
			       first->function->symbol->name);
		     at++)
			count += at->count;
		ptk_buf_printf(out, "FN:%" PRIu32 ",", first->line);
		put_name(out, first);
		ptk_buf_printf(out, "FNDA:%" PRIu64 ",", count);
		put_name(out, first);
		found++;
		hit += count > 0;
	}
	ptk_buf_printf(out, "FNF:%zu\nFNH:%zu\n", found, hit);
	return at;
}

/* Branch 0 falls through, and branch 1 is taken. */
static const struct fact *put_jumps(struct ptk_buf *out, const struct fact *at,
				    const struct fact *end)
{
	size_t found = 0, hit = 0, block = 0;

	for (; at < end && at->kind == FACT_JUMP; at++) {
		const uint64_t ways[] = { at->count - at->taken, at->taken };

		block = found && at[-1].line == at->line ? block + 1 : 0;
		for (size_t i = 0; i < PTK_COUNT(ways); i++) {
			ptk_buf_printf(out, "BRDA:%" PRIu32 ",%zu,%zu,",
				       at->line, block, i);
			if (at->count)
				ptk_buf_dec(out, ways[i]);
			else
				ptk_buf_char(out, '-');
			ptk_buf_char(out, '\n');
			found++;
			hit += ways[i] > 0;
		}
	}
	ptk_buf_printf(out, "BRF:%zu\nBRH:%zu\n", found, hit);
	return at;
}

/* In each function, a line ran as often as its busiest instruction. */
static void put_lines(struct ptk_buf *out, const struct fact *at,
		      const struct fact *end)
{
	size_t found = 0, hit = 0;

	while (at < end) {
		uint32_t line = at->line;
		uint64_t count = 0;

		while (at < end && at->line == line) {
			const struct ptk_profile_function *function =
				at->function;
			uint64_t most = 0;

			for (; at < end && at->line == line &&
			       at->function == function;
			     at++)
				most = PTK_MAX(most, at->count);
			count += most;
		}
		ptk_buf_printf(out, "DA:%" PRIu32 ",%" PRIu64 "\n", line,
			       count);
		found++;
		hit += count > 0;
	}
	ptk_buf_printf(out, "LF:%zu\nLH:%zu\n", found, hit);
}

/* Returns how many files it wrote. */
static size_t put_files(struct coverage *c)
{
	size_t files = 0;

	for (size_t i = 0, end = 0; i < c->facts.count; i = end) {
		const struct fact *at = &c->facts.at[i];
		const char *path = at->text->path;
		bool good = true;

		for (; end < c->facts.count &&
		       !strcmp(c->facts.at[end].text->path, path);
		     end++)
			good &= c->facts.at[end].text->state == PTK_SOURCE_GOOD;
		if (!good)
			continue;
		ptk_buf_text(c->out, "TN:\nSF:");
		ptk_escape_message(c->out, ptk_str_of(path));
		ptk_buf_char(c->out, '\n');
		at = put_functions(c->out, at, c->facts.at + end);
		at = put_jumps(c->out, at, c->facts.at + end);
		put_lines(c->out, at, c->facts.at + end);
		ptk_buf_text(c->out, "end_of_record\n");
		ptk_out_tick(c->profile.job->scan.out);
		files++;
	}
	return files;
}

static int cover(struct coverage *c)
{
	struct ptk_render_job *job = c->profile.job;
	size_t files;

	add_modules(c);
	if (c->lacks_taken)
		return ptk_error_set(job->scan.err,
				     "%s has conditional jumps without taken=; "
				     "decode with --counts, and keep the tags",
				     job->scan.name);
	PTK_SORT(c->facts, compare_facts);
	files = put_files(c);
	ptk_sources_warn(&c->sources, "it is left out", job->options->warn);
	if (files)
		return 0;
	return ptk_error_set(job->scan.err, "%s: no coverage, since %s",
			     job->scan.name,
			     c->sources.texts.values.count ?
				     "none of the source files can be used; "
				     "they come from a build with -g" :
				     "no code that ran has source lines; build "
				     "with -g, or give --debug-dir DIR");
}

int ptk_render_lcov(struct ptk_render_job *job)
{
	static const enum ptk_kind kinds[] = { PTK_KIND_INSN };
	struct coverage c = { .profile.job = job,
			      .sources.dir = job->options->source_dir,
			      .out = &job->scan.out->buf };
	int rc = ptk_profile_read(&c.profile, kinds, PTK_COUNT(kinds),
				  "instructions",
				  "'ptk-decode --counts' gives them");

	if (!rc)
		rc = cover(&c);
	free(c.facts.at);
	ptk_sources_clear(&c.sources);
	ptk_profile_clear(&c.profile);
	return rc;
}
