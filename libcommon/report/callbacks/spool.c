/* spool.c - a file with no name, of a header and a text for each line. */
#include "report/callbacks/spool.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct ptk_spool {
	const char *directory;
	FILE *file;
	int error; /* of the first write that failed */
};

struct header {
	const bool *hidden;
	size_t len;
};

static int fail(const char *directory, struct ptk_error *err)
{
	return ptk_error_set(err,
			     "%s: cannot keep the lines that --baseline holds "
			     "back (%s); set TMPDIR, or use --tree",
			     directory, strerror(errno));
}

struct ptk_spool *ptk_spool_open(struct ptk_error *err)
{
	const char *directory = ptk_file_temporary_dir();
	struct ptk_spool *spool = NULL;
	int fd = ptk_file_open_temporary();
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");

	if (file) {
		spool = PTK_NEW(struct ptk_spool);
		*spool = (struct ptk_spool){ directory, file, 0 };
	} else {
		fail(directory, err);
	}

	if (fd >= 0 && !file)
		close(fd);

	return spool;
}

void ptk_spool_close(struct ptk_spool *spool)
{
	if (spool)
		fclose(spool->file);
	free(spool);
}

void ptk_spool_add(struct ptk_spool *spool, struct ptk_str text,
		   const bool *hidden)
{
	struct header header = { hidden, text.len };

	if (!spool->error &&
	    (fwrite(&header, sizeof(header), 1, spool->file) != 1 ||
	     fwrite(text.at, 1, text.len, spool->file) != text.len))
		spool->error = errno;
}

int ptk_spool_replay(struct ptk_spool *spool, struct ptk_out *out,
		     struct ptk_error *err)
{
	struct header header;

	errno = spool->error;
	if (errno || fseek(spool->file, 0, SEEK_SET) < 0)
		return fail(spool->directory, err);
	while (ptk_out_tick(out) &&
	       fread(&header, sizeof(header), 1, spool->file) == 1) {
		if (fread(ptk_buf_reserve(&out->buf, header.len), 1, header.len,
			  spool->file) != header.len)
			return fail(spool->directory, err);
		if (!header.hidden || !*header.hidden)
			out->buf.len += header.len;
	}
	return ferror(spool->file) ? fail(spool->directory, err) : 0;
}
