/* writer.c - write a container, front to back, without a seek. */
#include "file/container/writer.h"

#include "base/file.h"
#include "file/container/checkpoint.h"
#include "file/container/index.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define FAST_LEVEL 1
#define FAST_SAMPLES_LEVEL 5
#define BATCH_SIZE ((size_t)4 << 20)
#define INDEX_PART_SIZE (16384 * PTK_INDEX_ENTRY_SIZE)
/* Checkpoints take one byte in this many, at most. */
#define CHECKPOINT_RATIO 64

/* Turns a chunk into the bytes of its frame; one for each busy thread. */
struct packer {
	ZSTD_CCtx *context;
	struct ptk_chunk_frame frame;
	struct ptk_buf bytes; /* room for the header, then the zstd frame */
	struct ptk_buf samples; /* a copy, with its times as differences */
};

struct definition {
	struct ptk_chunk_frame frame;
	uint8_t *bytes;
};

/* Ring records on their way into one chunk. */
struct batch {
	enum ptk_chunk_type type;
	struct ptk_buf records;
	uint64_t time_first, time_last;
	bool untimed;
};

struct ptk_writer {
	pthread_mutex_t lock;
	int fd, level;
	char *name;
	bool failed;
	struct ptk_error failure;

	struct packer own; /* for use under the lock */
	PTK_VEC(struct packer) idle;
	uint64_t size, serial;
	uint32_t recording, sidebands, modules;
	size_t modules_written;
	uint32_t first_left_out; /* a module's number, or UINT32_MAX */
	struct batch sideband, samples;
	struct ptk_buf index;
	uint64_t index_offset; /* of the last INDEX chunk */

	PTK_VEC(struct definition) definitions;
	size_t spared; /* how many of them have been written twice */
	uint64_t definition_bytes;
	struct ptk_checkpoint *checkpoint;
	uint64_t bulk_bytes; /* since the last checkpoint */

	uint64_t watermark, latest;
	unsigned idle_watermarks; /* in a row, with no other chunk between */
};

/* Where the first sample has its time, or 0. A wrong guess only costs space. */
static uint64_t time_offset(const struct ptk_chunk *chunk)
{
	for (size_t at = 8; at <= 32 && at + 8 <= chunk->size; at += 8) {
		uint64_t word = ptk_le(chunk->data + at, 8);

		if (word && word >= chunk->time_first &&
		    word <= chunk->time_last)
			return at;
	}
	return 0;
}

static const void *prepare_samples(struct packer *p)
{
	struct ptk_chunk *chunk = &p->frame.chunk;

	chunk->position = time_offset(chunk);
	if (!chunk->position)
		return chunk->data;
	p->samples.len = 0;
	ptk_buf_add(&p->samples, chunk->data, chunk->size);
	ptk_frame_difference((uint8_t *)p->samples.data, chunk->size,
			     chunk->position, false);
	return p->samples.data;
}

