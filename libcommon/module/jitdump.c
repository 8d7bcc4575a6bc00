/* jitdump.c - read the jit-PID.dump file in which a runtime describes the code
 * that it generates. */
#include "module/jitdump.h"

#include "base/file.h"
#include "module/jitdump-v8.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define FLAG_TSC_TIMES 1
#define RECORD_HEADER_SIZE 16
/* The most that is read of a record with a name, and of one with lines. */
#define LOAD_MAX 16384
#define LINES_MAX ((size_t)16 << 20)

/* V8 and LLVM add this to the addresses of lines, to make up for the header of
 * the ELF file that "perf inject" puts around the code. V8 marks its files by a
 * value in the header's padding, and LLVM by the name of their directory. */
#define PERF_ELF_HEADER 0x40
#define V8_PADDING 0xdeadbeef
#define LLVM_DIRECTORY "/llvm-IR-jit-"

enum record_type {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	DEBUG_INFO = 2,
};

/* Where the records of one function are in the file; lines is 0 for none. */
struct function {
	uint64_t load, lines;
};

struct ptk_jitdump {
	int fd;
	uint64_t next; /* the offset of the next record; 0 before the header */
	bool tsc_times, v8;
	struct ptk_v8_scripts scripts;
	uint64_t line_bias;
	uint64_t last_lines; /* a DEBUG_INFO that waits for its CODE_LOAD */
	struct ptk_map functions; /* by code index, for CODE_MOVE */
	struct ptk_arena arena;
	struct ptk_buf record;
};

bool ptk_path_is_jitdump(const char *path)
{
	const char *base = ptk_file_base_name(path);

	return ptk_starts(base, "jit-") &&
	       (fnmatch("jit-[0-9]*.dump", base, 0) == 0 ||
		fnmatch("jit-[0-9]*.dump (deleted)", base, 0) == 0);
}

struct ptk_jitdump *ptk_jitdump_open(int fd, const char *path)
{
	struct ptk_jitdump *dump = PTK_NEW(struct ptk_jitdump);

	dump->fd = fd;
	if (strstr(path, LLVM_DIRECTORY))
		dump->line_bias = PERF_ELF_HEADER;
	return dump;
}

void ptk_jitdump_close(struct ptk_jitdump *dump)
{
	if (!dump)
		return;
	close(dump->fd);
	ptk_map_clear(&dump->functions, NULL);
	ptk_arena_clear(&dump->arena);
	ptk_v8_scripts_clear(&dump->scripts);
	ptk_buf_free(&dump->record);
	free(dump);
}

/* The bytes last until the next call. There are fewer at the file's end. */
static struct ptk_cursor read_at(struct ptk_jitdump *dump, uint64_t offset,
				 size_t size)
{
	uint8_t *data = (uint8_t *)ptk_buf_reserve(&dump->record, size);
	ssize_t got = ptk_file_pread(dump->fd, data, size, offset);

	return (struct ptk_cursor){ data, got < 0 ? 0 : (size_t)got, false };
}

/* What follows a record's header, up to limit bytes. */
static struct ptk_cursor read_body(struct ptk_jitdump *dump, uint64_t offset,
				   size_t limit)
{
	struct ptk_cursor c = read_at(dump, offset + 4, 4);
	uint64_t size = ptk_cursor_le(&c, 4);

	size -= PTK_MIN(size, RECORD_HEADER_SIZE);
	return read_at(dump, offset + RECORD_HEADER_SIZE, PTK_MIN(size, limit));
}

static bool read_header(struct ptk_jitdump *dump)
{
	struct ptk_cursor c = read_at(dump, 0, HEADER_SIZE);
	uint64_t magic = ptk_cursor_le(&c, 4), size;

	ptk_cursor_take(&c, 4); /* version */
	size = ptk_cursor_le(&c, 4);
	ptk_cursor_take(&c, 4); /* machine */
	dump->v8 = ptk_cursor_le(&c, 4) == V8_PADDING;
	if (dump->v8)
		dump->line_bias = PERF_ELF_HEADER;
	ptk_cursor_take(&c, 12); /* pid, time */
	dump->tsc_times = ptk_cursor_le(&c, 8) & FLAG_TSC_TIMES;
	if (magic != MAGIC || size < HEADER_SIZE)
		return false;
	dump->next = size;
	return true;
}

/* The rest of a line of the list, which a name must not end early. */
static void put_rest(struct ptk_buf *list, struct ptk_str text)
{
	for (size_t i = 0; i < text.len; i++)
		ptk_buf_char(list, text.at[i] == '\n' ? ' ' : text.at[i]);
	ptk_buf_char(list, '\n');
}

