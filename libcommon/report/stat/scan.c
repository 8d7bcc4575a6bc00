/* scan.c - one pass over lines, for the commands that sum them up. */
#include "report/stat/scan.h"

#include "base/file.h"
#include "text/line-cache.h"

#include <stdlib.h>

/* For remembered lines; when it is used up, they are forgotten. */
#define CACHE_BYTES ((size_t)24 << 20)
#define LINES_BYTES ((size_t)48 << 20)
#define QUIET_MS 50

static const struct {
	const char *name, *one, *many;
} kinds[PTK_KINDS] = {
	[PTK_KIND_BRANCH] = { "branch", "taken branch", "taken branches" },
	[PTK_KIND_INSN] = { "insn", "instruction", "instructions" },
	[PTK_KIND_SAMPLE] = { "sample", "sample", "samples" },
	[PTK_KIND_SPAN] = { "span", "call", "calls" },
	[PTK_KIND_ENTRY] = { "entry", "entry", "entries" },
	[PTK_KIND_PACKET] = { "packet", "packet", "packets" },
	[PTK_KIND_OTHER] = { "", "record", "records" },
	[PTK_KIND_COUNTER] = { "counter", "reading", "readings" },
	[PTK_KIND_TASK] = { "task", "task event", "task events" },
	[PTK_KIND_MARK] = { "mark", "mark", "marks" },
	[PTK_KIND_GAP] = { "gap", "gap", "gaps" },
};

static const struct ptk_str unknown = { "-", 1 };

const char *ptk_series_noun(const struct ptk_series *series, uint64_t count)
{
	return count == 1 ? kinds[series->kind].one : kinds[series->kind].many;
}

struct ptk_str ptk_function_of(struct ptk_str place)
{
	struct ptk_place_text parts;

	return ptk_place_parse(place, &parts) ? parts.function : place;
}

struct ptk_str ptk_module_of(struct ptk_str place)
{
	struct ptk_place_text parts;

	return ptk_place_parse(place, &parts) ? parts.module : place;
}

struct ptk_str ptk_item_place(const struct ptk_item *item)
{
	return item->line
		->col[item->series->kind == PTK_KIND_SPAN ||
				      item->series->kind == PTK_KIND_ENTRY ?
			      PTK_COL_TARGET_PLACE :
			      PTK_COL_PLACE];
}

static enum ptk_kind kind_of(struct ptk_str name)
{
	for (enum ptk_kind kind = 0; kind < PTK_KINDS; kind++)
		if (ptk_str_is(name, kinds[kind].name))
			return kind;
	return PTK_KIND_OTHER;
}

static struct ptk_series *series_of(struct ptk_scan *scan,
				    const struct ptk_line *line)
{
	bool sample = ptk_str_is(line->col[PTK_COL_KIND], "sample");
	struct ptk_str name = line->col[sample ? PTK_COL_WHAT : PTK_COL_KIND];
	struct ptk_series *series = scan->latest;

	if (series && (series->kind == PTK_KIND_SAMPLE) == sample &&
	    ptk_str_is(name, series->name))
		return series;
	/* An event may be named like a kind, so a name has room for both. */
	series = ptk_table_put(&scan->series_by_name, name.at, name.len,
			       2 * sizeof(*series), NULL);
	name = ptk_row_key(series);
	series += sample;
	if (!series->name) {
		series->kind = kind_of(line->col[PTK_COL_KIND]);
		series->name = name.at;
		series->state = ptk_alloc(1, scan->report->state_size + 1);
		*PTK_PUSH(scan->series) = series;
	}
	return scan->latest = series;
}

bool ptk_is_sub_hex(struct ptk_str symbol)
{
	uint64_t offset;

	return symbol.len > 4 && memcmp(symbol.at, "sub_", 4) == 0 &&
	       ptk_parse_hex((struct ptk_str){ symbol.at + 4, symbol.len - 4 },
			     &offset);
}

static void account_for_name(const struct ptk_item *item)
{
	struct ptk_series *series = item->series;
	struct ptk_place_text place = { .module = unknown };

	if (!ptk_place_parse(ptk_item_place(item), &place)) {
		/* Tracing begins from nowhere: no name is missing. */
		if (!ptk_str_is(item->line->col[PTK_COL_WHAT], "enter"))
			ptk_tally_add(&series->unnamed, &unknown, 1,
				      item->amount);
	} else if (!place.symbol.len) {
		ptk_tally_add(&series->unnamed, &place.module, 1, item->amount);
	} else {
		ptk_amount_add(ptk_is_sub_hex(place.symbol) ?
				       &series->stripped :
				       &series->named,
			       item->amount);
	}
}

