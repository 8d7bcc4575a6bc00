/* export.c - chunks to the records of a perf.data.
 *
 * perf needs every event to keep its id in the same place, which ours need not
 * do, so each record is written anew for an event with PERF_SAMPLE_IDENTIFIER.
 */
#include "edit/export/export.h"

#include "chunk/pt-packet.h"
#include "edit/export/export-binaries.h"
#include "file/perfdata/auxinfo.h"
#include "file/perfdata/tracing.h"
#include "perf/sample.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_MADE_UP_ID 0x70746b0100000000
#define LAST_TYPE_PERF_KNOWS 21 /* AUX_OUTPUT_HW_ID, in perf 6.1 */
#define PT_CONFIG_TSC ((uint64_t)1 << 10)
/* Raw PT has no thread, and perf finds code only through one. */
#define STAND_IN_PID 1

/* One stream of PT. */
struct ring {
	struct ptk_perf_auxtrace head; /* offset is that of pending */
	/* perf cannot read a packet that spans two buffers, and a chunk may end
	 * in the middle of one, so bytes wait here for the next PSB. */
	struct ptk_buf pending;
	bool open;
};

struct exporter {
	struct ptk_source *src;
	const struct ptk_export_options *opt;
	struct ptk_perf_writer *writer;
	struct ptk_export_binaries binaries;
	struct ptk_info facts;
	struct ptk_events *events;
	struct ptk_perf_pt_info pt;
	struct ptk_map rings;
	uint32_t ring_count;
	bool uses_synthetic, has_tsc;
	uint64_t malformed, left_out[PTK_CHUNK_DAMAGE];
	int status;
};

/* The event as perf gets it. One without ids gets *id. */
static struct ptk_event for_perf(const struct exporter *x,
				 const struct ptk_event *event, uint64_t *id)
{
	struct ptk_event copy = *event;

	copy.attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
	copy.attr.sample_id_all = 1;
	if (copy.id_count)
		return copy;
	*id = FIRST_MADE_UP_ID + 1;
	for (size_t i = 0; ptk_events_at(x->events, i) != event; i++)
		++*id;
	copy.ids = id;
	copy.id_count = 1;
	return copy;
}

/* The records that perf made up have no id, and go to the first event. */
static const struct ptk_event *event_of(struct exporter *x,
					const struct ptk_record *rec)
{
	const struct ptk_event *event =
		rec->event ? rec->event : ptk_events_at(x->events, 0);

	if (!event)
		event = ptk_event_synthetic();
	x->uses_synthetic |= event == ptk_event_synthetic();
	return event;
}

static void note_switch(struct exporter *x, const struct ptk_record *rec)
{
	uint64_t *kind = &x->pt.words[PTK_PERF_PT_SWITCHES];

	if (ptk_le(rec->raw, 4) == PERF_RECORD_SWITCH_CPU_WIDE)
		*kind = PTK_PERF_CPU_SWITCHES;
	else if (*kind == PTK_PERF_NO_SWITCHES)
		*kind = PTK_PERF_TASK_SWITCHES;
}

/* Returns true if it changed the mapping. */
static bool adapt_mapping(struct exporter *x, struct ptk_record *rec)
{
	bool ownerless = !rec->mmap.kernel && rec->mmap.pid == -1;

	if (ownerless)
		rec->pid = rec->tid = rec->mmap.pid = rec->mmap.tid =
			STAND_IN_PID;
	return ptk_export_mapping(&x->binaries, &rec->mmap) || ownerless;
}

/* Returns false if the record is malformed. */
static bool put_record(struct exporter *x, struct ptk_record *rec)
{
	struct ptk_buf *out = ptk_perf_writer_records(x->writer);
	uint64_t id;
	struct ptk_event event = for_perf(x, event_of(x, rec), &id);
	struct ptk_sample sample;
	struct ptk_error err;

	if (rec->type > LAST_TYPE_PERF_KNOWS)
		return true;
	if (rec->type == PERF_RECORD_SAMPLE) {
		if (ptk_sample_parse(rec, &sample, &err) < 0)
			return false;
		sample.id = event.ids[0];
		return ptk_sample_put(out, &event.attr, &sample);
	}
	if (rec->type == PERF_RECORD_SWITCH)
		note_switch(x, rec);
	if (rec->type != PERF_RECORD_MMAP2 || !adapt_mapping(x, rec))
		return ptk_record_put_for(out, rec, &event);
	ptk_record_put(out, &(struct ptk_record){ .type = rec->type,
						  .event = &event,
						  .time = rec->time,
						  .cpu = rec->cpu,
						  .pid = rec->pid,
						  .tid = rec->tid,
						  .mmap = rec->mmap });
	return true;
}

