/* pclntab.h - the table of functions and lines that every Go program carries
 * for its own backtraces, stripped or not. */
#ifndef PTK_MODULE_PCLNTAB_H
#define PTK_MODULE_PCLNTAB_H

#include "module/identity.h"

/* It borrows from the ELF file. The offsets count from the start of bytes. */
struct ptk_pclntab {
	struct ptk_str bytes;
	uint64_t file_offset;
	unsigned version; /* the Go 1.N that brought this layout */
	unsigned quantum; /* the unit of instruction sizes */
	size_t word; /* the size of a function's start address */
	size_t header_size;
	uint64_t text; /* what those start addresses count from */
	uint64_t count, functions, records, names, units, files, programs;
};

struct ptk_go_function {
	uint64_t start, end; /* virtual addresses */
	const char *name;
	uint64_t record;
};

/* Returns false if the file has no such table. elf may be NULL. */
bool ptk_pclntab_open(struct ptk_pclntab *table, Elf *elf);

/* For an index below table->count. False if that entry is blank or malformed.
 */
bool ptk_pclntab_function(const struct ptk_pclntab *table, uint64_t index,
			  struct ptk_go_function *function);

/* The source file and line of a virtual address. */
bool ptk_pclntab_line(const struct ptk_pclntab *table, uint64_t address,
		      const char **file, uint64_t *line);

/* Copies the bytes that give one function its name and extent, and no others,
 * to their places in a copy of the table that started as zeros. */
void ptk_pclntab_copy_name(const struct ptk_pclntab *table, uint64_t index,
			   uint8_t *copy);

#endif