static int too_heavy(struct ptk_scan *scan)
{
	return ptk_text_error(scan->reader, scan->err,
			      "the counts and periods add up to more than "
			      "2^64, which no recording gives");
}

static void account_for_gap(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct ptk_str what = item->line->col[PTK_COL_WHAT], detail;
	char **first = ptk_table_put(&scan->details, what.at, what.len,
				     sizeof(*first), NULL);

	ptk_tally_add(&scan->gaps, &what, 1, item->amount);
	if (!*first && ptk_line_tag(item->line, "detail", &detail))
		*first = ptk_arena_dup(&scan->details.arena, detail.at,
				       detail.len);
}

static int account(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct ptk_series *series = item->series;

	/* If this sum fits, so does every sum that a report makes. */
	if (__builtin_add_overflow(
		    scan->sum, PTK_MAX(item->amount.weight, item->amount.count),
		    &scan->sum))
		return too_heavy(scan);
	ptk_amount_add(&series->total, item->amount);
	scan->records[series->kind] += item->amount.count;
	if (series->kind == PTK_KIND_SAMPLE &&
	    !ptk_str_is(ptk_item_tag(item, "cut"), "-"))
		ptk_amount_add(&series->cut, item->amount);
	if (series->kind <= PTK_KIND_ENTRY)
		account_for_name(item);
	else if (series->kind == PTK_KIND_GAP)
		account_for_gap(scan, item);
	return 0;
}

static int weigh(struct ptk_scan *scan, struct ptk_item *item)
{
	struct ptk_amount *amount = &item->amount;
	uint64_t period = 1;

	if (ptk_scan_number(scan, item->line, "count", 1, &amount->count) < 0)
		return -1;
	if (item->series->kind == PTK_KIND_SAMPLE &&
	    ptk_scan_number(scan, item->line, "period", 1, &period) < 0)
		return -1;
	item->series->has_period |= period != 1;
	if (__builtin_mul_overflow(amount->count, period, &amount->weight))
		return too_heavy(scan);
	return 0;
}

/* Adds the repeats so far to the totals, and empties the line cache. */
static int settle_repeats(struct ptk_scan *scan)
{
	int rc = 0;

	for (size_t i = 0; !rc && i < scan->repeats.count; i++) {
		const struct ptk_repeat *r = scan->repeats.at[i];
		struct ptk_item item = { r->line,
					 r->series,
					 { r->times, r->times },
					 r->line->stamp,
					 NULL };

		if (!r->times)
			continue;
		rc = account(scan, &item);
		if (!rc && !scan->report->line_state_size)
			rc = scan->report->take(scan, &item);
	}
	scan->repeats.count = 0;
	ptk_line_cache_clear(scan->cache);
	ptk_arena_clear(&scan->lines);
	return rc;
}

static int take_in_order(struct ptk_scan *scan, const struct ptk_text_run *run)
{
	const struct ptk_report *report = scan->report;
	struct ptk_item item = { .amount = { 1, 1 }, .stamp = run->stamp };

	for (size_t i = 0; i < run->count;) {
		struct ptk_repeat *r = run->values[i++];

		item.line = r->line;
		item.series = r->series;
		item.line_state = r->line_state;
		if (report->take(scan, &item) < 0)
			return -1;
		if (report->take_more)
			i += report->take_more(scan, run->values + i,
					       run->count - i);
	}
	return 0;
}

static int take_repeats(struct ptk_scan *scan)
{
	struct ptk_text_run run;

	while (ptk_text_run(scan->reader, scan->cache, &run)) {
		for (size_t i = 0; i < run.count; i++)
			((struct ptk_repeat *)run.values[i])->times++;
		if (scan->report->line_state_size &&
		    take_in_order(scan, &run) < 0)
			return -1;
	}
	return 0;
}

static struct ptk_line *copy_line(struct ptk_arena *arena,
				  const struct ptk_line *line)
{
	struct ptk_line *copy = ptk_arena_dup(arena, line, sizeof(*line));
	const char *text = ptk_arena_dup(arena, line->text.at, line->text.len);

	copy->text.at = text;
	for (size_t i = 0; i < PTK_COLUMNS; i++)
		copy->col[i].at = text + (line->col[i].at - line->text.at);
	if (line->tags.at)
		copy->tags.at = text + (line->tags.at - line->text.at);
	return copy;
}

