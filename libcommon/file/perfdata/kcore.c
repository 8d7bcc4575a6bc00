/* kcore.c - copies of /proc/kcore, kallsyms and modules as KERNEL and SYMBOLS
 * modules. */
#include "file/perfdata/kcore.h"

#include "base/file.h"
#include "base/table.h"
#include "perf/kallsyms.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_TEXT_BYTES ((size_t)256 << 20)
#define MOST_CODE_BYTES ((uint64_t)512 << 20)
#define MOST_MODULES 4096
#define PIECE ((size_t)1 << 20)
#define MODULE_ADDRESS_FIELD 5 /* of a line of /proc/modules, from 0 */

/* The kernel, or one of its modules. */
struct part {
	struct ptk_str name; /* empty for the kernel */
	uint64_t start, size; /* size is 0 if not known */
};

struct ptk_perf_kcore {
	int fd; /* of the core, or -1 */
	PTK_VEC(Elf64_Phdr) loads;
	struct ptk_kallsyms *symbols;
	struct ptk_buf module_lines;
	PTK_VEC(struct part) parts;
	size_t next;

	/* The code being queued. */
	uint32_t number;
	uint64_t file_offset, size, done;
};

void ptk_perf_kcore_close(struct ptk_perf_kcore *k)
{
	if (!k)
		return;
	if (k->fd >= 0)
		close(k->fd);
	ptk_kallsyms_free(k->symbols);
	ptk_buf_free(&k->module_lines);
	free(k->loads.at);
	free(k->parts.at);
	free(k);
}

static bool read_exactly(int fd, void *data, size_t size, uint64_t offset)
{
	return ptk_file_pread(fd, data, size, offset) == (ssize_t)size;
}

/* Returns false unless this is a whole 64-bit ELF core. */
static bool read_loads(struct ptk_perf_kcore *k)
{
	Elf64_Ehdr header;
	struct stat st;

	if (k->fd < 0 || fstat(k->fd, &st) < 0 ||
	    !read_exactly(k->fd, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	for (size_t i = 0; i < header.e_phnum; i++) {
		Elf64_Phdr load;

		if (!read_exactly(k->fd, &load, sizeof(load),
				  header.e_phoff + i * header.e_phentsize))
			return false;
		if (load.p_type != PT_LOAD)
			continue;
		if (load.p_offset > (uint64_t)st.st_size ||
		    load.p_filesz > (uint64_t)st.st_size - load.p_offset)
			return false;
		*PTK_PUSH(k->loads) = load;
	}
	return true;
}

/* Each line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS". */
static void list_modules(struct ptk_perf_kcore *k)
{
	struct ptk_str rest = { k->module_lines.data, k->module_lines.len };
	struct ptk_str line, fields[MODULE_ADDRESS_FIELD + 1];

	while (k->parts.count < MOST_MODULES &&
	       ptk_parse_field(&rest, '\n', &line)) {
		struct part part;
		size_t count = 0;

		while (count < PTK_COUNT(fields) &&
		       ptk_parse_field(&line, ' ', &fields[count]))
			count++;
		if (count < PTK_COUNT(fields) || !fields[0].len ||
		    fields[0].len > UINT8_MAX ||
		    !ptk_parse_number(fields[1], &part.size) ||
		    !ptk_parse_hex(fields[MODULE_ADDRESS_FIELD], &part.start) ||
		    !part.start)
			continue;
		part.name = fields[0];
		*PTK_PUSH(k->parts) = part;
	}
}

static int open_copy(const char *directory, const char *name,
		     struct ptk_buf *text)
{
	char *path = ptk_format("%s/kcore_dir/%s", directory, name);
	int rc = text ? ptk_file_slurp(path, MOST_TEXT_BYTES, text) :
			ptk_file_open_regular(path);

	free(path);
	return rc;
}

struct ptk_perf_kcore *ptk_perf_kcore_open(const char *directory,
					   struct ptk_perf_queue *queue)
{
	struct ptk_perf_kcore *k = PTK_NEW(struct ptk_perf_kcore);
	struct ptk_buf text = { 0 };
	uint64_t start = 0;

	k->fd = open_copy(directory, "kcore", NULL);
	if (open_copy(directory, "kallsyms", &text) == 0)
		k->symbols = ptk_kallsyms_parse(&text);
	ptk_buf_free(&text);
	if (k->symbols)
		start = ptk_kallsyms_address(k->symbols, "_text");
	if (!start) {
		if (k->fd >= 0)
			ptk_perf_queue_damage(
				queue, 0,
				"kcore_dir/kallsyms is missing or does not say "
				"where _text is, so the kernel's code cannot "
				"be used");
		ptk_perf_kcore_close(k);
		return NULL;
	}
	if (!read_loads(k))
		ptk_perf_queue_damage(queue, 0,
				      "kcore_dir/kcore is missing, cut short "
				      "or not a 64-bit ELF core");
	*PTK_PUSH(k->parts) = (struct part){ ptk_str_of(""), start, 0 };
	if (open_copy(directory, "modules", &k->module_lines) == 0)
		list_modules(k);
	return k;
}

static void queue_data(struct ptk_perf_queue *queue, uint32_t number,
		       uint64_t position, struct ptk_buf *data)
{
	struct ptk_chunk *chunk =
		ptk_perf_queue_add(queue, PTK_CHUNK_MODULE_DATA, data);

	chunk->stream = number;
	chunk->position = position;
}

static void queue_symbols(struct ptk_perf_queue *queue, const char *path,
			  const struct ptk_buf *list)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_SYMBOLS,
					.path = path,
					.hash = ptk_hash(list->data, list->len),
					.size = list->len,
					.stored = list->len };
	uint32_t number = ptk_perf_queue_module(queue, &desc);

	for (size_t at = 0; at < list->len; at += PIECE) {
		struct ptk_buf piece = { 0 };

		ptk_buf_add(&piece, list->data + at,
			    PTK_MIN(list->len - at, PIECE));
		queue_data(queue, number, at, &piece);
	}
}