/* Returns NULL, or the fault. */
static const char *pack(struct packer *p, const struct ptk_chunk *chunk,
			int level)
{
	size_t bound = ZSTD_compressBound(chunk->size), size;
	bool samples = chunk->type == PTK_CHUNK_SAMPLES;
	char *to;

	if (chunk->size > PTK_CHUNK_MAX)
		return "it is past the limit of 32 MiB";
	p->frame = (struct ptk_chunk_frame){ .chunk = *chunk };
	p->bytes.len = 0;
	to = ptk_buf_reserve(&p->bytes, PTK_HEADER_SIZE + bound) +
	     PTK_HEADER_SIZE;
	if (!chunk->size)
		return NULL;
	if (!p->context && !(p->context = ZSTD_createCCtx()))
		return "out of memory";
	if (!level)
		level = samples ? FAST_SAMPLES_LEVEL : FAST_LEVEL;
	ZSTD_CCtx_setParameter(p->context, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(p->context, ZSTD_c_checksumFlag, 1);
	size = ZSTD_compress2(p->context, to, bound,
			      samples ? prepare_samples(p) : chunk->data,
			      chunk->size);
	if (ZSTD_isError(size))
		return ZSTD_getErrorName(size);
	p->frame.packed = size;
	p->frame.hash = ptk_hash(to, size);
	return NULL;
}

static void clear_packer(struct packer *p)
{
	ZSTD_freeCCtx(p->context);
	ptk_buf_free(&p->bytes);
	ptk_buf_free(&p->samples);
}

static void refuse(struct ptk_writer *w, const struct ptk_chunk *chunk,
		   const char *fault)
{
	if (!w->failed)
		ptk_error_set(&w->failure, "%s: cannot write a %s chunk: %s",
			      w->name, ptk_chunk_type_name(chunk->type), fault);
	w->failed = true;
}

/* bytes has room for the header, then holds the zstd frame. */
static void emit(struct ptk_writer *w, struct ptk_chunk_frame f, void *bytes)
{
	uint64_t length = PTK_HEADER_SIZE + f.packed;

	if (w->failed)
		return;
	/* From the content, so that the same input gives the same file. */
	if (w->serial == 1)
		w->recording = (uint32_t)f.hash;
	f.version = PTK_FORMAT_VERSION;
	f.recording = w->recording;
	f.serial = w->serial++;
	f.definitions = (uint32_t)w->definitions.count;
	f.sidebands = w->sidebands;
	ptk_frame_put(bytes, &f);
	if (ptk_file_write(w->fd, bytes, length) < 0) {
		ptk_error_sys(&w->failure, "%s: cannot write", w->name);
		w->failed = true;
		return;
	}
	if (ptk_chunk_is_bulk(&f.chunk)) {
		ptk_index_put(&w->index, &f, w->size);
		w->bulk_bytes += length;
	}
	w->sidebands += ptk_frame_is_sideband(&f.chunk);
	w->size += length;
	w->latest = PTK_MAX(w->latest, f.chunk.time_first);
	w->latest = PTK_MAX(w->latest, f.chunk.time_last);
	if (f.chunk.type != PTK_CHUNK_WATERMARK)
		w->idle_watermarks = 0;
}

static void pack_and_emit(struct ptk_writer *w, const struct ptk_chunk *chunk)
{
	const char *fault = pack(&w->own, chunk, w->level);

	if (fault)
		refuse(w, chunk, fault);
	else
		emit(w, w->own.frame, w->own.bytes.data);
}

static void write_index(struct ptk_writer *w)
{
	struct ptk_chunk chunk =
		ptk_chunk_of(PTK_CHUNK_INDEX, w->index.data, w->index.len);

	if (!chunk.size)
		return;
	chunk.position = w->index_offset;
	w->index_offset = w->size;
	pack_and_emit(w, &chunk);
	w->index.len = 0;
}

/* Data is useless without the definitions, so each is written a second time
 * before the first data that follows it. */
static void write_spares(struct ptk_writer *w)
{
	for (; w->spared < w->definitions.count; w->spared++) {
		struct definition *d = &w->definitions.at[w->spared];

		d->frame.chunk.flags |= PTK_CHUNK_RESTATED | PTK_CHUNK_SPARE;
		emit(w, d->frame, d->bytes);
	}
}

static void write_batch(struct ptk_writer *w, struct batch *b)
{
	struct ptk_chunk chunk =
		ptk_chunk_of(b->type, b->records.data, b->records.len);

	if (!chunk.size)
		return;
	if (!b->untimed) {
		chunk.time_first = b->time_first;
		chunk.time_last = b->time_last;
	}
	write_spares(w);
	ptk_checkpoint_take(w->checkpoint, &chunk);
	pack_and_emit(w, &chunk);
	b->records.len = 0;
}

static void write_batches(struct ptk_writer *w)
{
	write_batch(w, &w->sideband);
	write_batch(w, &w->samples);
	if (w->index.len >= INDEX_PART_SIZE)
		write_index(w);
}

static void define(struct ptk_writer *w, struct packer *p)
{
	struct ptk_chunk *chunk = &p->frame.chunk;
	size_t length = PTK_HEADER_SIZE + p->frame.packed;

	if (w->definitions.count >= PTK_DEFINITION_MAX ||
	    (chunk->type == PTK_CHUNK_MODULE &&
	     chunk->stream >= PTK_MODULE_MAX)) {
		refuse(w, chunk, "the file has as many as the format allows");
		return;
	}
	chunk->flags &= ~(unsigned)(PTK_CHUNK_RESTATED | PTK_CHUNK_SPARE);
	chunk->position = w->definitions.count;
	emit(w, p->frame, p->bytes.data);
	*PTK_PUSH(w->definitions) =
		(struct definition){ p->frame,
				     ptk_memdup(p->bytes.data, length) };
	w->definition_bytes += length;
	if (chunk->type == PTK_CHUNK_MODULE && chunk->stream >= w->modules)
		w->modules = chunk->stream + 1;
}

#define NO_MORE_MODULES                                                        \
	"the file has as many modules as it can hold, so the code and names "  \
	"of later ones are missing"

/* Whether the chunk is of a module past the most that readers take. At the
 * first such module, writes a LOSS chunk. */
static bool leaves_out(struct ptk_writer *w, const struct ptk_chunk *chunk)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk loss;

	if (chunk->type != PTK_CHUNK_MODULE &&
	    chunk->type != PTK_CHUNK_MODULE_DATA)
		return false;
	if (chunk->stream >= w->first_left_out)
		return true;
	if (chunk->type != PTK_CHUNK_MODULE ||
	    ++w->modules_written < PTK_MODULES_MAX)
		return false;
	w->first_left_out = chunk->stream;
	if (w->modules_written > PTK_MODULES_MAX)
		return true;
	ptk_notice_put(&payload,
		       &(struct ptk_notice){ "lost", NO_MORE_MODULES });
	loss = ptk_chunk_of(PTK_CHUNK_LOSS, payload.data, payload.len);
	loss.time_first = loss.time_last = w->latest;
	pack_and_emit(w, &loss);
	ptk_buf_free(&payload);
	return true;
}

