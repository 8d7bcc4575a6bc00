/* symbolize.h - give names to the places in a stream of lines. */
#ifndef PTK_SYMBOLIZE_SYMBOLIZE_H
#define PTK_SYMBOLIZE_SYMBOLIZE_H

#include "symbols/modules.h"
#include "text/reader.h"

struct ptk_symbolize_options {
	struct ptk_search search; /* its warn is required */
	const char **traces; /* recordings whose modules the lines refer to */
	size_t trace_count;
	bool lines;
	bool demangle;
};

/* Copies in to out, which in was opened with. Reports any failure through the
 * options' warn, and returns the exit status. */
int ptk_symbolize(struct ptk_text_reader *in, struct ptk_out *out,
		  const struct ptk_symbolize_options *opt);

#endif
