/* latency.c - memory samples' latencies, grouped by a key. */
#include "report/stat/latency.h"

#include "base/parse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Below 8 cycles, then one for each doubling, then 2048 and more. */
#define BUCKETS 10
#define FIRST_LIMIT ((uint64_t)8)
#define BAR_WIDTH 40

static const unsigned percentiles[] = { 50, 90, 99, 100 };

struct bin {
	struct bin_key {
		struct ptk_mem_key group;
		uint64_t latency;
	} key;
	struct ptk_amount amount;
};

/* The bins of one key, once they are sorted. */
struct group {
	struct ptk_mem_key key;
	struct ptk_amount amount;
	uint64_t timed; /* the weight of the samples that have a latency */
	double cost; /* the sum of latency times weight */
	const struct bin *first, *end; /* those that have a latency */
};

struct ranked {
	PTK_VEC(struct group) top; /* the costliest first */
	size_t count; /* of all the groups */
	double cost;
	struct ptk_buf key;
};

struct spread {
	uint64_t percentile[PTK_COUNT(percentiles)];
	struct ptk_amount bucket[BUCKETS];
	uint64_t fullest; /* the greatest weight of a bucket */
};

void ptk_latencies_add(struct ptk_latencies *l, struct ptk_mem_key key,
		       uint64_t latency, struct ptk_amount amount)
{
	struct bin *bin = ptk_packed_table_put(
		&l->bins, &(struct bin_key){ key, latency }, sizeof(bin->key),
		sizeof(*bin));

	ptk_amount_add(&bin->amount, amount);
	l->any_measured |= latency != 0;
}

void ptk_latencies_clear(struct ptk_latencies *l)
{
	ptk_packed_table_clear(&l->bins);
}

static int by_group_and_latency(const void *left, const void *right)
{
	const struct bin_key *a = left, *b = right;

	return ptk_mem_key_compare(a->group, b->group) ?:
		       PTK_ORDER(a->latency, b->latency);
}

static int by_cost(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	if (a->cost != b->cost)
		return PTK_ORDER(b->cost, a->cost);
	if (a->amount.weight != b->amount.weight)
		return PTK_ORDER(b->amount.weight, a->amount.weight);
	return ptk_mem_key_compare_text(a->key, b->key);
}

static struct group group_at(const struct bin *bin, const struct bin *end)
{
	struct group g = { .key = bin->key.group,
			   .first = bin + !bin->key.latency };

	for (; bin < end && !ptk_mem_key_compare(bin->key.group, g.key);
	     bin++) {
		ptk_amount_add(&g.amount, bin->amount);
		g.timed += bin->key.latency ? bin->amount.weight : 0;
		g.cost += (double)bin->key.latency * (double)bin->amount.weight;
	}
	g.end = bin;
	return g;
}

static void keep_top(struct ranked *r, size_t most)
{
	PTK_SORT(r->top, by_cost);
	r->top.count = PTK_MIN(r->top.count, most);
}

/* l must not be empty. */
static struct ranked rank(struct ptk_latencies *l, size_t most)
{
	const struct bin *bin = l->bins.at, *end = bin + l->bins.count;
	struct ranked r = { 0 };

	ptk_packed_table_sort(&l->bins, sizeof(*bin), by_group_and_latency);
	do {
		struct group group = group_at(bin, end);

		r.count++;
		r.cost += group.cost;
		*PTK_PUSH(r.top) = group;
		if (r.top.count / 2 > most)
			keep_top(&r, most);
		bin = group.end;
	} while (bin < end);
	keep_top(&r, most);
	return r;
}

static void free_ranked(struct ranked *r)
{
	free(r->top.at);
	ptk_buf_free(&r->key);
}

/* A percentile is the least latency that covers that share of the weight. */
static struct spread spread_of(const struct group *group)
{
	struct spread s = { 0 };
	size_t next = 0, bucket = 0;
	__uint128_t covered = 0;

	for (const struct bin *bin = group->first; bin < group->end; bin++) {
		covered += bin->amount.weight;
		while (next < PTK_COUNT(percentiles) &&
		       covered * 100 >=
			       (__uint128_t)group->timed * percentiles[next])
			s.percentile[next++] = bin->key.latency;
		while (bucket + 1 < BUCKETS &&
		       bin->key.latency >= FIRST_LIMIT << bucket)
			bucket++;
		ptk_amount_add(&s.bucket[bucket], bin->amount);
		s.fullest = PTK_MAX(s.fullest, s.bucket[bucket].weight);
	}
	return s;
}

/* A bucket's height out of full. Only an empty one has none. */
static size_t height_of(const struct spread *s, size_t bucket, size_t full)
{
	if (!s->fullest)
		return 0;
	return (size_t)ceil((double)s->bucket[bucket].weight /
			    (double)s->fullest * (double)full);
}

static uint64_t mean_of(const struct group *group)
{
	return (uint64_t)fmin(round(group->cost / (double)group->timed),
			      0x1p63);
}

static void print_tsv_row(struct ranked *r, const struct group *group,
			  const struct ptk_ranking *ranking,
			  struct ptk_page *page)
{
	struct ptk_buf *out = &page->out->buf;
	struct spread s = spread_of(group);

	ptk_tsv_row(page, ranking, group->amount);
	if (group->timed) {
		ptk_buf_printf(out, "\t%.2f\t%" PRIu64,
			       100 * group->cost / r->cost, mean_of(group));
		for (size_t i = 0; i < PTK_COUNT(percentiles); i++)
			ptk_buf_printf(out, "\t%" PRIu64, s.percentile[i]);
		for (size_t i = 0; i < BUCKETS; i++)
			ptk_buf_printf(out, "%c%" PRIu64, i ? ',' : '\t',
				       s.bucket[i].weight);
	} else {
		ptk_buf_text(out, "\t-\t-\t-\t-\t-\t-\t-");
	}
	ptk_tsv_end(page, ptk_mem_key_text(group->key, &r->key));
}

