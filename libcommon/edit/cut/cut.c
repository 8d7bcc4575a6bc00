/* cut.c - make a smaller container of another.
 *
 * There are up to three passes: one that lists the modules and mappings; a
 * decode, which finds what --minimal must keep; and the copy.
 */
#include "edit/cut/cut.h"

#include "base/file.h"
#include "edit/cut/redact-pt.h"
#include "edit/cut/redact.h"
#include "edit/cut/select.h"
#include "edit/cut/trim.h"
#include "edit/cut/usage.h"
#include "file/contents.h"
#include "x86/pebs/record.h"
#include "x86/pt/setup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define DAMAGES_SHOWN 10

struct cut {
	const struct ptk_cut_options *opt;
	struct ptk_source *src;
	const char *name; /* of the input, though src may be a copy */
	struct ptk_writer *writer;
	struct ptk_trimmer *trimmer; /* or NULL */
	struct ptk_redactor *redactor; /* or NULL */
	struct ptk_pt_redactor pt;

	struct ptk_info info;
	struct ptk_events *events;
	size_t events_seen;
	bool has_samples; /* perhaps inside PT */
	bool has_stacks;
	bool has_group_reads; /* each sample then needs the one before it */
	bool narrowed;
	struct ptk_buf payload;
	struct ptk_contents contents;
	uint64_t damages, bulk_kept;
};

static void note_event(struct cut *cut, const struct ptk_chunk *chunk)
{
	const struct ptk_event *event;
	struct ptk_error ignored;

	if (ptk_events_add(cut->events, chunk, &ignored) < 0)
		return;
	while ((event = ptk_events_at(cut->events, cut->events_seen))) {
		cut->events_seen++;
		cut->has_samples |= event->attr.precise_ip;
		cut->has_stacks |=
			event->attr.sample_type & PERF_SAMPLE_STACK_USER;
		cut->has_group_reads |=
			event->attr.sample_type & PERF_SAMPLE_READ;
	}
}

static bool is_of_module(const struct ptk_chunk *chunk)
{
	return chunk->type == PTK_CHUNK_MODULE ||
	       chunk->type == PTK_CHUNK_MODULE_DATA;
}

static void study_facts(struct cut *cut)
{
	const char *backend = ptk_info_text(&cut->info, "backend");
	struct ptk_setup setup = { 0 };

	ptk_setup_read(&setup, &cut->info);
	cut->pt.skd007 = setup.errata.skd007;
	ptk_setup_clear(&setup);
	cut->has_samples |= backend && strcmp(backend, "raw-pt") == 0;
}

/* The trimmer and the redactor go on reading modules from src. */
static int list_modules(struct cut *cut, struct ptk_source *src,
			struct ptk_error *err)
{
	struct ptk_chunk chunk;
	int rc;

	while ((rc = ptk_source_next(src, &chunk, err)) > 0) {
		if (chunk.type == PTK_CHUNK_EVENT)
			note_event(cut, &chunk);
		if (chunk.type == PTK_CHUNK_INFO)
			ptk_info_add(&cut->info, &chunk);
		cut->has_samples |=
			ptk_chunk_is_bulk(&chunk) && chunk.type != PTK_CHUNK_PT;
		if (is_of_module(&chunk) &&
		    ptk_trimmer_take(cut->trimmer, src, &chunk, err) < 0)
			return -1;
		if (cut->redactor &&
		    ptk_redactor_study(cut->redactor, src, &chunk, err) < 0)
			return -1;
	}
	study_facts(cut);
	if (cut->redactor)
		ptk_redactor_ready(cut->redactor);
	return rc;
}

/* Writes chunk with cut->payload in it, unless that is empty. */
static int put_payload(struct cut *cut, struct ptk_chunk chunk,
		       struct ptk_error *err)
{
	chunk.data = (const uint8_t *)cut->payload.data;
	chunk.size = cut->payload.len;
	cut->payload.len = 0;
	cut->bulk_kept += chunk.size && ptk_chunk_is_bulk(&chunk);
	return chunk.size ? ptk_writer_put(cut->writer, &chunk, err) : 0;
}

