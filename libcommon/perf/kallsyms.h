/* kallsyms.h - the kernel's table of symbols, as symbol lists. */
#ifndef PTK_PERF_KALLSYMS_H
#define PTK_PERF_KALLSYMS_H

#include "base/buf.h"

/* The code symbols of a text in the form of /proc/kallsyms. */
struct ptk_kallsyms;

/* Takes over text's data. NULL if it has no symbols, or hides the addresses. */
struct ptk_kallsyms *ptk_kallsyms_parse(struct ptk_buf *text);
void ptk_kallsyms_free(struct ptk_kallsyms *k);

/* The address of one of the kernel's own symbols, such as "_text"; or 0. */
uint64_t ptk_kallsyms_address(const struct ptk_kallsyms *k, const char *name);

/* The name of a module's symbol that starts at an address; empty if none. */
struct ptk_str ptk_kallsyms_name(const struct ptk_kallsyms *k,
				 const char *module, uint64_t address);

/* Appends the PTK_MODULE_SYMBOLS list of a module ("ext4"), or with "" of the
 * kernel itself, whose offsets count from origin. size is 0 if not known. */
void ptk_kallsyms_list(const struct ptk_kallsyms *k, const char *module,
		       uint64_t origin, uint64_t size, struct ptk_buf *list);

/* Appends one line of such a list. */
void ptk_symbol_list_put(struct ptk_buf *list, uint64_t start, uint64_t size,
			 struct ptk_str name);

#endif
