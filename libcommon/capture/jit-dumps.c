/* jit-dumps.c - embed the names and source lines from the jit-PID.dump files
 * that recorded processes write. */
#include "capture/jit-dumps.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define LIST_PIECE ((size_t)4 << 20)

void ptk_jit_dumps_add(struct ptk_jit_dumps *dumps, int fd, const char *path,
		       int32_t pid)
{
	for (size_t i = 0; i < dumps->files.count; i++)
		if (dumps->files.at[i].pid == pid &&
		    strcmp(dumps->files.at[i].path, path) == 0)
			return;
	*PTK_PUSH(dumps->files) = (struct ptk_watched_dump){
		ptk_jitdump_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), path),
		ptk_strdup(path), pid
	};
}

uint64_t ptk_jit_dumps_ahead(uint64_t now)
{
	struct timespec monotonic;

	clock_gettime(CLOCK_MONOTONIC, &monotonic);
	return now - ((uint64_t)monotonic.tv_sec * PTK_SECOND +
		      (uint64_t)monotonic.tv_nsec);
}

/* Returns 0, 1 if the rest of the file is of no use, or -1. */
static int embed_new_records(const struct ptk_watched_dump *file,
			     struct ptk_capture *cap, uint64_t ahead,
			     struct ptk_error *err)
{
	struct ptk_jitdump_clock clock = { true, ahead };
	struct ptk_buf list = { 0 };
	int rc;

	do {
		struct ptk_module_desc desc = { .kind = PTK_MODULE_SYMBOLS,
						.path = "[jit]" };

		list.len = 0;
		rc = !ptk_jitdump_read(file->dump, clock, LIST_PIECE, &list);
		desc.size = list.len;
		if (list.len && ptk_embed_bytes(cap->embedder, &desc, file->pid,
						list.data, err) < 0)
			rc = -1;
	} while (!rc && list.len > LIST_PIECE);
	if (rc > 0)
		cap->warn("%s: malformed, so the code that it lists from "
			  "there on has no names",
			  file->path);
	ptk_buf_free(&list);
	return rc;
}

static void close_file(struct ptk_watched_dump *file)
{
	ptk_jitdump_close(file->dump);
	free(file->path);
}

int ptk_jit_dumps_embed(struct ptk_jit_dumps *dumps, struct ptk_capture *cap,
			uint64_t ahead, struct ptk_error *err)
{
	for (size_t i = dumps->files.count; i--;) {
		struct ptk_watched_dump *file = &dumps->files.at[i];
		/* Asked first, since a process writes most as it ends. */
		bool ended = kill(file->pid, 0) < 0 && errno == ESRCH;
		int rc = embed_new_records(file, cap, ahead, err);

		if (rc < 0)
			return -1;
		if (rc || ended) {
			close_file(file);
			*file = dumps->files.at[--dumps->files.count];
		}
	}
	return 0;
}

void ptk_jit_dumps_clear(struct ptk_jit_dumps *dumps)
{
	for (size_t i = 0; i < dumps->files.count; i++)
		close_file(&dumps->files.at[i]);
	free(dumps->files.at);
	*dumps = (struct ptk_jit_dumps){ 0 };
}
