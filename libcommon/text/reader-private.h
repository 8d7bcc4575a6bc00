/* reader-private.h - a reader's state. Private to text/. */
#ifndef PTK_TEXT_READER_PRIVATE_H
#define PTK_TEXT_READER_PRIVATE_H

#include "text/input.h"
#include "text/reader.h"

struct ptk_text_reader {
	char *name;
	bool standard; /* the input is standard input */
	uint64_t number; /* of the latest line */
	bool any; /* there was a line that is not blank */
	bool finished;
	bool begun; /* the filter's "#ptk" is written */

	int64_t unended; /* "#ptk" lines less "#end" lines; sort swaps them */
	uint64_t writer_status; /* that of the first "#end" other than 0 */
	bool dropped_last; /* the last line was cut, and unusable */

	struct ptk_line_input in;
};

#endif
