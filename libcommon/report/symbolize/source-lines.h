/* source-lines.h - source lines and inlined functions, from a module's DWARF.
 */
#ifndef PTK_REPORT_SYMBOLIZE_SOURCE_LINES_H
#define PTK_REPORT_SYMBOLIZE_SOURCE_LINES_H

#include "module/modules.h"

/* Deeper inlining than this loses its outermost functions. */
#define PTK_INLINED_MAX 128

struct ptk_dwarf;

/* NULL if the module has no DWARF that can be used. */
struct ptk_dwarf *ptk_dwarf_open(struct ptk_module *mod,
				 const struct ptk_search *search);
void ptk_dwarf_close(struct ptk_dwarf *dwarf);

/* Appends FILE:N for a place's offset, escaped; or returns false. */
bool ptk_dwarf_put_line(struct ptk_dwarf *dwarf, uint64_t offset,
			struct ptk_buf *buf);

/* Stores the raw names of the functions that are inlined at an offset,
 * innermost first, and returns how many there are. */
size_t ptk_dwarf_inlined(struct ptk_dwarf *dwarf, uint64_t offset,
			 const char *names[PTK_INLINED_MAX]);

/* Appends FILE:N for the place from which one of those, by its index, was
 * called; or returns false. */
bool ptk_dwarf_put_call_line(struct ptk_dwarf *dwarf, uint64_t offset,
			     size_t index, struct ptk_buf *buf);

/* About how much memory the lookups so far hold on to. */
size_t ptk_dwarf_size(const struct ptk_dwarf *dwarf);

#endif
