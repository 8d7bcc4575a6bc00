/* eh-frame.h - the functions that an .eh_frame section describes. */
#ifndef PTK_MODULE_EH_FRAME_H
#define PTK_MODULE_EH_FRAME_H

#include "base/buf.h"

/* All addresses are ELF virtual addresses. */
struct ptk_eh_section {
	const uint8_t *data;
	size_t size;
	uint64_t address;
	unsigned pointer_size;
};

struct ptk_fde {
	uint64_t start, end;
	uint64_t lsda; /* its table in .gcc_except_table, or 0 */
	bool signal_frame;
	size_t at, size; /* the entry's place in the section */
	size_t cie_at; /* and that of the CIE that it needs */
};

/* Yields the next entry that is well-formed, from *at, which starts at 0. */
bool ptk_eh_next(const struct ptk_eh_section *eh, size_t *at,
		 struct ptk_fde *fde);

/* Both set c->overrun if they fail. c points into the section, and encoding
 * is one of DW_EH_PE_*, absolute or relative to the pointer itself. */
uint64_t ptk_eh_uleb(struct ptk_cursor *c);
uint64_t ptk_eh_pointer(const struct ptk_eh_section *eh, struct ptk_cursor *c,
			uint8_t encoding);

#endif
