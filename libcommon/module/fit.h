/* fit.h - whether an ELF file can be the one behind a recorded mapping. This is
 * the only check there is for a file that was recorded with no build-id. */
#ifndef PTK_MODULE_FIT_H
#define PTK_MODULE_FIT_H

#include "module/identity.h"

/* Where a file's code was mapped. The size is 0 if that is not known. */
struct ptk_extent {
	uint64_t start, size;
	uint64_t offset; /* in the file */
};

/* False if no loader would have mapped the file's code so. */
bool ptk_elf_fits(Elf *elf, const struct ptk_extent *mapped);

#endif