static int put_as_it_is(struct cut *cut, const struct ptk_chunk *chunk,
			struct ptk_error *err)
{
	/* The PT just outside the span is kept too, but shows nothing. */
	cut->bulk_kept += ptk_chunk_is_bulk(chunk) &&
			  chunk->time_first < cut->opt->span.end &&
			  (chunk->time_last == PTK_NO_TIME ||
			   chunk->time_last >= cut->opt->span.begin);
	return ptk_writer_put(cut->writer, chunk, err);
}

static int copy_damage(struct cut *cut, const struct ptk_chunk *chunk,
		       struct ptk_error *err)
{
	char *text = ptk_memdup(chunk->data, chunk->size);

	if (cut->damages++ < DAMAGES_SHOWN)
		cut->opt->search.warn("%s: %s", cut->name, text);
	cut->payload.len = 0;
	ptk_buf_text(&cut->payload,
		     cut->redactor ? ptk_redact_text(cut->redactor, text) :
				     text);
	free(text);
	return put_payload(cut, *chunk, err);
}

/* What cannot be understood cannot be redacted, so it is left out. */
static int put_malformed(struct cut *cut, const struct ptk_chunk *chunk,
			 struct ptk_error *err)
{
	char *text = ptk_format("malformed data in a %s chunk was left out",
				ptk_chunk_type_name(chunk->type));
	struct ptk_chunk damage =
		ptk_chunk_of(PTK_CHUNK_DAMAGE, text, strlen(text));
	int rc;

	if (chunk->type == PTK_CHUNK_SIDEBAND)
		damage.flags = PTK_CHUNK_LOST_SIDEBAND;
	rc = copy_damage(cut, &damage, err);
	free(text);
	return rc;
}

static int copy_info(struct cut *cut, const struct ptk_chunk *chunk,
		     struct ptk_error *err)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);

	while (c.left) {
		const char *key = ptk_cursor_text(&c);
		const char *value = ptk_cursor_text(&c);

		if (c.overrun)
			return put_malformed(cut, chunk, err);
		if (ptk_select_join_fact(cut->opt, key, value, &cut->payload))
			continue;
		if (cut->redactor)
			ptk_redact_fact(cut->redactor, key, value,
					&cut->payload);
		else
			ptk_info_put(&cut->payload, key, "%s", value);
	}
	return put_payload(cut, *chunk, err);
}

static int copy_event(struct cut *cut, const struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	note_event(cut, chunk);
	if (!cut->redactor)
		return put_as_it_is(cut, chunk, err);
	if (!ptk_redact_event(cut->redactor, chunk, &cut->payload))
		return put_malformed(cut, chunk, err);
	return put_payload(cut, *chunk, err);
}

static int copy_module(struct cut *cut, const struct ptk_chunk *chunk,
		       struct ptk_error *err)
{
	struct ptk_module_desc desc;

	if (!cut->trimmer)
		return put_as_it_is(cut, chunk, err);
	if (chunk->type == PTK_CHUNK_MODULE_DATA)
		return 0;
	if (!ptk_module_desc_get(chunk, &desc))
		return put_malformed(cut, chunk, err);
	if (cut->redactor)
		desc.path = ptk_redact_path(cut->redactor, desc.path);
	return ptk_trimmer_write(cut->trimmer, chunk, desc.path,
				 cut->has_stacks && !cut->redactor, cut->writer,
				 err);
}

static bool keeps_record(const struct cut *cut, const struct ptk_record *rec)
{
	if (rec->type == PERF_RECORD_MMAP2 && rec->mmap.kernel && cut->trimmer)
		return !ptk_trimmer_is_unused(cut->trimmer, rec->mmap.path);
	if (rec->type != PERF_RECORD_SAMPLE)
		return ptk_select_sideband(cut->opt, rec);
	if (rec->event && rec->event->attr.sample_type & PERF_SAMPLE_READ)
		return rec->time < cut->opt->span.end;
	return ptk_select_time(cut->opt, rec->time) &&
	       ptk_select_thread(cut->opt, rec->tid);
}

static int copy_records(struct cut *cut, const struct ptk_chunk *chunk,
			struct ptk_error *err)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_record rec;
	bool whole = true;
	int rc;

	while ((rc = ptk_record_next(cut->events, &c, &rec, err))) {
		if (rc < 0)
			whole = false;
		else if (!keeps_record(cut, &rec))
			continue;
		else if (cut->redactor)
			whole &= ptk_redact_record(cut->redactor, &rec,
						   &cut->payload);
		else
			ptk_buf_add(&cut->payload, rec.raw, rec.size);
		/* Unwound chains may be longer than the stacks were. */
		if (cut->payload.len > PTK_CHUNK_MAX / 2 &&
		    put_payload(cut, *chunk, err) < 0)
			return -1;
	}
	if (put_payload(cut, *chunk, err) < 0)
		return -1;
	return whole ? 0 : put_malformed(cut, chunk, err);
}

