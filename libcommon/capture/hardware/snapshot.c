/* snapshot.c - read an AUX buffer that the CPU keeps overwriting. */
#include "capture/hardware/stream.h"

#include "chunk/pt-packet.h"

/* Enough to hold a PSB, whose TSC no other lap has. */
#define COMPARED ((size_t)64 << 10)
#define MOST_SWITCH_BYTES ((size_t)2 << 20)

struct kept_switch {
	uint64_t time;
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
	return offset + sizeof(uint64_t) + switch_at(s, offset).header.size;
}

void ptk_snapshot_keep(struct ptk_aux_stream *s, const struct ptk_record *rec)
{
	size_t half = 0;

	ptk_buf_le(&s->switches, rec->time, sizeof(uint64_t));
	ptk_buf_add(&s->switches, rec->raw, rec->size);
	if (s->switches.len < MOST_SWITCH_BYTES)
		return;
	while (half < MOST_SWITCH_BYTES / 2)
		half = switch_after(s, half);
	s->switches_from = switch_at(s, half).time;
	ptk_buf_drop(&s->switches, half);
}

/* Writes the switches from the one in force at a time, and forgets all. */
static int write_switches(struct ptk_aux_stream *s, uint64_t from,
			  struct ptk_error *err)
{
	int rc = 0;

	for (size_t at = 0, next; at < s->switches.len && !rc; at = next) {
		next = switch_after(s, at);
		if (next == s->switches.len || switch_at(s, next).time >= from)
			rc = ptk_writer_record(s->writer,
					       s->switches.data + at +
						       sizeof(uint64_t),
					       switch_at(s, at).time, err);
	}
	s->switches.len = 0;
	s->switches_from = 0;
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
		       struct ptk_error *err)
{
	size_t start;

	copy_new(s, ring);
	start = ptk_packet_find_psb(s->bytes.data, s->bytes.len, 0, false);
	/* Without its switches, a CPU's trace belongs to no known thread. */
	while (start < s->bytes.len && s->next.cpu >= 0 &&
	       ptk_stream_psb_time(s, start) < s->switches_from)
		start = ptk_packet_find_psb(s->bytes.data, s->bytes.len,
					    start + 1, false);
	ptk_buf_drop(&s->bytes, start);
	if (write_switches(s,
			   s->bytes.len ? ptk_stream_psb_time(s, 0) :
					  PTK_END_OF_TIME,
			   err))
		return -1;
	return ptk_stream_write(s, PTK_STREAM_LAST, err);
}
