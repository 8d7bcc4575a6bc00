/* chunks.c - list, spoil and forge containers.
 *
 * It is written from formats/container.md, and uses none of the product's
 * container code.
 *
 *   chunks list FILE              OFFSET LENGTH TYPE FLAGS STREAM of each chunk
 *   chunks flip FILE OFFSET MASK  changes one byte in place
 *   chunks forge                  makes a container of the lines on stdin
 *
 * A line to forge is header fields as NAME=NUMBER, then perhaps " : " and a
 * payload, in which \xHH is a byte. Fields left out get their right values.
 */
#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/table.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define HEADER 112

static const struct field {
	const char *name;
	size_t offset, size;
} fields[] = {
	{ "version", 12, 2 },	{ "type", 14, 2 },
	{ "flags", 16, 4 },	{ "stream", 20, 4 },
	{ "cpu", 24, 4 },	{ "pid", 28, 4 },
	{ "tid", 32, 4 },	{ "recording", 36, 4 },
	{ "serial", 40, 8 },	{ "definitions", 48, 4 },
	{ "sidebands", 52, 4 }, { "first", 56, 8 },
	{ "last", 64, 8 },	{ "position", 72, 8 },
	{ "size", 80, 8 },	{ "packed", 88, 8 },
	{ "hash", 96, 8 },	{ "checksum", 104, 8 },
};

static const struct field *field_named(struct ptk_str name)
{
	for (size_t i = 0; i < PTK_COUNT(fields); i++)
		if (ptk_str_is(name, fields[i].name))
			return &fields[i];
	fprintf(stderr, "no field %.*s\n", (int)name.len, name.at);
	exit(2);
}

static uint64_t get(const char *header, const char *name)
{
	const struct field *f = field_named(ptk_str_of(name));

	return ptk_le(header + f->offset, f->size);
}

static void set(char *header, const char *name, uint64_t value)
{
	const struct field *f = field_named(ptk_str_of(name));

	memcpy(header + f->offset, &value, f->size);
}

static int list(const char *path)
{
	int fd = open(path, O_RDONLY);
	char h[HEADER];

	for (uint64_t at = 0; ptk_file_pread(fd, h, HEADER, at) == HEADER;
	     at += HEADER + get(h, "packed")) {
		if (get(h, "checksum") != ptk_hash(h, HEADER - 8))
			return 1;
		printf("%lu %lu %lu %lu %lu\n", at, HEADER + get(h, "packed"),
		       get(h, "type"), get(h, "flags"), get(h, "stream"));
	}
	return fd < 0;
}

static int unpack(const char *path)
{
	struct ptk_buf file = { 0 }, out = { 0 };
	int rc = ptk_file_slurp(path, SIZE_MAX, &file);

	for (size_t at = 0; at + HEADER <= file.len;) {
		const char *h = file.data + at;
		size_t size = get(h, "size"), packed = get(h, "packed");

		at += HEADER + packed;
		ptk_buf_add(&out, h, HEADER);
		if (at > file.len ||
		    (packed &&
		     ZSTD_decompress(ptk_buf_reserve(&out, size), size,
				     h + HEADER, packed) != size))
			break;
		out.len += size;
	}
	ptk_file_write(STDOUT_FILENO, out.data, out.len);
	ptk_buf_free(&file);
	ptk_buf_free(&out);
	return rc < 0;
}

static int flip(const char *path, off_t offset, long mask)
{
	int fd = open(path, O_RDWR);
	uint8_t byte;

	if (pread(fd, &byte, 1, offset) != 1)
		return 1;
	byte ^= (uint8_t)mask;
	return pwrite(fd, &byte, 1, offset) != 1;
}

static void pack(struct ptk_buf *out, const struct ptk_buf *payload)
{
	size_t room = ZSTD_compressBound(payload->len);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	out->len = ZSTD_compress2(context, ptk_buf_reserve(out, room), room,
				  payload->data, payload->len);
	ZSTD_freeCCtx(context);
}

static void override(char *header, struct ptk_str words)
{
	struct ptk_str word, name;
	uint64_t value;

	while (ptk_parse_field(&words, ' ', &word)) {
		if (!ptk_parse_field(&word, '=', &name) ||
		    !ptk_parse_number(word, &value))
			exit(2);
		memcpy(header + field_named(name)->offset, &value,
		       field_named(name)->size);
	}
}

/* counts is a header that carries the counters from chunk to chunk. */
static void forge_one(char *counts, const char *line)
{
	const char *colon = strstr(line, " : ");
	struct ptk_str words = { line, colon ? (size_t)(colon - line) :
					       strlen(line) };
	struct ptk_buf payload = { 0 }, packed = { 0 };
	char h[HEADER];
	uint64_t type;

	memcpy(h, counts, HEADER);
	override(h, words);
	type = get(h, "type");
	if (colon) {
		ptk_unescape(&payload, ptk_str_of(colon + 3));
		pack(&packed, &payload);
		set(h, "size", payload.len);
		set(h, "packed", packed.len);
		set(h, "hash", ptk_hash(packed.data, packed.len));
	}
	if (type >= 4 && type <= 6) {
		set(h, "position", get(h, "definitions"));
		set(counts, "definitions", get(h, "definitions") + 1);
	}
	override(h, words);
	set(h, "checksum", ptk_hash(h, HEADER - 8));
	set(counts, "serial", get(h, "serial") + 1);
	set(counts, "sidebands",
	    get(h, "sidebands") + (type == 8 || get(h, "flags") & 16));
	ptk_file_write(STDOUT_FILENO, h, HEADER);
	ptk_file_write(STDOUT_FILENO, packed.data, packed.len);
	ptk_buf_free(&payload);
	ptk_buf_free(&packed);
}

static int forge(void)
{
	char counts[HEADER] = "\x57\x2a\x4d\x18\x68\0\0\0ptk\x1a\1";
	char *line = NULL;
	size_t room = 0;

	memset(counts + 24, 0xff, 12); /* cpu, pid and tid */
	while (getline(&line, &room, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		forge_one(counts, line);
	}
	free(line);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "list") == 0)
		return list(argv[2]);
	if (argc == 3 && strcmp(argv[1], "unpack") == 0)
		return unpack(argv[2]);
	if (argc == 5 && strcmp(argv[1], "flip") == 0)
		return flip(argv[2], strtol(argv[3], NULL, 0),
			    strtol(argv[4], NULL, 0));
	return argc == 2 && strcmp(argv[1], "forge") == 0 ? forge() : 2;
}