static void put_records(struct exporter *x, const struct ptk_chunk *chunk)
{
	struct ptk_cursor in = { chunk->data, chunk->size, false };
	struct ptk_record rec;
	struct ptk_error err;
	int rc;

	while ((rc = ptk_record_next(x->events, &in, &rec, &err)))
		x->malformed += rc < 0 || !put_record(x, &rec);
}

static void write_pending(struct exporter *x, struct ring *ring, size_t size)
{
	if (!size)
		return;
	ring->head.size = size;
	ptk_perf_writer_trace(x->writer, &ring->head, ring->pending.data);
	ring->head.offset += size;
	ptk_buf_drop(&ring->pending, size);
}

/* Any TSC near the chunk will do; perf crashes on 0. */
static uint64_t reference_tsc(const struct exporter *x,
			      const struct ptk_chunk *chunk)
{
	uint64_t tsc = ptk_perf_pt_tsc(
		&x->pt, PTK_MAX(chunk->time_first, chunk->time_last));
	uint64_t known = 0;

	ptk_info_number(&x->facts, "tsc-reference", &known);
	return PTK_MAX(PTK_MAX(tsc, known), 1);
}

/* perf runs all the buffers of a ring together, so what follows a break goes
 * in a new ring. A CPU's full buffer is the exception: perf's own files have
 * those, and it pairs context switches with one ring for each CPU. */
static void begin_stretch(struct exporter *x, struct ring *ring,
			  const struct ptk_chunk *chunk, bool first)
{
	bool per_cpu = chunk->tid == -1 && chunk->cpu >= 0;

	write_pending(x, ring, ring->pending.len);
	if (first || !per_cpu || ptk_info_text(&x->facts, "pt-snapshot"))
		ring->head.index = x->ring_count++;
	ring->head.offset = chunk->position;
	ring->head.cpu = per_cpu ? chunk->cpu : -1;
	ring->head.tid =
		!per_cpu && chunk->tid == -1 ? STAND_IN_PID : chunk->tid;
	ring->open = true;
	x->pt.words[PTK_PERF_PT_PER_CPU] |= per_cpu;
}

/* How many bytes can be written: up to the last PSB, from an offset on. */
static size_t last_cut(const struct ptk_buf *pending, size_t from)
{
	size_t cut = pending->len > PTK_CHUNK_MAX ? pending->len : 0;

	for (size_t at = from;
	     (at = ptk_packet_find_psb(pending->data, pending->len, at,
				       false)) < pending->len;
	     at += PTK_PSB_SIZE)
		cut = at;
	return cut;
}

static bool starts_with_tsc(const struct ptk_chunk *chunk)
{
	size_t psb = ptk_packet_find_psb(chunk->data, chunk->size, 0, true);

	return psb < chunk->size &&
	       ptk_packet_psb_tsc(chunk->data + psb, chunk->size - psb, 0);
}

static void put_trace(struct exporter *x, const struct ptk_chunk *chunk)
{
	struct ring *ring = ptk_map_get(&x->rings, chunk->stream);
	bool first = !ring;
	size_t held;

	if (first) {
		ring = PTK_NEW(struct ring);
		ptk_map_put(&x->rings, chunk->stream, ring);
	}
	if (!ring->open ||
	    chunk->position != ring->head.offset + ring->pending.len)
		begin_stretch(x, ring, chunk, first);
	ring->head.reference = reference_tsc(x, chunk);
	x->has_tsc = x->has_tsc || starts_with_tsc(chunk);
	held = ring->pending.len;
	ptk_buf_add(&ring->pending, chunk->data, chunk->size);
	ring->open = !(chunk->flags & PTK_CHUNK_LAST);
	write_pending(x, ring,
		      ring->open ? last_cut(&ring->pending, held) :
				   ring->pending.len);
	if (!ring->pending.len)
		ptk_buf_free(&ring->pending);
}

