/* symbol-cache.h - from the MODULE of a place to its symbols, in bounded
 * memory. */
#ifndef PTK_REPORT_SYMBOLIZE_SYMBOL_CACHE_H
#define PTK_REPORT_SYMBOLIZE_SYMBOL_CACHE_H

#include "module/names.h"
#include "report/symbolize/options.h"
#include "report/symbolize/source-lines.h"
#include "text/line.h"

/* A module; for JIT code, one process's. Any of the pointers may be NULL. */
struct ptk_cached_symbols {
	struct ptk_module *mod;
	const struct ptk_symtab *tab;
	struct ptk_names *names;
	bool per_process;

	/* Private. */
	bool loaded, dwarf_tried;
	int32_t pid;
	struct ptk_dwarf *dwarf;
	size_t size; /* of the tables, as last counted */
};

struct ptk_symbol_cache;

/* Both arguments must outlive it. */
struct ptk_symbol_cache *ptk_symbol_cache_new(
	struct ptk_modules *mods, const struct ptk_symbolize_options *opt);
void ptk_symbol_cache_free(struct ptk_symbol_cache *cache);

/* Takes any "#" line. Returns true if a module that was looked up before may
 * now have other symbols. */
bool ptk_symbol_cache_take_header(struct ptk_symbol_cache *cache,
				  const struct ptk_line *line);

/* Never NULL. The first time, it warns of a module that has no symbols. The
 * result is valid until it is released. */
struct ptk_cached_symbols *ptk_symbol_cache_get(struct ptk_symbol_cache *cache,
						struct ptk_str name,
						int32_t pid);
void ptk_symbol_cache_release(struct ptk_symbol_cache *cache,
			      struct ptk_cached_symbols *entry);

/* Or NULL. */
struct ptk_dwarf *ptk_symbol_cache_dwarf(struct ptk_symbol_cache *cache,
					 struct ptk_cached_symbols *entry);

/* At the end: counts the missing modules that got no warning of their own. */
void ptk_symbol_cache_report(const struct ptk_symbol_cache *cache);

#endif
