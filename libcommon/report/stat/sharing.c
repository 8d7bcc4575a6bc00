/* sharing.c - the cache lines that several threads use. */
#include "report/stat/sharing.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdlib.h>

#define KERNEL_HALF ((uint64_t)1 << 63)

/* Each mask has a bit for every offset in the line. */
struct cache_line {
	uint64_t loads, stores, hitm;
	uint64_t threads;
	uint64_t used, shared, written;
	struct ptk_str function; /* the one with the most samples here */
	uint64_t function_samples;
};

bool ptk_cache_line_of(const struct ptk_line *line, uint64_t *address,
		       struct ptk_buf *key)
{
	struct ptk_place_text place;
	uint64_t within;

	if (!ptk_parse_hex(line->col[PTK_COL_TARGET], address) || !*address)
		return false;
	within = *address % PTK_CACHE_LINE;
	ptk_buf_hex(key, *address - within);
	ptk_buf_char(key, '\t');
	/* All processes have the kernel's addresses in common. */
	ptk_buf_str(key, *address & KERNEL_HALF ? ptk_str_of("-") :
						  line->col[PTK_COL_PID]);
	ptk_buf_char(key, '\t');
	/* Not the symbol: two variables in one line is the point. */
	if (ptk_place_parse(line->col[PTK_COL_TARGET_PLACE], &place))
		ptk_buf_str(key, place.module);
	else
		ptk_buf_char(key, '-');
	return true;
}

static bool is_store(const struct ptk_item *item)
{
	struct ptk_str op = ptk_item_tag(item, "op");

	return ptk_str_is(op, "-") ?
		       strcasestr(item->series->name, "store") != NULL :
		       ptk_str_is(op, "store");
}

static void add_thread(struct ptk_sharing *s, struct cache_line *line,
		       int32_t tid, uint64_t offset)
{
	uint64_t id[] = { (uintptr_t)line, (uint64_t)tid };
	bool added;
	uint64_t *own =
		ptk_table_put(&s->users, id, sizeof(id), sizeof(*own), &added);

	line->threads += added;
	line->shared |= line->used & ~*own & offset;
	line->used |= offset;
	*own |= offset;
}

static void add_function(struct ptk_sharing *s, struct cache_line *line,
			 const struct ptk_item *item)
{
	struct ptk_str name = ptk_function_of(ptk_item_place(item));
	uint64_t id[] = { (uintptr_t)line,
			  (uintptr_t)ptk_table_put(&s->functions, name.at,
						   name.len, 1, NULL) };
	uint64_t *samples =
		ptk_table_put(&s->uses, id, sizeof(id), sizeof(*samples), NULL);

	*samples += item->amount.count;
	if (*samples < line->function_samples ||
	    (*samples == line->function_samples &&
	     ptk_str_compare(name, line->function) > 0))
		return;
	line->function_samples = *samples;
	line->function =
		ptk_row_key(ptk_table_get(&s->functions, name.at, name.len));
}

void ptk_sharing_add(struct ptk_sharing *s, struct ptk_str key,
		     uint64_t address, const struct ptk_item *item)
{
	uint64_t offset = (uint64_t)1 << address % PTK_CACHE_LINE;
	struct cache_line *line;

	if (item->line->stamp.tid < 0)
		return;
	line = ptk_table_put(&s->lines, key.at, key.len, sizeof(*line), NULL);
	if (is_store(item)) {
		line->stores += item->amount.count;
		line->written |= offset;
	} else {
		line->loads += item->amount.count;
	}
	if (ptk_str_is(ptk_item_tag(item, "snoop"), "hitm"))
		line->hitm += item->amount.count;
	add_thread(s, line, item->line->stamp.tid, offset);
	add_function(s, line, item);
}

static bool is_contended(const struct cache_line *line)
{
	return line->stores || line->hitm;
}

/* A HITM with no store sampled does not tell which offset was written. */
static const char *verdict_of(const struct cache_line *line)
{
	if (!is_contended(line))
		return "read";
	return line->shared & (line->written ? line->written : line->used) ?
		       "true" :
		       "false";
}

static int by_contention(const void *left, const void *right)
{
	const struct cache_line *a = *(void *const *)left;
	const struct cache_line *b = *(void *const *)right;

	if (a->hitm != b->hitm)
		return PTK_ORDER(b->hitm, a->hitm);
	if (a->stores != b->stores)
		return PTK_ORDER(b->stores, a->stores);
	if (a->loads != b->loads)
		return PTK_ORDER(b->loads, a->loads);
	return ptk_str_compare(ptk_row_key(a), ptk_row_key(b));
}

static void print_tsv(void *const *lines, size_t count, struct ptk_page *page)
{
	struct ptk_buf *out = &page->out->buf;

	ptk_buf_text(out, "#table\thitm\tloads\tstores\tthreads\tsharing\t"
			  "line\tpid\tmapping\tfunction\n");
	for (size_t i = 0; i < count; i++) {
		const struct cache_line *line = lines[i];

		ptk_buf_printf(out,
			       "shared\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
			       "\t%" PRIu64 "\t%s\t",
			       line->hitm, line->loads, line->stores,
			       line->threads, verdict_of(line));
		ptk_escape_tsv(out, ptk_row_key(line));
		ptk_tsv_end(page, line->function);
	}
}

static void print_grid(void *const *lines, size_t count, struct ptk_page *page)
{
	struct ptk_grid grid = { 0 };

	ptk_grid_column(&grid, "hitm", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "loads", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "stores", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "threads", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "sharing", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "line", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "pid", PTK_GRID_EXTRA);
	ptk_grid_column(&grid, "mapping", PTK_GRID_EXTRA);
	ptk_grid_column(&grid, "function", PTK_GRID_NAME);
	for (size_t i = 0; i < count; i++) {
		const struct cache_line *line = lines[i];

		ptk_grid_count(&grid, line->hitm);
		ptk_grid_count(&grid, line->loads);
		ptk_grid_count(&grid, line->stores);
		ptk_grid_count(&grid, line->threads);
		ptk_grid_text(&grid, verdict_of(line));
		ptk_grid_cells(&grid, ptk_row_key(line));
		ptk_grid_cell(&grid, line->function);
	}
	ptk_grid_print(&grid, page);
}

void ptk_sharing_print(struct ptk_sharing *s, struct ptk_page *page)
{
	PTK_VEC(void *) shared = { 0 };

	for (size_t i = 0; i < s->lines.values.count; i++)
		if (((struct cache_line *)s->lines.values.at[i])->threads > 1)
			*PTK_PUSH(shared) = s->lines.values.at[i];
	PTK_SORT(shared, by_contention);
	ptk_page_title(page, "Cache lines that several threads contend for");
	if (shared.count) {
		(page->tsv ? print_tsv : print_grid)(
			shared.at, PTK_MIN(shared.count, page->top), page);
		ptk_page_more(page, shared.count);
		ptk_page_remark(page, "As far as the samples show, sharing is "
				      "true (the same data), false (only the "
				      "same line) or read (no write seen).");
	} else if (s->lines.values.count) {
		ptk_page_remark(page, "None: no line was sampled in more than "
				      "one thread.");
	} else {
		ptk_page_remark(page, "Unknown: no sample has both a data "
				      "address and a thread.");
	}
	free(shared.at);
}

void ptk_sharing_clear(struct ptk_sharing *s)
{
	ptk_table_clear(&s->lines);
	ptk_table_clear(&s->users);
	ptk_table_clear(&s->uses);
	ptk_table_clear(&s->functions);
}
