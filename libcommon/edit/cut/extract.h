/* extract.h - the part of a module's content that a cut keeps. */
#ifndef PTK_EDIT_CUT_EXTRACT_H
#define PTK_EDIT_CUT_EXTRACT_H

#include "edit/cut/needs.h"
#include "module/image.h"

/* The most that is kept of one module. */
#define PTK_EXTRACT_MAX ((uint64_t)1 << 30)

/* Bytes at their own offsets. Those not set cost no memory, and are zero. */
struct ptk_extract {
	struct ptk_image *image; /* what it is made from */
	uint8_t *bytes;
	uint64_t size;
	struct ptk_ranges present;
	uint64_t claimed;
	bool too_large;
};

/* Starts an empty one; image may be NULL. ptk_extract_clear follows. */
void ptk_extract_init(struct ptk_extract *x, struct ptk_image *image);
void ptk_extract_clear(struct ptk_extract *x);

/* Makes a range present, and returns its bytes; or NULL if it does not fit. */
uint8_t *ptk_extract_claim(struct ptk_extract *x, uint64_t offset,
			   uint64_t size);
/* Copies as much of a range as the image has. */
void ptk_extract_copy(struct ptk_extract *x, uint64_t offset, uint64_t size);
/* Copies the part of code that lies from start up to end. Short gaps are
 * filled with an invalid instruction, which costs less than a chunk each. */
void ptk_extract_code(struct ptk_extract *x, const struct ptk_ranges *code,
		      uint64_t start, uint64_t end);

/* Fills file, whose image is an ELF file, and debug, whose image is its debug
 * file or NULL, with the headers, the code, and the entries of the symbol,
 * relocation and unwind tables that needs asks for; NULL asks for all. The
 * rest of each table is blank, and nothing is kept that names a directory.
 * .debug_frame is kept only with for_unwinding. */
void ptk_extract_elf(struct ptk_extract *file, struct ptk_extract *debug,
		     struct ptk_needs *needs, bool for_unwinding);

#endif
