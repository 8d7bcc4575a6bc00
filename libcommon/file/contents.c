/* contents.c - the times and threads that a recording holds. */
#include "file/contents.h"

#include "file/container/index.h"

#include <inttypes.h>

static void add_time(struct ptk_contents *c, uint64_t time)
{
	if (time == PTK_NO_TIME || time == PTK_END_OF_TIME)
		return;
	if (c->time_first == PTK_NO_TIME || time < c->time_first)
		c->time_first = time;
	c->time_last = PTK_MAX(c->time_last, time);
}

static void add_id(struct ptk_some_ids *ids, int32_t id)
{
	for (size_t i = 0; i < ids->count; i++)
		if (ids->at[i] == id)
			return;
	if (id >= 0 && ids->count < PTK_COUNT(ids->at))
		ids->at[ids->count++] = id;
	else
		ids->more |= id >= 0;
}

static void add_thread(struct ptk_contents *c, int32_t pid, int32_t tid)
{
	add_id(&c->pids, pid);
	add_id(&c->tids, tid);
}

void ptk_contents_take(struct ptk_contents *c, const struct ptk_events *events,
		       const struct ptk_chunk *chunk)
{
	struct ptk_cursor in = ptk_chunk_cursor(chunk);
	struct ptk_record rec;
	struct ptk_error ignored;
	int rc;

	if (ptk_chunk_is_bulk(chunk) || chunk->type == PTK_CHUNK_COUNTERS) {
		add_time(c, chunk->time_first);
		add_time(c, chunk->time_last);
		add_thread(c, chunk->pid, chunk->tid);
	}
	if (chunk->type != PTK_CHUNK_SIDEBAND || !chunk->data)
		return;
	while ((rc = ptk_record_next(events, &in, &rec, &ignored))) {
		if (rc > 0 && rec.type == PERF_RECORD_COMM)
			add_thread(c, rec.comm.pid, rec.comm.tid);
		else if (rc > 0 && rec.type == PERF_RECORD_FORK)
			add_thread(c, rec.task.pid, rec.task.tid);
		else if (rc > 0 && rec.type == PERF_RECORD_AUX)
			add_time(c, rec.time);
	}
}

static void put_ids(struct ptk_buf *text, const char *noun,
		    const struct ptk_some_ids *ids)
{
	ptk_buf_printf(text, "; %s%s%s", ids->count ? "" : "no ", noun,
		       ids->count == 1 ? "" : "s");
	for (size_t i = 0; i < ids->count; i++)
		ptk_buf_printf(text, "%c%d", i ? ',' : ' ', ids->at[i]);
	if (ids->more)
		ptk_buf_text(text, " and more, which ptk-info lists");
}

void ptk_contents_warn(struct ptk_contents *c, const struct ptk_source *src,
		       const char *name, const char *what, ptk_warn_fn *warn)
{
	const struct ptk_index *index = ptk_source_index(src);
	struct ptk_buf text = { 0 };

	for (size_t i = 0; index && i < index->entries.count; i++) {
		add_time(c, index->entries.at[i].time_first);
		add_time(c, index->entries.at[i].time_last);
	}
	if (c->time_first == PTK_NO_TIME)
		ptk_buf_text(&text, "no times");
	else
		ptk_buf_printf(
			&text,
			"the times %" PRIu64 ".%09" PRIu64 " to %" PRIu64
			".%09" PRIu64,
			c->time_first / PTK_SECOND, c->time_first % PTK_SECOND,
			c->time_last / PTK_SECOND, c->time_last % PTK_SECOND);
	put_ids(&text, "pid", &c->pids);
	put_ids(&text, "tid", &c->tids);
	warn("%s: %s is in that selection. The recording holds %s", name, what,
	     ptk_buf_cstr(&text));
	ptk_buf_free(&text);
}
