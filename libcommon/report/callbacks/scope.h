/* scope.h - the code whose entries are wanted: modules, or ranges of them. */
#ifndef PTK_REPORT_CALLBACKS_SCOPE_H
#define PTK_REPORT_CALLBACKS_SCOPE_H

#include "base/table.h"
#include "text/reader.h"

/* All zero has no code in it. */
struct ptk_scope {
	PTK_VEC(struct ptk_wanted {
		char *name; /* escaped */
		bool seen;
	})
	wanted;
	struct ptk_table ranges; /* the "#only" lines, by module */
	struct ptk_table others; /* modules that ran, and are not wanted */
};

void ptk_scope_clear(struct ptk_scope *scope);

/* For --module: a base name or a path; a library's may end before ".so" or its
 * version. With none, the modules of the "#only" lines are wanted. */
void ptk_scope_want(struct ptk_scope *scope, const char *module);

/* Takes an "#only" line. Returns 0, or -1 if it is malformed. */
int ptk_scope_limit(struct ptk_scope *scope, const struct ptk_text_reader *in,
		    const struct ptk_line *line, struct ptk_error *err);
/* Drops the ranges, as another stream begins. */
void ptk_scope_unlimit(struct ptk_scope *scope);

bool ptk_scope_is_empty(const struct ptk_scope *scope);
bool ptk_scope_has_module(struct ptk_scope *scope, struct ptk_str module);
/* For a module that the scope has. */
bool ptk_scope_has_offset(const struct ptk_scope *scope, struct ptk_str module,
			  uint64_t offset);

/* At the end. Returns 0, or -1 if a wanted module never ran. */
int ptk_scope_check(const struct ptk_scope *scope, struct ptk_error *err);

#endif
