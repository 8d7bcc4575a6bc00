/* losses.c - what a scan found lost or unnamed. */
#include "report/stat/losses.h"

#include <stdlib.h>

#define MODULES_NAMED 3

typedef PTK_VEC(char *) sentences;

static const char *meaning_of_gap(struct ptk_str what)
{
	static const char *const meanings[][2] = {
		{ "overflow", "the CPU made trace faster than it could store" },
		{ "lost", "records were dropped while recording" },
		{ "no-code", "the code that ran there was not available" },
		{ "desync", "the trace and the code disagreed" },
		{ "corrupt", "the file is damaged" },
		{ "truncated", "the file was cut short" },
	};

	for (size_t i = 0; i < PTK_COUNT(meanings); i++)
		if (ptk_str_is(what, meanings[i][0]))
			return meanings[i][1];
	return "records are missing";
}

static void describe_gaps(struct ptk_scan *scan, sentences *list)
{
	ptk_tally_rank(&scan->gaps);
	for (size_t i = 0; i < scan->gaps.rows.values.count; i++) {
		const struct ptk_amount *row = scan->gaps.rows.values.at[i];
		struct ptk_str what = ptk_row_key(row);
		const char *detail = *(char **)ptk_table_get(&scan->details,
							     what.at, what.len);
		const char *lead = row->count == 1 ? ": " : "; the first: ";

		*PTK_PUSH(*list) =
			ptk_format("%s %s (%s), where %s%s%s.",
				   ptk_figure_count(row->count).text,
				   row->count == 1 ? "gap" : "gaps", what.at,
				   meaning_of_gap(what), detail ? lead : "",
				   detail ? detail : "");
	}
}

/* "12 of the cycles samples (1.20%)". */
static void put_part(struct ptk_buf *text, const struct ptk_series *series,
		     struct ptk_amount part)
{
	bool sample = series->kind == PTK_KIND_SAMPLE;

	ptk_buf_printf(text, "%s of the %s%s%s (%s)",
		       ptk_figure_count(part.count).text,
		       sample ? series->name : "", sample ? " " : "",
		       ptk_series_noun(series, 2),
		       ptk_figure_share((double)part.weight,
					(double)series->total.weight)
			       .text);
}

static char *describe_unnamed(struct ptk_series *series)
{
	struct ptk_tally *unnamed = &series->unnamed;
	size_t modules = unnamed->rows.values.count;
	struct ptk_buf text = { 0 };

	ptk_tally_rank(unnamed);
	ptk_buf_text(&text, "No function is known for ");
	put_part(&text, series, unnamed->total);
	ptk_buf_text(&text, ", which count under their module: ");
	for (size_t i = 0; i < PTK_MIN(modules, MODULES_NAMED); i++)
		ptk_buf_printf(&text, "%s%s", i ? ", " : "",
			       ptk_row_key(unnamed->rows.values.at[i]).at);
	if (modules > MODULES_NAMED)
		ptk_buf_printf(&text, " and %zu more", modules - MODULES_NAMED);
	ptk_buf_char(&text, '.');
	if (!series->named.count && !series->stripped.count)
		ptk_buf_text(&text, " Names come from ptk-symbolize: pipe the "
				    "lines through it, and see what it says.");
	ptk_buf_cstr(&text);
	return text.data;
}

static char *describe_part(const char *before, const struct ptk_series *series,
			   struct ptk_amount part, const char *after)
{
	struct ptk_buf text = { 0 };

	ptk_buf_text(&text, before);
	put_part(&text, series, part);
	ptk_buf_text(&text, after);
	ptk_buf_cstr(&text);
	return text.data;
}

static sentences describe(struct ptk_scan *scan)
{
	sentences list = { 0 };

	describe_gaps(scan, &list);
	for (size_t i = 0; i < scan->series.count; i++) {
		struct ptk_series *series = scan->series.at[i];

		if (series->unnamed.total.count)
			*PTK_PUSH(list) = describe_unnamed(series);
		if (series->stripped.count)
			*PTK_PUSH(list) = describe_part(
				"Functions with no symbol (sub_HEX) have ",
				series, series->stripped,
				"; debug files would name them.");
		if (series->cut.count)
			*PTK_PUSH(list) = describe_part(
				"The chains of ", series, series->cut,
				" lack their outer callers; the tag cut= says "
				"why.");
	}
	return list;
}

static void print_tsv_rows(struct ptk_tally *tally,
			   const struct ptk_ranking *ranking,
			   struct ptk_page *page)
{
	ptk_tally_rank(tally);
	for (size_t i = 0; i < tally->rows.values.count; i++) {
		const struct ptk_amount *row = tally->rows.values.at[i];

		ptk_tsv_row(page, ranking, *row);
		ptk_tsv_end(page, ptk_row_key(row));
	}
}

static void print_tsv_part(struct ptk_page *page, const char *table,
			   const struct ptk_series *series,
			   struct ptk_amount part)
{
	struct ptk_ranking ranking = { .table = table,
				       .of = series->name,
				       .whole = series->total };

	if (!part.count)
		return;
	ptk_tsv_row(page, &ranking, part);
	ptk_tsv_end(page, (struct ptk_str){ 0 });
}

/* As "#" lines, so that a sum over a table's rows stays right. */
static void print_tsv(struct ptk_scan *scan, struct ptk_page *page)
{
	struct ptk_ranking ranking = { .table = "#lost", .of = "gap" };

	print_tsv_rows(&scan->gaps, &ranking, page);
	for (size_t i = 0; i < scan->series.count; i++) {
		struct ptk_series *series = scan->series.at[i];

		ranking = (struct ptk_ranking){ .table = "#unnamed",
						.of = series->name,
						.whole = series->total };
		print_tsv_rows(&series->unnamed, &ranking, page);
		print_tsv_part(page, "#stripped", series, series->stripped);
		print_tsv_part(page, "#cut", series, series->cut);
	}
	if (scan->status != PTK_OK)
		ptk_buf_text(&page->out->buf, "#partial\n");
}

void ptk_losses_print(struct ptk_scan *scan, struct ptk_page *page)
{
	sentences list;

	if (page->tsv) {
		print_tsv(scan, page);
		return;
	}
	list = describe(scan);
	if (list.count || scan->status != PTK_OK)
		ptk_page_title(page, "Lost or unnamed");
	if (scan->status != PTK_OK)
		ptk_page_remark(page, "The input was damaged or cut short, so "
				      "the totals are partial.");
	for (size_t i = 0; i < list.count; i++) {
		ptk_page_remark(page, "%s", list.at[i]);
		free(list.at[i]);
	}
	free(list.at);
}

void ptk_losses_warn(struct ptk_scan *scan)
{
	sentences list = describe(scan);

	for (size_t i = 0; i < list.count; i++) {
		scan->warn("%s", list.at[i]);
		free(list.at[i]);
	}
	free(list.at);
}