static int copy_trace(struct cut *cut, struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	if (!cut->redactor)
		return put_as_it_is(cut, chunk, err);
	if (chunk->type == PTK_CHUNK_PT) {
		ptk_pt_redact(&cut->pt, chunk);
		return put_as_it_is(cut, chunk, err);
	}
	if (!ptk_pebs_redact(chunk, &cut->payload))
		return put_malformed(cut, chunk, err);
	return put_payload(cut, *chunk, err);
}

static int copy_readings(struct cut *cut, const struct ptk_chunk *chunk,
			 struct ptk_error *err)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_reading r;

	while (c.left && ptk_reading_get(&c, &r)) {
		if (!ptk_select_time(cut->opt, r.time) ||
		    !ptk_select_thread(cut->opt, r.tid))
			continue;
		if (cut->redactor)
			r.why = ptk_redact_text(cut->redactor, r.why);
		ptk_reading_put(&cut->payload, &r);
		cut->bulk_kept++;
	}
	if (put_payload(cut, *chunk, err) < 0)
		return -1;
	return c.overrun ? put_malformed(cut, chunk, err) : 0;
}

static int copy_notice(struct cut *cut, const struct ptk_chunk *chunk,
		       struct ptk_error *err)
{
	struct ptk_notice n;

	if (!ptk_notice_get(chunk, &n))
		return put_malformed(cut, chunk, err);
	if (!ptk_select_time(cut->opt, chunk->time_first) &&
	    !(chunk->flags & PTK_CHUNK_LOST_SIDEBAND))
		return 0;
	if (cut->redactor)
		n.text = ptk_redact_text(cut->redactor, n.text);
	ptk_notice_put(&cut->payload, &n);
	return put_payload(cut, *chunk, err);
}

static int copy_chunk(struct cut *cut, struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	bool wanted = (chunk->type != PTK_CHUNK_PT &&
		       chunk->type != PTK_CHUNK_PEBS) ||
		      ptk_select_thread(cut->opt, chunk->tid);

	if (wanted && ptk_source_load(cut->src, chunk, err) < 0)
		return -1;
	if (!cut->bulk_kept)
		ptk_contents_take(&cut->contents, cut->events, chunk);
	if (!wanted)
		return 0;
	cut->payload.len = 0;
	switch (chunk->type) {
	case PTK_CHUNK_INFO:
		return copy_info(cut, chunk, err);
	case PTK_CHUNK_EVENT:
		return copy_event(cut, chunk, err);
	case PTK_CHUNK_MODULE:
	case PTK_CHUNK_MODULE_DATA:
		return copy_module(cut, chunk, err);
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		return copy_records(cut, chunk, err);
	case PTK_CHUNK_PT:
	case PTK_CHUNK_PEBS:
		return copy_trace(cut, chunk, err);
	case PTK_CHUNK_COUNTERS:
		return copy_readings(cut, chunk, err);
	case PTK_CHUNK_MARK:
	case PTK_CHUNK_LOSS:
		return copy_notice(cut, chunk, err);
	case PTK_CHUNK_DAMAGE:
		return copy_damage(cut, chunk, err);
	default:
		return put_as_it_is(cut, chunk, err);
	}
}

/* Lets the source skip the chunks outside the span. Call it once the events are
 * known, which is before the first sideband chunk. */
static void narrow(struct cut *cut)
{
	struct ptk_span span = cut->opt->span;

	cut->narrowed = true;
	if (cut->has_group_reads)
		span.begin = 0;
	if (ptk_select_has_span(cut->opt))
		ptk_source_narrow(cut->src, span);
}

