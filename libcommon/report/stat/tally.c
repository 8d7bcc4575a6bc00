/* tally.c - weights added up by key, and ranked. */
#include "report/stat/tally.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdlib.h>

struct ptk_amount *ptk_tally_add(struct ptk_tally *tally,
				 const struct ptk_str *fields, size_t count,
				 struct ptk_amount amount)
{
	struct ptk_buf *key = &tally->key;
	struct ptk_amount *row;
	struct ptk_str whole;

	key->len = 0;
	for (size_t i = 0; count != 1 && i < count; i++) {
		if (i)
			ptk_buf_char(key, '\t');
		ptk_buf_str(key, fields[i]);
	}
	whole = count == 1 ? *fields : (struct ptk_str){ key->data, key->len };
	row = ptk_table_put(&tally->rows, whole.at, whole.len, sizeof(*row),
			    NULL);
	ptk_amount_add(row, amount);
	ptk_amount_add(&tally->total, amount);
	return row;
}

struct ptk_str ptk_row_key(const void *row)
{
	struct ptk_str key;

	key.at = ptk_table_key(row, &key.len);
	return key;
}

int ptk_str_compare(struct ptk_str a, struct ptk_str b)
{
	size_t common = PTK_MIN(a.len, b.len);
	int order = common ? memcmp(a.at, b.at, common) : 0;

	return order ? order : PTK_ORDER(a.len, b.len);
}

static int by_weight(const void *left, const void *right)
{
	const struct ptk_amount *a = *(void *const *)left;
	const struct ptk_amount *b = *(void *const *)right;

	if (a->weight != b->weight)
		return PTK_ORDER(b->weight, a->weight);
	return ptk_str_compare(ptk_row_key(a), ptk_row_key(b));
}

void ptk_tally_rank(struct ptk_tally *tally)
{
	PTK_SORT(tally->rows.values, by_weight);
}

void ptk_tally_clear(struct ptk_tally *tally)
{
	ptk_table_clear(&tally->rows);
	ptk_buf_free(&tally->key);
	*tally = (struct ptk_tally){ 0 };
}

void ptk_tsv_header(struct ptk_page *page, const char *keys)
{
	struct ptk_buf *out = &page->out->buf;

	ptk_buf_text(out, "#table\tof\tpercent\tweight\tcount");
	ptk_tsv_end(page, ptk_str_of(keys));
}

void ptk_tsv_row(struct ptk_page *page, const struct ptk_ranking *ranking,
		 struct ptk_amount amount)
{
	struct ptk_buf *out = &page->out->buf;

	ptk_buf_printf(out, "%s\t", ranking->table);
	ptk_escape_tsv(out, ptk_str_of(ranking->of));
	if (ranking->whole.weight)
		ptk_buf_printf(out, "\t%.2f",
			       100 * (double)amount.weight /
				       (double)ranking->whole.weight);
	else
		ptk_buf_text(out, "\t-");
	ptk_buf_printf(out, "\t%" PRIu64 "\t%" PRIu64, amount.weight,
		       amount.count);
}

void ptk_tsv_end(struct ptk_page *page, struct ptk_str key)
{
	struct ptk_buf *out = &page->out->buf;

	if (key.at) {
		ptk_buf_char(out, '\t');
		ptk_escape_tsv(out, key);
	}
	ptk_buf_char(out, '\n');
	ptk_out_tick(page->out);
}

static void print_tsv(void *const *rows, size_t count,
		      const struct ptk_ranking *ranking, struct ptk_page *page)
{
	ptk_tsv_header(page, ranking->keys);
	for (size_t i = 0; i < count; i++) {
		ptk_tsv_row(page, ranking, *(const struct ptk_amount *)rows[i]);
		ptk_tsv_end(page, ptk_row_key(rows[i]));
	}
}

static void print_grid(void *const *rows, size_t count,
		       const struct ptk_ranking *ranking, struct ptk_page *page)
{
	struct ptk_grid grid = { 0 };

	ptk_grid_column(&grid, "share", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, ranking->unit, PTK_GRID_NUMBER);
	ptk_grid_name_columns(&grid, ranking->keys);
	for (size_t i = 0; i < count; i++) {
		const struct ptk_amount *row = rows[i];

		ptk_grid_share(&grid, (double)row->weight,
			       (double)ranking->whole.weight);
		ptk_grid_count(&grid, row->count);
		ptk_grid_cells(&grid, ptk_row_key(row));
	}
	ptk_grid_print(&grid, page);
}

void ptk_tally_print(struct ptk_tally *tally, const struct ptk_ranking *ranking,
		     struct ptk_page *page)
{
	size_t rows = tally->rows.values.count;

	ptk_tally_rank(tally);
	(page->tsv ? print_tsv : print_grid)(
		tally->rows.values.at, PTK_MIN(rows, page->top), ranking, page);
	ptk_page_more(page, rows);
}
