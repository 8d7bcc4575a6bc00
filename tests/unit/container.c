/* container.c - properties of the container's writer and reader.
 *
 * usage: container PROPERTY. Works on files in the current directory.
 */
#undef NDEBUG
#include "random.h"

#include "base/file.h"
#include "file/container/frame.h"
#include "file/container/writer.h"
#include "file/source.h"
#include "perf/records.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATH "test.ptk"
#define STREAMS 3

static struct ptk_error err;
static uint64_t seed = 1;

static uint64_t pick(uint64_t bound)
{
	return next_random(&seed) % bound;
}

static struct ptk_writer *create(void)
{
	int fd = open(PATH, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct ptk_writer *w = ptk_writer_open(fd, PATH, 0, &err);

	assert(w);
	return w;
}

static void put(struct ptk_writer *w, struct ptk_chunk chunk)
{
	int rc = ptk_writer_put(w, &chunk, &err);

	assert(rc == 0);
}

static void finish(struct ptk_writer *w, struct ptk_buf *file)
{
	int rc = ptk_writer_finish(w, &err);

	ptk_writer_close(w);
	assert(rc == 0);
	if (file)
		ptk_file_slurp(PATH, SIZE_MAX, file);
}

static void store(const void *data, size_t size)
{
	int fd = open(PATH, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	int rc = ptk_file_write(fd, data, size);

	assert(rc == 0);
	close(fd);
}

static struct ptk_source *open_source(const char *path)
{
	struct ptk_source *src = ptk_source_open(path, &err);

	assert(src);
	return src;
}

static bool next(struct ptk_source *src, struct ptk_chunk *chunk)
{
	int rc = ptk_source_next(src, chunk, &err);

	if (rc > 0 && ptk_source_load(src, chunk, &err) < 0)
		rc = -1;
	assert(rc >= 0);
	return rc;
}

static void put_noise(struct ptk_writer *w, struct ptk_chunk chunk, size_t size)
{
	uint8_t *data = ptk_alloc(size + 1, 1);

	for (size_t i = 0; i < size; i++)
		data[i] = (uint8_t)pick(256);
	chunk.data = data;
	chunk.size = size;
	put(w, chunk);
	free(data);
}

static void put_mmap(struct ptk_writer *w, uint64_t time, uint64_t start,
		     uint64_t size, const char *path)
{
	struct ptk_record rec = { .type = PERF_RECORD_MMAP2, .time = time };
	struct ptk_buf bytes = { 0 };

	rec.mmap = (struct ptk_mmap){
		.pid = 7, .tid = 7, .start = start, .size = size, .path = path
	};
	ptk_record_put(&bytes, &rec);
	ptk_writer_record(w, bytes.data, time, &err);
	ptk_buf_free(&bytes);
}

static uint64_t digest(const struct ptk_chunk *c)
{
	uint64_t fields[] = { c->type,		c->flags & PTK_CHUNK_SYNCED,
			      c->stream,	(uint64_t)c->cpu,
			      (uint64_t)c->pid, (uint64_t)c->tid,
			      c->time_first,	c->time_last,
			      c->position,	ptk_hash(c->data, c->size) };

	return ptk_hash(fields, sizeof(fields));
}

/* What a reader made of a file. */
struct reading {
	struct ptk_map digests;
	size_t damages, of_type[PTK_CHUNK_DAMAGE + 1];
	unsigned damage_flags;
};

static struct reading read_all(const char *path)
{
	struct ptk_source *src = open_source(path);
	struct reading r = { 0 };
	struct ptk_chunk chunk;

	ptk_source_verify(src);
	while (next(src, &chunk)) {
		r.of_type[chunk.type]++;
		if (chunk.type == PTK_CHUNK_DAMAGE) {
			r.damages++;
			r.damage_flags |= chunk.flags;
		} else {
			ptk_map_put(&r.digests, digest(&chunk), &seed);
		}
	}
	ptk_source_close(src);
	return r;
}

/* Reads a file that fits into a pipe, both from the pipe and from disk. */
static struct reading read_both_ways(const void *data, size_t size)
{
	struct reading piped, stored;
	int ends[2], rc = pipe(ends);

	assert(rc == 0);
	ptk_file_write(ends[1], data, size);
	close(ends[1]);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	piped = read_all("-");
	store(data, size);
	stored = read_all(PATH);
	assert(memcmp(piped.of_type, stored.of_type, sizeof(piped.of_type)) ==
	       0);
	assert(piped.damage_flags == stored.damage_flags);
	ptk_map_clear(&piped.digests, NULL);
	return stored;
}

static struct reading small_file(struct ptk_buf *file)
{
	struct ptk_writer *w = create();
	struct ptk_chunk pt = ptk_chunk_of(PTK_CHUNK_PT, NULL, 0);

	put(w, ptk_chunk_of(PTK_CHUNK_INFO, "cpus\0002", 7));
	put_mmap(w, 10, 0x1000, 0x1000, "/a");
	put_noise(w, pt, 40);
	ptk_writer_watermark(w, 20, &err);
	pt.position = 40;
	put_noise(w, pt, 40);
	put(w, ptk_chunk_of(PTK_CHUNK_MARK, "mark\0x", 7));
	finish(w, file);
	return read_both_ways(file->data, file->len);
}

/* Damage is reported, and nothing is yielded that was not written. */
static void check_damaged(struct reading *r, const struct reading *whole)
{
	assert(r->damages);
	for (size_t i = 0; i < r->digests.room; i++)
		assert(!r->digests.slots[i].value ||
		       ptk_map_get(&whole->digests, r->digests.slots[i].key));
	ptk_map_clear(&r->digests, NULL);
}

/* One fault costs one chunk at most, and a lost INFO chunk nothing. */
static void check_one_lost(struct reading *r, const struct reading *whole)
{
	assert(r->digests.count + 1 >= whole->digests.count);
	assert(r->of_type[PTK_CHUNK_INFO] == 1);
	assert(!r->of_type[PTK_CHUNK_SIDEBAND] ==
	       !!(r->damage_flags & PTK_CHUNK_LOST_SIDEBAND));
	check_damaged(r, whole);
}

static void test_flips(void)
{
	struct ptk_buf file = { 0 };
	struct reading whole = small_file(&file), r;
	uint8_t *bytes = (uint8_t *)file.data;

	assert(!whole.damages && whole.digests.count == 6);
	for (size_t i = 0; i < file.len; i++) {
		uint8_t bit = (uint8_t)(1 << pick(8));

		bytes[i] ^= bit;
		r = read_both_ways(bytes, file.len);
		check_one_lost(&r, &whole);
		bytes[i] ^= bit;
	}
	ptk_map_clear(&whole.digests, NULL);
	ptk_buf_free(&file);
}

static void test_truncations(void)
{
	struct ptk_buf file = { 0 };
	struct reading whole = small_file(&file), r;
	size_t saved = 0;

	for (size_t size = 1; size < file.len; size++) {
		r = read_both_ways(file.data, size);
		assert(r.damages == 1 && r.damage_flags == PTK_CHUNK_TRUNCATED);
		assert(r.digests.count >= saved);
		saved = r.digests.count;
		check_damaged(&r, &whole);
	}
	assert(saved == whole.digests.count);
	ptk_map_clear(&whole.digests, NULL);
	ptk_buf_free(&file);
}

static size_t chunk_end(const struct ptk_buf *file, size_t offset,
			struct ptk_chunk_frame *f)
{
	bool whole = ptk_frame_get((const uint8_t *)file->data + offset, f);

	assert(whole);
	return offset + PTK_HEADER_SIZE + f->packed;
}

/* Each chunk in turn is left out, and then written twice. */
static void test_splices(void)
{
	struct ptk_buf file = { 0 }, copy = { 0 };
	struct reading whole = small_file(&file), r;
	struct ptk_chunk_frame f;

	for (size_t at = 0, end; at < file.len; at = end) {
		end = chunk_end(&file, at, &f);
		copy.len = 0;
		ptk_buf_add(&copy, file.data, at);
		ptk_buf_add(&copy, file.data + end, file.len - end);
		r = read_both_ways(copy.data, copy.len);
		check_one_lost(&r, &whole);
		copy.len = 0;
		ptk_buf_add(&copy, file.data, end);
		ptk_buf_add(&copy, file.data + at, file.len - at);
		r = read_both_ways(copy.data, copy.len);
		assert(r.of_type[PTK_CHUNK_PT] == 2 && r.digests.count == 6);
		check_damaged(&r, &whole);
	}
	ptk_map_clear(&whole.digests, NULL);
	ptk_buf_free(&file);
	ptk_buf_free(&copy);
}

/* Spoils the headers of the first count chunks of a type, and stores that. */
static void spoil(struct ptk_buf *file, enum ptk_chunk_type type, size_t count)
{
	struct ptk_chunk_frame f;

	for (size_t at = 0, end; count; at = end) {
		end = chunk_end(file, at, &f);
		if (f.chunk.type == type) {
			file->data[at] = 0;
			count--;
		}
	}
	store(file->data, file->len);
}

static void restating_file(struct ptk_buf *file, bool with_loss)
{
	struct ptk_chunk pt = ptk_chunk_of(PTK_CHUNK_PT, NULL, 0);
	struct ptk_chunk loss = ptk_chunk_of(PTK_CHUNK_LOSS, "lost\0", 6);
	struct ptk_writer *w = create();

	put(w, ptk_chunk_of(PTK_CHUNK_INFO, "cpus\0002", 7));
	put_mmap(w, 12, 0x2000, 0x1000, "/middle");
	put_mmap(w, 10, 0x1000, 0x3000, "/wide");
	put_mmap(w, 11, 0x2000, 0x1000, "/replaced");
	put_mmap(w, 30, 0x1000, 0x1000, "/ahead");
	loss.flags = PTK_CHUNK_LOST_SIDEBAND;
	if (with_loss)
		put(w, loss);
	put_noise(w, pt, 100000);
	ptk_writer_watermark(w, 20, &err);
	put_noise(w, pt, 10);
	finish(w, file);
}

static void check_restated(const char *expected)
{
	struct ptk_source *src = open_source(PATH);
	struct ptk_events *events = ptk_events_new();
	struct ptk_buf text = { 0 };
	struct ptk_chunk chunk;
	struct ptk_record rec;

	while (next(src, &chunk)) {
		struct ptk_cursor c = ptk_chunk_cursor(&chunk);

		while (chunk.type == PTK_CHUNK_SIDEBAND &&
		       chunk.flags & PTK_CHUNK_RESTATED &&
		       ptk_record_next(events, &c, &rec, &err) > 0)
			ptk_buf_printf(&text, "%lu %lx+%lx %s@%lx,", rec.time,
				       rec.mmap.start, rec.mmap.size,
				       rec.mmap.path, rec.mmap.offset);
	}
	puts(ptk_buf_cstr(&text));
	assert(strcmp(text.data, expected) == 0);
	ptk_buf_free(&text);
	ptk_events_free(events);
	ptk_source_close(src);
}

static void test_restatement(void)
{
	struct ptk_buf file = { 0 };

	restating_file(&file, false);
	check_restated("");
	spoil(&file, PTK_CHUNK_SIDEBAND, 1);
	check_restated("20 1000+1000 /wide@0,20 2000+1000 /middle@0,"
		       "20 3000+1000 /wide@2000,30 1000+1000 /ahead@0,");
	file.len = 0;
	restating_file(&file, true);
	check_restated("30 1000+1000 /ahead@0,");
	ptk_buf_free(&file);
}

static void test_withholding(void)
{
	struct ptk_buf file = { 0 };
	struct reading r;

	restating_file(&file, false);
	spoil(&file, PTK_CHUNK_INFO, 2);
	r = read_all(PATH);
	assert(r.of_type[PTK_CHUNK_INFO] == 1 && r.of_type[PTK_CHUNK_PT] == 1);
	assert(r.damage_flags == PTK_CHUNK_LOST_SIDEBAND);
	ptk_map_clear(&r.digests, NULL);
	ptk_buf_free(&file);
}

/* Chunk i of each stream starts at time 100 + 10 i; even ones are synced. */
static void timed_file(struct ptk_buf *file, uint64_t chunks)
{
	struct ptk_writer *w = create();

	for (uint64_t i = 0; i < chunks * STREAMS; i++) {
		struct ptk_chunk pt = ptk_chunk_of(PTK_CHUNK_PT, "x", 1);

		pt.stream = (uint32_t)(i % STREAMS);
		pt.position = i / STREAMS;
		pt.time_first = 100 + 10 * pt.position;
		pt.flags = pt.position % 2 ? 0 : PTK_CHUNK_SYNCED;
		put(w, pt);
	}
	finish(w, file);
}

static void check_narrow(struct ptk_span span, uint64_t first, uint64_t last,
			 size_t damages)
{
	struct ptk_source *src = open_source(PATH);
	uint64_t expected[STREAMS] = { first, first, first };
	struct ptk_chunk chunk;

	ptk_source_narrow(src, span);
	while (next(src, &chunk)) {
		if (chunk.type == PTK_CHUNK_DAMAGE) {
			damages--;
			continue;
		}
		assert(chunk.position == expected[chunk.stream]);
		expected[chunk.stream]++;
	}
	for (size_t i = 0; i < STREAMS; i++)
		assert(expected[i] == last + 1);
	assert(!damages);
	ptk_source_close(src);
}

/* The file is long enough for an index in two parts. */
static void test_narrow(void)
{
	struct ptk_buf file = { 0 };

	timed_file(&file, 6000);
	for (size_t damages = 0; damages < 2; damages++) {
		check_narrow((struct ptk_span){ 135, 161 }, 2, 8, damages);
		check_narrow((struct ptk_span){ 140, 160 }, 2, 6, damages);
		check_narrow((struct ptk_span){ 0, 50 }, 0, 0, damages);
		check_narrow((struct ptk_span){ 59995, UINT64_MAX }, 5988, 5999,
			     damages);
		store(file.data, file.len - PTK_HEADER_SIZE);
	}
	/* With the index, chunks outside the span are not even looked at. */
	spoil(&file, PTK_CHUNK_PT, 30);
	check_narrow((struct ptk_span){ 1001, 1002 }, 90, 92, 0);
	ptk_buf_free(&file);
}

static void test_shard(void)
{
	struct ptk_source *src;
	struct ptk_span span;

	timed_file(NULL, 100);
	src = open_source(PATH);
	for (uint64_t n = 1; n < 150; n++) {
		uint64_t end = 0;

		for (uint64_t k = 1; k <= n; k++, end = span.end) {
			ptk_source_shard(src, k, n, &span, &err);
			assert(span.begin == end && span.end >= end);
			assert(n != 4 || k == n || span.end == 100 + 250 * k);
		}
		assert(end == PTK_END_OF_TIME);
	}
	ptk_source_close(src);
}

/* Records of any size come back as they were, and their times cost little. */
static void test_differences(void)
{
	struct ptk_writer *w = create();
	struct ptk_buf all = { 0 };
	struct ptk_source *src;
	struct ptk_chunk chunk;

	for (uint64_t i = 0; i < 5000; i++) {
		uint64_t time = PTK_SECOND + i * 250001,
			 size = i % 100 == 1 ? 16 : 32;
		uint64_t words[] = { size << 48 | PERF_RECORD_SAMPLE, 7, time,
				     9 };

		ptk_writer_record(w, words, time, &err);
		ptk_buf_add(&all, words, size);
	}
	finish(w, NULL);
	src = open_source(PATH);
	next(src, &chunk);
	assert(chunk.size == all.len && !chunk.position);
	assert(memcmp(chunk.data, all.data, all.len) == 0);
	assert(ptk_source_stored(src) < 1000);
	ptk_source_close(src);
	ptk_buf_free(&all);
}

/* Were the reader to wait for a byte too many, this would never end. */
static void test_live(void)
{
	struct ptk_source *src;
	struct ptk_writer *w;
	struct ptk_chunk chunk;
	struct ptk_kept *kept;
	char text[5];
	int ends[2], rc = pipe(ends);

	assert(rc == 0);
	alarm(60);
	dup2(ends[0], STDIN_FILENO);
	w = ptk_writer_open(ends[1], "pipe", 0, &err);
	src = open_source("-");
	put(w, ptk_chunk_of(PTK_CHUNK_MODULE_DATA, "code", 5));
	ptk_source_next(src, &chunk, &err);
	assert(chunk.size == 5 && !chunk.data);
	kept = ptk_source_keep(src, &chunk);
	ptk_writer_watermark(w, 5, &err);
	next(src, &chunk);
	assert(chunk.type == PTK_CHUNK_WATERMARK && chunk.time_last == 5);
	rc = ptk_kept_load(kept, text, &err);
	assert(rc == 0 && strcmp(text, "code") == 0);
	finish(w, NULL);
	rc = ptk_source_next(src, &chunk, &err);
	assert(rc == 0);
	ptk_source_close(src);
}

static void *write_many(void *w)
{
	for (uint64_t i = 0; i < 500; i++)
		put(w, ptk_chunk_of(PTK_CHUNK_PT, &i, sizeof(i)));
	return NULL;
}

static void test_threads(void)
{
	struct ptk_writer *w = create();
	pthread_t threads[4];
	struct reading r;

	for (size_t i = 0; i < PTK_COUNT(threads); i++)
		pthread_create(&threads[i], NULL, write_many, w);
	for (size_t i = 0; i < PTK_COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	finish(w, NULL);
	r = read_all(PATH);
	assert(!r.damages && r.of_type[PTK_CHUNK_PT] == 2000);
	assert(r.digests.count == 500);
	ptk_map_clear(&r.digests, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} tests[] = {
		{ "flips", test_flips },
		{ "truncations", test_truncations },
		{ "splices", test_splices },
		{ "restatement", test_restatement },
		{ "withholding", test_withholding },
		{ "narrow", test_narrow },
		{ "shard", test_shard },
		{ "differences", test_differences },
		{ "live", test_live },
		{ "threads", test_threads },
	};

	setbuf(stdout, NULL);
	for (size_t i = 0; argc == 2 && i < PTK_COUNT(tests); i++) {
		if (strcmp(argv[1], tests[i].name) == 0) {
			tests[i].run();
			return 0;
		}
	}
	return 2;
}
