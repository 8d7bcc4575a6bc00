#include "capture/hardware/stream.h"

#include "capture/hardware/kernel.h"
#include "chunk/pt-packet.h"

#include <stdlib.h>

#define CHUNK_SIZE ((size_t)128 << 10)
/* Without a PSB in this many bytes, a chunk ends anywhere. */
#define LONGEST_CHUNK ((size_t)1 << 20)

struct ptk_aux_stream *ptk_stream_new(struct ptk_writer *w,
				      const struct ptk_capture_clock *clock,
				      const struct ptk_buffer *buffer,
				      uint32_t number)
{
	struct ptk_aux_stream *s = PTK_NEW(struct ptk_aux_stream);

	s->writer = w;
	s->clock = clock;
	s->shown = ptk_clock_now(clock);
	s->next = ptk_chunk_of(PTK_CHUNK_PT, NULL, 0);
	s->next.stream = number;
	s->next.cpu = buffer->cpu;
	s->next.pid = buffer->pid;
	s->next.tid = buffer->tid;
	s->next.time_first = s->shown;
	return s;
}

void ptk_stream_free(struct ptk_aux_stream *s)
{
	if (!s)
		return;
	ptk_buf_free(&s->bytes);
	ptk_buf_free(&s->old_bytes);
	ptk_buf_free(&s->switches);
	ptk_map_clear(&s->dropped, free);
	free(s);
}

uint64_t ptk_stream_psb_time(const struct ptk_aux_stream *s, size_t offset)
{
	uint64_t tsc =
		ptk_packet_psb_tsc(s->bytes.data + offset,
				   s->bytes.len - offset, ptk_kernel_tsc());

	return tsc ? ptk_clock_from_tsc(s->clock, tsc) : PTK_NO_TIME;
}

/* Writes the bytes from start up to end, where there is a PSB if at_psb. */
static int put(struct ptk_aux_stream *s, size_t start, size_t end,
	       unsigned flags, bool at_psb, struct ptk_error *err)
{
	uint64_t begins = flags & PTK_CHUNK_SYNCED ?
				  ptk_stream_psb_time(s, start) :
				  PTK_NO_TIME;
	uint64_t ends = at_psb ? ptk_stream_psb_time(s, end) : PTK_NO_TIME;
	struct ptk_chunk chunk;

	if (begins)
		s->next.time_first = begins;
	chunk = s->next;
	chunk.flags = flags;
	chunk.data = (const uint8_t *)ptk_buf_cstr(&s->bytes) + start;
	chunk.size = end - start;
	chunk.time_last = ends ? ends : ptk_clock_now(s->clock);
	chunk.time_last = PTK_MAX(chunk.time_last, chunk.time_first);
	s->next.position += chunk.size;
	s->open = !(flags & PTK_CHUNK_LAST);
	return ptk_writer_put(s->writer, &chunk, err);
}

int ptk_stream_write(struct ptk_aux_stream *s, enum ptk_stream_write how,
		     struct ptk_error *err)
{
	const char *bytes = ptk_buf_cstr(&s->bytes);
	size_t size = s->bytes.len, start = 0;
	bool last = how == PTK_STREAM_LAST;
	int rc = 0;

	if (how == PTK_STREAM_FULL_CHUNKS && size < CHUNK_SIZE)
		return 0;
	if (last && !size && s->open)
		return put(s, 0, 0, PTK_CHUNK_LAST, false, err);
	while (start < size && !rc) {
		size_t limit = PTK_MIN(size, start + LONGEST_CHUNK);
		size_t end = ptk_packet_find_psb(bytes, limit, start, false);
		unsigned flags = end == start ? PTK_CHUNK_SYNCED : 0;

		if (flags)
			end = ptk_packet_find_psb(bytes, limit,
						  start + CHUNK_SIZE, false);
		if (end == size && how == PTK_STREAM_FULL_CHUNKS)
			break;
		if (end == size && last)
			flags |= PTK_CHUNK_LAST;
		rc = put(s, start, end, flags, end < limit, err);
		start = end;
	}
	ptk_buf_drop(&s->bytes, start);
	return rc;
}
