/* trim.h - write a container's modules again, with less in them. */
#ifndef PTK_EDIT_CUT_TRIM_H
#define PTK_EDIT_CUT_TRIM_H

#include "edit/cut/options.h"
#include "file/container/writer.h"
#include "module/modules.h"

struct ptk_trimmer;

/* If opt is minimal, it keeps only what is touched; else all code and symbols.
 */
struct ptk_trimmer *ptk_trimmer_new(const struct ptk_cut_options *opt);
void ptk_trimmer_free(struct ptk_trimmer *t);

/* The decoder has read size bytes of mod, or named a place if size is 0. */
void ptk_trimmer_touch(void *trimmer, struct ptk_module *mod, uint64_t offset,
		       uint64_t size);

/* Whether a kernel mapping's path is the name of a function, as for eBPF, and
 * a minimal cut has no use for it. */
bool ptk_trimmer_is_unused(const struct ptk_trimmer *t, const char *path);

/* Keeps the DWARF of the modules that are touched, unless opt redacts. */
void ptk_trimmer_keep_lines(struct ptk_trimmer *t);

/* Takes each MODULE and MODULE_DATA chunk that src yields, which must outlive
 * the trimmer. Returns 0 or -1. */
int ptk_trimmer_take(struct ptk_trimmer *t, struct ptk_source *src,
		     const struct ptk_chunk *chunk, struct ptk_error *err);

/* Then writes what is left of the module that a MODULE chunk describes, under
 * the given path. for_unwinding says that the new file has stack copies.
 * Returns 0 or -1. */
int ptk_trimmer_write(struct ptk_trimmer *t, const struct ptk_chunk *chunk,
		      const char *path, bool for_unwinding,
		      struct ptk_writer *w, struct ptk_error *err);

#endif
