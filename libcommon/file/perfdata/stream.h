/* stream.h - the records of a perf.data, one by one and decompressed. */
#ifndef PTK_FILE_PERFDATA_STREAM_H
#define PTK_FILE_PERFDATA_STREAM_H

#include "base/buf.h"

#include <zstd.h>

#define PTK_PERF_UNKNOWN_END UINT64_MAX

/* Set the first five fields, and leave the others zero. */
struct ptk_perf_stream {
	int fd; /* borrowed */
	const char *name;
	bool seekable;
	uint64_t offset; /* of the next record */
	uint64_t end; /* of the records */

	struct ptk_buf window; /* from used on, the bytes at offset */
	size_t used;
	uint64_t to_skip; /* what trails the last record */
	bool ended;
	int error; /* errno of a failed read */

	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	struct ptk_buf plain; /* from plain_used on, decompressed records */
	size_t plain_used;
	bool zstd_has_more, zstd_broken;
};

enum ptk_perf_step {
	PTK_PERF_FAILED = -1, /* err is filled */
	PTK_PERF_END,
	PTK_PERF_RECORD,
	/* For both, err says where and why. Records may follow the first. */
	PTK_PERF_CORRUPT,
	PTK_PERF_CUT_SHORT,
};

/* A record is whole, and borrowed until the next call. After an AUXTRACE,
 * offset is that of its trace bytes, which the next call passes over. A
 * TRACING_DATA record includes the bytes that follow it. */
enum ptk_perf_step ptk_perf_stream_next(struct ptk_perf_stream *s,
					struct ptk_cursor *record,
					struct ptk_error *err);

/* Another stream over the file of a seekable one, from an offset. */
struct ptk_perf_stream ptk_perf_stream_again(const struct ptk_perf_stream *s,
					     uint64_t offset);
/* The next record, for a pass that leaves damage for another to report. */
bool ptk_perf_stream_skim(struct ptk_perf_stream *s, struct ptk_cursor *record);

/* Makes a pipe seekable: copies the rest of it to a temporary file, at the
 * same offsets, and reads on from there. The caller closes the new s->fd.
 * Returns 0 or -1. */
int ptk_perf_stream_spool(struct ptk_perf_stream *s, struct ptk_error *err);

void ptk_perf_stream_clear(struct ptk_perf_stream *s);

#endif
