/* jitdump.h - read the jit-PID.dump file in which a runtime describes the code
 * that it generates, as perf's jitdump specification lays it out. */
#ifndef PTK_MODULE_JITDUMP_H
#define PTK_MODULE_JITDUMP_H

#include "base/buf.h"

struct ptk_jitdump;

/* Whether a path has the name that such a file must have. */
bool ptk_path_is_jitdump(const char *path);

/* Takes over fd. The file may still be growing, or be empty. */
struct ptk_jitdump *ptk_jitdump_open(int fd, const char *path);
void ptk_jitdump_close(struct ptk_jitdump *dump);

/* How the file's times, which are on CLOCK_MONOTONIC, relate to a recording's.
 */
struct ptk_jitdump_clock {
	bool related;
	uint64_t
		ahead; /* what the recording's clock is ahead by, modulo 2^64 */
};

/* Appends the whole records that have not been read yet to a symbol list (see
 * symtab.h), and stops once that is longer than limit. Returns false if the
 * file is malformed from here on; what came before is still good. */
bool ptk_jitdump_read(struct ptk_jitdump *dump, struct ptk_jitdump_clock clock,
		      size_t limit, struct ptk_buf *list);

#endif