/* The code was loaded at origin, and is now at start. */
static void put_lines(struct ptk_jitdump *dump, uint64_t record,
		      uint64_t origin, uint64_t size, uint64_t start,
		      struct ptk_buf *list)
{
	struct ptk_cursor c = read_body(dump, record, LINES_MAX);
	const char *last_file = "";
	uint64_t count;

	if (ptk_cursor_le(&c, 8) != origin)
		return;
	for (count = ptk_cursor_le(&c, 8); count && !c.overrun; count--) {
		uint64_t address = ptk_cursor_le(&c, 8) - dump->line_bias;
		int32_t line = (int32_t)ptk_cursor_le(&c, 4);
		const char *file;

		ptk_cursor_take(&c, 4); /* column or discriminator */
		file = dump->v8 ? ptk_v8_take_file(
					  &dump->scripts, &c, count == 1,
					  origin + dump->line_bias,
					  origin + dump->line_bias + size) :
				  ptk_cursor_text(&c);
		if (address - origin >= size)
			continue;
		if (strcmp(file, "\xff") == 0) /* the same as before */
			file = last_file;
		ptk_buf_printf(list, "%" PRIx64 " +%" PRIx64 " %" PRId32, start,
			       address - origin, *file ? PTK_MAX(line, 0) : 0);
		if (*file && strcmp(file, last_file) != 0) {
			ptk_buf_char(list, ' ');
			last_file = file;
			put_rest(list, ptk_str_of(file));
		} else {
			ptk_buf_char(list, '\n');
		}
	}
}

/* With a start of 0, the function is where it was loaded. Returns its index. */
static uint64_t put_function(struct ptk_jitdump *dump, struct function function,
			     uint64_t start, uint64_t time,
			     struct ptk_buf *list)
{
	struct ptk_cursor c = read_body(dump, function.load, LOAD_MAX);
	uint64_t origin, size, index;
	struct ptk_str name;

	ptk_cursor_take(&c, 16); /* pid, tid, and the address once more */
	origin = ptk_cursor_le(&c, 8);
	size = ptk_cursor_le(&c, 8);
	index = ptk_cursor_le(&c, 8);
	name = (struct ptk_str){ (const char *)c.at,
				 strnlen((const char *)c.at, c.left) };
	start = start ? start : origin;
	if (!size || !name.len)
		return index;
	ptk_buf_printf(list, "%" PRIx64 " %" PRIx64 " ", start, size);
	put_rest(list, name);
	ptk_buf_printf(list, "%" PRIx64 " @%" PRIu64 "\n", start, time);
	if (dump->v8)
		ptk_v8_scripts_add(&dump->scripts, name);
	if (function.lines)
		put_lines(dump, function.lines, origin, size, start, list);
	return index;
}

static void take_load(struct ptk_jitdump *dump, uint64_t time,
		      struct ptk_buf *list)
{
	struct function *function =
		ptk_arena_alloc(&dump->arena, sizeof(*function));

	*function = (struct function){ dump->next, dump->last_lines };
	dump->last_lines = 0;
	ptk_map_put(&dump->functions,
		    put_function(dump, *function, 0, time, list), function);
}

static void take_move(struct ptk_jitdump *dump, uint64_t time,
		      struct ptk_buf *list)
{
	struct ptk_cursor c = read_body(dump, dump->next, LOAD_MAX);
	const struct function *function;
	uint64_t start;

	ptk_cursor_take(&c, 24); /* pid, tid, the new address, the old one */
	start = ptk_cursor_le(&c, 8);
	ptk_cursor_take(&c, 8); /* size */
	function = ptk_map_get(&dump->functions, ptk_cursor_le(&c, 8));
	if (function && !c.overrun)
		put_function(dump, *function, start, time, list);
}

bool ptk_jitdump_read(struct ptk_jitdump *dump, struct ptk_jitdump_clock clock,
		      size_t limit, struct ptk_buf *list)
{
	struct stat st;
	uint64_t end = fstat(dump->fd, &st) == 0 ? (uint64_t)st.st_size : 0;

	if (end < HEADER_SIZE)
		return true;
	if (!dump->next && !read_header(dump))
		return false;
	while (list->len <= limit && dump->next + RECORD_HEADER_SIZE <= end) {
		struct ptk_cursor c =
			read_at(dump, dump->next, RECORD_HEADER_SIZE);
		uint64_t type = ptk_cursor_le(&c, 4),
			 size = ptk_cursor_le(&c, 4);
		uint64_t time = ptk_cursor_le(&c, 8) + clock.ahead;

		if (size < RECORD_HEADER_SIZE)
			return false;
		if (dump->next + size > end)
			break;
		if (!clock.related || dump->tsc_times)
			time = 0;
		if (type == CODE_LOAD)
			take_load(dump, time, list);
		else if (type == CODE_MOVE)
			take_move(dump, time, list);
		else if (type == DEBUG_INFO)
			dump->last_lines = dump->next;
		dump->next += size;
	}
	return true;
}
