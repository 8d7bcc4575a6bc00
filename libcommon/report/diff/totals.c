/* totals.c - what has changed from one run to another, and the gate on it. */
#include "base/escape.h"
#include "report/diff/diff.h"
#include "report/diff/flame.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Standard deviations. Two would mark one unchanged row in twenty. */
#define NOISE 3

struct change {
	uint64_t weights[PTK_RUNS];
	double variance;
};

struct totals {
	const struct ptk_diff_options *opt;
	struct ptk_page *page;
	struct ptk_error *err;
	struct ptk_summed_run runs[PTK_RUNS];
	struct ptk_series *series[PTK_RUNS]; /* those that are compared */
	const char *measure;
	bool sampled;
	struct ptk_pairing pairing;
	struct ptk_table rows; /* of struct change */
	struct change total;
};

/* What to compare */

static struct ptk_series *series_named(const struct totals *t,
				       enum ptk_diff_run run, const char *name)
{
	const struct ptk_scan *scan = &t->runs[run].input.scan;

	for (size_t i = 0; i < scan->series.count; i++) {
		const char *measure =
			ptk_measure_of(t->opt, scan->series.at[i]);

		if (measure && strcmp(measure, name) == 0)
			return scan->series.at[i];
	}
	return NULL;
}

static void put_measures(const struct totals *t, enum ptk_diff_run run,
			 struct ptk_buf *out)
{
	const struct ptk_scan *scan = &t->runs[run].input.scan;
	size_t count = 0;

	ptk_buf_printf(out, "%s has ", t->runs[run].input.name);
	for (size_t i = 0; i < scan->series.count; i++) {
		const char *measure =
			ptk_measure_of(t->opt, scan->series.at[i]);

		if (measure)
			ptk_buf_printf(out, "%s%s", count++ ? ", " : "",
				       measure);
	}
	ptk_buf_text(out, count ? "" : "no instructions, calls or samples");
}

static int choose_series(struct totals *t)
{
	const struct ptk_scan *scan = &t->runs[PTK_RUN_NEW].input.scan;
	const char *event = t->opt->event;
	struct ptk_buf has = { 0 };
	size_t common = 0;

	for (size_t i = 0; i < scan->series.count; i++) {
		struct ptk_series *new = scan->series.at[i], *old;
		const char *measure = ptk_measure_of(t->opt, new);

		if (!measure || (event && strcmp(event, measure) != 0) ||
		    !(old = series_named(t, PTK_RUN_OLD, measure)) || common++)
			continue;
		t->series[PTK_RUN_OLD] = old;
		t->series[PTK_RUN_NEW] = new;
		t->measure = measure;
		t->sampled = old->kind == PTK_KIND_SAMPLE ||
			     new->kind == PTK_KIND_SAMPLE;
	}
	if (common > 1 && !event)
		t->opt->warn("comparing only %s; --event chooses another",
			     t->measure);
	if (common)
		return 0;
	put_measures(t, PTK_RUN_OLD, &has);
	ptk_buf_text(&has, ", and ");
	put_measures(t, PTK_RUN_NEW, &has);
	ptk_error_set(t->err,
		      "the runs have no %s in common: %s; record and decode "
		      "both in the same way",
		      event ? event : "event", ptk_buf_cstr(&has));
	ptk_buf_free(&has);
	return -1;
}

static void add(struct change *c, enum ptk_diff_run run, struct ptk_sum sum)
{
	c->weights[run] += sum.weight;
	c->variance += sum.variance;
}

static void join_rows(struct totals *t, enum ptk_diff_run run)
{
	const struct ptk_sums *sums = t->series[run]->state;
	struct ptk_buf key = { 0 };

	add(&t->total, run, sums->total);
	for (size_t i = 0; i < sums->rows.values.count; i++) {
		const struct ptk_sum *row = sums->rows.values.at[i];

		key.len = 0;
		ptk_pairing_put_key(&t->pairing, run, &t->runs[run].keys,
				    ptk_row_key(row), &key);
		add(ptk_table_put(&t->rows, key.data, key.len,
				  sizeof(struct change), NULL),
		    run, *row);
	}
	ptk_buf_free(&key);
}

/* One change */

static bool grew(const struct change *c)
{
	return c->weights[PTK_RUN_NEW] > c->weights[PTK_RUN_OLD];
}

static uint64_t size_of(const struct change *c)
{
	return PTK_MAX(c->weights[0], c->weights[1]) -
	       PTK_MIN(c->weights[0], c->weights[1]);
}

