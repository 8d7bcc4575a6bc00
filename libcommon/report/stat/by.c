/* by.c - one table for each series, with the keys that the user chose. */
#include "report/stat/keys.h"
#include "report/stat/modes.h"

#include <stdlib.h>

/* Where a line went the last time, when cpu or tid is a key. */
struct line_state {
	struct ptk_amount *row;
	int32_t cpu, tid;
};

static struct ptk_amount *add(struct ptk_keys *keys,
			      const struct ptk_item *item)
{
	return ptk_tally_add(item->series->state, ptk_keys_values(keys, item),
			     keys->list.count, item->amount);
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	add(scan->context, item);
	return 0;
}

static int take_in_order(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct ptk_tally *tally = item->series->state;
	struct ptk_stamp stamp = item->stamp;
	struct line_state *seen = item->line_state;

	if (seen->row && seen->cpu == stamp.cpu && seen->tid == stamp.tid) {
		ptk_amount_add(seen->row, item->amount);
		ptk_amount_add(&tally->total, item->amount);
	} else {
		*seen = (struct line_state){ add(scan->context, item),
					     stamp.cpu, stamp.tid };
	}
	return 0;
}

static void clear(void *state)
{
	ptk_tally_clear(state);
}

static void print(struct ptk_stat_job *job)
{
	char *title = ptk_format("By %s", job->options->keys);
	char *heads = ptk_strdup(job->options->keys);
	/* Marks, gaps and the like get tables only if they are all there is. */
	bool has_main = job->scan.series.at[0]->kind <= PTK_KIND_OTHER;

	for (char *c = heads; (c = strchr(c, ',')) != NULL;)
		*c = '\t';
	for (size_t i = 0; i < job->scan.series.count; i++) {
		struct ptk_series *series = job->scan.series.at[i];
		struct ptk_ranking ranking =
			ptk_stat_ranking(series, "by", heads);

		if (has_main && series->kind > PTK_KIND_OTHER)
			break;
		ptk_stat_title(job, title, series);
		ptk_tally_print(series->state, &ranking, job->page);
	}
	free(heads);
	free(title);
}

int ptk_stat_by(struct ptk_stat_job *job)
{
	static const struct ptk_report by_code = {
		.state_size = sizeof(struct ptk_tally),
		.take = take,
		.clear = clear,
	};
	static const struct ptk_report by_owner = {
		.state_size = sizeof(struct ptk_tally),
		.line_state_size = sizeof(struct line_state),
		.take = take_in_order,
		.clear = clear,
	};
	const struct ptk_report *report = &by_code;
	struct ptk_keys keys = ptk_keys_parse(job->options->keys);
	int rc;

	for (size_t i = 0; i < keys.list.count; i++)
		if (keys.list.at[i].column == PTK_COL_CPU ||
		    keys.list.at[i].column == PTK_COL_TID)
			report = &by_owner;
	rc = ptk_stat_read(job, report, &keys);
	if (!rc)
		rc = ptk_keys_check(&keys, &job->scan);
	if (!rc)
		print(job);
	ptk_keys_clear(&keys);
	return rc;
}
