/* file.h - file descriptors: whole reads and writes, and careful opens. */
#ifndef PTK_BASE_FILE_H
#define PTK_BASE_FILE_H

#include "base/buf.h"

#include <sys/types.h>

/* Reads until size bytes or the end. Returns the count, or -1 and errno. */
ssize_t ptk_file_read(int fd, void *data, size_t size);
ssize_t ptk_file_pread(int fd, void *data, size_t size, uint64_t offset);
/* Returns 0, or -1 and errno. */
int ptk_file_write(int fd, const void *data, size_t size);

/* NULL and "-" are standard input or output. */
bool ptk_file_is_standard(const char *path);
/* How messages name an input. */
const char *ptk_file_input_name(const char *path);
/* Opens an input that the user named; the caller closes it. Or -1, also if it
 * is the file that standard output goes to. */
int ptk_file_open_input(const char *path, struct ptk_error *err);

/* Opens a path that a trace named. Anything but a regular file is refused,
 * unopened, with EINVAL. Returns the descriptor, or -1 and errno. */
int ptk_file_open_regular(const char *path);

/* Appends a regular file (of /proc or /sys too) to out. Returns 0, or -1 and
 * errno, which is EFBIG past limit bytes. */
int ptk_file_slurp(const char *path, size_t limit, struct ptk_buf *out);

/* $TMPDIR, or /tmp. */
const char *ptk_file_temporary_dir(void);
/* Opens a file with no name there. Returns the descriptor, or -1 and errno. */
int ptk_file_open_temporary(void);

/* The part of path after its last slash. */
const char *ptk_file_base_name(const char *path);

/* The user's cache directory, made if need be; the caller frees the path. It
 * is $XDG_CACHE_HOME/ptkit, ~/.cache/ptkit or $TMPDIR/ptkit-UID. Or NULL. */
char *ptk_file_cache_dir(struct ptk_error *err);

#endif
