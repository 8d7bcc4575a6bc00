/* rings.c - the kernel's side of the record ring and the AUX buffer. */
#include "double.h"

static void copy_in(uint8_t *base, size_t size, uint64_t at, const void *bytes,
		    size_t count)
{
	for (size_t i = 0; i < count; i++)
		base[(at + i) % size] = ((const uint8_t *)bytes)[i];
}

static void append(struct ring *r, const void *record, size_t size)
{
	copy_in((uint8_t *)r->page + PTK_PAGE, r->size, r->page->data_head,
		record, size);
	r->page->data_head += size;
	if (r->page->data_head - r->woken_at > r->watermark) {
		r->woken_at = r->page->data_head;
		r->woken = true;
	}
}

static void encode(const struct event *e, struct place at,
		   struct ptk_record rec, struct ptk_buf *out)
{
	struct ptk_event event = { .attr = e->attr,
				   .ids = &e->id,
				   .id_count = 1 };

	rec.event = &event;
	rec.time = machine.now;
	rec.pid = at.pid;
	rec.tid = at.tid;
	rec.cpu = at.cpu;
	ptk_record_put(out, &rec);
}

/* A loss is told just before the next record that fits. */
void ring_put(struct event *e, const void *record)
{
	struct ring *r = e->ring;
	struct perf_event_header header;
	struct ptk_buf lost = { 0 };

	memcpy(&header, record, sizeof(header));
	if (r->lost)
		encode(e, (struct place){ -1, -1, e->cpu },
		       (struct ptk_record){ .type = PERF_RECORD_LOST,
					    .lost = r->lost },
		       &lost);
	if (r->page->data_head - r->page->data_tail + lost.len + header.size >=
	    r->size) {
		r->lost++;
		e->lost++;
	} else {
		append(r, lost.data, lost.len);
		append(r, record, header.size);
		r->lost = 0;
	}
	ptk_buf_free(&lost);
}

void ring_put_sideband(struct event *e, struct place at, struct ptk_record rec)
{
	struct ptk_buf bytes = { 0 };

	encode(e, at, rec, &bytes);
	ring_put(e, bytes.data);
	ptk_buf_free(&bytes);
}

void aux_show(struct event *e, struct place at, uint64_t flags)
{
	struct ring *r = e->ring;

	if (!r || !r->aux || (r->written == r->shown && !flags))
		return;
	r->page->aux_head =
		r->overwrite ? r->written % r->aux_size : r->written;
	if (!r->overwrite)
		ring_put_sideband(
			e, at,
			(struct ptk_record){ .type = PERF_RECORD_AUX,
					     .aux = { r->shown,
						      r->written - r->shown,
						      flags } });
	r->shown = r->written;
}

bool aux_write(struct event *e, struct place at, const char *bytes, size_t size)
{
	struct ring *r = e->ring;
	uint64_t watermark =
		e->attr.aux_watermark ? e->attr.aux_watermark : r->aux_size / 2;
	size_t room = r->overwrite ?
			      size :
			      r->aux_size - (r->written - r->page->aux_tail);
	uint64_t before = r->written;

	copy_in(r->aux, r->aux_size, r->written, bytes, PTK_MIN(size, room));
	r->written += PTK_MIN(size, room);
	if (r->overwrite)
		return true;
	if (size >= room)
		e->enabled = false;
	if (!e->enabled || before / watermark != r->written / watermark) {
		aux_show(e, at, e->enabled ? 0 : PERF_AUX_FLAG_TRUNCATED);
		r->woken = true;
	}
	return e->enabled;
}

void pebs_drain(struct event *e)
{
	struct perf_event_header header;

	for (size_t at = 0; at < e->held.len; at += header.size) {
		memcpy(&header, e->held.data + at, sizeof(header));
		ring_put(e, e->held.data + at);
	}
	e->held.len = 0;
}
