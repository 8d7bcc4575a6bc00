/* container.c - fuzz the container reader, and the commands behind it.
 *
 * No mutation would get past the checksums, so the input is a container with
 * its payloads uncompressed ("chunks unpack"), which is sealed here. A payload
 * runs up to the next signature. A chunk whose checksum field is 1 is left as
 * it is, and so reads as damage.
 */
#include "common.h"

#include "edit/cut/cut.h"
#include "edit/info/summary.h"
#include "file/container/frame.h"

#include <unistd.h>

#define MARK "\x57\x2a\x4d\x18\x68\0\0\0ptk\x1a"
#define BLOCK_MAX ((size_t)128 << 10)

enum {
	AT_TYPE = 14,
	AT_POSITION = 72,
	AT_SIZE = 80,
	AT_PACKED = 88,
	AT_HASH = 96,
	AT_CHECKSUM = 104,
};

static void set(char *header, size_t at, uint64_t value)
{
	memcpy(header + at, &value, sizeof(value));
}

/* A Zstandard frame of raw blocks. */
static void put_frame(struct ptk_buf *out, const uint8_t *data, size_t size)
{
	ptk_buf_add(out, "\x28\xb5\x2f\xfd\xa0", 5);
	ptk_buf_le(out, size, 4);
	for (size_t part; size; data += part, size -= part) {
		part = PTK_MIN(size, BLOCK_MAX);
		ptk_buf_le(out, part << 3 | (part == size), 3);
		ptk_buf_add(out, data, part);
	}
}

static void seal_chunk(struct ptk_buf *out, const uint8_t *data, size_t size,
		       uint64_t *index)
{
	size_t start = out->len, packed;
	char *header;

	ptk_buf_add(out, data, PTK_HEADER_SIZE);
	if (size > PTK_HEADER_SIZE)
		put_frame(out, data + PTK_HEADER_SIZE, size - PTK_HEADER_SIZE);
	header = out->data + start;
	packed = out->len - start - PTK_HEADER_SIZE;
	if (packed) {
		set(header, AT_SIZE, size - PTK_HEADER_SIZE);
		set(header, AT_PACKED, packed);
		set(header, AT_HASH,
		    ptk_hash(header + PTK_HEADER_SIZE, packed));
	}
	if (header[AT_TYPE] == PTK_CHUNK_INDEX)
		*index = start;
	if (header[AT_TYPE] == PTK_CHUNK_END)
		set(header, AT_POSITION, *index);
	set(header, AT_CHECKSUM, ptk_hash(header, AT_CHECKSUM));
}

static void seal(struct ptk_buf *out, const uint8_t *data, size_t size)
{
	uint64_t index = 0;

	for (size_t part; size; data += part, size -= part) {
		const uint8_t *next =
			memmem(data + 1, size - 1, MARK, sizeof(MARK) - 1);

		part = next ? (size_t)(next - data) : size;
		if (part >= PTK_HEADER_SIZE &&
		    ptk_le(data + AT_CHECKSUM, 8) != 1)
			seal_chunk(out, data, part, &index);
		else
			ptk_buf_add(out, data, part);
	}
}

static void run_info(struct ptk_source *src, size_t size)
{
	struct ptk_summary summary = { 0 };
	struct ptk_out out = fuzz_output();
	struct ptk_error err;

	if (ptk_summary_gather(&summary, src, &fuzz_search, true, NULL, &err) ==
	    0)
		ptk_summary_report(&summary, fuzz_mode(size, 2), 60, &out);
	ptk_summary_clear(&summary);
	ptk_out_finish(&out);
}

static void run_cut(struct ptk_source *src, size_t size)
{
	struct ptk_cut_options opt = { .span = { 0, PTK_END_OF_TIME },
				       .minimal = size & 1,
				       .redact = size & 2,
				       .search = fuzz_search };
	struct ptk_error err;
	struct ptk_writer *w =
		ptk_writer_open(dup(fuzz_output().fd), "output", -5, &err);

	if (size & 4)
		ptk_source_shard(src, 2, 3, &opt.span, &err);
	if (ptk_cut(src, &opt, w, &err) >= 0)
		ptk_writer_finish(w, &err);
	ptk_writer_close(w);
}

static void run_decode(struct ptk_source *src, size_t size)
{
	fuzz_decode(src, (unsigned)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	void (*const commands[])(struct ptk_source *,
				 size_t) = { run_info, run_cut, run_decode };
	struct ptk_buf file = { 0 };
	struct ptk_error err;

	seal(&file, data, size);
	fuzz_file("input", file.data, file.len);
	for (size_t i = 0; i < PTK_COUNT(commands); i++) {
		struct ptk_source *src = ptk_source_open("input", &err);

		if (src && ptk_source_is_container(src))
			commands[i](src, size);
		ptk_source_close(src);
	}
	ptk_buf_free(&file);
	return 0;
}
