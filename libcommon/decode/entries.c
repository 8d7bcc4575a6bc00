/* entries.c - the lines for everything but control flow. */
#include "decode/entries.h"

#include "decode/edges.h"
#include "decode/pebs.h"
#include "decode/samples.h"
#include "decode/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct ptk_entries {
	struct ptk_session *s;
	struct ptk_samples *samples;
	struct ptk_table filters; /* the "#only" lines so far */
};

struct ptk_entries *ptk_entries_new(struct ptk_session *s)
{
	struct ptk_entries *e = PTK_NEW(struct ptk_entries);

	e->s = s;
	e->samples =
		ptk_samples_new(s->machine, s->events, &s->info, s->opt->warn);
	return e;
}

void ptk_entries_free(struct ptk_entries *e)
{
	if (!e)
		return;
	ptk_samples_free(e->samples);
	ptk_table_clear(&e->filters);
	free(e);
}

static bool split_record(struct ptk_entries *e, struct ptk_cursor *rest,
			 const uint8_t **start, uint64_t *time)
{
	struct ptk_record rec;
	struct ptk_error err;
	int rc;

	while ((rc = ptk_record_next(e->s->events, rest, &rec, &err)) < 0)
		ptk_session_damage(e->s, "corrupt", err.text);
	if (rc) {
		*start = rec.raw;
		*time = rec.time;
	}
	return rc;
}

static bool split_pebs(struct ptk_session *s, struct ptk_payload *payload,
		       struct ptk_cursor *rest, const uint8_t **start,
		       uint64_t *time)
{
	struct ptk_pebs_record rec;
	struct ptk_error err;
	int rc = 0;

	if (!payload->pebs) {
		payload->pebs = PTK_NEW(struct ptk_pebs_reader);
		rc = ptk_pebs_open(payload->pebs, &payload->chunk, &err);
	}
	*start = payload->pebs->records.at;
	if (rc == 0)
		rc = ptk_pebs_next(payload->pebs, &rec, &err);
	if (rc < 0)
		ptk_session_damage(s, "corrupt", err.text);
	if (rc > 0) {
		*rest = payload->pebs->records;
		*time = ptk_session_pebs_time(s, &rec);
	}
	return rc > 0;
}

bool ptk_entries_split(struct ptk_entries *e, struct ptk_payload *payload,
		       struct ptk_cursor *rest, const uint8_t **start,
		       uint64_t *time)
{
	const struct ptk_chunk *chunk = &payload->chunk;
	struct ptk_reading reading;
	struct ptk_notice notice;

	*start = rest->at;
	if (!rest->left)
		return false;
	switch (chunk->type) {
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		return split_record(e, rest, start, time);
	case PTK_CHUNK_PEBS:
		return split_pebs(e->s, payload, rest, start, time);
	case PTK_CHUNK_COUNTERS:
		if (!ptk_reading_get(rest, &reading))
			break;
		*time = reading.time;
		return true;
	default:
		if (!ptk_notice_get(chunk, &notice))
			break;
		*time = chunk->time_first;
		return ptk_cursor_take(rest, rest->left);
	}
	ptk_session_damage(e->s, "corrupt", "a chunk's payload is malformed");
	return false;
}

/* Writes the "#only" line of a filter that lies in this mapping. */
static void announce_filter(struct ptk_entries *e, const struct ptk_filter *f,
			    const struct ptk_mmap *map)
{
	struct ptk_session *s = e->s;
	struct ptk_buf line = { 0 };
	struct ptk_module *module;
	uint64_t shift = 0;
	bool added;

	if (*f->path ? strcmp(f->path, map->path) != 0 :
		       f->start - map->start >= map->size)
		return;
	module = ptk_modules_for_mapping(s->modules, map);
	if (!*f->path)
		shift = ptk_module_place_offset(module, map) - map->start;
	ptk_buf_text(&line, "#only\t");
	ptk_buf_str(&line, ptk_module_name(module));
	ptk_buf_printf(&line, "\t0x%" PRIx64 "\t0x%" PRIx64 "\n",
		       f->start + shift, f->end + shift);
	ptk_table_put(&e->filters, line.data, line.len, 1, &added);
	if (added) {
		ptk_module_announce(module, s->edges ?
						    ptk_edges_notes(s->edges) :
						    &s->out->buf);
		ptk_buf_add(&s->out->buf, line.data, line.len);
	}
	ptk_buf_free(&line);
}

