/* snapshot.c - read an AUX buffer that the CPU keeps overwriting. */
#include "capture/hardware/stream.h"

#include "chunk/pt-packet.h"

#include <stdlib.h>

/* Enough to hold a PSB, whose TSC no other lap has. */
#define COMPARED ((size_t)64 << 10)
#define MOST_SWITCH_BYTES ((size_t)3 << 20)

struct kept_switch {
	struct ptk_stamp stamp;
	struct perf_event_header header;
};

static struct kept_switch switch_at(const struct ptk_aux_stream *s,
				    size_t offset)
{
	struct kept_switch kept;

	memcpy(&kept, s->switches.data + offset, sizeof(kept));
	return kept;
}

static size_t switch_after(const struct ptk_aux_stream *s, size_t offset)
{
	return offset + sizeof(struct ptk_stamp) +
	       switch_at(s, offset).header.size;
}

static void drop_switch(struct ptk_aux_stream *s, struct ptk_stamp stamp)
{
	struct ptk_stamp *last = ptk_map_get(&s->dropped, (uint32_t)stamp.tid);

	if (last)
		*last = stamp;
	else
		ptk_map_put(&s->dropped, (uint32_t)stamp.tid,
			    ptk_memdup(&stamp, sizeof(stamp)));
}

void ptk_snapshot_keep(struct ptk_aux_stream *s, const struct ptk_record *rec)
{
	struct ptk_stamp stamp = { rec->time, rec->cpu, rec->pid, rec->tid };
	size_t half = 0;

	ptk_buf_add(&s->switches, &stamp, sizeof(stamp));
	ptk_buf_add(&s->switches, rec->raw, rec->size);
	if (s->switches.len < MOST_SWITCH_BYTES)
		return;
	for (; half < MOST_SWITCH_BYTES / 2; half = switch_after(s, half))
		drop_switch(s, switch_at(s, half).stamp);
	s->switches_from = switch_at(s, half).stamp.time;
	ptk_buf_drop(&s->switches, half);
}

static void list_switches(const struct ptk_aux_stream *s, uint64_t traced_from,
			  struct ptk_snapshot_extent *extent)
{
	for (size_t i = 0; i < s->dropped.room; i++) {
		const struct ptk_stamp *stamp = s->dropped.slots[i].value;

		if (stamp)
			*PTK_PUSH(extent->switches) =
				(struct ptk_snapshot_switch){ *stamp, false };
	}
	for (size_t at = 0; at < s->switches.len; at = switch_after(s, at)) {
		struct ptk_stamp stamp = switch_at(s, at).stamp;

		*PTK_PUSH(extent->switches) = (struct ptk_snapshot_switch){
			stamp, stamp.time >= traced_from
		};
	}
}

/* Writes the switches from the one in force at a time, and forgets all. */
static int write_switches(struct ptk_aux_stream *s, uint64_t from,
			  struct ptk_error *err)
{
	int rc = 0;

	for (size_t at = 0, next; at < s->switches.len && !rc; at = next) {
		next = switch_after(s, at);
		if (next == s->switches.len ||
		    switch_at(s, next).stamp.time >= from)
			rc = ptk_writer_record(s->writer,
					       s->switches.data + at +
						       sizeof(struct ptk_stamp),
					       switch_at(s, at).stamp.time,
					       err);
	}
	s->switches.len = 0;
	s->switches_from = 0;
	ptk_map_clear(&s->dropped, free);
	return rc;
}

static void copy_before(const struct ptk_ring *ring, uint64_t head, size_t size,
			struct ptk_buf *out)
{
	out->len = 0;
	ptk_ring_aux_copy(ring, head + ring->aux_size - size,
			  head + ring->aux_size, out);
}

/* Copies the bytes that are new since the last snapshot. The head is an offset,
 * which does not tell how often the ring has wrapped. The bytes just before the
 * old head do: they are the last that a wrap overwrites. */
static void copy_new(struct ptk_aux_stream *s, const struct ptk_ring *ring)
{
	size_t mask = ring->aux_size - 1;
	size_t compared = PTK_MIN(COMPARED, ring->aux_size / 2);
	uint64_t head = ptk_ring_aux_head(ring) & mask;
	size_t gained = (head - s->old_head) & mask;

	if (!s->old_bytes.len)
		ptk_buf_zeros(&s->old_bytes, compared);
	copy_before(ring, s->old_head, compared, &s->bytes);
	/* Short of a lap, the head itself may have entered them. */
	if (gained > ring->aux_size - compared)
		compared = ring->aux_size - gained;
	if (memcmp(s->bytes.data + s->bytes.len - compared,
		   s->old_bytes.data + s->old_bytes.len - compared,
		   compared) != 0)
		gained = ring->aux_size;
	copy_before(ring, head, s->old_bytes.len, &s->old_bytes);
	copy_before(ring, head, gained, &s->bytes);
	s->old_head = head;
}

int ptk_snapshot_write(struct ptk_aux_stream *s, const struct ptk_ring *ring,
		       struct ptk_snapshot_extent *extent,
		       struct ptk_error *err)
{
	bool first = !s->old_bytes.len, whole;
	uint64_t begins;
	size_t start;

	copy_new(s, ring);
	start = ptk_packet_find_psb(s->bytes.data, s->bytes.len, 0, false);
	/* Without its switches, a CPU's trace belongs to no known thread. */
	while (start < s->bytes.len && s->next.cpu >= 0 &&
	       ptk_stream_psb_time(s, start) < s->switches_from)
		start = ptk_packet_find_psb(s->bytes.data, s->bytes.len,
					    start + 1, false);
	whole = first && !start && s->bytes.len < ring->aux_size;
	ptk_buf_drop(&s->bytes, start);
	begins = s->bytes.len ? ptk_stream_psb_time(s, 0) : PTK_END_OF_TIME;
	if (s->next.cpu >= 0) {
		list_switches(s, whole ? 0 : begins, extent);
		if (!whole && s->bytes.len)
			extent->whole_from =
				PTK_MAX(extent->whole_from, begins);
	}
	if (write_switches(s, begins, err))
		return -1;
	return ptk_stream_write(s, PTK_STREAM_LAST, err);
}
