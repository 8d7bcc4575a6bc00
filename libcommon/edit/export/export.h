/* export.h - a recording as a perf.data. */
#ifndef PTK_EDIT_EXPORT_EXPORT_H
#define PTK_EDIT_EXPORT_EXPORT_H

#include "cli/cli.h"
#include "file/source.h"

struct ptk_export_options {
	int fd; /* borrowed. A regular file, unless pipe_layout is set */
	const char *name; /* of the output, for messages */
	bool pipe_layout;
	const char *buildid_dir; /* for the embedded binaries, or NULL */
	ptk_warn_fn *warn;
	ptk_progress_fn *progress;
};

/* Returns PTK_OK, PTK_DAMAGED after a warning, or -1 (err filled). What a
 * perf.data has no place for is left out with a warning. */
int ptk_export_perf(struct ptk_source *src,
		    const struct ptk_export_options *opt,
		    struct ptk_error *err);

#endif