/* Returns the line_state for a new line. */
static void *remember(struct ptk_scan *scan, const struct ptk_item *item)
{
	size_t size = scan->report->line_state_size;
	struct ptk_repeat *r = NULL;

	if (item->series->kind <= PTK_KIND_INSN && item->amount.count == 1)
		r = ptk_line_cache_add(scan->cache, item->line,
				       sizeof(*r) + size);
	if (!r)
		return memset(scan->spare_state, 0, size);
	r->series = item->series;
	r->line = copy_line(&scan->lines, item->line);
	*PTK_PUSH(scan->repeats) = r;
	return r->line_state;
}

static int take_record(struct ptk_scan *scan, const struct ptk_line *line)
{
	struct ptk_item item = { .line = line,
				 .series = series_of(scan, line),
				 .stamp = line->stamp };

	if (weigh(scan, &item) < 0)
		return -1;
	if (!item.amount.count)
		return 0;
	item.line_state = remember(scan, &item);
	if (account(scan, &item) < 0 || scan->report->take(scan, &item) < 0)
		return -1;
	if (item.series->kind == PTK_KIND_COUNTER && scan->report->pause &&
	    !ptk_text_wait(scan->reader, QUIET_MS))
		scan->report->pause(scan);
	if (ptk_line_cache_full(scan->cache) || scan->lines.total > LINES_BYTES)
		return settle_repeats(scan);
	return 0;
}

static int read_lines(struct ptk_scan *scan)
{
	struct ptk_line line;
	int rc = 0;

	while (!scan->out->error && (rc = take_repeats(scan)) == 0 &&
	       (rc = ptk_text_next(scan->reader, &line, scan->err)) > 0) {
		if (line.note && scan->report->note)
			scan->report->note(scan, &line);
		else if (!line.note && take_record(scan, &line) < 0)
			return -1;
	}
	if (rc < 0 || settle_repeats(scan) < 0)
		return -1;
	if (!scan->out->error && ptk_text_status(scan->reader, scan->warn))
		scan->status = PTK_DAMAGED;
	return 0;
}

static int by_kind_and_name(const void *left, const void *right)
{
	const struct ptk_series *a = *(struct ptk_series *const *)left;
	const struct ptk_series *b = *(struct ptk_series *const *)right;

	return a->kind != b->kind ? PTK_ORDER(a->kind, b->kind) :
				    strcmp(a->name, b->name);
}

int ptk_scan_read(struct ptk_scan *scan, const char *path)
{
	int rc;

	scan->name = scan->name ? "the input" : ptk_file_input_name(path);
	scan->reader = ptk_text_open(path, scan->out, scan->err);
	if (!scan->reader)
		return -1;
	if (scan->progress)
		ptk_text_watch(scan->reader, scan->progress);
	scan->cache = ptk_line_cache_new(CACHE_BYTES);
	scan->spare_state = ptk_alloc(1, scan->report->line_state_size + 1);
	rc = read_lines(scan);
	free(scan->spare_state);
	ptk_line_cache_free(scan->cache);
	ptk_text_close(scan->reader);
	scan->reader = NULL;
	PTK_SORT(scan->series, by_kind_and_name);
	return rc;
}

int ptk_scan_lacks(struct ptk_scan *scan, const char *wanted,
		   const char *remedy)
{
	struct ptk_buf has = { 0 };

	for (size_t kind = 0; kind < PTK_KINDS; kind++) {
		uint64_t count = scan->records[kind];

		if (count)
			ptk_buf_printf(&has, "%s%s %s", has.len ? ", " : "",
				       ptk_figure_count(count).text,
				       count == 1 ? kinds[kind].one :
						    kinds[kind].many);
	}
	if (has.len)
		ptk_error_set(scan->err, "%s has no %s (it has %s); %s",
			      scan->name, wanted, ptk_buf_cstr(&has), remedy);
	else
		ptk_error_set(scan->err,
			      "%s has no records: none was recorded, or an "
			      "earlier command selected none",
			      scan->name);
	ptk_buf_free(&has);
	scan->lacking = true;
	return -1;
}

int ptk_scan_outcome(const struct ptk_scan *scan, int rc)
{
	if (rc < 0 && (!scan->lacking || scan->status == PTK_OK))
		return -1;
	if (rc < 0)
		scan->warn("%s", scan->err->text);
	return scan->status;
}

void ptk_scan_clear(struct ptk_scan *scan)
{
	for (size_t i = 0; i < scan->series.count; i++) {
		struct ptk_series *series = scan->series.at[i];

		if (scan->report->clear)
			scan->report->clear(series->state);
		free(series->state);
		ptk_tally_clear(&series->unnamed);
	}
	free(scan->series.at);
	ptk_tally_clear(&scan->gaps);
	ptk_table_clear(&scan->details);
	ptk_table_clear(&scan->series_by_name);
	free(scan->repeats.at);
	ptk_arena_clear(&scan->lines);
}
