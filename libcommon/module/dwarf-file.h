/* dwarf-file.h - open DWARF with libdw, in the forms that libdw may not know.
 *
 * Older versions of libdw read neither sections compressed with Zstandard nor
 * .dwp packages, and all open the files that DWARF names without a check. So
 * the sections are gathered here, and libdw gets an ELF handle of only those.
 */
#ifndef PTK_MODULE_DWARF_FILE_H
#define PTK_MODULE_DWARF_FILE_H

#include "module/linked.h"

#include <elfutils/libdw.h>

enum ptk_debug_section {
	PTK_DEBUG_INFO,
	PTK_DEBUG_ABBREV,
	PTK_DEBUG_STR,
	PTK_DEBUG_STR_OFFSETS,
	PTK_DEBUG_RNGLISTS,
	PTK_DEBUG_RANGES,
	PTK_DEBUG_ADDR,
	PTK_DEBUG_LINE,
	PTK_DEBUG_LINE_STR,
	PTK_DEBUG_CU_INDEX,
	PTK_DEBUG_FRAME,
	PTK_DEBUG_SECTIONS
};

/* All zero is empty. The ELF file must outlive it. */
struct ptk_dwarf_file {
	Elf *elf;
	struct ptk_str sections[PTK_DEBUG_SECTIONS]; /* decompressed */
	void *buffers[PTK_DEBUG_SECTIONS]; /* the sections that it owns */
	Dwarf *dwarf;
	Elf *handle; /* under dwarf */
};

/* Gathers .debug_frame alone, or all the others. The sections of a .dwo or
 * .dwp file count as those without that suffix. elf may be NULL. */
void ptk_dwarf_file_read(struct ptk_dwarf_file *file, Elf *elf, bool frames);
/* Gives the sections, as they are now, to libdw. Returns file->dwarf, which is
 * NULL if they cannot be used. */
Dwarf *ptk_dwarf_file_begin(struct ptk_dwarf_file *file);
void ptk_dwarf_file_clear(struct ptk_dwarf_file *file);

/* Sets *link to the .dwo file of a unit; false if it is no skeleton unit. */
bool ptk_dwarf_split_link(Dwarf_Die *unit, struct ptk_link *link);

#endif
