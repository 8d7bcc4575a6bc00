/* backend.h - what a file format implements to be a source. */
#ifndef PTK_FILE_BACKEND_H
#define PTK_FILE_BACKEND_H

#include "chunk/chunk.h"

/* An input whose first bytes were read to tell its format. */
struct ptk_input {
	int fd; /* positioned after head; ptk_source_close closes it */
	const char *name; /* lives as long as the source */
	const char *directory; /* that held the file, for --kcore; or NULL */
	uint8_t head[8];
	bool seekable; /* a regular file, read from its start */
	uint64_t size; /* when seekable */
};

/* A format that yields its chunks loaded needs only these. */
struct ptk_backend {
	void *(*open)(const struct ptk_input *in, struct ptk_error *err);
	int (*next)(void *state, struct ptk_chunk *chunk,
		    struct ptk_error *err);
	uint64_t (*bytes_read)(const void *state);
	void (*close)(void *state);
};

/* For inputs that start with "PERFILE2", in either byte order. */
extern const struct ptk_backend ptk_perfdata_backend;

#endif
