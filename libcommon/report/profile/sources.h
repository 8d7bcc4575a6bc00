/* sources.h - the text of source files, if it is still the text that was
 * compiled. */
#ifndef PTK_REPORT_PROFILE_SOURCES_H
#define PTK_REPORT_PROFILE_SOURCES_H

#include "report/profile/locations.h"

enum ptk_source_state {
	PTK_SOURCE_GOOD,
	PTK_SOURCE_MISSING, /* or it cannot be read */
	PTK_SOURCE_NEWER, /* than the program */
	PTK_SOURCE_SHORT, /* there is code for a line past its end */
	PTK_SOURCE_STATES,
};

struct ptk_source_text {
	enum ptk_source_state state;
	char *path; /* where it was found, or else looked for; not escaped */
	int error; /* an errno, if MISSING */
	struct ptk_buf bytes;
	PTK_VEC(size_t) starts; /* of its lines */
};

/* Set dir, and zero the rest. */
struct ptk_sources {
	const char *dir; /* looked in first; may be NULL */
	struct ptk_table texts; /* by the id of the file */
};

/* The file of a line that has code in the module. Its state may get worse as
 * further lines are asked for. */
const struct ptk_source_text *ptk_sources_get(
	struct ptk_sources *sources, const struct ptk_profile_module *module,
	struct ptk_source_line line);
/* A line of a GOOD file, from 1, without its end. */
struct ptk_str ptk_source_text_line(const struct ptk_source_text *text,
				    uint32_t number);
/* Says which files could not be used, what follows from that, and the remedy.
 */
void ptk_sources_warn(const struct ptk_sources *sources, const char *effect,
		      ptk_warn_fn *warn);
void ptk_sources_clear(struct ptk_sources *sources);

#endif
