/* identity.c - what proves that two files are the same, and what is in one. */
#include "module/identity.h"

#include "base/file.h"

#include <stdlib.h>
#include <zlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define READ_STEP ((size_t)128 << 10)
#define NOTES_MAX ((uint64_t)1 << 20)
#define SHT_RELATIVE 19 /* SHT_RELR, which older headers lack */

struct ptk_build_id ptk_build_id_trim(const struct ptk_build_id *id)
{
	struct ptk_build_id trimmed = { 0 };

	trimmed.size = PTK_MIN(id->size, (uint8_t)PTK_BUILD_ID_MAX);
	memcpy(trimmed.bytes, id->bytes, trimmed.size);
	while (trimmed.size >= 4 &&
	       !ptk_le(trimmed.bytes + trimmed.size - 4, 4))
		trimmed.size -= 4;
	return trimmed;
}

bool ptk_build_id_equal(const struct ptk_build_id *a,
			const struct ptk_build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct ptk_build_id ptk_build_id_of_hash(uint64_t hash)
{
	struct ptk_build_id id = { .size = sizeof(hash) };

	for (size_t i = 0; i < sizeof(hash); i++)
		id.bytes[i] = (uint8_t)(hash >> (56 - 8 * i));
	return id;
}

bool ptk_build_id_of_notes(const void *notes, size_t size,
			   struct ptk_build_id *id)
{
	struct ptk_cursor c = { .at = notes, .left = size };

	while (c.left) {
		uint64_t name_size = ptk_cursor_le(&c, 4);
		uint64_t desc_size = ptk_cursor_le(&c, 4);
		uint64_t type = ptk_cursor_le(&c, 4);
		const uint8_t *name =
			ptk_cursor_take(&c, (name_size + 3) / 4 * 4);
		const uint8_t *desc = ptk_cursor_take(&c, desc_size);

		if (!name || !desc)
			break;
		if (type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			id->size =
				(uint8_t)PTK_MIN(desc_size, PTK_BUILD_ID_MAX);
			memcpy(id->bytes, desc, id->size);
			*id = ptk_build_id_trim(id);
			return id->size != 0;
		}
		ptk_cursor_take(&c, -desc_size & 3);
	}
	return false;
}

static bool id_in_range(Elf *elf, uint64_t offset, uint64_t size,
			struct ptk_build_id *id)
{
	Elf_Data *data = NULL;

	if (size && size <= NOTES_MAX && offset <= INT64_MAX)
		data = elf_getdata_rawchunk(elf, (int64_t)offset, size,
					    ELF_T_BYTE);
	return data && ptk_build_id_of_notes(data->d_buf, data->d_size, id);
}

/* Sections come first, since a debug file's segments point anywhere. */
bool ptk_build_id_of_elf(Elf *elf, struct ptk_build_id *id)
{
	struct ptk_section s = { 0 };
	GElf_Phdr segment;

	*id = (struct ptk_build_id){ 0 };
	while (ptk_section_next(elf, &s))
		if (s.header.sh_type == SHT_NOTE &&
		    id_in_range(elf, s.header.sh_offset, s.header.sh_size, id))
			return true;
	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE &&
		    id_in_range(elf, segment.p_offset, segment.p_filesz, id))
			return true;
	return false;
}

bool ptk_build_id_of_memory(const void *data, size_t size,
			    struct ptk_build_id *id)
{
	void *copy = ptk_memdup(data, size); /* libelf may write to it */
	Elf *elf = ptk_elf_of_memory(copy, size);
	bool found = ptk_build_id_of_elf(elf, id);

	elf_end(elf);
	free(copy);
	return found;
}

static bool digest(int fd, void (*add)(void *, const uint8_t *, size_t),
		   void *state)
{
	uint8_t *block = ptk_realloc(NULL, READ_STEP, 1);
	uint64_t offset = 0;
	ssize_t got;

	while ((got = ptk_file_pread(fd, block, READ_STEP, offset)) > 0) {
		add(state, block, (size_t)got);
		offset += (uint64_t)got;
	}
	free(block);
	return got == 0;
}

static void add_to_hash(void *state, const uint8_t *data, size_t size)
{
	XXH3_64bits_update(state, data, size);
}

static void add_to_crc(void *state, const uint8_t *data, size_t size)
{
	uint32_t *crc = state;

	*crc = (uint32_t)crc32(*crc, data, (uInt)size);
}

bool ptk_hash_file(int fd, uint64_t *hash)
{
	XXH3_state_t state = { 0 };

	XXH3_64bits_reset(&state);
	if (!digest(fd, add_to_hash, &state))
		return false;
	*hash = XXH3_64bits_digest(&state);
	return true;
}

bool ptk_crc_file(int fd, uint32_t *crc)
{
	*crc = 0;
	return digest(fd, add_to_crc, crc);
}

static Elf *if_usable(Elf *elf)
{
	GElf_Ehdr header;

	if (elf && elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header) &&
	    header.e_ident[EI_DATA] == ELFDATA2LSB)
		return elf;
	elf_end(elf);
	return NULL;
}

Elf *ptk_elf_of_fd(int fd)
{
	elf_version(EV_CURRENT);
	return if_usable(elf_begin(fd, ELF_C_READ, NULL));
}

Elf *ptk_elf_of_memory(void *data, size_t size)
{
	if (size < sizeof(Elf64_Ehdr) || memcmp(data, ELFMAG, SELFMAG) != 0)
		return NULL;
	elf_version(EV_CURRENT);
	return if_usable(elf_memory(data, size));
}

