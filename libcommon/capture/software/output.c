/* output.c - what the tracers report, as chunks of the container. */
#include "capture/software/output.h"

#include "base/table.h"
#include "capture/mark.h"
#include "capture/software/switch-rings.h"
#include "module/modules.h"

#include <stdlib.h>

#define CHUNK_SIZE ((size_t)128 << 10)
#define BYTES_A_WATERMARK ((size_t)7 << 20)
#define MOST_WARNINGS 100
/* To a reader each piece of generated code is a module, and files need some. */
#define MOST_PIECES_OF_CODE (PTK_MODULES_MAX / 10 * 9)

struct stream {
	struct ptk_chunk chunk; /* describes the pending bytes */
	struct ptk_buf pending;
};

struct ptk_output {
	struct ptk_capture *cap;
	struct ptk_map streams; /* by stream_key */
	uint32_t stream_count;
	struct ptk_table warnings;
	struct ptk_map code; /* the pieces in the file, by hash */
	struct ptk_buf scratch;
	size_t unflushed;
	uint64_t watermark;
	int failed;
	struct ptk_error error;
};

struct ptk_output *ptk_output_new(struct ptk_capture *cap)
{
	struct ptk_output *o = PTK_NEW(struct ptk_output);

	o->cap = cap;
	return o;
}

static void free_stream(void *stream)
{
	ptk_buf_free(&((struct stream *)stream)->pending);
	free(stream);
}

void ptk_output_free(struct ptk_output *o)
{
	if (!o)
		return;
	ptk_map_clear(&o->streams, free_stream);
	ptk_table_clear(&o->warnings);
	ptk_map_clear(&o->code, NULL);
	ptk_buf_free(&o->scratch);
	free(o);
}

int ptk_output_check(const struct ptk_output *o, struct ptk_error *err)
{
	if (o->failed)
		*err = o->error;
	return o->failed;
}

static void put_chunk(struct ptk_output *o, const struct ptk_chunk *chunk)
{
	if (!o->failed)
		o->failed = ptk_writer_put(o->cap->writer, chunk, &o->error);
}

static void write_pending(struct ptk_output *o, struct stream *s)
{
	s->chunk.data = (const uint8_t *)s->pending.data;
	s->chunk.size = s->pending.len;
	put_chunk(o, &s->chunk);
	s->chunk.position += s->pending.len;
	s->chunk.time_first = s->chunk.time_last;
	s->chunk.flags = 0;
	s->pending.len = 0;
}

static uint64_t stream_key(uint32_t image, int32_t tid)
{
	return (uint64_t)image << 32 | (uint32_t)tid;
}

static struct stream *stream_of(struct ptk_output *o,
				const struct ptk_pt_piece *piece)
{
	uint64_t key = stream_key(piece->image, piece->message.tid);
	struct stream *s = ptk_map_get(&o->streams, key);

	if (s || !(piece->message.flags & PTK_MESSAGE_SYNCED))
		return s;
	s = PTK_NEW(struct stream);
	s->chunk = ptk_chunk_of(PTK_CHUNK_PT, NULL, 0);
	s->chunk.stream = o->stream_count++;
	s->chunk.pid = piece->pid;
	s->chunk.tid = piece->message.tid;
	ptk_map_put(&o->streams, key, s);
	return s;
}

void ptk_output_piece(struct ptk_output *o, const struct ptk_pt_piece *piece)
{
	bool synced = piece->message.flags & PTK_MESSAGE_SYNCED;
	struct stream *s = stream_of(o, piece);

	if (!s)
		return;
	/* A chunk that continues a flushed one ends at its first PSB, so that
	 * all else can be decoded alone. */
	if (synced && s->pending.len &&
	    (s->pending.len >= CHUNK_SIZE ||
	     !(s->chunk.flags & PTK_CHUNK_SYNCED)))
		write_pending(o, s);
	if (!s->pending.len) {
		s->chunk.flags = synced ? PTK_CHUNK_SYNCED : 0;
		s->chunk.time_first = piece->message.value;
	}
	s->chunk.time_last = piece->message.time;
	ptk_buf_add(&s->pending, piece->data, piece->message.size);
	o->unflushed += piece->message.size;
}