static int copy_all(struct cut *cut, struct ptk_error *err)
{
	struct ptk_chunk chunk;
	uint64_t done, total;
	int rc;

	ptk_select_put_facts(cut->opt, &cut->payload);
	if (cut->opt->minimal)
		ptk_info_put(&cut->payload, "cut", "minimal");
	if (cut->opt->redact)
		ptk_info_put(&cut->payload, "cut", "redacted");
	if (put_payload(cut, ptk_chunk_of(PTK_CHUNK_INFO, NULL, 0), err) < 0)
		return -1;
	while ((rc = ptk_source_next(cut->src, &chunk, err)) > 0) {
		if (!cut->narrowed && (chunk.type == PTK_CHUNK_SIDEBAND ||
				       ptk_chunk_is_bulk(&chunk)))
			narrow(cut);
		if (copy_chunk(cut, &chunk, err) < 0)
			return -1;
		ptk_source_extent(cut->src, &done, &total);
		if (cut->opt->progress)
			cut->opt->progress(done, total);
	}
	return rc;
}

static int report(struct cut *cut)
{
	ptk_warn_fn *warn = cut->opt->search.warn;

	if (!cut->bulk_kept &&
	    (ptk_select_has_span(cut->opt) || cut->opt->tids.ids.count))
		ptk_contents_warn(&cut->contents, cut->src, cut->name,
				  "no trace, sample or reading", warn);
	if (cut->redactor && !ptk_redactor_report(cut->redactor, warn))
		cut->damages++;
	return cut->damages ? PTK_DAMAGED : PTK_OK;
}

static int run(struct ptk_source *src, const char *name,
	       const struct ptk_cut_options *opt, struct ptk_writer *w,
	       struct ptk_error *err)
{
	struct cut cut = { .opt = opt, .src = src, .name = name, .writer = w };
	struct ptk_source *again = NULL;
	int rc = -1;

	cut.events = ptk_events_new();
	if (opt->redact)
		cut.redactor = ptk_redactor_new(&opt->search);

	if (opt->minimal || opt->redact) {
		cut.trimmer = ptk_trimmer_new(opt);
		again = ptk_source_reopen(src, err);
		if (!again || list_modules(&cut, again, err) < 0)
			goto done;
		if (opt->minimal && ptk_usage_find(src, opt, !cut.has_samples,
						   cut.trimmer, err) < 0)
			goto done;
	}
	if (copy_all(&cut, err) == 0)
		rc = report(&cut);
done:
	ptk_trimmer_free(cut.trimmer);
	ptk_redactor_free(cut.redactor);
	ptk_pt_redactor_clear(&cut.pt);
	ptk_source_close(again);
	ptk_info_clear(&cut.info);
	ptk_events_free(cut.events);
	ptk_buf_free(&cut.payload);
	return rc;
}

static int copy_plainly(struct ptk_source *src, struct ptk_writer *w,
			struct ptk_error *err)
{
	struct ptk_chunk chunk;
	int rc;

	while ((rc = ptk_source_next(src, &chunk, err)) > 0)
		if (ptk_source_load(src, &chunk, err) < 0 ||
		    ptk_writer_put(w, &chunk, err) < 0)
			return -1;
	return rc < 0 ? -1 : ptk_writer_finish(w, err);
}

/* Saves a pipe to a file that has no name by the time that it holds data. */
static struct ptk_source *spool(struct ptk_source *src, struct ptk_error *err)
{
	char *dir = ptk_file_cache_dir(err);
	char *path = dir ? ptk_format("%s/cut-XXXXXX", dir) : NULL;
	int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
	struct ptk_source *first = NULL, *saved = NULL;
	struct ptk_writer *w = NULL;

	if (fd >= 0) {
		w = ptk_writer_open(fd, path, 0, err);
		first = w ? ptk_source_open(path, err) : NULL;
		unlink(path);
	} else if (path) {
		ptk_error_sys(err, "%s: cannot write there", dir);
	}
	if (first && copy_plainly(src, w, err) == 0)
		saved = ptk_source_reopen(first, err);
	ptk_source_close(first);
	ptk_writer_close(w);
	free(path);
	free(dir);
	return saved;
}

int ptk_cut(struct ptk_source *src, const struct ptk_cut_options *opt,
	    struct ptk_writer *w, struct ptk_error *err)
{
	struct ptk_source *saved;
	int rc;

	if (ptk_source_can_seek(src) ||
	    !(opt->minimal || opt->redact || ptk_select_has_span(opt)))
		return run(src, ptk_source_name(src), opt, w, err);
	saved = spool(src, err);
	rc = saved ? run(saved, ptk_source_name(src), opt, w, err) : -1;
	ptk_source_close(saved);
	return rc;
}
