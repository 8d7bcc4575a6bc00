/* find.h - look on disk for a module's file and its debug file.
 *
 * Only regular files are ever opened, whatever the paths say.
 */
#ifndef PTK_MODULE_FIND_H
#define PTK_MODULE_FIND_H

#include "module/fit.h"
#include "module/linked.h"

/* Where to look for a file that is not embedded, besides perf's ~/.debug,
 * /usr/lib/debug and the recorded path. The strings are borrowed. */
struct ptk_search {
	const char *sysroot; /* or NULL */
	const char *debug_dir; /* or NULL */
	ptk_warn_fn *warn; /* or NULL, for silence */
	struct ptk_debuginfod *servers; /* or NULL; they are asked last */
	bool offline; /* ptk_modules_new() is to add no servers */
};

#define PTK_SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* The caller closes fd, unless it is -1, and frees path. */
struct ptk_found {
	int fd;
	/* With no fd: a file that would have done but for its identity, or
	 * NULL. */
	char *path;
};

void ptk_found_close(struct ptk_found *found);

/* Finds the file with want's build-id, which is trimmed. */
struct ptk_found ptk_find_file(const struct ptk_search *search,
			       const struct ptk_module_desc *want);

/* Finds a file that was recorded with no build-id: one with its path or base
 * name that fits the mapping. */
struct ptk_found ptk_find_unidentified(const struct ptk_search *search,
				       const char *path,
				       const struct ptk_extent *mapped);

/* Finds the debug file of elf, which was recorded as want. */
struct ptk_found ptk_find_debug(const struct ptk_search *search,
				const struct ptk_module_desc *want, Elf *elf);

/* Finds a file that the DWARF of the module at path refers to. */
struct ptk_found ptk_find_linked(const struct ptk_search *search,
				 const char *path, const struct ptk_link *link);

/* This process's vDSO and its size, if it has that build-id; or NULL. */
const void *ptk_find_own_vdso(const struct ptk_build_id *id, uint64_t *size);

/* The path, to be freed, of a build-id's entry in perf's cache, followed by
 * suffix; NULL if there is no such cache. */
char *ptk_find_in_perf_cache(const struct ptk_build_id *id, const char *suffix);

#endif
