/* symtab-private.h - what the files that make a symbol table share. */
#ifndef PTK_MODULE_SYMTAB_PRIVATE_H
#define PTK_MODULE_SYMTAB_PRIVATE_H

#include "base/table.h"
#include "module/pclntab.h"
#include "module/symtab.h"

/* A symbol of a list that says when its code was generated. */
struct ptk_timed_symbol {
	const struct ptk_symbol *symbol;
	uint64_t time; /* or 0 */
	size_t under; /* 1 + the last earlier one that covers its start, or 0 */
};

struct ptk_symtab {
	PTK_VEC(struct ptk_symbol) symbols;
	/* From starts[i] up to starts[i + 1], offsets belong to the symbol
	 * with the index owners[i], which is UINT32_MAX for none. */
	PTK_VEC(uint64_t) starts;
	PTK_VEC(uint32_t) owners;
	/* guide[n] is the index of the last start that is at most
	 * starts[0] + (n << shift). It saves most of a search. */
	PTK_VEC(uint32_t) guide;
	unsigned shift;
	struct ptk_map slots; /* GOT addresses to names */
	struct ptk_arena names; /* those that no ELF file holds */
	struct ptk_buf list; /* the text of a list, or unpacked MiniDebugInfo */
	Elf *owned[3];
	struct ptk_pclntab go;
	PTK_VEC(struct ptk_timed_symbol) timed; /* in order of start */
};

/* Puts the symbols in the order of ptk_symtab_all(). */
void ptk_symtab_sort(struct ptk_symtab *tab);
/* Fills starts and owners from sorted symbols. Of those that overlap, the one
 * with the highest priority wins; if that is NULL, the last. */
void ptk_symtab_index(struct ptk_symtab *tab, const uint32_t *priority);

/* Fills timed, from the sorted symbols of a list. */
void ptk_symtab_index_times(struct ptk_symtab *tab);

/* The file that a table is being made from. */
struct ptk_symtab_file {
	struct ptk_symtab *tab;
	Elf *elf;
	GElf_Ehdr header;
	PTK_VEC(GElf_Phdr) loads;
};

/* Adds a symbol whose start and end are still virtual addresses, if the file
 * maps them. */
void ptk_symtab_add(struct ptk_symtab_file *file, struct ptk_symbol symbol);
bool ptk_symtab_offset(const struct ptk_symtab_file *file, uint64_t address,
		       uint64_t *offset);
/* "" if it has none. */
const char *ptk_section_name(Elf *elf, const GElf_Shdr *header);
/* NULL if the section has no bytes here. */
Elf_Data *ptk_section_data(Elf_Scn *section);

/* Names the GOT slots, and adds the stubs that jump through them. */
void ptk_symtab_add_plt(struct ptk_symtab_file *file);

#endif
