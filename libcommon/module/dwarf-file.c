/* dwarf-file.c - open DWARF with libdw, in the forms that libdw may not know.
 */
#include "module/dwarf-file.h"

#include <dwarf.h>
#include <stdlib.h>
#include <zstd.h>

#define COMPRESSED_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define SECTION_MAX ((uint64_t)16 << 30)

/* Also the string table of the handle that libdw gets. */
static const char names[PTK_DEBUG_SECTIONS][sizeof(".debug_str_offsets")] = {
	[PTK_DEBUG_INFO] = ".debug_info",
	[PTK_DEBUG_ABBREV] = ".debug_abbrev",
	[PTK_DEBUG_STR] = ".debug_str",
	[PTK_DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[PTK_DEBUG_RNGLISTS] = ".debug_rnglists",
	[PTK_DEBUG_RANGES] = ".debug_ranges",
	[PTK_DEBUG_ADDR] = ".debug_addr",
	[PTK_DEBUG_LINE] = ".debug_line",
	[PTK_DEBUG_LINE_STR] = ".debug_line_str",
	[PTK_DEBUG_CU_INDEX] = ".debug_cu_index",
	[PTK_DEBUG_FRAME] = ".debug_frame",
};

/* PTK_DEBUG_SECTIONS if it is none of ours. */
static size_t index_of(const char *name)
{
	size_t i = 0;

	if (*name != '.')
		return PTK_DEBUG_SECTIONS;
	name += ptk_starts(name, ".z") ? 2 : 1;
	for (; i < PTK_DEBUG_SECTIONS; i++) {
		const char *suffix;

		if (!ptk_starts(name, names[i] + 1))
			continue;
		suffix = name + strlen(names[i] + 1);
		if (!*suffix || strcmp(suffix, ".dwo") == 0)
			break;
	}
	return i;
}

static struct ptk_str inflate_zstd(Elf *elf, Elf_Scn *scn, uint64_t size,
				   void **buffer)
{
	size_t skip = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(scn, NULL);

	/* The size is the file's claim, so memory may well be refused. */
	if (!data || data->d_size < skip || size > SECTION_MAX ||
	    !(*buffer = malloc(size + 1)) ||
	    ZSTD_decompress(*buffer, size, (char *)data->d_buf + skip,
			    data->d_size - skip) != size)
		return (struct ptk_str){ 0 };
	return (struct ptk_str){ *buffer, size };
}

static struct ptk_str contents(Elf *elf, const struct ptk_section *s,
			       void **buffer)
{
	GElf_Chdr packed;
	Elf_Data *data;

	if (s->header.sh_flags & SHF_COMPRESSED) {
		if (gelf_getchdr(s->scn, &packed) &&
		    packed.ch_type == COMPRESSED_ZSTD)
			return inflate_zstd(elf, s->scn, packed.ch_size,
					    buffer);
		if (elf_compress(s->scn, 0, 0) < 0)
			return (struct ptk_str){ 0 };
	} else if (ptk_starts(s->name, ".z")) {
		/* This fails, and changes nothing, if it was done before. */
		elf_compress_gnu(s->scn, 0, 0);
	}
	data = elf_getdata(s->scn, NULL);
	return data && data->d_buf ?
		       (struct ptk_str){ data->d_buf, data->d_size } :
		       (struct ptk_str){ 0 };
}

/* libdw takes for granted that a table of strings ends with a NUL. */
static void drop_open_string(struct ptk_str *strings)
{
	while (strings->len && strings->at[strings->len - 1])
		strings->len--;
}

void ptk_dwarf_file_read(struct ptk_dwarf_file *file, Elf *elf, bool frames)
{
	struct ptk_section s = { 0 };

	*file = (struct ptk_dwarf_file){ .elf = elf };
	while (ptk_section_next(elf, &s)) {
		size_t i = index_of(s.name);

		if (i == PTK_DEBUG_SECTIONS || (i == PTK_DEBUG_FRAME) != frames)
			continue;
		/* The last of a name counts: in a .dwo file, gcc gives each
		 * type unit a .debug_info.dwo, before the compilation unit's.
		 */
		free(file->buffers[i]);
		file->buffers[i] = NULL;
		file->sections[i] = contents(elf, &s, &file->buffers[i]);
	}
	drop_open_string(&file->sections[PTK_DEBUG_STR]);
	drop_open_string(&file->sections[PTK_DEBUG_LINE_STR]);
}

/* Returns the section's index, or 0. */
static size_t add_section(Elf *handle, uint32_t type, size_t name,
			  struct ptk_str bytes)
{
	Elf_Scn *scn = elf_newscn(handle);
	Elf_Data *data = elf_newdata(scn);
	GElf_Shdr header = { .sh_name = (uint32_t)name,
			     .sh_type = type,
			     .sh_size = bytes.len };

	if (!data || !gelf_update_shdr(scn, &header))
		return 0;
	data->d_buf = (char *)bytes.at;
	data->d_size = bytes.len;
	data->d_type = ELF_T_BYTE;
	return elf_ndxscn(scn);
}

Dwarf *ptk_dwarf_file_begin(struct ptk_dwarf_file *file)
{
	struct ptk_str *sections = file->sections;
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header) ||
	    !(file->handle = elf_clone(file->elf, ELF_C_EMPTY)) ||
	    !gelf_newehdr(file->handle, gelf_getclass(file->elf)))
		return NULL;
	/* dwz may share nothing but strings, and libdw refuses such a file. */
	if (!sections[PTK_DEBUG_INFO].len && !sections[PTK_DEBUG_LINE].len)
		sections[PTK_DEBUG_LINE] = (struct ptk_str){ "", 1 };
	header.e_shstrndx = (uint16_t)add_section(
		file->handle, SHT_STRTAB, sizeof(names) - 1,
		(struct ptk_str){ (const char *)names, sizeof(names) });
	for (size_t i = 0; i < PTK_DEBUG_SECTIONS; i++)
		if (sections[i].len && i != PTK_DEBUG_CU_INDEX)
			add_section(file->handle, SHT_PROGBITS,
				    i * sizeof(*names), sections[i]);
	header.e_phnum = 0;
	if (gelf_update_ehdr(file->handle, &header))
		file->dwarf = dwarf_begin_elf(file->handle, DWARF_C_READ, NULL);
	return file->dwarf;
}

void ptk_dwarf_file_clear(struct ptk_dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->handle);
	for (size_t i = 0; i < PTK_DEBUG_SECTIONS; i++)
		free(file->buffers[i]);
	*file = (struct ptk_dwarf_file){ 0 };
}

static const char *own_text(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr(die, attribute, &found));
}

bool ptk_dwarf_split_link(Dwarf_Die *unit, struct ptk_link *link)
{
	*link = (struct ptk_link){
		.kind = PTK_LINK_SPLIT,
		.name = own_text(unit, DW_AT_dwo_name) ?:
				own_text(unit, DW_AT_GNU_dwo_name),
		.directory = own_text(unit, DW_AT_comp_dir),
	};
	return link->name && *link->name;
}