void ptk_output_warning(struct ptk_output *o, const char *text)
{
	struct ptk_buf info = { 0 };
	struct ptk_chunk chunk;
	bool added = false;

	if (o->warnings.values.count < MOST_WARNINGS)
		ptk_table_put(&o->warnings, text, strlen(text), 1, &added);
	if (!added)
		return;
	o->cap->warn("%s", text);
	ptk_info_put(&info, "note", "%s", text);
	chunk = ptk_chunk_of(PTK_CHUNK_INFO, info.data, info.len);
	put_chunk(o, &chunk);
	ptk_buf_free(&info);
}

static bool has_room_for(struct ptk_output *o, const struct ptk_mmap *map,
			 const uint8_t *code)
{
	const uint64_t parts[] = { ptk_hash(code, map->size), map->start,
				   (uint32_t)map->pid };
	uint64_t key = ptk_hash(parts, sizeof(parts));

	if (ptk_map_get(&o->code, key))
		return true;
	if (o->code.count >= MOST_PIECES_OF_CODE)
		return false;
	ptk_map_put(&o->code, key, o);
	return true;
}

static void embed_code(struct ptk_output *o, struct ptk_mmap *map,
		       const uint8_t *code)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_JIT,
					.path = map->path,
					.size = map->size };

	if (!has_room_for(o, map, code)) {
		ptk_output_warning(o, "the file holds as much generated code "
				      "as readers take; code that is generated "
				      "from here on shows as gaps");
		/* As the kernel names it, and with no bytes behind it. */
		map->path = "//anon";
		return;
	}
	o->failed = ptk_embed_bytes(o->cap->embedder, &desc, map->pid, code,
				    &o->error);
	map->build_id = desc.build_id;
	o->unflushed += map->size;
}

void ptk_output_sideband(struct ptk_output *o, const struct ptk_sideband *s)
{
	struct ptk_record record = s->record;

	if (s->code && !o->failed)
		embed_code(o, &record.mmap, s->code);
	if (o->failed)
		return;
	if (record.type == PERF_RECORD_COMM)
		record.comm.name = s->name;
	o->scratch.len = 0;
	if (s->event.len)
		ptk_thread_event_put(&o->scratch, &record, s->event);
	else
		ptk_record_put(&o->scratch, &record);
	o->failed = ptk_writer_record(o->cap->writer, o->scratch.data,
				      record.time, &o->error);
	o->unflushed += o->scratch.len;
}

static void write_last(struct ptk_output *o, struct stream *s)
{
	s->chunk.flags |= PTK_CHUNK_LAST;
	write_pending(o, s);
}

void ptk_output_end(struct ptk_output *o, uint32_t image, int32_t tid)
{
	struct stream *s = ptk_map_remove(&o->streams, stream_key(image, tid));

	if (!s)
		return;
	write_last(o, s);
	free_stream(s);
}

void ptk_output_end_all(struct ptk_output *o)
{
	for (size_t i = 0; i < o->streams.room; i++)
		if (o->streams.slots[i].value)
			write_last(o, o->streams.slots[i].value);
	ptk_map_clear(&o->streams, free_stream);
}

void ptk_output_mark(struct ptk_output *o, uint64_t time, bool snapshot,
		     const char *text)
{
	if (!o->failed)
		o->failed = ptk_mark_write(o->cap->writer, time, snapshot, text,
					   &o->error);
}

void ptk_output_loss(struct ptk_output *o, uint64_t time, int32_t pid,
		     int32_t tid, const char *text)
{
	struct ptk_chunk chunk;

	o->scratch.len = 0;
	ptk_notice_put(&o->scratch, &(struct ptk_notice){ "lost", text });
	chunk = ptk_chunk_of(PTK_CHUNK_LOSS, o->scratch.data, o->scratch.len);
	chunk.time_first = chunk.time_last = PTK_MAX(time, o->watermark);
	chunk.pid = pid;
	chunk.tid = tid;
	put_chunk(o, &chunk);
	o->cap->losses++;
}

void ptk_output_flush(struct ptk_output *o, uint64_t watermark)
{
	for (size_t i = 0; i < o->streams.room; i++) {
		struct stream *s = o->streams.slots[i].value;

		if (s && s->pending.len)
			write_pending(o, s);
	}
	o->unflushed = 0;
	o->watermark = PTK_MAX(o->watermark, watermark);
	if (!o->failed)
		o->failed = ptk_switch_rings_drain(o->cap->switch_rings, o->cap,
						   &o->error);
	if (!o->failed)
		o->failed = ptk_writer_watermark(o->cap->writer, o->watermark,
						 &o->error);
}

bool ptk_output_is_due(const struct ptk_output *o)
{
	return o->unflushed >= BYTES_A_WATERMARK;
}
