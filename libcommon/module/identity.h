/* identity.h - what proves that two files are the same, and what is in one. */
#ifndef PTK_MODULE_IDENTITY_H
#define PTK_MODULE_IDENTITY_H

#include "chunk/payload.h"

#include <gelf.h>

/* Drops the zeros with which old versions of perf pad a short build-id, and
 * zeroes the unused bytes, so that all the bytes can serve as a key. */
struct ptk_build_id ptk_build_id_trim(const struct ptk_build_id *id);
/* Both are trimmed. Two that are absent are equal. */
bool ptk_build_id_equal(const struct ptk_build_id *a,
			const struct ptk_build_id *b);
/* What stands in for the build-id of content that has none. */
struct ptk_build_id ptk_build_id_of_hash(uint64_t hash);
/* Finds it among little-endian ELF notes. */
bool ptk_build_id_of_notes(const void *notes, size_t size,
			   struct ptk_build_id *id);
/* elf may be NULL. */
bool ptk_build_id_of_elf(Elf *elf, struct ptk_build_id *id);
bool ptk_build_id_of_memory(const void *data, size_t size,
			    struct ptk_build_id *id);

/* ptk_hash() of a whole file, and the CRC that a debuglink holds. Each
 * returns false, with errno, if the file cannot be read. */
bool ptk_hash_file(int fd, uint64_t *hash);
bool ptk_crc_file(int fd, uint32_t *crc);

/* Each returns NULL unless this is a little-endian ELF file. */
Elf *ptk_elf_of_fd(int fd);
Elf *ptk_elf_of_memory(void *data, size_t size);

/* What a section is needed for. */
enum ptk_section_use {
	PTK_SECTION_UNUSED = 0,
	PTK_SECTION_NAMES = 1 << 0, /* all that a debug file is asked for */
	PTK_SECTION_TABLES = 1 << 1,
	PTK_SECTION_DWARF = 1 << 2,
	PTK_SECTION_GO = 1 << 3, /* may hold Go's table of functions */
};

struct ptk_section {
	Elf_Scn *scn;
	GElf_Shdr header;
	const char *name; /* "" if it has none */
	enum ptk_section_use use;
};

/* Steps through the sections that have bytes in the file. Start with a zeroed
 * section; elf may be NULL. */
bool ptk_section_next(Elf *elf, struct ptk_section *section);
bool ptk_section_find(Elf *elf, const char *name, struct ptk_section *section);
/* The bytes of a section as the file has them; none if it is absent. */
struct ptk_cursor ptk_section_cursor(Elf *elf, const char *name);

bool ptk_elf_has_symtab(Elf *elf);
bool ptk_elf_has_dwarf(Elf *elf);

/* The name, borrowed from elf, and the CRC of the separate debug file. */
const char *ptk_elf_debuglink(Elf *elf, uint32_t *crc);

#endif