static int put_chunk(struct exporter *x, const struct ptk_chunk *chunk,
		     struct ptk_error *err)
{
	switch (chunk->type) {
	case PTK_CHUNK_INFO:
		x->malformed += !ptk_info_add(&x->facts, chunk);
		ptk_perf_pt_info_set(&x->pt, &x->facts);
		break;
	case PTK_CHUNK_EVENT:
		x->malformed += ptk_events_add(x->events, chunk, err) < 0;
		break;
	case PTK_CHUNK_MODULE:
		return ptk_export_module(&x->binaries, chunk, x->writer, err);
	case PTK_CHUNK_MODULE_DATA:
		return ptk_export_module_data(&x->binaries, chunk, err);
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		put_records(x, chunk);
		break;
	case PTK_CHUNK_PT:
		put_trace(x, chunk);
		break;
	case PTK_CHUNK_DAMAGE:
		x->opt->warn("%s: %.*s", ptk_source_name(x->src),
			     (int)chunk->size, (const char *)chunk->data);
		x->status = PTK_DAMAGED;
		break;
	default:
		if (chunk->type < PTK_COUNT(x->left_out))
			x->left_out[chunk->type]++;
	}
	return ptk_perf_writer_tick(x->writer, err);
}

static int put_chunks(struct exporter *x, struct ptk_error *err)
{
	struct ptk_chunk chunk;
	uint64_t done, total;
	int rc;

	while ((rc = ptk_source_next(x->src, &chunk, err)) > 0) {
		if (chunk.type == PTK_CHUNK_MODULE_DATA && !x->opt->buildid_dir)
			continue;
		if (ptk_source_load(x->src, &chunk, err) < 0 ||
		    put_chunk(x, &chunk, err) < 0)
			return -1;
		ptk_source_extent(x->src, &done, &total);
		x->opt->progress(done, total);
	}
	for (size_t i = 0; i < x->rings.room; i++) {
		struct ring *ring = x->rings.slots[i].value;

		if (ring)
			write_pending(x, ring, ring->pending.len);
	}
	return rc;
}

/* For PT that no kernel recorded. Its type is one that no other event has. */
static struct ptk_event made_up_pt_event(const struct exporter *x)
{
	static const uint64_t id = FIRST_MADE_UP_ID;
	const char *backend = ptk_info_text(&x->facts, "backend");
	bool user = backend && !strcmp(backend, "software");
	struct ptk_event event = *ptk_event_synthetic();
	uint64_t config = 0;
	const struct ptk_event *other;

	ptk_info_number(&x->facts, "pt-config", &config);
	event.name = user ? "intel_pt//u" : "intel_pt//";
	event.ids = &id;
	event.attr.type = PERF_TYPE_MAX;
	event.attr.config =
		x->has_tsc ? config | PT_CONFIG_TSC : config & ~PT_CONFIG_TSC;
	event.attr.sample_type |= PERF_SAMPLE_IP;
	event.attr.exclude_kernel = event.attr.exclude_hv = user;
	if (!x->pt.words[PTK_PERF_PT_PER_CPU])
		event.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CPU;
	for (size_t i = 0; (other = ptk_events_at(x->events, i)); i++)
		event.attr.type =
			PTK_MAX(event.attr.type, other->attr.type + 1);
	return event;
}

static bool is_pt_event(const struct exporter *x, const struct ptk_event *event)
{
	uint64_t config;

	return event->attr.type >= PERF_TYPE_MAX &&
	       (!strncmp(event->name, "intel_pt", strlen("intel_pt")) ||
		(ptk_info_number(&x->facts, "pt-config", &config) &&
		 config == event->attr.config));
}

