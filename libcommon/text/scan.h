/* scan.h - find newlines and TABs many bytes at a time. */
#ifndef PTK_TEXT_SCAN_H
#define PTK_TEXT_SCAN_H

#include "base/buf.h"

/* A scan may read this many bytes past its text, and fill this many places
 * past its result. */
#define PTK_SCAN_SLACK 64

struct ptk_scanner {
	const char *name;
	/* Stores the position of each newline from data[from] up to data[to],
	 * and returns how many there are. */
	size_t (*newlines)(const char *data, size_t from, size_t to,
			   uint32_t *found);
	/* The same for the first TABs of a line, up to most. Sets *plain to
	 * whether the whole line is TABs and printable ASCII. */
	size_t (*tabs)(struct ptk_str line, uint32_t *found, size_t most,
		       bool *plain);
};

/* The scanners that this CPU can run, fastest first, and then NULL. The last
 * one is portable. */
const struct ptk_scanner *ptk_scanner_get(unsigned rank);

#endif
