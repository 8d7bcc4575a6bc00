/* symbol-cache.c - from the MODULE of a place to its symbols, in bounded
 * memory. */
#include "report/symbolize/symbol-cache.h"

#include "base/table.h"
#include "module/tables.h"

#include <stdlib.h>

/* Past this size, the tables are dropped, and made again as needed. */
#define TABLES_LIMIT ((size_t)64 << 20)
/* What the tables that hold an entry spend on it. */
#define ENTRY_SIZE 256
/* Making this many bytes of a table takes about as long as ten lookups. */
#define BYTES_PER_LOOKUP 2048
#define WARNINGS_MAX 5

struct ptk_symbol_cache {
	struct ptk_modules *mods;
	const struct ptk_symbolize_options *opt;

	struct ptk_table entries; /* by name; JIT code also by pid */
	struct ptk_str last_name;
	struct ptk_cached_symbols *last;
	PTK_VEC(struct ptk_cached_symbols *)
	unsettled; /* a new "#trace" may add names */
	size_t size, limit;
	size_t lookups; /* since the tables were dropped */
	struct ptk_map evicted; /* modules whose tables were dropped for room */
	bool dropped; /* entries no longer tells what was looked up */

	struct ptk_map missing; /* modules that were counted as such */
	bool saw_trace, hinted;
};

struct ptk_symbol_cache *ptk_symbol_cache_new(
	struct ptk_modules *mods, const struct ptk_symbolize_options *opt)
{
	struct ptk_symbol_cache *set = PTK_NEW(struct ptk_symbol_cache);

	set->mods = mods;
	set->opt = opt;
	set->limit = TABLES_LIMIT;
	return set;
}

static void unload(struct ptk_symbol_cache *set,
		   struct ptk_cached_symbols *known)
{
	ptk_dwarf_close(known->dwarf);
	if (known->mod)
		ptk_module_drop_tables(known->mod, known->pid);
	set->size -= known->size;
	*known = (struct ptk_cached_symbols){ 0 };
}

static void drop_all(struct ptk_symbol_cache *set)
{
	for (size_t i = 0; i < set->entries.values.count; i++)
		unload(set, set->entries.values.at[i]);
	ptk_table_clear(&set->entries);
	set->last = NULL;
	set->unsettled.count = 0;
	set->size = 0;
}

void ptk_symbol_cache_free(struct ptk_symbol_cache *set)
{
	if (!set)
		return;
	drop_all(set);
	free(set->unsettled.at);
	ptk_map_clear(&set->missing, NULL);
	ptk_map_clear(&set->evicted, NULL);
	free(set);
}

/* A stream brings a "#module" line for each module as it goes, and from a pipe
 * a "#trace" line too. Those must not cost the tables of the others. */
bool ptk_symbol_cache_take_note(struct ptk_symbol_cache *set,
				const struct ptk_line *line)
{
	struct ptk_str name = line->col[1];
	bool trace = ptk_str_is(line->col[0], "#trace");
	bool adds_names = trace || ptk_str_is(line->col[0], "#jitdump");
	bool any = set->unsettled.count;

	set->saw_trace |= trace;
	if (!ptk_modules_take_note(set->mods, line))
		return false;
	if (adds_names && !set->dropped) {
		while (set->unsettled.count) {
			struct ptk_cached_symbols *known =
				set->unsettled.at[--set->unsettled.count];

			unload(set, known);
		}
		return any;
	}
	if (ptk_str_is(line->col[0], "#module") && !set->dropped &&
	    !ptk_table_get(&set->entries, name.at, name.len))
		return false;
	drop_all(set);
	set->dropped = false;
	return true;
}

static void warn_of_unknown(struct ptk_symbol_cache *set, struct ptk_str name)
{
	ptk_warn_fn *warn = set->opt->search.warn;
	int len = (int)PTK_MIN(name.len, 256);

	if (set->hinted)
		return;
	set->hinted = true;
	if (set->opt->trace_count)
		warn("the --trace file does not tell which file %.*s is, so "
		     "its offsets stay; are these lines from another "
		     "recording?",
		     len, name.at);
	else
		warn("nothing tells which file %.*s is, so offsets stay; if "
		     "grep removed the # lines, name the recording with "
		     "--trace FILE",
		     len, name.at);
}

static void warn_of_missing(struct ptk_symbol_cache *set,
			    struct ptk_module *mod)
{
	ptk_warn_fn *warn = set->opt->search.warn;
	const char *hint = set->saw_trace || set->opt->trace_count ?
				   "" :
				   ", or, if grep removed the #trace lines, "
				   "the recording with --trace FILE";

	if (ptk_map_get(&set->missing, (uintptr_t)mod) ||
	    ptk_module_refused(mod))
		return;
	ptk_map_put(&set->missing, (uintptr_t)mod, mod);
	if (set->missing.count > WARNINGS_MAX)
		return;
	if (ptk_module_class(mod) == PTK_CLASS_JIT)
		warn("generated code keeps its addresses: its process left no "
		     "/tmp/perf-PID.map or jit-PID.dump");
	else if (ptk_module_class(mod) == PTK_CLASS_KERNEL)
		warn("%s: no symbols of that build, so its offsets stay; give "
		     "them with --sysroot DIR or --debug-dir DIR%s",
		     ptk_module_path(mod), hint);
	else
		warn("%s: not found as an ELF file, so its offsets stay; give "
		     "it with --sysroot DIR%s",
		     ptk_module_path(mod), hint);
}