void ptk_entries_apply(struct ptk_entries *e, struct ptk_cursor entry,
		       bool trusted)
{
	const struct ptk_setup *setup = &e->s->setup;
	struct ptk_record rec;
	struct ptk_error err;

	if (ptk_record_next(e->s->events, &entry, &rec, &err) <= 0 ||
	    (rec.type == PERF_RECORD_MMAP2 && !trusted))
		return;
	ptk_machine_apply(e->s->machine, &rec);
	ptk_pebs_setup_apply(&e->s->pebs_in_pt, &rec);
	if (rec.type != PERF_RECORD_MMAP2 || !rec.mmap.executable)
		return;
	for (size_t i = 0; i < setup->filters.count; i++)
		if (!setup->filters.at[i].stop)
			announce_filter(e, &setup->filters.at[i], &rec.mmap);
}

/* Columns 1 to 10 of a record with no addresses. */
static struct ptk_buf *begin_line(struct ptk_session *s, const char *kind,
				  const struct ptk_stamp *stamp,
				  const char *what)
{
	ptk_put_head(&s->out->buf, kind, stamp);
	ptk_put_field(&s->out->buf, what);
	ptk_put_unknown(&s->out->buf, 4);
	return &s->out->buf;
}

static void write_task(struct ptk_session *s, const struct ptk_record *rec)
{
	bool named = rec->type == PERF_RECORD_COMM,
	     forked = rec->type == PERF_RECORD_FORK;
	struct ptk_stamp stamp = { rec->time, rec->cpu,
				   named ? rec->comm.pid : rec->task.pid,
				   named ? rec->comm.tid : rec->task.tid };
	const char *comm =
		named ? rec->comm.name :
			ptk_machine_comm(s->machine, stamp.tid, rec->time);
	struct ptk_buf *line;

	/* perf makes up a FORK for each task that was running already. */
	if (!s->view || (forked && rec->misc & PERF_RECORD_MISC_FORK_EXEC))
		return;
	if (s->view->task)
		s->view->task(s->view, rec);
	if (!ptk_selection_has(&s->selection, &stamp))
		return;
	line = begin_line(s, "task", &stamp,
			  named	 ? (rec->comm.exec ? "exec" : "name") :
			  forked ? "fork" :
				   "exit");
	if (comm)
		ptk_put_tag(line, "comm", comm);
	if (forked && rec->task.parent_tid >= 0)
		ptk_put_tag_dec(line, "parent", (uint64_t)rec->task.parent_tid);
	ptk_buf_char(line, '\n');
}

static void write_loss(struct ptk_session *s, const struct ptk_record *rec)
{
	char detail[96];
	struct ptk_flow_gap gap = { .stamp = { rec->time, rec->cpu, -1, -1 },
				    .what = "lost",
				    .detail = detail };

	if (rec->type == PERF_RECORD_AUX) {
		if (!(rec->aux.flags &
		      (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)))
			return;
		snprintf(detail, sizeof(detail), "%s",
			 rec->aux.flags & PERF_AUX_FLAG_TRUNCATED ?
				 "the trace buffer was full; a larger one "
				 "helps" :
				 "the trace has holes where a guest ran");
	} else {
		if (!rec->lost)
			return;
		snprintf(detail, sizeof(detail),
			 "the kernel dropped %" PRIu64 " %s%s", rec->lost,
			 rec->type == PERF_RECORD_LOST ? "record" : "sample",
			 rec->lost == 1 ? "" : "s");
	}
	ptk_session_gap(s, &gap);
}