static void print_tsv(struct ranked *r, const struct ptk_ranking *ranking,
		      struct ptk_page *page)
{
	char *keys = ptk_format("wait\tmean\tp50\tp90\tp99\tmax\thistogram\t%s",
				ranking->keys);

	ptk_tsv_header(page, keys);
	for (size_t i = 0; i < r->top.count; i++)
		print_tsv_row(r, &r->top.at[i], ranking, page);
	free(keys);
}

static void add_latency_columns(struct ptk_grid *grid)
{
	ptk_grid_column(grid, "p50", PTK_GRID_NUMBER);
	ptk_grid_column(grid, "p90", PTK_GRID_EXTRA);
	ptk_grid_column(grid, "p99", PTK_GRID_NUMBER);
	ptk_grid_column(grid, "max", PTK_GRID_EXTRA);
	ptk_grid_column(grid, "histogram", PTK_GRID_EXTRA);
}

static void add_latency_cells(struct ptk_grid *grid, const struct spread *s)
{
	static const char levels[] = " .:-=+*#";
	char sketch[BUCKETS + 3] = { '[', [BUCKETS + 1] = ']' };

	for (size_t i = 0; i < PTK_COUNT(percentiles); i++)
		ptk_grid_text(grid,
			      s->fullest ?
				      ptk_figure_count(s->percentile[i]).text :
				      "-");
	for (size_t i = 0; i < BUCKETS; i++)
		sketch[i + 1] = levels[height_of(s, i, sizeof(levels) - 2)];
	ptk_grid_text(grid, s->fullest ? sketch : "-");
}

static void print_grid(struct ranked *r, const struct ptk_ranking *ranking,
		       struct ptk_page *page)
{
	struct ptk_grid grid = { 0 };
	bool timed = r->cost > 0;

	ptk_grid_column(&grid, timed ? "wait" : "share", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, ranking->unit, PTK_GRID_NUMBER);
	if (timed)
		add_latency_columns(&grid);
	ptk_grid_name_columns(&grid, ranking->keys);
	for (size_t i = 0; i < r->top.count; i++) {
		const struct group *group = &r->top.at[i];
		struct spread s = spread_of(group);

		if (timed)
			ptk_grid_share(&grid, group->cost,
				       group->timed ? r->cost : 0);
		else
			ptk_grid_share(&grid, (double)group->amount.weight,
				       (double)ranking->whole.weight);
		ptk_grid_count(&grid, group->amount.count);
		if (timed)
			add_latency_cells(&grid, &s);
		ptk_grid_cells(&grid, ptk_mem_key_text(group->key, &r->key));
	}
	ptk_grid_print(&grid, page);
	ptk_page_more(page, r->count);
}

void ptk_latencies_print(struct ptk_latencies *l,
			 const struct ptk_ranking *ranking,
			 struct ptk_page *page)
{
	struct ranked r = rank(l, page->top);

	(page->tsv ? print_tsv : print_grid)(&r, ranking, page);
	free_ranked(&r);
}

static void print_histogram(const struct spread *s, uint64_t whole,
			    struct ptk_page *page)
{
	size_t bar_width = BAR_WIDTH, first = 0, end = BUCKETS;
	struct ptk_grid grid = { 0 };
	char bar[BAR_WIDTH];

	memset(bar, '#', sizeof(bar));
	if (page->width)
		bar_width = PTK_MIN(bar_width, page->width / 3);
	while (first < end && !s->bucket[first].count)
		first++;
	while (first < end && !s->bucket[end - 1].count)
		end--;
	ptk_grid_column(&grid, "from", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "to", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "share", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "samples", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "", PTK_GRID_NAME);
	for (size_t i = first; i < end; i++) {
		ptk_grid_count(&grid, i ? FIRST_LIMIT << (i - 1) : 1);
		if (i + 1 < BUCKETS)
			ptk_grid_count(&grid, (FIRST_LIMIT << i) - 1);
		else
			ptk_grid_text(&grid, "up");
		ptk_grid_share(&grid, (double)s->bucket[i].weight,
			       (double)whole);
		ptk_grid_count(&grid, s->bucket[i].count);
		ptk_grid_cell(&grid, (struct ptk_str){
					     bar, height_of(s, i, bar_width) });
	}
	ptk_grid_print(&grid, page);
}

void ptk_latencies_print_whole(struct ptk_latencies *l,
			       const struct ptk_ranking *ranking,
			       struct ptk_page *page)
{
	struct ranked r = rank(l, 1);
	const struct group *group = r.top.at;
	struct spread s = spread_of(group);

	if (page->tsv) {
		print_tsv(&r, ranking, page);
	} else if (!group->timed) {
		ptk_page_remark(page, "These samples have no latency; those of "
				      "the event mem-loads do.");
	} else {
		ptk_page_remark(page,
				"Cycles: mean %s, p50 %s, p90 %s, p99 %s, "
				"max %s",
				ptk_figure_count(mean_of(group)).text,
				ptk_figure_count(s.percentile[0]).text,
				ptk_figure_count(s.percentile[1]).text,
				ptk_figure_count(s.percentile[2]).text,
				ptk_figure_count(s.percentile[3]).text);
		print_histogram(&s, group->timed, page);
	}
	free_ranked(&r);
}
