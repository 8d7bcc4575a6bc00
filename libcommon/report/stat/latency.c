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
	struct group *group;
	uint64_t latency;
	struct ptk_amount amount;
};

struct group {
	struct ptk_amount amount;
	uint64_t timed; /* the weight of the samples that have a latency */
	double cost; /* the sum of latency times weight */
	size_t first_bin, bins; /* once the bins are sorted */
};

struct spread {
	uint64_t percentile[PTK_COUNT(percentiles)];
	struct ptk_amount bucket[BUCKETS];
	uint64_t fullest; /* the greatest weight of a bucket */
};

void ptk_latencies_add(struct ptk_latencies *l, struct ptk_str key,
		       uint64_t latency, struct ptk_amount amount)
{
	struct group *group = ptk_table_put(&l->groups, key.at, key.len,
					    sizeof(*group), NULL);
	uint64_t id[] = { (uintptr_t)group, latency };
	struct bin *bin;

	ptk_amount_add(&group->amount, amount);
	if (!latency)
		return;
	group->timed += amount.weight;
	bin = ptk_table_put(&l->bins, id, sizeof(id), sizeof(*bin), NULL);
	bin->group = group;
	bin->latency = latency;
	ptk_amount_add(&bin->amount, amount);
}

void ptk_latencies_clear(struct ptk_latencies *l)
{
	ptk_table_clear(&l->groups);
	ptk_table_clear(&l->bins);
}

static int by_group_and_latency(const void *left, const void *right)
{
	const struct bin *a = *(void *const *)left, *b = *(void *const *)right;

	return a->group != b->group ?
		       PTK_ORDER((uintptr_t)a->group, (uintptr_t)b->group) :
		       PTK_ORDER(a->latency, b->latency);
}

static int by_cost(const void *left, const void *right)
{
	const struct group *a = *(void *const *)left;
	const struct group *b = *(void *const *)right;

	if (a->cost != b->cost)
		return PTK_ORDER(b->cost, a->cost);
	if (a->amount.weight != b->amount.weight)
		return PTK_ORDER(b->amount.weight, a->amount.weight);
	return ptk_str_compare(ptk_row_key(a), ptk_row_key(b));
}

/* Returns the cost of all the groups. */
static double rank(struct ptk_latencies *l)
{
	double whole = 0;

	PTK_SORT(l->bins.values, by_group_and_latency);
	for (size_t i = 0; i < l->bins.values.count; i++) {
		const struct bin *bin = l->bins.values.at[i];

		if (!bin->group->bins++)
			bin->group->first_bin = i;
		bin->group->cost +=
			(double)bin->latency * (double)bin->amount.weight;
	}
	PTK_SORT(l->groups.values, by_cost);
	for (size_t i = 0; i < l->groups.values.count; i++)
		whole += ((struct group *)l->groups.values.at[i])->cost;
	return whole;
}

/* A percentile is the least latency that covers that share of the weight. */
static struct spread spread_of(const struct ptk_latencies *l,
			       const struct group *group)
{
	struct spread s = { 0 };
	size_t next = 0, bucket = 0;
	__uint128_t covered = 0;

	for (size_t i = 0; i < group->bins; i++) {
		const struct bin *bin = l->bins.values.at[group->first_bin + i];

		covered += bin->amount.weight;
		while (next < PTK_COUNT(percentiles) &&
		       covered * 100 >=
			       (__uint128_t)group->timed * percentiles[next])
			s.percentile[next++] = bin->latency;
		while (bucket + 1 < BUCKETS &&
		       bin->latency >= FIRST_LIMIT << bucket)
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

static void print_tsv_row(const struct ptk_latencies *l,
			  const struct group *group, double whole,
			  const struct ptk_ranking *ranking,
			  struct ptk_page *page)
{
	struct ptk_buf *out = &page->out->buf;
	struct spread s = spread_of(l, group);

	ptk_tsv_row(page, ranking, group->amount);
	if (group->timed) {
		ptk_buf_printf(out, "\t%.2f\t%" PRIu64,
			       100 * group->cost / whole, mean_of(group));
		for (size_t i = 0; i < PTK_COUNT(percentiles); i++)
			ptk_buf_printf(out, "\t%" PRIu64, s.percentile[i]);
		for (size_t i = 0; i < BUCKETS; i++)
			ptk_buf_printf(out, "%c%" PRIu64, i ? ',' : '\t',
				       s.bucket[i].weight);
	} else {
		ptk_buf_text(out, "\t-\t-\t-\t-\t-\t-\t-");
	}
	ptk_tsv_end(page, ptk_row_key(group));
}

static void print_tsv(const struct ptk_latencies *l, double whole,
		      const struct ptk_ranking *ranking, struct ptk_page *page)
{
	char *keys = ptk_format("wait\tmean\tp50\tp90\tp99\tmax\thistogram\t%s",
				ranking->keys);

	ptk_tsv_header(page, keys);
	for (size_t i = 0; i < PTK_MIN(l->groups.values.count, page->top); i++)
		print_tsv_row(l, l->groups.values.at[i], whole, ranking, page);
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

static void print_grid(const struct ptk_latencies *l, double whole,
		       const struct ptk_ranking *ranking, struct ptk_page *page)
{
	struct ptk_grid grid = { 0 };
	bool timed = whole > 0;

	ptk_grid_column(&grid, timed ? "wait" : "share", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, ranking->unit, PTK_GRID_NUMBER);
	if (timed)
		add_latency_columns(&grid);
	ptk_grid_name_columns(&grid, ranking->keys);
	for (size_t i = 0; i < PTK_MIN(l->groups.values.count, page->top);
	     i++) {
		const struct group *group = l->groups.values.at[i];
		struct spread s = spread_of(l, group);

		if (timed)
			ptk_grid_share(&grid, group->cost,
				       group->timed ? whole : 0);
		else
			ptk_grid_share(&grid, (double)group->amount.weight,
				       (double)ranking->whole.weight);
		ptk_grid_count(&grid, group->amount.count);
		if (timed)
			add_latency_cells(&grid, &s);
		ptk_grid_cells(&grid, ptk_row_key(group));
	}
	ptk_grid_print(&grid, page);
	ptk_page_more(page, l->groups.values.count);
}

void ptk_latencies_print(struct ptk_latencies *l,
			 const struct ptk_ranking *ranking,
			 struct ptk_page *page)
{
	(page->tsv ? print_tsv : print_grid)(l, rank(l), ranking, page);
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
	double whole = rank(l);
	const struct group *group = l->groups.values.at[0];
	struct spread s = spread_of(l, group);

	if (page->tsv) {
		print_tsv(l, whole, ranking, page);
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
}
