/* annotate.c - the heaviest functions' source and disassembly, with their
 * counts or samples. */
#include "base/escape.h"
#include "base/file.h"
#include "report/profile/profile.h"
#include "report/profile/sources.h"

#include <inttypes.h>
#include <stdlib.h>

/* So many lines without code are shown, between two that have some. */
#define CONTEXT 4
#define SOURCES_NAMED 3
#define TAB_WIDTH 8
#define ASM_WIDTH 44

struct ranked {
	const struct ptk_profile_function *function;
	const struct ptk_cost **costs; /* by offset */
	size_t count;
	struct ptk_amount total;
};

/* An instruction. */
struct row {
	uint64_t offset;
	struct ptk_source_line line;
	const struct ptk_cost *cost;
	bool traced;
};

struct annotator {
	struct ptk_profile profile;
	struct ptk_sources sources;
	struct ptk_buf *out;
	int width; /* of the column of counts */
	PTK_VEC(struct row) rows; /* of the function being shown */
};

/* What some rows add up to. */
struct sum {
	struct ptk_amount amount;
	struct ptk_accesses accesses;
	bool traced;
};

static void add_row(struct sum *sum, const struct row *row)
{
	const struct ptk_accesses *more = row->cost->accesses;

	ptk_amount_add(&sum->amount, row->cost->amount);
	sum->traced |= row->traced;
	if (!more)
		return;
	sum->accesses.timed += more->timed;
	sum->accesses.cycles += more->cycles;
	for (size_t i = 0; i < more->sources.rows.values.count; i++) {
		const struct ptk_amount *source =
			more->sources.rows.values.at[i];
		struct ptk_str name = ptk_row_key(source);

		ptk_tally_add(&sum->accesses.sources, &name, 1, *source);
	}
}

/* An instruction with no sample may well have run, so it gets no 0. */
static void put_amount(const struct annotator *a, const struct sum *sum)
{
	const struct ptk_series *series = a->profile.series;

	if (sum->amount.count)
		ptk_buf_printf(a->out, "%*s %7s", a->width,
			       ptk_figure_count(sum->amount.count).text,
			       ptk_figure_share((double)sum->amount.weight,
						(double)series->total.weight)
				       .text);
	else
		ptk_buf_printf(a->out, "%*s %7s", a->width,
			       series->kind != PTK_KIND_INSN ? "" :
			       sum->traced		     ? "0" :
							       "-",
			       "");
}

/* Ends the line, and frees the sum. */
static void put_accesses(const struct annotator *a, struct sum *sum)
{
	struct ptk_tally *sources = &sum->accesses.sources;
	const char *before = "  ; ";

	if (sum->accesses.timed) {
		ptk_buf_printf(a->out, "%smean latency %.0f cycles", before,
			       (double)sum->accesses.cycles /
				       (double)sum->accesses.timed);
		before = ", ";
	}
	ptk_tally_rank(sources);
	for (size_t i = 0;
	     i < PTK_MIN(sources->rows.values.count, SOURCES_NAMED); i++) {
		const struct ptk_amount *source = sources->rows.values.at[i];

		ptk_buf_printf(a->out, "%s%s %s", i ? ", " : before,
			       ptk_row_key(source).at,
			       ptk_figure_share((double)source->weight,
						(double)sources->total.weight)
				       .text);
	}
	ptk_tally_clear(sources);
	while (a->out->len && a->out->data[a->out->len - 1] == ' ')
		a->out->len--;
	ptk_buf_char(a->out, '\n');
}

static void put_source_text(struct ptk_buf *out, struct ptk_str text)
{
	struct ptk_str part;
	size_t column = 0;

	while (ptk_parse_field(&text, '\t', &part)) {
		ptk_escape_controls(out, part);
		column += part.len;
		if (!text.at)
			break;
		do
			ptk_buf_char(out, ' ');
		while (++column % TAB_WIDTH);
	}
}

/* sum is NULL for a line without code. */
static void put_source_line(const struct annotator *a,
			    const struct ptk_source_text *text, uint32_t number,
			    struct sum *sum)
{
	struct sum none = { 0 };

	if (sum)
		put_amount(a, sum);
	else
		ptk_buf_printf(a->out, "%*s", a->width + 8, "");
	ptk_buf_printf(a->out, " %8" PRIu32 "  ", number);
	if (text->state == PTK_SOURCE_GOOD)
		put_source_text(a->out, ptk_source_text_line(text, number));
	put_accesses(a, sum ?: &none);
}

static void put_file_heading(const struct annotator *a,
			     const struct ptk_source_file *file,
			     const struct ptk_source_text *text)
{
	static const char *const states[PTK_SOURCE_STATES] = {
		[PTK_SOURCE_GOOD] = "",
		[PTK_SOURCE_MISSING] = " (not found)",
		[PTK_SOURCE_NEWER] = " (newer than the program)",
		[PTK_SOURCE_SHORT] = " (has changed)",
	};

	ptk_buf_text(a->out, "\n  ");
	ptk_escape_for_people(a->out, file->path);
	ptk_buf_printf(a->out, "%s\n", states[text->state]);
}