static void write_packed(struct ptk_writer *w, struct packer *p,
			 const struct ptk_chunk *chunk)
{
	if (ptk_frame_defines(chunk)) {
		ptk_checkpoint_take(w->checkpoint, chunk);
		define(w, p);
		return;
	}
	if (chunk->type != PTK_CHUNK_MODULE_DATA)
		write_batch(w, &w->sideband);
	if (ptk_frame_depends(chunk))
		write_spares(w);
	ptk_checkpoint_take(w->checkpoint, chunk);
	/* A copied spare is one that its reader needed. */
	p->frame.chunk.flags &= ~(unsigned)PTK_CHUNK_SPARE;
	emit(w, p->frame, p->bytes.data);
	if (w->index.len >= INDEX_PART_SIZE)
		write_index(w);
}

static int unlock(struct ptk_writer *w, struct ptk_error *err)
{
	int rc = w->failed ? -1 : 0;

	if (w->failed)
		*err = w->failure;
	pthread_mutex_unlock(&w->lock);
	return rc;
}

struct ptk_writer *ptk_writer_open(int fd, const char *name, int level,
				   struct ptk_error *err)
{
	struct ptk_chunk start = ptk_chunk_of(PTK_CHUNK_START, NULL, 0);
	struct ptk_writer *w = PTK_NEW(struct ptk_writer);

	pthread_mutex_init(&w->lock, NULL);
	w->fd = fd;
	w->level = level;
	w->first_left_out = UINT32_MAX;
	w->name = ptk_strdup(ptk_file_is_standard(name) ? "standard output" :
							  name);
	w->sideband.type = PTK_CHUNK_SIDEBAND;
	w->samples.type = PTK_CHUNK_SAMPLES;
	w->checkpoint = ptk_checkpoint_new();
	pack_and_emit(w, &start);
	if (!w->failed)
		return w;
	*err = w->failure;
	ptk_writer_close(w);
	return NULL;
}

int ptk_writer_put(struct ptk_writer *w, const struct ptk_chunk *chunk,
		   struct ptk_error *err)
{
	struct packer p = { 0 };
	const char *fault;

	if (chunk->type == PTK_CHUNK_WATERMARK)
		return ptk_writer_watermark(w, chunk->time_last, err);
	pthread_mutex_lock(&w->lock);
	if (w->idle.count)
		p = w->idle.at[--w->idle.count];
	pthread_mutex_unlock(&w->lock);

	/* Unlocked, so that a large module does not stall the rings. */
	fault = pack(&p, chunk, w->level);

	pthread_mutex_lock(&w->lock);
	if (fault)
		refuse(w, chunk, fault);
	else if (!leaves_out(w, chunk))
		write_packed(w, &p, chunk);
	*PTK_PUSH(w->idle) = p;
	return unlock(w, err);
}

