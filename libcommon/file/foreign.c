/* foreign.c - say what a file is that is no trace, and what to do with it. */
#include "file/foreign.h"

#include "chunk/pt-packet.h"

#define COMPRESSED(format, command)                                            \
	"is compressed with " format "; pipe it through '" command "' first"

static const struct signature {
	size_t offset;
	const char *bytes, *kind;
} signatures[] = {
	{ 0, "\177ELF",
	  "is an ELF file, not a trace; to record a program, run "
	  "'ptk-capture -o FILE -- PROGRAM'" },
	{ 0, "\x1f\x8b\x08", COMPRESSED("gzip", "zcat") },
	{ 0, "\3757zXZ", COMPRESSED("xz", "xzcat") },
	{ 0, "BZh", COMPRESSED("bzip2", "bzcat") },
	{ 0, "\x28\xb5\x2f\xfd", COMPRESSED("zstd", "zstdcat") },
	{ 0, "PK\3\4", "is a zip archive; unpack the trace from it first" },
	{ 257, "ustar", "is a tar archive; unpack the trace from it first" },
	{ 0, "PERFFILE",
	  "is a perf.data of the first layout, from before Linux 3.4, which "
	  "ptkit does not read" },
};

static bool is_text(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (data[i] < ' ' && (data[i] < '\t' || data[i] > '\r'))
			return false;
	return data[0] != 0xff;
}

static bool is_lines(const uint8_t *data, size_t size)
{
	size_t tabs = 0;

	for (size_t i = 0; i < size && data[i] != '\n'; i++)
		tabs += data[i] == '\t';
	return tabs >= 9 || memmem(data, PTK_MIN(size, 8), "#ptk", 4);
}

const char *ptk_foreign_kind(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < PTK_COUNT(signatures); i++) {
		const struct signature *s = &signatures[i];
		size_t len = strlen(s->bytes);

		if (size >= s->offset + len &&
		    memcmp(data + s->offset, s->bytes, len) == 0)
			return s->kind;
	}
	if (size && is_text(data, size))
		return is_lines(data, size) ?
			       "holds decoded lines, not a trace; give it to a "
			       "filter such as ptk-symbolize or ptk-stat" :
			       "is text, not a ptkit container or a perf.data";
	if (ptk_packet_find_psb(data, size, 0, true) < size)
		return "looks like raw Intel PT; make a container of it with "
		       "'ptk-import --pt FILE --elf PROGRAM -o OUT'";
	return NULL;
}
