/* map.h - read branches, and write the entries into a module. */
#ifndef PTK_REPORT_CALLBACKS_MAP_H
#define PTK_REPORT_CALLBACKS_MAP_H

#include "module/modules.h"
#include "text/reader.h"

enum ptk_map_form {
	PTK_MAP_LINES,
	PTK_MAP_TREE,
	PTK_MAP_TSV,
};

struct ptk_map_options {
	PTK_VEC(const char *) modules, baselines, traces;
	struct ptk_search search; /* its warn is needed */
	const regex_t *dispatcher; /* more of them; may be NULL */
	enum ptk_map_form form;
	bool all, keep;
	bool demangle;
	uint64_t quiet; /* the silence that ends a burst */
	unsigned width; /* of the terminal, or 0 */
};

/* Reads in to its end, or until out fails. Reports any failure through the
 * options' warn, and returns the exit status. */
int ptk_map_callbacks(const struct ptk_map_options *opt,
		      struct ptk_text_reader *in, struct ptk_out *out);

#endif