static void write_record(struct ptk_entries *e, struct ptk_cursor entry)
{
	struct ptk_session *s = e->s;
	struct ptk_record rec;
	struct ptk_error err;

	if (ptk_record_next(s->events, &entry, &rec, &err) <= 0)
		return;
	switch (rec.type) {
	case PERF_RECORD_SAMPLE:
		if (!ptk_selection_has(&s->selection,
				       &(struct ptk_stamp){ rec.time, rec.cpu,
							    rec.pid, rec.tid }))
			ptk_samples_skip(e->samples, &rec);
		else if (ptk_samples_put(e->samples, &rec, &s->out->buf, &err) <
			 0)
			ptk_session_damage(s, "corrupt", err.text);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		write_task(s, &rec);
		break;
	case PERF_RECORD_AUX:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		write_loss(s, &rec);
		break;
	default:
		break;
	}
}

static void write_reading(struct ptk_session *s, struct ptk_cursor entry)
{
	struct ptk_reading r;
	struct ptk_stamp stamp;
	struct ptk_buf *line;

	if (!ptk_reading_get(&entry, &r))
		return;
	stamp = (struct ptk_stamp){ r.time, r.cpu, r.pid, r.tid };
	if (!ptk_selection_has(&s->selection, &stamp))
		return;
	line = begin_line(s, "counter", &stamp, r.event);
	if (*r.why) {
		ptk_put_tag(line, "value", "-");
		ptk_put_tag(line, "why", r.why);
	} else {
		ptk_put_tag_dec(line, "value", r.value);
		ptk_put_tag_dec(line, "enabled", r.enabled);
		ptk_put_tag_dec(line, "running", r.running);
	}
	ptk_buf_char(line, '\n');
}

static void write_notice(struct ptk_session *s, const struct ptk_chunk *chunk)
{
	struct ptk_stamp stamp = { chunk->time_first, chunk->cpu, chunk->pid,
				   chunk->tid };
	struct ptk_notice n;

	if (!ptk_notice_get(chunk, &n))
		return;
	if (chunk->type == PTK_CHUNK_LOSS) {
		ptk_session_gap(
			s, &(struct ptk_flow_gap){ .stamp = stamp,
						   .what = n.what,
						   .detail = (char *)n.text });
	} else if (s->view && ptk_selection_has_notice(&s->selection, &stamp)) {
		ptk_put_tag(begin_line(s, "mark", &stamp, n.what), "text",
			    n.text);
		ptk_buf_char(&s->out->buf, '\n');
	}
}

static void write_pebs(struct ptk_session *s, struct ptk_pebs_reader *reader,
		       struct ptk_cursor entry)
{
	struct ptk_pebs_record rec;
	struct ptk_error err;

	reader->records = entry;
	if (ptk_pebs_next(reader, &rec, &err) > 0)
		ptk_session_pebs(s, &reader->setup, &rec);
}

void ptk_entries_write(struct ptk_entries *e, const struct ptk_payload *payload,
		       struct ptk_cursor entry)
{
	const struct ptk_chunk *chunk = &payload->chunk;

	switch (chunk->type) {
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		if (!(chunk->flags & PTK_CHUNK_RESTATED))
			write_record(e, entry);
		break;
	case PTK_CHUNK_PEBS:
		write_pebs(e->s, payload->pebs, entry);
		break;
	case PTK_CHUNK_COUNTERS:
		write_reading(e->s, entry);
		break;
	case PTK_CHUNK_DAMAGE:
		ptk_session_damage(e->s,
				   chunk->flags & PTK_CHUNK_TRUNCATED ?
					   "truncated" :
					   "corrupt",
				   (const char *)chunk->data);
		break;
	default:
		write_notice(e->s, chunk);
		break;
	}
	ptk_out_tick(e->s->out);
}
