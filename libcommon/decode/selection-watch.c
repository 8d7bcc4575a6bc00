/* selection-watch.c - notice that --time, --pid and --tid select nothing. */
#include "decode/selection-watch.h"

static void pass_record(struct ptk_consumer *c,
			const struct ptk_trace_record *rec)
{
	struct ptk_selection_watch *w = (struct ptk_selection_watch *)c;

	/* Tasks, marks and gaps may be shown whatever is selected. */
	if (rec->kind <= PTK_RECORD_COUNTER || rec->kind == PTK_RECORD_PACKET)
		w->empty = false;
	w->behind->record(w->behind, rec);
	c->stopped = w->behind->stopped;
}

static const uint64_t *pass_steps(struct ptk_consumer *c,
				  const struct ptk_run *run,
				  const uint64_t *event, const uint64_t *end)
{
	struct ptk_selection_watch *w = (struct ptk_selection_watch *)c;

	w->empty = false;
	event = w->behind->steps(w->behind, run, event, end);
	c->stopped = w->behind->stopped;
	return event;
}

struct ptk_consumer *ptk_selection_watch_start(
	struct ptk_selection_watch *w, const struct ptk_decode_options *opt,
	struct ptk_consumer *consumer)
{
	bool by_time = opt->span.begin ||
		       (opt->span.end && opt->span.end != PTK_END_OF_TIME);

	/* One shard of several may well be empty. */
	w->empty = !opt->shards &&
		   (by_time || opt->pids.ids.count || opt->tids.ids.count);
	w->behind = consumer;
	w->front.record = pass_record;
	w->front.steps = consumer->steps ? pass_steps : NULL;
	return w->empty ? &w->front : consumer;
}

void ptk_selection_watch_take(struct ptk_selection_watch *w,
			      const struct ptk_events *events,
			      const struct ptk_chunk *chunk)
{
	if (w->empty)
		ptk_contents_take(&w->contents, events, chunk);
}

void ptk_selection_watch_warn(struct ptk_selection_watch *w,
			      const struct ptk_source *src, ptk_warn_fn *warn)
{
	if (w->empty && !w->behind->stopped)
		ptk_contents_warn(&w->contents, src, ptk_source_name(src),
				  "nothing", warn);
}