static uint64_t noise_of(const struct change *c)
{
	return (uint64_t)fmin(NOISE * sqrt(c->variance), 0x1p63);
}

static bool is_noise(const struct change *c)
{
	return size_of(c) <= noise_of(c);
}

static const char *sign_of(const struct change *c)
{
	return grew(c) ? "+" : size_of(c) ? "-" : "";
}

static double percent_of(const struct change *c)
{
	return 100 * (double)size_of(c) / (double)c->weights[PTK_RUN_OLD];
}

static struct ptk_figure signed_count(const struct change *c)
{
	struct ptk_figure f;

	snprintf(f.text, sizeof(f.text), "%s%.30s", sign_of(c),
		 ptk_figure_count(size_of(c)).text);
	return f;
}

static struct ptk_figure signed_percent(const struct change *c)
{
	struct ptk_figure f = { "new" };

	if (c->weights[PTK_RUN_OLD])
		snprintf(f.text, sizeof(f.text), "%s%.2f%%", sign_of(c),
			 percent_of(c));
	return f;
}

/* Changes that stand out from the noise come first. */
static int by_size(const void *left, const void *right)
{
	const struct change *a = *(void *const *)left;
	const struct change *b = *(void *const *)right;

	if (is_noise(a) != is_noise(b))
		return is_noise(a) - is_noise(b);
	if (size_of(a) != size_of(b))
		return PTK_ORDER(size_of(b), size_of(a));
	return ptk_str_compare(ptk_row_key(a), ptk_row_key(b));
}

/* Printing */

static void print_tsv_row(struct totals *t, const char *table,
			  const struct change *c, struct ptk_str key)
{
	struct ptk_buf *out = &t->page->out->buf;

	ptk_buf_printf(out, "%s\t", table);
	ptk_escape_tsv(out, ptk_str_of(t->measure));
	ptk_buf_printf(out, "\t%" PRIu64 "\t%" PRIu64 "\t%s%" PRIu64 "\t",
		       c->weights[PTK_RUN_OLD], c->weights[PTK_RUN_NEW],
		       grew(c) ? "" : sign_of(c), size_of(c));
	if (c->weights[PTK_RUN_OLD])
		ptk_buf_printf(out, "%s%.2f", grew(c) ? "" : sign_of(c),
			       percent_of(c));
	else
		ptk_buf_char(out, '-');
	ptk_buf_printf(out, "\t%" PRIu64, noise_of(c));
	ptk_tsv_end(t->page, key);
}

static void print_tsv(struct totals *t, const char *heads)
{
	ptk_buf_text(&t->page->out->buf,
		     "#table\tof\told\tnew\tchange\tpercent\tnoise");
	ptk_tsv_end(t->page, ptk_str_of(heads));
	print_tsv_row(t, "total", &t->total, (struct ptk_str){ 0 });
	for (size_t i = 0; i < PTK_MIN(t->rows.values.count, t->page->top); i++)
		print_tsv_row(t, "by", t->rows.values.at[i],
			      ptk_row_key(t->rows.values.at[i]));
}

static void print_total(struct totals *t)
{
	const struct change *c = &t->total;

	ptk_page_title(t->page, "Total %s: from %s to %s, %s (%s)%s",
		       t->measure,
		       ptk_figure_count(c->weights[PTK_RUN_OLD]).text,
		       ptk_figure_count(c->weights[PTK_RUN_NEW]).text,
		       signed_count(c).text, signed_percent(c).text,
		       t->sampled && is_noise(c) ? ", within the noise" : "");
	if (t->sampled)
		ptk_page_remark(
			t->page,
			"These are estimates from samples. Chance alone "
			"can move the total by %s; a row that is within "
			"its own noise says so.",
			ptk_figure_count(noise_of(c)).text);
}

