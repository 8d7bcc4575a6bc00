/* sharing.c - the cache lines that several threads use. */
#include "report/stat/sharing.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdlib.h>

/* The samples that have all of the key in common. */
struct use {
	struct use_key {
		struct ptk_mem_key line;
		const void *function;
		int32_t tid;
		uint16_t offset;
		bool store, hitm;
	} key;
	uint64_t count;
};

/* Each mask has a bit for every offset in the line. */
struct cache_line {
	struct ptk_mem_key key;
	uint64_t loads, stores, hitm;
	uint64_t threads;
	uint64_t used, shared, written;
	struct ptk_str function; /* the one with the most samples here */
};

static bool is_store(const struct ptk_item *item)
{
	struct ptk_str op = ptk_item_tag(item, "op");

	return ptk_str_is(op, "-") ?
		       strcasestr(item->series->name, "store") != NULL :
		       ptk_str_is(op, "store");
}

void ptk_sharing_add(struct ptk_sharing *s, struct ptk_mem_key line,
		     unsigned offset, const void *function,
		     const struct ptk_item *item)
{
	struct use_key key = { line,
			       function,
			       item->line->stamp.tid,
			       (uint16_t)offset,
			       is_store(item),
			       ptk_str_is(ptk_item_tag(item, "snoop"),
					  "hitm") };
	struct use *use;

	if (key.tid < 0)
		return;
	use = ptk_packed_table_put(&s->uses, &key, sizeof(key), sizeof(*use));
	use->count += item->amount.count;
}

static int by_line_and_thread(const void *left, const void *right)
{
	const struct use_key *a = left, *b = right;

	return ptk_mem_key_compare(a->line, b->line) ?:
						       PTK_ORDER(a->tid, b->tid);
}

static int by_function(const void *left, const void *right)
{
	const struct use_key *a = left, *b = right;

	return ptk_str_compare(ptk_row_key(a->function),
			       ptk_row_key(b->function));
}

/* Adds up the uses of the first one's line, which are sorted by thread.
 * Returns how many they are. */
static size_t sum_line(const struct use *uses, size_t most,
		       struct cache_line *line)
{
	uint64_t of_others = 0;
	size_t i = 0;

	*line = (struct cache_line){ .key = uses->key.line };
	for (; i < most && !ptk_mem_key_compare(uses[i].key.line, line->key);
	     i++) {
		const struct use *use = &uses[i];
		uint64_t offset = (uint64_t)1 << use->key.offset;

		if (!i || use->key.tid != use[-1].key.tid) {
			line->threads++;
			of_others = line->used;
		}
		line->shared |= of_others & offset;
		line->used |= offset;
		line->written |= use->key.store ? offset : 0;
		*(use->key.store ? &line->stores : &line->loads) += use->count;
		line->hitm += use->key.hitm ? use->count : 0;
	}
	return i;
}

/* Of two with as many samples, the first by name. Sorts the uses. */
static struct ptk_str busiest_function(struct use *uses, size_t count)
{
	const void *best = uses->key.function;
	uint64_t most = 0, samples = 0;

	qsort(uses, count, sizeof(*uses), by_function);
	for (size_t i = 0; i < count; i++) {
		if (i && uses[i].key.function != uses[i - 1].key.function)
			samples = 0;
		samples += uses[i].count;
		if (samples > most) {
			most = samples;
			best = uses[i].key.function;
		}
	}
	return ptk_row_key(best);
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
	const struct cache_line *a = left, *b = right;

	if (a->hitm != b->hitm)
		return PTK_ORDER(b->hitm, a->hitm);
	if (a->stores != b->stores)
		return PTK_ORDER(b->stores, a->stores);
	if (a->loads != b->loads)
		return PTK_ORDER(b->loads, a->loads);
	return ptk_mem_key_compare_text(a->key, b->key);
}

static void print_tsv(const struct cache_line *lines, size_t count,
		      struct ptk_page *page)
{
	struct ptk_buf *out = &page->out->buf, key = { 0 };

	ptk_buf_text(out, "#table\thitm\tloads\tstores\tthreads\tsharing\t"
			  "line\tpid\tmapping\tfunction\n");
	for (size_t i = 0; i < count; i++) {
		const struct cache_line *line = &lines[i];

		ptk_buf_printf(out,
			       "shared\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
			       "\t%" PRIu64 "\t%s\t",
			       line->hitm, line->loads, line->stores,
			       line->threads, verdict_of(line));
		ptk_escape_tsv(out, ptk_mem_key_text(line->key, &key));
		ptk_tsv_end(page, line->function);
	}
	ptk_buf_free(&key);
}

static void print_grid(const struct cache_line *lines, size_t count,
		       struct ptk_page *page)
{
	struct ptk_grid grid = { 0 };
	struct ptk_buf key = { 0 };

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
		const struct cache_line *line = &lines[i];

		ptk_grid_count(&grid, line->hitm);
		ptk_grid_count(&grid, line->loads);
		ptk_grid_count(&grid, line->stores);
		ptk_grid_count(&grid, line->threads);
		ptk_grid_text(&grid, verdict_of(line));
		ptk_grid_cells(&grid, ptk_mem_key_text(line->key, &key));
		ptk_grid_cell(&grid, line->function);
	}
	ptk_grid_print(&grid, page);
	ptk_buf_free(&key);
}

void ptk_sharing_print(struct ptk_sharing *s, struct ptk_page *page)
{
	PTK_VEC(struct cache_line) shared = { 0 };
	struct use *uses = s->uses.at;
	size_t all = 0;

	ptk_packed_table_sort(&s->uses, sizeof(*uses), by_line_and_thread);
	for (size_t i = 0, count; i < s->uses.count; i += count) {
		struct cache_line line;

		count = sum_line(uses + i, s->uses.count - i, &line);
		if (line.threads < 2)
			continue;
		line.function = busiest_function(uses + i, count);
		*PTK_PUSH(shared) = line;
		all++;
		if (shared.count / 2 > page->top) {
			PTK_SORT(shared, by_contention);
			shared.count = page->top;
		}
	}
	PTK_SORT(shared, by_contention);
	ptk_page_title(page, "Cache lines that several threads contend for");
	if (shared.count) {
		(page->tsv ? print_tsv : print_grid)(
			shared.at, PTK_MIN(shared.count, page->top), page);
		ptk_page_more(page, all);
		ptk_page_remark(page, "As far as the samples show, sharing is "
				      "true (the same data), false (only the "
				      "same line) or read (no write seen).");
	} else if (s->uses.count) {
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
	ptk_packed_table_clear(&s->uses);
}