/* The rows, sorted by line, that are in the first one's file. Returns how many
 * those are. */
static size_t put_file(struct annotator *a,
		       const struct ptk_profile_module *module,
		       const struct row *rows, size_t most)
{
	const struct ptk_source_text *text;
	size_t count = 1;
	uint32_t shown = 0;

	while (count < most && rows[count].line.file == rows->line.file)
		count++;
	if (!rows->line.file)
		return count;
	text = ptk_sources_get(&a->sources, module, rows[count - 1].line);
	put_file_heading(a, rows->line.file, text);
	for (size_t i = 0; i < count;) {
		uint32_t number = rows[i].line.number;
		struct sum sum = { 0 };

		for (; i < count && rows[i].line.number == number; i++)
			add_row(&sum, &rows[i]);
		if (!sum.amount.count && text->state != PTK_SOURCE_GOOD)
			continue;
		if (shown && text->state == PTK_SOURCE_GOOD) {
			if (number - shown > CONTEXT + 1)
				ptk_buf_printf(a->out, "%*s\n", a->width + 17,
					       "...");
			else
				while (++shown < number)
					put_source_line(a, text, shown, NULL);
		}
		put_source_line(a, text, shown = number, &sum);
	}
	return count;
}

static int compare_lines(const void *left, const void *right, void *own_file)
{
	const struct ptk_source_line *a = &((const struct row *)left)->line;
	const struct ptk_source_line *b = &((const struct row *)right)->line;

	if (a->file == b->file)
		return PTK_ORDER(a->number, b->number);
	if (!a->file || !b->file)
		return a->file ? -1 : 1;
	if (a->file == own_file || b->file == own_file)
		return a->file == own_file ? -1 : 1;
	return ptk_str_compare(a->file->path, b->file->path);
}

static void put_source(struct annotator *a,
		       const struct ptk_profile_function *function)
{
	size_t count = a->rows.count;
	struct row *rows = ptk_memdup(a->rows.at, count * sizeof(*rows));

	qsort_r(rows, count, sizeof(*rows), compare_lines,
		ptk_locations_first_line(&a->profile.locations, function).file);
	for (size_t i = 0; i < count;)
		i += put_file(a, function->module, rows + i, count - i);
	free(rows);
}

/* Names the target of a direct branch to another function. */
static void put_target(struct annotator *a,
		       const struct ptk_profile_function *function,
		       const struct ptk_insn *insn)
{
	const struct ptk_profile_function *callee;
	uint64_t offset;

	if (insn->exit < PTK_EXIT_JUMP || insn->exit > PTK_EXIT_CONDITIONAL ||
	    !ptk_module_to_offset(function->module->mod, insn->target, &offset))
		return;
	callee = ptk_locations_function(&a->profile.locations, function->module,
					offset);
	if (callee == function || !callee->symbol)
		return;
	ptk_buf_text(a->out, " <");
	ptk_escape_for_people(a->out, callee->name);
	if (offset != callee->symbol->start)
		ptk_buf_printf(a->out, "+0x%" PRIx64,
			       offset - callee->symbol->start);
	ptk_buf_char(a->out, '>');
}

static void put_insn(struct annotator *a,
		     const struct ptk_profile_function *function,
		     const struct row *row, bool new_line)
{
	struct ptk_listing listing;
	struct sum sum = { 0 };
	struct ptk_insn insn;
	size_t start;

	add_row(&sum, row);
	put_amount(a, &sum);
	ptk_buf_printf(a->out, " %8" PRIx64 "  ",
		       ptk_location_address(function, row->offset));
	start = a->out->len;
	if (ptk_locations_insn(&a->profile.locations, function, row->offset,
			       &insn, &listing)) {
		ptk_buf_text(a->out, listing.text);
		put_target(a, function, &insn);
	}
	if (row->cost->conditional)
		ptk_buf_printf(a->out, "  ; taken %s (%s)",
			       ptk_figure_count(row->cost->taken).text,
			       ptk_figure_share((double)row->cost->taken,
						(double)sum.amount.count)
				       .text);
	if (new_line && row->line.file) {
		do
			ptk_buf_char(a->out, ' ');
		while (a->out->len - start < ASM_WIDTH);
		ptk_escape_for_people(a->out,
				      ptk_str_of(ptk_file_base_name(
					      row->line.file->path.at)));
		ptk_buf_printf(a->out, ":%" PRIu32, row->line.number);
	}
	put_accesses(a, &sum);
}

static void push_row(struct annotator *a,
		     const struct ptk_profile_function *function,
		     uint64_t offset, const struct ptk_cost *cost)
{
	*PTK_PUSH(a->rows) = (struct row){
		offset,
		ptk_locations_line(&a->profile.locations, function, offset),
		cost ?: ptk_profile_cost(&a->profile, NULL),
		ptk_profile_traced(&a->profile, function->module, offset)
	};
}