static void print_grid(struct totals *t, const char *heads)
{
	struct ptk_grid grid = { 0 };
	size_t changed = 0;

	for (size_t i = 0; i < t->rows.values.count; i++)
		changed += size_of(t->rows.values.at[i]) != 0;
	print_total(t);
	if (!changed) {
		ptk_page_remark(t->page, "Nothing has changed.");
		return;
	}
	ptk_grid_column(&grid, "change", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "percent", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "old", PTK_GRID_EXTRA);
	ptk_grid_column(&grid, "new", PTK_GRID_EXTRA);
	if (t->sampled)
		ptk_grid_column(&grid, "noise", PTK_GRID_NUMBER);
	ptk_grid_name_columns(&grid, heads);
	for (size_t i = 0; i < PTK_MIN(changed, t->page->top); i++) {
		const struct change *c = t->rows.values.at[i];

		ptk_grid_text(&grid, signed_count(c).text);
		ptk_grid_text(&grid, signed_percent(c).text);
		ptk_grid_count(&grid, c->weights[PTK_RUN_OLD]);
		ptk_grid_count(&grid, c->weights[PTK_RUN_NEW]);
		if (t->sampled)
			ptk_grid_text(&grid, is_noise(c) ? "within" : "beyond");
		ptk_grid_cells(&grid, ptk_row_key(c));
	}
	ptk_grid_print(&grid, t->page);
	ptk_page_more(t->page, changed);
}

static void print_table(struct totals *t)
{
	char *heads = ptk_strdup(t->opt->keys);

	for (char *c = heads; (c = strchr(c, ',')) != NULL;)
		*c = '\t';
	PTK_SORT(t->rows.values, by_size);
	(t->page->tsv ? print_tsv : print_grid)(t, heads);
	free(heads);
}

/* The verdict */

static bool is_whole(const struct totals *t, enum ptk_diff_run run)
{
	const struct ptk_diff_input *in = &t->runs[run].input;
	uint64_t gaps = in->scan.gaps.total.count;

	if (gaps)
		t->opt->warn("%s has %s %s, so its counts are too low",
			     in->name, ptk_figure_count(gaps).text,
			     gaps == 1 ? "gap" : "gaps");
	return !gaps;
}

/* A gate must not pass, or fail, on counts that are known to be short. */
static int judge(const struct totals *t)
{
	const struct change *c = &t->total;
	bool whole = is_whole(t, PTK_RUN_OLD);
	int status = PTK_MAX(t->runs[PTK_RUN_OLD].input.scan.status,
			     t->runs[PTK_RUN_NEW].input.scan.status);

	whole &= is_whole(t, PTK_RUN_NEW);
	if (t->opt->fail_above < 0)
		return status;
	if (!whole || status) {
		t->opt->warn("--fail-above cannot judge a run that is not "
			     "whole; record it again");
		return PTK_DAMAGED;
	}
	if (!grew(c) || percent_of(c) <= t->opt->fail_above)
		return PTK_OK;
	t->opt->warn("the total of %s has changed by %s, which is above %g%%%s",
		     t->measure, signed_percent(c).text, t->opt->fail_above,
		     is_noise(c) ? ", but within the noise; take more samples" :
				   "");
	return is_noise(c) ? PTK_OK : PTK_DIFF_REGRESSED;
}

static int run(struct totals *t)
{
	struct ptk_sums *sums[PTK_RUNS];

	for (enum ptk_diff_run i = 0; i < PTK_RUNS; i++)
		if (ptk_diff_input_open(&t->runs[i].input, t->opt, i,
					t->page->out, t->err) < 0)
			return -1;
	if (ptk_summed_run_read(&t->runs[PTK_RUN_OLD]) < 0 ||
	    ptk_summed_run_read(&t->runs[PTK_RUN_NEW]) < 0 ||
	    choose_series(t) < 0)
		return -1;
	for (enum ptk_diff_run i = 0; i < PTK_RUNS; i++) {
		sums[i] = t->series[i]->state;
		if (!sums[i]->total.weight)
			return ptk_error_set(t->err, "%s: its %s add up to 0",
					     t->runs[i].input.name, t->measure);
	}
	if (ptk_pairing_make(&t->pairing, t->runs, sums, t->err) < 0)
		return -1;
	join_rows(t, PTK_RUN_OLD);
	join_rows(t, PTK_RUN_NEW);
	if (t->opt->flamegraph)
		ptk_diff_flamegraph(&t->pairing, t->runs, t->series);
	else
		print_table(t);
	ptk_out_flush(t->page->out);
	return judge(t);
}

int ptk_diff_totals(const struct ptk_diff_options *options,
		    struct ptk_page *page, struct ptk_error *err)
{
	struct totals t = { .opt = options, .page = page, .err = err };
	int status = run(&t);

	ptk_table_clear(&t.rows);
	ptk_pairing_clear(&t.pairing);
	ptk_summed_run_clear(&t.runs[PTK_RUN_OLD]);
	ptk_summed_run_clear(&t.runs[PTK_RUN_NEW]);
	return status;
}