static enum ptk_section_use use_by_name(const char *name)
{
	static const struct {
		const char *prefix;
		enum ptk_section_use use;
	} uses[] = {
		{ ".eh_frame", PTK_SECTION_TABLES },
		{ ".gcc_except_table", PTK_SECTION_TABLES },
		{ ".plt", PTK_SECTION_TABLES },
		{ ".iplt", PTK_SECTION_TABLES },
		{ ".got", PTK_SECTION_TABLES },
		{ ".gopclntab", PTK_SECTION_GO },
		{ ".data.rel.ro.gopclntab", PTK_SECTION_GO },
		{ ".gnu_debug", PTK_SECTION_NAMES },
		{ ".debug_frame", PTK_SECTION_NAMES },
		{ ".zdebug_frame", PTK_SECTION_NAMES },
		{ ".debug_loc", PTK_SECTION_UNUSED },
		{ ".debug_mac", PTK_SECTION_UNUSED },
		{ ".debug_pub", PTK_SECTION_UNUSED },
		{ ".debug_gnu_pub", PTK_SECTION_UNUSED },
		{ ".debug_names", PTK_SECTION_UNUSED },
		{ ".debug_", PTK_SECTION_DWARF },
		{ ".zdebug_", PTK_SECTION_DWARF },
	};

	for (size_t i = 0; i < PTK_COUNT(uses); i++)
		if (strncmp(name, uses[i].prefix, strlen(uses[i].prefix)) == 0)
			return uses[i].use;
	return PTK_SECTION_UNUSED;
}

static enum ptk_section_use use_of(const GElf_Shdr *header, const char *name)
{
	switch (header->sh_type) {
	case SHT_SYMTAB:
	case SHT_SYMTAB_SHNDX:
	case SHT_STRTAB:
	case SHT_NOTE:
		return PTK_SECTION_NAMES;
	case SHT_DYNSYM:
	case SHT_DYNAMIC:
	case SHT_GNU_versym:
	case SHT_GNU_verdef:
	case SHT_GNU_verneed:
	case SHT_INIT_ARRAY:
	case SHT_FINI_ARRAY:
	case SHT_PREINIT_ARRAY:
		return PTK_SECTION_TABLES;
	case SHT_REL:
	case SHT_RELA:
	case SHT_RELATIVE:
		return header->sh_flags & SHF_ALLOC ? PTK_SECTION_TABLES :
						      PTK_SECTION_UNUSED;
	default:
		return use_by_name(name);
	}
}

/* When the system's linker makes a Go program that is position-independent, it
 * merges .data.rel.ro.gopclntab into .data.rel.ro. */
static bool is_go_without_table(Elf *elf, size_t names)
{
	bool go = false;
	GElf_Shdr header;

	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn));) {
		const char *name =
			gelf_getshdr(scn, &header) ?
				elf_strptr(elf, names, header.sh_name) :
				NULL;

		if (name && use_by_name(name) == PTK_SECTION_GO)
			return false;
		go |= name && strcmp(name, ".go.buildinfo") == 0;
	}
	return go;
}

bool ptk_section_next(Elf *elf, struct ptk_section *s)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return false;
	while ((s->scn = elf_nextscn(elf, s->scn))) {
		if (!gelf_getshdr(s->scn, &s->header) || !s->header.sh_size ||
		    s->header.sh_type == SHT_NOBITS)
			continue;
		s->name = elf_strptr(elf, names, s->header.sh_name);
		s->name = s->name ? s->name : "";
		s->use = use_of(&s->header, s->name);
		if (strcmp(s->name, ".data.rel.ro") == 0 &&
		    is_go_without_table(elf, names))
			s->use = PTK_SECTION_GO;
		return true;
	}
	return false;
}

bool ptk_section_find(Elf *elf, const char *name, struct ptk_section *s)
{
	*s = (struct ptk_section){ 0 };
	while (ptk_section_next(elf, s))
		if (strcmp(s->name, name) == 0)
			return true;
	return false;
}

struct ptk_cursor ptk_section_cursor(Elf *elf, const char *name)
{
	struct ptk_section s;
	Elf_Data *data;

	if (!ptk_section_find(elf, name, &s) ||
	    !(data = elf_rawdata(s.scn, NULL)) || !data->d_buf)
		return (struct ptk_cursor){ 0 };
	return (struct ptk_cursor){ .at = data->d_buf, .left = data->d_size };
}

bool ptk_elf_has_symtab(Elf *elf)
{
	struct ptk_section s = { 0 };

	while (ptk_section_next(elf, &s))
		if (s.header.sh_type == SHT_SYMTAB)
			return true;
	return false;
}

bool ptk_elf_has_dwarf(Elf *elf)
{
	struct ptk_section s;

	return ptk_section_find(elf, ".debug_info", &s) ||
	       ptk_section_find(elf, ".zdebug_info", &s);
}

const char *ptk_elf_debuglink(Elf *elf, uint32_t *crc)
{
	struct ptk_cursor c = ptk_section_cursor(elf, ".gnu_debuglink");
	const char *name;

	if (!c.left)
		return NULL;
	name = ptk_cursor_text(&c);
	ptk_cursor_take(&c, -(strlen(name) + 1) & 3);
	*crc = (uint32_t)ptk_cursor_le(&c, 4);
	return c.overrun || !*name || strchr(name, '/') ? NULL : name;
}
