/* jit-dumps.h - embed the names and source lines from the jit-PID.dump files
 * that recorded processes write. A process announces its file by mapping it as
 * code. */
#ifndef PTK_CAPTURE_JIT_DUMPS_H
#define PTK_CAPTURE_JIT_DUMPS_H

#include "capture/capture.h"
#include "module/jitdump.h"

/* All zero is empty. */
struct ptk_jit_dumps {
	PTK_VEC(struct ptk_watched_dump {
		struct ptk_jitdump *dump;
		char *path;
		int32_t pid;
	}) files;
};

/* Starts to follow the file that is open at fd, which is borrowed. */
void ptk_jit_dumps_add(struct ptk_jit_dumps *dumps, int fd, const char *path,
		       int32_t pid);

/* Embeds what has been written since the last call. ahead is the recording's
 * clock less CLOCK_MONOTONIC; see ptk_jit_dumps_ahead(). Returns 0 or -1. */
int ptk_jit_dumps_embed(struct ptk_jit_dumps *dumps, struct ptk_capture *cap,
			uint64_t ahead, struct ptk_error *err);

/* That difference, given the recording's time of this moment. */
uint64_t ptk_jit_dumps_ahead(uint64_t now);

void ptk_jit_dumps_clear(struct ptk_jit_dumps *dumps);

#endif
