/* out.c - buffered output whose failures count. */
#include "base/out.h"

#include "base/file.h"

#include <errno.h>

bool ptk_out_flush(struct ptk_out *out)
{
	if (out->take)
		out->take(out->user,
			  (struct ptk_str){ out->buf.data, out->buf.len });
	else if (!out->error &&
		 ptk_file_write(out->fd, out->buf.data, out->buf.len) < 0)
		out->error = errno;
	out->buf.len = 0;
	return !out->error;
}

bool ptk_out_finish(struct ptk_out *out)
{
	ptk_out_flush(out);
	ptk_buf_free(&out->buf);
	return !out->error;
}
