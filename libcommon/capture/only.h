/* only.h - from the names in --only and --trigger to ranges of files. */
#ifndef PTK_CAPTURE_ONLY_H
#define PTK_CAPTURE_ONLY_H

#include "capture/capture.h"

/* File offsets from start up to end. */
struct ptk_file_range {
	uint64_t start, end;
};

/* All zero is empty. Free it with free(ranges.list.at). */
struct ptk_file_ranges {
	PTK_VEC(struct ptk_file_range) list;
};

/* MODULE[:SYMBOL] of --only, or [MODULE:]SYMBOL of --trigger. */
struct ptk_selector {
	const char *text; /* as the user wrote it */
	char *module; /* NULL: any */
	char *symbol; /* NULL: all of the module's code */
	bool module_seen, found; /* by ptk_selector_resolve, so far */
};

/* text is borrowed. A module that is the command's own name stands for the
 * file that command_path (which may be NULL) leads to. */
void ptk_selector_init(struct ptk_selector *s, const char *text,
		       bool is_trigger, const char *command_path);
void ptk_selector_clear(struct ptk_selector *s);

/* Appends the ranges that s selects in the ELF file open at fd, which mappings
 * call path: none if it is another module. A module is named by a path to it,
 * its base name or its soname; the version may be left out of the last two,
 * and ".so" too. A symbol is any function of that name in the file or in its
 * separate debug file. */
void ptk_selector_resolve(struct ptk_selector *s, int fd, const char *path,
			  struct ptk_file_ranges *out);

/* Returns 0 if s has selected anything. Otherwise -1, with a sentence in err
 * that says whether the module or the symbol was missing. */
int ptk_selector_check(const struct ptk_selector *s, const char *flag,
		       struct ptk_error *err);

/* Writes the INFO fact "only" for one range. Returns 0 or -1. */
int ptk_only_write(struct ptk_writer *w, struct ptk_file_range range,
		   const char *path, struct ptk_error *err);

/* Warns if the file at fd is a program with so little code of its own that the
 * work is probably in a library, and names the likely one. */
void ptk_only_warn_stub(int fd, const char *path, ptk_warn_fn *warn);

#endif