static void begin_code(struct ptk_perf_kcore *k, struct ptk_perf_queue *queue,
		       const char *path, const struct part *part)
{
	for (size_t i = 0; i < k->loads.count; i++) {
		const Elf64_Phdr *load = &k->loads.at[i];
		uint64_t skipped = part->start - load->p_vaddr;
		struct ptk_module_desc desc = { .kind = PTK_MODULE_KERNEL,
						.path = path };

		if (skipped >= load->p_filesz)
			continue;
		k->file_offset = load->p_offset + skipped;
		k->size = PTK_MIN(load->p_filesz - skipped, MOST_CODE_BYTES);
		if (part->size)
			k->size = PTK_MIN(k->size, part->size);
		k->done = 0;
		desc.size = desc.stored = k->size;
		k->number = ptk_perf_queue_module(queue, &desc);
		return;
	}
}

static void begin_part(struct ptk_perf_kcore *k, struct ptk_perf_queue *queue,
		       const struct part *part)
{
	char *name = ptk_memdup(part->name.at, part->name.len);
	char *path = ptk_format("[%s]", *name ? name : "kernel.kallsyms");
	struct ptk_buf list = { 0 };

	ptk_kallsyms_list(k->symbols, name, part->start, part->size, &list);
	if (list.len)
		queue_symbols(queue, path, &list);
	begin_code(k, queue, path, part);
	ptk_buf_free(&list);
	free(path);
	free(name);
}

static void queue_code(struct ptk_perf_kcore *k, struct ptk_perf_queue *queue)
{
	size_t size = PTK_MIN(k->size - k->done, PIECE);
	struct ptk_buf piece = { 0 };

	if (read_exactly(k->fd, ptk_buf_reserve(&piece, size), size,
			 k->file_offset + k->done)) {
		piece.len = size;
		queue_data(queue, k->number, k->done, &piece);
		k->done += size;
		return;
	}
	ptk_buf_free(&piece);
	ptk_perf_queue_damage(queue, 0, "kcore_dir/kcore cannot be read");
	k->loads.count = 0;
	k->done = k->size;
}

bool ptk_perf_kcore_take(struct ptk_perf_kcore *k, struct ptk_perf_queue *queue)
{
	if (k->done < k->size)
		queue_code(k, queue);
	else if (k->next < k->parts.count)
		begin_part(k, queue, &k->parts.at[k->next++]);
	else
		return false;
	return true;
}
