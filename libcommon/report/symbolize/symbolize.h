/* symbolize.h - give names to the places in a stream of lines. */
#ifndef PTK_REPORT_SYMBOLIZE_SYMBOLIZE_H
#define PTK_REPORT_SYMBOLIZE_SYMBOLIZE_H

#include "report/symbolize/options.h"
#include "text/reader.h"

/* Copies in to out, which in was opened with. Reports any failure through the
 * options' warn, and returns the exit status. */
int ptk_symbolize(struct ptk_text_reader *in, struct ptk_out *out,
		  const struct ptk_symbolize_options *opt);

#endif
