/* needs.h - what a trace needs of one module. */
#ifndef PTK_EDIT_CUT_NEEDS_H
#define PTK_EDIT_CUT_NEEDS_H

#include "base/table.h"
#include "edit/cut/ranges.h"
#include "module/symtab.h"

/* All zero is nothing. Offsets are those of places. */
struct ptk_needs {
	struct ptk_ranges code; /* bytes that the decoder reads */
	struct ptk_ranges places; /* offsets that are looked up */
	bool no_other_names; /* even if those of the places then change */
	bool source_lines; /* keep the DWARF */
	bool names_changed; /* ptk_extract_elf() sets it */

	/* ptk_needs_choose() fills these. */
	struct ptk_ranges starts; /* of the symbols to keep */
	struct ptk_table ends; /* of those; see ptk_needs_symbol() */
	struct ptk_ranges stubs; /* the bytes of those that are PLT stubs */
	struct ptk_table imports; /* and their names */
};

/* Takes code that was read or, with size 0, a place that was named. For a
 * return address, that is the byte before it. */
void ptk_needs_touch(struct ptk_needs *needs, uint64_t offset, uint64_t size);
/* Adds the code and the places of another. */
void ptk_needs_join(struct ptk_needs *needs, const struct ptk_needs *more);

/* Adds the symbols of tab on which the names of the places depend. */
void ptk_needs_choose(struct ptk_needs *needs, const struct ptk_symtab *tab);
/* Where a symbol ends, or NULL if it is not among those. Aliases are not. */
const uint64_t *ptk_needs_symbol(const struct ptk_needs *needs, uint64_t start,
				 const char *name);
/* Whether two tables give every place the same name and offset. */
bool ptk_needs_agree(const struct ptk_needs *needs, const struct ptk_symtab *a,
		     const struct ptk_symtab *b);

void ptk_needs_clear(struct ptk_needs *needs);

#endif
