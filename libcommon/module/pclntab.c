/* pclntab.c - the table of functions and lines that every Go program carries
 * for its own backtraces, stripped or not.
 *
 * After the header comes a sorted list of pairs, each a function's start and
 * the offset of its record, and then the end of the last function. A record
 * leads to the name, and to small programs that give each address its file and
 * line. The layout changed in Go 1.16 and 1.18; 1.20 changed only the magic
 * number and fields that are not read here.
 */
#include "module/pclntab.h"

#include "module/eh-frame.h"

#define HEADER_START 8
/* The most padding that a linker adds after Go's code. */
#define TEXT_SLACK 64

/* The 32-bit fields that follow the start address in a function's record. */
enum field {
	FIELD_NAME = 0,
	FIELD_FILE_PROGRAM = 4,
	FIELD_LINE_PROGRAM = 5,
	FIELD_UNIT = 7,
};

/* 0 outside the table. */
static uint64_t number_at(const struct ptk_pclntab *t, uint64_t at, size_t size)
{
	return at < t->bytes.len && size <= t->bytes.len - at ?
		       ptk_le(t->bytes.at + at, size) :
		       0;
}

/* NULL if it is empty, or not all in the table. */
static const char *text_at(const struct ptk_pclntab *t, uint64_t at)
{
	return at < t->bytes.len && t->bytes.at[at] &&
			       memchr(t->bytes.at + at, 0, t->bytes.len - at) ?
		       t->bytes.at + at :
		       NULL;
}

static uint64_t pair_at(const struct ptk_pclntab *t, uint64_t index)
{
	return t->functions + 2 * t->word * index;
}

static uint64_t start_of(const struct ptk_pclntab *t, uint64_t index)
{
	return t->text + number_at(t, pair_at(t, index), t->word);
}

static uint64_t field_of(const struct ptk_pclntab *t, uint64_t record,
			 enum field field)
{
	return number_at(t, record + t->word + 4 * (size_t)field, 4);
}

static size_t pointer_size(const struct ptk_pclntab *t)
{
	return (uint8_t)t->bytes.at[HEADER_START - 1];
}

/* Where the header has the start of Go's code, from Go 1.18 on. */
static size_t text_field(const struct ptk_pclntab *t)
{
	return HEADER_START + 2 * pointer_size(t);
}

static unsigned version_of(uint64_t magic)
{
	switch (magic) {
	case 0xfffffffb:
		return 2;
	case 0xfffffffa:
		return 16;
	case 0xfffffff0:
	case 0xfffffff1:
		return 18;
	default:
		return 0;
	}
}

static bool read_header(struct ptk_pclntab *t, struct ptk_str bytes)
{
	struct ptk_cursor c = { (const uint8_t *)bytes.at, bytes.len, false };

	*t = (struct ptk_pclntab){ .bytes = bytes };
	t->version = version_of(ptk_cursor_le(&c, 6));
	t->quantum = (unsigned)ptk_cursor_le(&c, 1);
	t->word = ptk_cursor_le(&c, 1);
	if (!t->version || !t->quantum || t->quantum > 4 ||
	    (t->word != 4 && t->word != 8))
		return false;
	t->count = ptk_cursor_le(&c, t->word);
	t->functions = HEADER_START + t->word;
	if (t->version >= 16) {
		ptk_cursor_take(&c, t->word); /* the number of files */
		if (t->version >= 18)
			t->text = ptk_cursor_le(&c, t->word);
		t->names = ptk_cursor_le(&c, t->word);
		t->units = ptk_cursor_le(&c, t->word);
		t->files = ptk_cursor_le(&c, t->word);
		t->programs = ptk_cursor_le(&c, t->word);
		t->functions = t->records = ptk_cursor_le(&c, t->word);
	}
	t->header_size = bytes.len - c.left;
	if (t->version >= 18)
		t->word = 4;
	if (c.overrun || !t->count || t->functions >= bytes.len ||
	    t->count >= (bytes.len - t->functions) / (2 * t->word))
		return false;
	if (t->version < 16)
		t->units = number_at(t, pair_at(t, t->count) + t->word, 4);
	return true;
}

/* What the loader will store at an address, less the load address; or 0. */
static uint64_t relocated_value(Elf *elf, uint64_t address)
{
	struct ptk_section s = { 0 };
	GElf_Rela rela;

	while (ptk_section_next(elf, &s)) {
		Elf_Data *data = s.header.sh_type == SHT_RELA ?
					 elf_getdata(s.scn, NULL) :
					 NULL;

		for (int i = 0; data && gelf_getrela(data, i, &rela); i++)
			if (rela.r_offset == address &&
			    !GELF_R_SYM(rela.r_info))
				return (uint64_t)rela.r_addend;
	}
	return 0;
}

/* The header may leave the start of Go's code to a relocation, and since Go
 * 1.26 does not give it. That is the start of .text only if no C code is there,
 * which the size shows. */
