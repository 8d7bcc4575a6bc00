/* common.h - what the fuzz targets share. */
#ifndef TESTS_FUZZ_COMMON_H
#define TESTS_FUZZ_COMMON_H

#include "base/out.h"
#include "module/modules.h"

/* Each target defines this. Without libFuzzer, main() calls it for each file
 * that is named. Targets write scratch files in the current directory. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Formats its message, so that the sanitizers see the arguments. */
void fuzz_warn(const char *fmt, ...) PTK_PRINTF(1, 2);
/* Finds no module on disk. */
extern const struct ptk_search fuzz_search;

/* Output that is thrown away, and that fails after some megabytes, as a short
 * trace may stand for any amount of it. */
struct ptk_out fuzz_output(void);

/* Writes a scratch file, and returns name. */
const char *fuzz_file(const char *name, const void *data, size_t size);

/* Decodes src to nowhere, in one of the decoder's modes. */
void fuzz_decode(struct ptk_source *src, unsigned mode);

struct ptk_import;

/* Runs one of the imports on imp, decodes the result, and clears imp. */
void fuzz_import(struct ptk_import *imp,
		 int (*import)(struct ptk_import *, struct ptk_error *),
		 unsigned mode);

/* One of count, picked by the input's size, so that seeds stay whole files. */
static inline unsigned fuzz_mode(size_t size, unsigned count)
{
	return (unsigned)(size % count);
}

#endif
