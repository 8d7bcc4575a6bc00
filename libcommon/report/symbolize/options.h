/* options.h - what ptk-symbolize is asked for. */
#ifndef PTK_REPORT_SYMBOLIZE_OPTIONS_H
#define PTK_REPORT_SYMBOLIZE_OPTIONS_H

#include "module/modules.h"

struct ptk_symbolize_options {
	struct ptk_search search; /* its warn is required */
	const char **traces; /* recordings whose modules the lines refer to */
	size_t trace_count;
	bool lines;
	bool demangle;
};

#endif