void ptk_symbol_cache_report(const struct ptk_symbol_cache *set)
{
	size_t count = set->missing.count;

	if (count > WARNINGS_MAX)
		set->opt->search.warn("and %zu more without symbols; ptk-info "
				      "lists the modules",
				      count - WARNINGS_MAX);
}

static void load(struct ptk_symbol_cache *set, struct ptk_cached_symbols *known,
		 int32_t pid)
{
	known->pid = pid;
	known->tab = ptk_module_symtab(known->mod, pid);
	if (known->tab)
		known->names =
			ptk_module_names(known->mod, pid, set->opt->demangle);
	else if (ptk_module_class(known->mod) != PTK_CLASS_MEMORY &&
		 (known->per_process ||
		  ptk_module_supply(known->mod, NULL) == PTK_SUPPLY_MISSING))
		warn_of_missing(set, known->mod);
	if (!known->tab || known->per_process)
		*PTK_PUSH(set->unsettled) = known;
}

static struct ptk_cached_symbols *entry_of(struct ptk_symbol_cache *set,
					   const char *key, size_t len)
{
	bool added;
	struct ptk_cached_symbols *known =
		ptk_table_put(&set->entries, key, len, sizeof(*known), &added);

	if (added)
		set->size += len + sizeof(*known) + ENTRY_SIZE;
	return known;
}

static struct ptk_cached_symbols *get_process(struct ptk_symbol_cache *set,
					      struct ptk_module *mod,
					      int32_t pid)
{
	const int32_t key[] = { 0, pid }; /* no name has a NUL */
	struct ptk_cached_symbols *known =
		entry_of(set, (const char *)key, sizeof(key));

	if (!known->loaded) {
		known->loaded = known->per_process = true;
		known->mod = mod;
		load(set, known, pid);
	}
	return known;
}

static bool is_plain_memory(struct ptk_str name)
{
	return ptk_str_is(name, "?") || ptk_str_is(name, "[heap]") ||
	       ptk_str_is(name, "[stack]") || ptk_str_is(name, "[anon]");
}

static void look_up(struct ptk_symbol_cache *set,
		    struct ptk_cached_symbols *known, struct ptk_str name)
{
	known->loaded = true;
	if (is_plain_memory(name))
		return;
	known->mod = ptk_modules_by_name(set->mods, name);
	if (!known->mod)
		warn_of_unknown(set, name);
	else if (ptk_module_class(known->mod) == PTK_CLASS_JIT)
		known->per_process = true;
	else
		load(set, known, -1);
}

struct ptk_cached_symbols *ptk_symbol_cache_get(struct ptk_symbol_cache *set,
						struct ptk_str name,
						int32_t pid)
{
	struct ptk_cached_symbols *known = set->last;

	if (!known || !ptk_str_equal(name, set->last_name)) {
		known = set->last = entry_of(set, name.at, name.len);
		set->last_name.at = ptk_table_key(known, &set->last_name.len);
	}
	if (!known->loaded)
		look_up(set, known, name);
	return known->per_process ? get_process(set, known->mod, pid) : known;
}

static void evict(struct ptk_symbol_cache *set)
{
	for (size_t i = 0; i < set->entries.values.count; i++) {
		struct ptk_cached_symbols *known = set->entries.values.at[i];

		if (known->tab && !known->per_process)
			ptk_map_put(&set->evicted, (uintptr_t)known->mod,
				    known->mod);
	}
	drop_all(set);
	set->dropped = true;
	set->lookups = 0;
}

void ptk_symbol_cache_release(struct ptk_symbol_cache *set,
			      struct ptk_cached_symbols *known)
{
	size_t size = ptk_dwarf_size(known->dwarf) +
		      ptk_symtab_size(known->tab) +
		      (known->names ? ptk_names_size(known->names) : 0);

	set->size += size - known->size;
	known->size = size;
	set->lookups++;
	size = set->size;
	if (size <= set->limit)
		return;
	/* If the modules in constant use do not fit, the limit gives way, or
	 * every few places would build the same tables again. */
	if (set->lookups < size / BYTES_PER_LOOKUP &&
	    (ptk_symtab_size(known->tab) > set->limit / 2 ||
	     ptk_map_get(&set->evicted, (uintptr_t)known->mod)))
		set->limit = size + size / 4;
	else
		evict(set);
}

struct ptk_dwarf *ptk_symbol_cache_dwarf(struct ptk_symbol_cache *set,
					 struct ptk_cached_symbols *known)
{
	if (!known->dwarf_tried && known->tab)
		known->dwarf = ptk_dwarf_open(known->mod, &set->opt->search);
	known->dwarf_tried = true;
	return known->dwarf;
}