/* All of a function's instructions; without its code, those with a cost. */
static void list_rows(struct annotator *a, const struct ranked *r)
{
	const struct ptk_profile_function *function = r->function;
	const struct ptk_symbol *symbol = function->symbol;
	uint64_t at = symbol ? symbol->start : UINT64_MAX;
	struct ptk_insn insn;

	a->rows.count = 0;
	for (size_t next = 0;;) {
		const struct ptk_cost *cost =
			next < r->count ? r->costs[next] : NULL;

		if (!symbol || at >= symbol->end ||
		    !ptk_locations_insn(&a->profile.locations, function, at,
					&insn, NULL))
			at = UINT64_MAX;
		if (cost && cost->location->offset <= at) {
			at = cost->location->offset;
			next++;
		} else if (at == UINT64_MAX) {
			return;
		} else {
			cost = NULL;
		}
		push_row(a, function, at, cost);
		at += ptk_locations_insn(&a->profile.locations, function, at,
					 &insn, NULL) ?
			      insn.len :
			      1;
	}
}

static void put_function(struct annotator *a, const struct ranked *r)
{
	const struct ptk_series *series = a->profile.series;
	struct ptk_buf name = { 0 };

	ptk_location_put_function(&name, r->function);
	ptk_buf_char(a->out, '\n');
	ptk_escape_for_people(a->out, (struct ptk_str){ name.data, name.len });
	ptk_buf_free(&name);
	ptk_buf_printf(a->out, ": %s %s (%s)\n",
		       ptk_figure_count(r->total.count).text,
		       ptk_series_noun(series, r->total.count),
		       ptk_figure_share((double)r->total.weight,
					(double)series->total.weight)
			       .text);
	list_rows(a, r);
	put_source(a, r->function);
	ptk_buf_char(a->out, '\n');
	for (size_t i = 0; i < a->rows.count; i++) {
		const struct row *row = &a->rows.at[i];

		put_insn(a, r->function, row,
			 !i || row->line.file != row[-1].line.file ||
				 row->line.number != row[-1].line.number);
		ptk_out_tick(a->profile.job->scan.out);
	}
}

static bool is_chosen(const struct annotator *a,
		      const struct ptk_profile_function *function)
{
	const regex_t *re = a->profile.job->options->function;
	struct ptk_buf name = { 0 };
	bool chosen;

	ptk_location_put_function(&name, function);
	chosen = ptk_profile_wants(&a->profile, function->module) &&
		 (!re || regexec(re, ptk_buf_cstr(&name), 0, NULL, 0) == 0);
	ptk_buf_free(&name);
	return chosen;
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return PTK_ORDER(b->total.weight, a->total.weight) ?:
		       PTK_ORDER(a->costs, b->costs);
}

static void put_heading(struct annotator *a, size_t shown, size_t functions)
{
	const struct ptk_series *series = a->profile.series;
	char *what = ptk_render_describe(series);

	a->width = 2 + (int)strlen(ptk_figure_count(series->total.count).text);
	ptk_buf_printf(a->out, "%s. Each share is of them all.\n", what);
	if (shown < functions)
		ptk_buf_printf(
			a->out,
			"The heaviest %zu of %s functions follow; -n and "
			"--function choose others.\n",
			shown, ptk_figure_count(functions).text);
	free(what);
}

static int annotate(struct annotator *a)
{
	struct ptk_render_job *job = a->profile.job;
	PTK_VEC(struct ranked) all = { 0 };
	size_t count, shown;
	const struct ptk_cost **costs = ptk_profile_sorted(&a->profile, &count);

	for (size_t i = 0; i < count;) {
		struct ranked r = { .function = costs[i]->location->function,
				    .costs = costs + i };

		for (; i < count && costs[i]->location->function == r.function;
		     i++, r.count++)
			ptk_amount_add(&r.total, costs[i]->amount);
		if (is_chosen(a, r.function))
			*PTK_PUSH(all) = r;
	}
	PTK_SORT(all, compare_ranked);
	shown = PTK_MIN(all.count, job->options->top);
	if (shown)
		put_heading(a, shown, all.count);
	for (size_t i = 0; i < shown && ptk_out_tick(job->scan.out); i++)
		put_function(a, &all.at[i]);
	free(all.at);
	free(costs);
	if (!shown)
		return ptk_error_set(job->scan.err,
				     "%s has no %s in a function that "
				     "--function matches; ptk-stat lists them",
				     job->scan.name,
				     ptk_series_noun(a->profile.series, 2));
	if (ptk_out_flush(job->scan.out))
		ptk_sources_warn(&a->sources, "its text is not shown",
				 job->options->warn);
	return 0;
}

int ptk_render_annotate(struct ptk_render_job *job)
{
	static const enum ptk_kind kinds[] = { PTK_KIND_INSN, PTK_KIND_SAMPLE };
	struct annotator a = { .profile.job = job,
			       .sources.dir = job->options->source_dir,
			       .out = &job->scan.out->buf };
	int rc = ptk_profile_read(
		&a.profile, kinds, PTK_COUNT(kinds), "instructions or samples",
		"'ptk-decode --counts' gives the instructions");

	if (!rc)
		rc = annotate(&a);
	free(a.rows.at);
	ptk_sources_clear(&a.sources);
	ptk_profile_clear(&a.profile);
	return rc;
}
