/* dwarf-split.h - the units that -gsplit-dwarf leaves in .dwo and .dwp files.
 *
 * The program keeps a skeleton of each unit, with its lines and addresses. The
 * functions, inlined ones too, are described in the split unit.
 */
#ifndef PTK_MODULE_DWARF_SPLIT_H
#define PTK_MODULE_DWARF_SPLIT_H

#include "module/dwarf-file.h"

struct ptk_split_unit {
	struct ptk_dwarf_file file;
	Dwarf_Die die;
	Dwarf_Addr base; /* what its range lists count from */
	Dwarf_Half version;
};

/* Opens the split unit of a skeleton, which is in program. holder is a .dwo or
 * .dwp file that has been read; both files must outlive the unit. Returns false
 * if holder has no unit with the skeleton's id. */
bool ptk_split_unit_open(struct ptk_split_unit *unit, Dwarf_Die *skeleton,
			 const struct ptk_dwarf_file *program,
			 const struct ptk_dwarf_file *holder);
void ptk_split_unit_close(struct ptk_split_unit *unit);

/* dwarf_ranges() for a DIE of the unit. */
ptrdiff_t ptk_split_unit_ranges(const struct ptk_split_unit *unit,
				Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
				Dwarf_Addr *start, Dwarf_Addr *end);

#endif