static bool find_text(struct ptk_pclntab *t, Elf *elf, uint64_t address)
{
	uint64_t size = start_of(t, t->count);
	GElf_Shdr header;
	size_t names;

	t->text = relocated_value(elf, address + text_field(t));
	if (t->text || elf_getshdrstrndx(elf, &names) < 0)
		return t->text;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s));) {
		const char *name =
			gelf_getshdr(s, &header) ?
				elf_strptr(elf, names, header.sh_name) :
				NULL;

		if (name && strcmp(name, ".text") == 0 &&
		    header.sh_size - size <= TEXT_SLACK)
			t->text = header.sh_addr;
	}
	return t->text;
}

/* An external linker may have merged the table into a section of other data. */
static bool search_section(struct ptk_pclntab *t, Elf *elf,
			   const struct ptk_section *s)
{
	const Elf_Data *data = elf_getdata(s->scn, NULL);

	for (size_t at = 0; data && data->d_buf && at < data->d_size; at += 4) {
		struct ptk_str rest = { (const char *)data->d_buf + at,
					data->d_size - at };

		if (rest.len < HEADER_START ||
		    !version_of(ptk_le(rest.at, 6)) || !read_header(t, rest))
			continue;
		t->file_offset = s->header.sh_offset + at;
		if (t->version < 18 || t->text ||
		    find_text(t, elf, s->header.sh_addr + at))
			return true;
	}
	return false;
}

bool ptk_pclntab_open(struct ptk_pclntab *table, Elf *elf)
{
	struct ptk_section s = { 0 };

	while (ptk_section_next(elf, &s))
		if (s.use == PTK_SECTION_GO && search_section(table, elf, &s))
			return true;
	*table = (struct ptk_pclntab){ 0 };
	return false;
}

bool ptk_pclntab_function(const struct ptk_pclntab *t, uint64_t index,
			  struct ptk_go_function *function)
{
	uint64_t offset = number_at(t, pair_at(t, index) + t->word, t->word);
	uint64_t record = t->records + offset;

	*function = (struct ptk_go_function){
		.start = start_of(t, index),
		.end = start_of(t, index + 1),
		.name = text_at(t, t->names + field_of(t, record, FIELD_NAME)),
		.record = record,
	};
	/* The record repeats the start. */
	return offset && function->name && function->start < function->end &&
	       t->text + number_at(t, record, t->word) == function->start;
}

/* A program is a series of pairs: a change in the value, which starts at -1,
 * and the size of the code that has the new value. Returns -1 for none. */
static int64_t run_program(const struct ptk_pclntab *t,
			   const struct ptk_go_function *function,
			   enum field field, uint64_t address)
{
	uint64_t offset = field_of(t, function->record, field);
	struct ptk_cursor c = { (const uint8_t *)t->bytes.at, t->bytes.len,
				false };
	uint64_t reached = function->start;
	uint32_t value = UINT32_MAX;

	ptk_cursor_take(&c, t->programs + offset);
	while (offset && !c.overrun) {
		uint32_t change = (uint32_t)ptk_eh_uleb(&c);

		if (!change && reached != function->start)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		reached += ptk_eh_uleb(&c) * t->quantum;
		if (address < reached && !c.overrun)
			return (int32_t)value;
	}
	return -1;
}

bool ptk_pclntab_line(const struct ptk_pclntab *t, uint64_t address,
		      const char **file, uint64_t *line)
{
	uint64_t low = 0, high = t->count, index;
	struct ptk_go_function function;
	int64_t file_number, line_number;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (start_of(t, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !ptk_pclntab_function(t, low - 1, &function) ||
	    address < function.start || address >= function.end)
		return false;
	file_number = run_program(t, &function, FIELD_FILE_PROGRAM, address);
	line_number = run_program(t, &function, FIELD_LINE_PROGRAM, address);
	if (file_number < 0 || line_number <= 0)
		return false;
	index = (uint64_t)file_number;
	if (t->version >= 16)
		index += field_of(t, function.record, FIELD_UNIT);
	*file = text_at(t, t->files + number_at(t, t->units + 4 * index, 4));
	*line = (uint64_t)line_number;
	return *file;
}

static void copy_bytes(const struct ptk_pclntab *t, uint64_t at, size_t size,
		       uint8_t *copy)
{
	if (at < t->bytes.len)
		memcpy(copy + at, t->bytes.at + at,
		       PTK_MIN(size, t->bytes.len - at));
}

void ptk_pclntab_copy_name(const struct ptk_pclntab *t, uint64_t index,
			   uint8_t *copy)
{
	struct ptk_go_function function;

	if (!ptk_pclntab_function(t, index, &function))
		return;
	copy_bytes(t, 0, t->header_size, copy);
	/* The relocation that gave this may not be kept. */
	if (t->version >= 18)
		memcpy(copy + text_field(t), &t->text, pointer_size(t));
	copy_bytes(t, pair_at(t, t->count), t->word, copy);
	copy_bytes(t, pair_at(t, index), 3 * t->word, copy);
	copy_bytes(t, function.record, t->word + 4, copy);
	copy_bytes(t, (uint64_t)(function.name - t->bytes.at),
		   strlen(function.name), copy);
}
