/* by.c - one table for each series, with the keys that the user chose. */
#include "report/stat/modes.h"

#include <stdio.h>
#include <stdlib.h>

enum part {
	WHOLE,
	FUNCTION,
	MODULE,
	TAG,
};

struct key {
	const char *name;
	enum ptk_column column;
	enum part part;
	bool seen; /* some record had the tag */
};

static const struct key columns[] = {
	{ "symbol", PTK_COL_PLACE, FUNCTION, true },
	{ "module", PTK_COL_PLACE, MODULE, true },
	{ "place", PTK_COL_PLACE, WHOLE, true },
	{ "target", PTK_COL_TARGET_PLACE, WHOLE, true },
	{ "target-symbol", PTK_COL_TARGET_PLACE, FUNCTION, true },
	{ "target-module", PTK_COL_TARGET_PLACE, MODULE, true },
	{ "what", PTK_COL_WHAT, WHOLE, true },
	{ "pid", PTK_COL_PID, WHOLE, true },
	{ "tid", PTK_COL_TID, WHOLE, true },
	{ "cpu", PTK_COL_CPU, WHOLE, true },
};

struct grouping {
	char *names;
	PTK_VEC(struct key) keys;
	struct ptk_str *values; /* one for each key */
	char cpu[16], tid[16];
};

/* Where a line went the last time, when cpu or tid is a key. */
struct memo {
	struct ptk_amount *row;
	int32_t cpu, tid;
};

bool ptk_stat_keys_valid(const char *keys)
{
	struct ptk_str rest = ptk_str_of(keys), key;

	while (ptk_parse_field(&rest, ',', &key))
		if (!key.len)
			return false;
	return !strpbrk(keys, "= \t\n");
}

static struct key key_named(const char *name)
{
	for (size_t i = 0; i < PTK_COUNT(columns); i++)
		if (strcmp(columns[i].name, name) == 0)
			return columns[i];
	return (struct key){ name, PTK_COL_WHAT, TAG, false };
}

static struct ptk_str value_of(struct key *key, const struct ptk_item *item)
{
	struct ptk_str value = key->column == PTK_COL_PLACE ?
				       ptk_item_place(item) :
				       item->line->col[key->column];

	switch (key->part) {
	case FUNCTION:
		return ptk_function_of(value);
	case MODULE:
		return ptk_module_of(value);
	case TAG:
		key->seen = key->seen ||
			    ptk_line_tag(item->line, key->name, &value);
		return ptk_item_tag(item, key->name);
	default:
		return value;
	}
}

static struct ptk_str id_text(char text[16], int32_t id)
{
	snprintf(text, 16, "%d", id);
	return ptk_str_of(id < 0 ? "-" : text);
}

static struct ptk_amount *add(struct grouping *g, const struct ptk_item *item)
{
	for (size_t i = 0; i < g->keys.count; i++) {
		struct key *key = &g->keys.at[i];

		if (key->column == PTK_COL_CPU)
			g->values[i] = id_text(g->cpu, item->stamp.cpu);
		else if (key->column == PTK_COL_TID)
			g->values[i] = id_text(g->tid, item->stamp.tid);
		else
			g->values[i] = value_of(key, item);
	}
	return ptk_tally_add(item->series->state, g->values, g->keys.count,
			     item->amount);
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
	struct memo *memo = item->memo;

	if (memo->row && memo->cpu == stamp.cpu && memo->tid == stamp.tid) {
		ptk_amount_add(memo->row, item->amount);
		ptk_amount_add(&tally->total, item->amount);
	} else {
		*memo = (struct memo){ add(scan->context, item), stamp.cpu,
				       stamp.tid };
	}
	return 0;
}

static void clear(void *state)
{
	ptk_tally_clear(state);
}

static int check_keys(struct ptk_scan *scan, const struct grouping *g)
{
	for (size_t i = 0; i < g->keys.count; i++) {
		char *wanted;

		if (g->keys.at[i].seen && scan->series.count)
			continue;
		wanted = ptk_format("tag %s=", g->keys.at[i].name);
		ptk_scan_lacks(scan, wanted,
			       "--by takes symbol, module, place, target, "
			       "target-symbol, target-module, what, pid, tid, "
			       "cpu or a tag's name");
		free(wanted);
		return -1;
	}
	return 0;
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
		.memo_size = sizeof(struct memo),
		.take = take_in_order,
		.clear = clear,
	};
	const struct ptk_report *report = &by_code;
	struct grouping g = { .names = ptk_strdup(job->options->keys) };
	int rc;

	for (char *rest = g.names; rest;) {
		struct key key = key_named(strsep(&rest, ","));

		*PTK_PUSH(g.keys) = key;
		if (key.column == PTK_COL_CPU || key.column == PTK_COL_TID)
			report = &by_owner;
	}
	g.values = ptk_alloc(g.keys.count, sizeof(*g.values));
	rc = ptk_stat_read(job, report, &g);
	if (!rc)
		rc = check_keys(&job->scan, &g);
	if (!rc)
		print(job);
	free(g.values);
	free(g.keys.at);
	free(g.names);
	return rc;
}