int ptk_writer_record(struct ptk_writer *w, const void *record, uint64_t time,
		      struct ptk_error *err)
{
	struct perf_event_header header;
	struct batch *b;

	memcpy(&header, record, sizeof(header));
	b = header.type == PERF_RECORD_SAMPLE ? &w->samples : &w->sideband;
	pthread_mutex_lock(&w->lock);
	if (!b->records.len) {
		b->time_first = b->time_last = time;
		b->untimed = false;
	}
	b->time_first = PTK_MIN(b->time_first, time);
	b->time_last = PTK_MAX(b->time_last, time);
	b->untimed |= time == PTK_NO_TIME;
	ptk_buf_add(&b->records, record, header.size);
	if (b->records.len >= BATCH_SIZE)
		write_batches(w);
	return unlock(w, err);
}

static void write_checkpoint(struct ptk_writer *w, uint64_t time)
{
	struct ptk_buf records = { 0 };
	struct ptk_chunk chunk;
	size_t cost = ptk_checkpoint_advance(w->checkpoint, time);

	if (w->bulk_bytes / CHECKPOINT_RATIO < w->definition_bytes + cost)
		return;
	w->bulk_bytes = 0;
	w->spared = 0;
	write_spares(w);
	for (size_t at = 0;
	     ptk_checkpoint_next(w->checkpoint, &at, &records, &chunk);)
		pack_and_emit(w, &chunk);
	ptk_buf_free(&records);
}

int ptk_writer_watermark(struct ptk_writer *w, uint64_t time,
			 struct ptk_error *err)
{
	struct ptk_chunk chunk = ptk_chunk_of(PTK_CHUNK_WATERMARK, NULL, 0);

	chunk.time_first = chunk.time_last = time;
	pthread_mutex_lock(&w->lock);
	write_batches(w);
	/* While nothing is recorded, the file does not grow. */
	if (w->idle_watermarks < 2 || w->watermark < w->latest) {
		w->idle_watermarks++;
		w->watermark = time;
		pack_and_emit(w, &chunk);
		write_checkpoint(w, time);
	}
	return unlock(w, err);
}

uint32_t ptk_writer_module_number(struct ptk_writer *w)
{
	uint32_t number;

	pthread_mutex_lock(&w->lock);
	number = w->modules++;
	pthread_mutex_unlock(&w->lock);
	return number;
}

uint64_t ptk_writer_size(struct ptk_writer *w)
{
	uint64_t size;

	pthread_mutex_lock(&w->lock);
	size = w->size;
	pthread_mutex_unlock(&w->lock);
	return size;
}

int ptk_writer_finish(struct ptk_writer *w, struct ptk_error *err)
{
	struct ptk_chunk end = ptk_chunk_of(PTK_CHUNK_END, NULL, 0);

	pthread_mutex_lock(&w->lock);
	write_batches(w);
	write_index(w);
	end.position = w->index_offset;
	pack_and_emit(w, &end);
	/* A network file system may report a full disk only now. */
	if (close(w->fd) < 0 && errno != EINTR && !w->failed) {
		ptk_error_sys(&w->failure, "%s: cannot write", w->name);
		w->failed = true;
	}
	w->fd = -1;
	return unlock(w, err);
}

bool ptk_writer_warn_of_loss(const struct ptk_writer *w, ptk_warn_fn *warn)
{
	if (w->first_left_out == UINT32_MAX)
		return false;
	warn("%s: " NO_MORE_MODULES, w->name);
	return true;
}

void ptk_writer_close(struct ptk_writer *w)
{
	if (!w)
		return;
	if (w->fd >= 0)
		close(w->fd);
	clear_packer(&w->own);
	for (size_t i = 0; i < w->idle.count; i++)
		clear_packer(&w->idle.at[i]);
	for (size_t i = 0; i < w->definitions.count; i++)
		free(w->definitions.at[i].bytes);
	free(w->idle.at);
	free(w->definitions.at);
	ptk_checkpoint_free(w->checkpoint);
	ptk_buf_free(&w->sideband.records);
	ptk_buf_free(&w->samples.records);
	ptk_buf_free(&w->index);
	pthread_mutex_destroy(&w->lock);
	free(w->name);
	free(w);
}
