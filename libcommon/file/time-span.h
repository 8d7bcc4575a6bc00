/* time-span.h - times that count from a recording's start or end. */
#ifndef PTK_FILE_TIME_SPAN_H
#define PTK_FILE_TIME_SPAN_H

#include "file/source.h"

/* Reads a second source on the same file, as far as it has to. The start and
 * the end are the first and the last time of any chunk. Returns 0 or -1. */
int ptk_source_resolve(const struct ptk_source *src,
		       const struct ptk_relative_span *relative,
		       struct ptk_span *span, struct ptk_error *err);

#endif
