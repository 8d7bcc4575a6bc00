/* known.h - from the MODULE of a place to its symbols, in bounded memory. */
#ifndef PTK_SYMBOLIZE_KNOWN_H
#define PTK_SYMBOLIZE_KNOWN_H

#include "analysis/symbolize/source.h"
#include "analysis/symbolize/symbolize.h"
#include "symbols/names.h"

/* A module; for JIT code, one process's. Any of the pointers may be NULL. */
struct ptk_known {
	struct ptk_module *mod;
	const struct ptk_symtab *tab;
	struct ptk_names *names;
	bool per_process;

	/* Private. */
	bool loaded, dwarf_tried;
	int32_t pid;
	struct ptk_dwarf *dwarf;
	size_t size; /* of names and dwarf, as last counted */
};

struct ptk_known_set;

/* Both arguments must outlive it. */
struct ptk_known_set *ptk_known_new(struct ptk_modules *mods,
				    const struct ptk_symbolize_options *opt);
void ptk_known_free(struct ptk_known_set *set);

/* Takes any "#" line. Returns true if a module that was looked up before may
 * now have other symbols. */
bool ptk_known_take_note(struct ptk_known_set *set,
			 const struct ptk_line *line);

/* Never NULL. The first time, it warns of a module that has no symbols. The
 * result is valid until it is released. */
struct ptk_known *ptk_known_get(struct ptk_known_set *set, struct ptk_str name,
				int32_t pid);
void ptk_known_release(struct ptk_known_set *set, struct ptk_known *known);

/* Or NULL. */
struct ptk_dwarf *ptk_known_dwarf(struct ptk_known_set *set,
				  struct ptk_known *known);

/* At the end: counts the missing modules that got no warning of their own. */
void ptk_known_report(const struct ptk_known_set *set);

#endif