/* list has room for two more than the recording's. Returns the count. */
static size_t list_events(struct exporter *x, struct ptk_event *list,
			  uint64_t *ids)
{
	const struct ptk_event *synthetic = ptk_event_synthetic(), *event;
	uint64_t *pt_type = &x->pt.words[PTK_PERF_PT_PMU_TYPE];
	size_t count = 0;

	for (; (event = ptk_events_at(x->events, count)); count++) {
		list[count] = for_perf(x, event, &ids[count]);
		if (is_pt_event(x, event))
			*pt_type = event->attr.type;
	}
	if (x->ring_count && !*pt_type) {
		list[count] = made_up_pt_event(x);
		*pt_type = list[count++].attr.type;
	}
	if (!count ||
	    (x->uses_synthetic &&
	     ptk_events_by_id(x->events, *synthetic->ids) == synthetic))
		list[count++] = *synthetic;
	/* perf refuses switch records that no event asked for. */
	if (x->pt.words[PTK_PERF_PT_SWITCHES] != PTK_PERF_NO_SWITCHES)
		list[count - 1].attr.context_switch = 1;
	return count;
}

static int finish(struct exporter *x, struct ptk_error *err)
{
	struct ptk_perf_summary summary = { .facts = &x->facts };
	struct ptk_buf aux_info = { 0 };
	struct ptk_event *list;
	size_t room = 0;
	uint64_t *ids;
	int rc;

	while (ptk_events_at(x->events, room))
		room++;
	summary.events = list = ptk_alloc(room + 2, sizeof(*list));
	ids = ptk_alloc(room + 2, sizeof(*ids));
	summary.event_count = list_events(x, list, ids);
	if (!x->pt.words[PTK_PERF_PT_PER_CPU])
		x->pt.words[PTK_PERF_PT_SWITCHES] = PTK_PERF_NO_SWITCHES;
	if (x->ring_count)
		ptk_perf_pt_info_put(&aux_info, &x->pt, &x->facts);
	summary.aux_info = (struct ptk_str){ aux_info.data, aux_info.len };
	rc = ptk_perf_writer_finish(x->writer, &summary, err);
	ptk_buf_free(&aux_info);
	free(list);
	free(ids);
	return rc;
}

static void report(struct exporter *x)
{
	static const char *const unfit[PTK_COUNT(x->left_out)] = {
		[PTK_CHUNK_PEBS] = "raw PEBS and BTS records",
		[PTK_CHUNK_COUNTERS] = "counter readings",
		[PTK_CHUNK_MARK] = "marks",
		[PTK_CHUNK_LOSS] = "the recorder's notices of lost data",
	};
	const struct ptk_event *event;

	for (size_t i = 0; i < PTK_COUNT(unfit); i++)
		if (unfit[i] && x->left_out[i])
			x->opt->warn(
				"%s have no place in a perf.data, and were "
				"left out",
				unfit[i]);
	for (size_t i = 0; (event = ptk_events_at(x->events, i)); i++)
		if (event->attr.type == PERF_TYPE_TRACEPOINT &&
		    !ptk_perf_tracing_format(&x->facts, event))
			x->opt->warn("%s: the recording lacks this "
				     "tracepoint's format, so perf will show "
				     "its samples without their fields",
				     event->name);
	if (x->binaries.lacks_generated_code && x->ring_count)
		x->opt->warn("the trace runs generated code, which perf can "
			     "decode only with --buildid-dir");
	if (x->malformed) {
		x->opt->warn("%s: %" PRIu64 " malformed records were left out",
			     ptk_source_name(x->src), x->malformed);
		x->status = PTK_DAMAGED;
	}
}

static void free_ring(void *value)
{
	struct ring *ring = value;

	ptk_buf_free(&ring->pending);
	free(ring);
}

int ptk_export_perf(struct ptk_source *src,
		    const struct ptk_export_options *opt, struct ptk_error *err)
{
	struct exporter x = { .src = src,
			      .opt = opt,
			      .binaries.directory = opt->buildid_dir };
	int rc = -1;

	x.writer =
		ptk_perf_writer_open(opt->fd, opt->name, opt->pipe_layout, err);
	if (!x.writer)
		return -1;
	x.events = ptk_events_new();
	ptk_perf_pt_info_set(&x.pt, &x.facts);
	if (put_chunks(&x, err) == 0 && finish(&x, err) == 0) {
		report(&x);
		rc = x.status;
	}
	ptk_map_clear(&x.rings, free_ring);
	ptk_events_free(x.events);
	ptk_info_clear(&x.facts);
	ptk_export_binaries_clear(&x.binaries);
	ptk_perf_writer_close(x.writer);
	return rc;
}
