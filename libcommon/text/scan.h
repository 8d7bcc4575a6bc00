/* scan.h - find newlines and TABs many bytes at a time. */
#ifndef PTK_TEXT_SCAN_H
#define PTK_TEXT_SCAN_H

#include "base/buf.h"

/* A scan may read this many bytes past its text, and fill this many places
 * past its result. */
#define PTK_SCAN_SLACK 64

/* Compiles a function twice, for the loader to pick the one with AVX2. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define PTK_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define PTK_VECTORISED
#endif

/* 32 bytes at any address, which such a function handles in one step. */
typedef uint32_t ptk_block
	__attribute__((vector_size(32), aligned(1), may_alias));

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
