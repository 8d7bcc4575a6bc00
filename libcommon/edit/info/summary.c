/* summary.c - what a recording holds, gathered in one pass. */
#include "edit/info/summary.h"

#include <stdio.h>
#include <stdlib.h>

#define TEXT_MAX 1024

/* NULL once the table is full. */
static void *row(struct ptk_summary *s, struct ptk_table *table,
		 const void *key, size_t len, size_t size)
{
	void *value = ptk_table_get(table, key, len);

	if (value)
		return value;
	if (table->values.count < PTK_SUMMARY_ROWS_MAX &&
	    table->arena.total < PTK_CHUNK_MAX)
		return ptk_table_put(table, key, len, size, NULL);
	s->unlisted++;
	return NULL;
}

static void tally(struct ptk_summary *s, struct ptk_table *table, uint64_t key,
		  uint64_t more)
{
	uint64_t *sum = row(s, table, &key, sizeof(key), sizeof(*sum));

	if (sum)
		*sum += more;
}

static void note_time(struct ptk_summary *s, uint64_t time)
{
	if (time == PTK_NO_TIME || time == PTK_END_OF_TIME)
		return;
	if (s->time_first == PTK_NO_TIME || time < s->time_first)
		s->time_first = time;
	s->time_last = PTK_MAX(s->time_last, time);
}

static void notice(struct ptk_summary *s, struct ptk_table *table,
		   struct ptk_notice n, uint64_t time, uint64_t count)
{
	struct ptk_notice_summary *sum;
	char key[2 * TEXT_MAX + 2];
	int what = snprintf(key, sizeof(key), "%.*s", TEXT_MAX, n.what) + 1;
	int text = snprintf(key + what, TEXT_MAX + 1, "%.*s", TEXT_MAX, n.text);

	sum = row(s, table, key, (size_t)what + (size_t)text, sizeof(*sum));
	if (!sum)
		return;
	if (!sum->what) {
		sum->what = ptk_table_key(sum, NULL);
		sum->text = sum->what + what;
		sum->time = time;
	}
	sum->count += count;
}

static void note_loss(struct ptk_summary *s, const char *text, uint64_t time,
		      uint64_t count)
{
	notice(s, &s->losses, (struct ptk_notice){ "lost", text }, time, count);
}

static void note_damage(struct ptk_summary *s, const char *text)
{
	s->damaged = true;
	notice(s, &s->damages, (struct ptk_notice){ "corrupt", text }, 0, 1);
}

static void take_damage(struct ptk_summary *s, const struct ptk_chunk *chunk)
{
	bool truncated = chunk->flags & PTK_CHUNK_TRUNCATED;
	char text[TEXT_MAX];

	snprintf(text, sizeof(text), "%s%.*s",
		 chunk->flags & PTK_CHUNK_RESTATED ? "in the original, " : "",
		 (int)chunk->size, (const char *)chunk->data);
	notice(s, &s->damages,
	       (struct ptk_notice){ truncated ? "truncated" : "corrupt", text },
	       chunk->time_first, 1);
	if (chunk->flags & PTK_CHUNK_RESTATED)
		s->was_damaged = true;
	else if (truncated)
		s->truncated = true;
	else
		s->damaged = true;
}

static struct ptk_thread_summary *thread_of(struct ptk_summary *s, int32_t pid,
					    int32_t tid)
{
	int32_t key[2] = { pid, tid };
	struct ptk_thread_summary *t =
		tid < 0 ? NULL :
			  row(s, &s->threads, key, sizeof(key), sizeof(*t));

	if (t) {
		t->pid = pid;
		t->tid = tid;
	}
	return t;
}

static void name_thread(struct ptk_thread_summary *t, const char *name,
			uint64_t time)
{
	if (!t || time < t->named_at || name == t->name)
		return;
	snprintf(t->name, sizeof(t->name), "%s", name);
	t->named_at = time;
}

static void take_fork(struct ptk_summary *s, const struct ptk_record *rec)
{
	int32_t key[2] = { rec->task.parent_pid, rec->task.parent_tid };
	const struct ptk_thread_summary *parent =
		ptk_table_get(&s->threads, key, sizeof(key));

	name_thread(thread_of(s, rec->task.pid, rec->task.tid),
		    parent ? parent->name : "", rec->time);
}

static void take_mapping(struct ptk_summary *s, struct ptk_mmap map)
{
	if (!map.executable)
		return;
	map.path = ptk_arena_dup(&s->paths, map.path, strlen(map.path));
	ptk_mmap_mend(&map);
	*PTK_PUSH(s->mappings) = map;
}

/* A module may follow its mapping, up to the next watermark. */
static void resolve_mappings(struct ptk_summary *s)
{
	for (size_t i = 0; i < s->mappings.count; i++) {
		struct ptk_module *mod =
			ptk_modules_for_mapping(s->modules, &s->mappings.at[i]);

		ptk_map_put(&s->executed, (uintptr_t)mod, mod);
	}
	s->mappings.count = 0;
	ptk_arena_clear(&s->paths);
}

static void take_record(struct ptk_summary *s, const struct ptk_record *rec)
{
	struct ptk_thread_summary *t;

	switch (rec->type) {
	case PERF_RECORD_SAMPLE:
		note_time(s, rec->time);
		tally(s, &s->samples, (uintptr_t)rec->event, 1);
		t = thread_of(s, rec->pid, rec->tid);
		if (t)
			t->samples++;
		break;
	case PERF_RECORD_MMAP2:
		take_mapping(s, rec->mmap);
		break;
	case PERF_RECORD_COMM:
		name_thread(thread_of(s, rec->comm.pid, rec->comm.tid),
			    rec->comm.name, rec->time);
		break;
	case PERF_RECORD_FORK:
		take_fork(s, rec);
		break;
	case PERF_RECORD_LOST:
		note_loss(s, "records that did not fit the kernel's ring",
			  rec->time, rec->lost);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		note_loss(s, "samples that the kernel dropped", rec->time,
			  rec->lost);
		break;
	case PERF_RECORD_AUX:
		note_time(s, rec->time);
		if (rec->aux.flags & PERF_AUX_FLAG_TRUNCATED)
			note_loss(s, "times that a PT buffer was full",
				  rec->time, 1);
		break;
	default:
		break;
	}
}

