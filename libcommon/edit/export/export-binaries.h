/* export-binaries.h - make perf find the right code for each mapping. */
#ifndef PTK_EDIT_EXPORT_EXPORT_BINARIES_H
#define PTK_EDIT_EXPORT_EXPORT_BINARIES_H

#include "base/table.h"
#include "file/perfdata/writer.h"

/* All zero, but for directory, is ready for use. */
struct ptk_export_binaries {
	const char *directory; /* laid out as perf's ~/.debug; or NULL */
	struct ptk_table by_id, by_path;
	struct ptk_map unwritten; /* by module number */
	struct ptk_buf path; /* of the last mapping */
	bool lacks_generated_code; /* because there is no directory */
};

/* Each takes a loaded chunk, MODULE or MODULE_DATA, and returns 0 or -1. */
int ptk_export_module(struct ptk_export_binaries *b,
		      const struct ptk_chunk *chunk, struct ptk_perf_writer *w,
		      struct ptk_error *err);
int ptk_export_module_data(struct ptk_export_binaries *b,
			   const struct ptk_chunk *chunk,
			   struct ptk_error *err);

/* Changes a mapping's path or build-id where perf would otherwise take the
 * wrong file or none, and returns true if so. The path is borrowed until the
 * next call. */
bool ptk_export_mapping(struct ptk_export_binaries *b, struct ptk_mmap *map);

/* Also removes the files that were not written in full. */
void ptk_export_binaries_clear(struct ptk_export_binaries *b);

#endif
