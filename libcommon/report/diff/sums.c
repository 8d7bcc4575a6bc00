/* sums.c - what one run adds up to. */
#include "report/diff/sums.h"

static bool counts_calls(const struct ptk_diff_options *opt)
{
	return opt->event && strcmp(opt->event, "calls") == 0;
}

const char *ptk_measure_of(const struct ptk_diff_options *opt,
			   const struct ptk_series *series)
{
	switch (series->kind) {
	case PTK_KIND_SPAN:
		return counts_calls(opt) ? "calls" : "instructions";
	case PTK_KIND_INSN:
		return "instructions";
	case PTK_KIND_BRANCH:
		return "branches";
	case PTK_KIND_SAMPLE:
		return series->name;
	default:
		return NULL;
	}
}

/* Samples come as rare events do, so each adds the square of its period. */
static int weigh(struct ptk_summed_run *run, const struct ptk_item *item,
		 struct ptk_sum *sum)
{
	struct ptk_scan *scan = &run->input.scan;
	struct ptk_amount amount = item->amount;
	uint64_t self;

	*sum = (struct ptk_sum){ amount.weight, 0 };
	if (item->series->kind == PTK_KIND_SAMPLE)
		sum->variance = (double)amount.weight * (double)amount.weight /
				(double)amount.count;
	if (item->series->kind != PTK_KIND_SPAN ||
	    counts_calls(run->input.options))
		return 0;
	if (ptk_scan_number(scan, item->line, "self", 0, &self) < 0)
		return -1;
	sum->weight = self * amount.count;
	return 0;
}

static void add(struct ptk_sum *to, struct ptk_sum more)
{
	to->weight += more.weight;
	to->variance += more.variance;
}

static struct ptk_sum *row_of(struct ptk_summed_run *run,
			      const struct ptk_item *item)
{
	const struct ptk_str *values = ptk_keys_values(&run->keys, item);
	struct ptk_sums *sums = item->series->state;

	run->key.len = 0;
	for (size_t i = 0; i < run->keys.list.count; i++) {
		if (i)
			ptk_buf_char(&run->key, '\t');
		ptk_buf_str(&run->key, values[i]);
	}
	return ptk_table_put(&sums->rows, run->key.data, run->key.len,
			     sizeof(struct ptk_sum), NULL);
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct ptk_summed_run *run = scan->context;
	struct ptk_sums *sums = item->series->state;
	struct ptk_str function = ptk_function_of(ptk_item_place(item));
	struct ptk_sum sum;

	if (!ptk_measure_of(run->input.options, item->series))
		return 0;
	if (weigh(run, item, &sum) < 0)
		return -1;
	add(&sums->total, sum);
	add(row_of(run, item), sum);
	ptk_table_put(&sums->functions, function.at, function.len, 1, NULL);
	if (!run->input.options->flamegraph)
		return 0;
	if (item->series->kind == PTK_KIND_SPAN)
		return ptk_span_tree_add(&sums->spans, &sums->stacks, scan,
					 item);
	ptk_tree_add_sample(&sums->stacks, item);
	return 0;
}

static void clear(void *state)
{
	struct ptk_sums *sums = state;

	ptk_table_clear(&sums->rows);
	ptk_table_clear(&sums->functions);
	ptk_span_tree_finish(&sums->spans, &sums->stacks);
	ptk_tree_clear(&sums->stacks);
}

static bool has_key(const struct ptk_keys *keys, const char *name)
{
	for (size_t i = 0; i < keys->list.count; i++)
		if (strcmp(keys->list.at[i].name, name) == 0)
			return true;
	return false;
}

static const char *view_of(const struct ptk_summed_run *run)
{
	const struct ptk_diff_options *opt = run->input.options;

	if (!run->input.has_flow)
		return NULL;
	if (counts_calls(opt))
		return "--spans";
	if (opt->event && strcmp(opt->event, "instructions") != 0)
		return strcmp(opt->event, "branches") ? NULL : "--edges";
	return opt->flamegraph || has_key(&run->keys, "caller") ? "--spans" :
								  "--counts";
}

int ptk_summed_run_read(struct ptk_summed_run *run)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct ptk_sums),
		.take = take,
		.note = ptk_diff_input_note,
		.clear = clear,
	};

	run->keys = ptk_keys_parse(run->input.options->keys);
	if (ptk_diff_input_read(&run->input, view_of(run),
				has_key(&run->keys, "line"), &report, run) < 0)
		return -1;
	return ptk_keys_check(&run->keys, &run->input.scan);
}

void ptk_summed_run_clear(struct ptk_summed_run *run)
{
	ptk_diff_input_close(&run->input);
	ptk_keys_clear(&run->keys);
	ptk_buf_free(&run->key);
}