static void take_records(struct ptk_summary *s, const struct ptk_chunk *chunk)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_record rec;
	struct ptk_error err;
	int rc;

	while ((rc = ptk_record_next(s->events, &c, &rec, &err))) {
		if (rc < 0)
			note_damage(s, err.text);
		else
			take_record(s, &rec);
	}
}

static bool take_readings(struct ptk_summary *s, const struct ptk_chunk *chunk)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_reading r;

	while (c.left && ptk_reading_get(&c, &r)) {
		struct ptk_counter_summary *sum =
			row(s, &s->counters, r.event,
			    strnlen(r.event, TEXT_MAX), sizeof(*sum));

		note_time(s, r.time);
		if (sum)
			sum->readings += !*r.why;
		if (sum && *r.why && !sum->why)
			sum->why = ptk_arena_dup(&s->counters.arena, r.why,
						 strnlen(r.why, TEXT_MAX));
	}
	return !c.overrun;
}

static bool take_notice(struct ptk_summary *s, const struct ptk_chunk *chunk)
{
	struct ptk_notice n;

	if (!ptk_notice_get(chunk, &n))
		return false;
	notice(s, chunk->type == PTK_CHUNK_MARK ? &s->marks : &s->losses, n,
	       chunk->time_first, 1);
	return true;
}

static void take_bulk(struct ptk_summary *s, const struct ptk_chunk *chunk)
{
	struct ptk_thread_summary *t = thread_of(s, chunk->pid, chunk->tid);

	note_time(s, chunk->time_first);
	note_time(s, chunk->time_last);
	if (t && chunk->type == PTK_CHUNK_PT)
		t->pt_bytes += chunk->size;
}

/* Returns false if the payload is malformed. */
static bool take(struct ptk_summary *s, const struct ptk_chunk *chunk)
{
	struct ptk_error err;

	switch (chunk->type) {
	case PTK_CHUNK_INFO:
		return ptk_info_add(&s->info, chunk);
	case PTK_CHUNK_EVENT:
		return ptk_events_add(s->events, chunk, &err) == 0;
	case PTK_CHUNK_MODULE_DATA:
		tally(s, &s->module_bytes, chunk->stream, chunk->size);
		return true;
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		take_records(s, chunk);
		return true;
	case PTK_CHUNK_PT:
	case PTK_CHUNK_PEBS:
		take_bulk(s, chunk);
		return true;
	case PTK_CHUNK_COUNTERS:
		return take_readings(s, chunk);
	case PTK_CHUNK_MARK:
	case PTK_CHUNK_LOSS:
		return take_notice(s, chunk);
	case PTK_CHUNK_WATERMARK:
		resolve_mappings(s);
		return true;
	case PTK_CHUNK_DAMAGE:
		take_damage(s, chunk);
		return true;
	default:
		return true;
	}
}

static int read_chunk(struct ptk_summary *s, struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	bool opaque = chunk->type == PTK_CHUNK_PT ||
		      chunk->type == PTK_CHUNK_PEBS ||
		      chunk->type == PTK_CHUNK_MODULE_DATA;
	struct ptk_size_summary *size;

	if ((s->verified || !opaque) && ptk_source_load(s->src, chunk, err) < 0)
		return -1;
	if ((chunk->type == PTK_CHUNK_MODULE ||
	     chunk->type == PTK_CHUNK_MODULE_DATA) &&
	    ptk_modules_take(s->modules, s->src, chunk, err) < 0)
		return -1;
	size = &s->sizes[chunk->type];
	size->chunks++;
	size->bytes += chunk->size;
	size->stored += ptk_source_stored(s->src);
	if (!take(s, chunk)) {
		struct ptk_error fault;

		ptk_error_set(&fault, "malformed or oversized %s chunk",
			      ptk_chunk_type_name(chunk->type));
		note_damage(s, fault.text);
	}
	return 0;
}

int ptk_summary_gather(struct ptk_summary *s, struct ptk_source *src,
		       const struct ptk_search *search, bool verify,
		       ptk_progress_fn *progress, struct ptk_error *err)
{
	struct ptk_chunk chunk;
	uint64_t done, total;
	int rc;

	s->src = src;
	s->verified = verify;
	s->events = ptk_events_new();
	s->modules = ptk_modules_new(search);
	if (verify)
		ptk_source_verify(src);
	while ((rc = ptk_source_next(src, &chunk, err)) > 0) {
		if (read_chunk(s, &chunk, err) < 0)
			return -1;
		ptk_source_extent(src, &done, &total);
		if (progress)
			progress(done, total);
	}
	resolve_mappings(s);
	return rc;
}

void ptk_summary_clear(struct ptk_summary *s)
{
	ptk_info_clear(&s->info);
	ptk_events_free(s->events);
	ptk_modules_free(s->modules);
	ptk_table_clear(&s->samples);
	ptk_table_clear(&s->threads);
	ptk_table_clear(&s->counters);
	ptk_table_clear(&s->module_bytes);
	ptk_map_clear(&s->executed, NULL);
	free(s->mappings.at);
	ptk_arena_clear(&s->paths);
	ptk_table_clear(&s->marks);
	ptk_table_clear(&s->losses);
	ptk_table_clear(&s->damages);
}
