/* symbol-cache.c - from the MODULE of a place to its symbols, in bounded
 * memory. */
#include "report/symbolize/symbol-cache.h"

#include "base/table.h"
#include "module/tables.h"

#include <stdlib.h>

/* Past this size, the tables are dropped, and made again as needed. */
#define TABLES_LIMIT ((size_t)64 << 20)
/* The memory that hash tables use for one entry, roughly. */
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
	provisional; /* those that a new "#trace" may change */
	size_t size, limit;
	size_t lookups; /* since the tables were dropped */
	struct ptk_map evicted; /* modules whose tables were dropped for room */
	bool dropped; /* entries was emptied to save memory */

	struct ptk_map missing; /* modules that were counted as such */
	bool saw_trace, hinted;
};

struct ptk_symbol_cache *ptk_symbol_cache_new(
	struct ptk_modules *mods, const struct ptk_symbolize_options *opt)
{
	struct ptk_symbol_cache *cache = PTK_NEW(struct ptk_symbol_cache);

	cache->mods = mods;
	cache->opt = opt;
	cache->limit = TABLES_LIMIT;
	return cache;
}

static void unload(struct ptk_symbol_cache *cache,
		   struct ptk_cached_symbols *entry)
{
	ptk_dwarf_close(entry->dwarf);
	if (entry->mod)
		ptk_module_drop_tables(entry->mod, entry->pid);
	cache->size -= entry->size;
	*entry = (struct ptk_cached_symbols){ 0 };
}

static void drop_all(struct ptk_symbol_cache *cache)
{
	for (size_t i = 0; i < cache->entries.values.count; i++)
		unload(cache, cache->entries.values.at[i]);
	ptk_table_clear(&cache->entries);
	cache->last = NULL;
	cache->provisional.count = 0;
	cache->size = 0;
}

void ptk_symbol_cache_free(struct ptk_symbol_cache *cache)
{
	if (!cache)
		return;
	drop_all(cache);
	free(cache->provisional.at);
	ptk_map_clear(&cache->missing, NULL);
	ptk_map_clear(&cache->evicted, NULL);
	free(cache);
}

/* A decoder writes a "#module" line, and from a pipe a "#trace" line too,
 * whenever it meets a new module. Only the entries that such a line can change
 * are dropped, since symbol tables are slow to build again. */
bool ptk_symbol_cache_take_header(struct ptk_symbol_cache *cache,
				  const struct ptk_line *line)
{
	struct ptk_str name = line->col[1];
	bool trace = ptk_str_is(line->col[0], "#trace");
	bool adds_names = trace || ptk_str_is(line->col[0], "#jitdump");
	bool any = cache->provisional.count;

	cache->saw_trace |= trace;
	if (!ptk_modules_take_header(cache->mods, line))
		return false;
	if (adds_names && !cache->dropped) {
		while (cache->provisional.count) {
			struct ptk_cached_symbols *entry =
				cache->provisional
					.at[--cache->provisional.count];

			unload(cache, entry);
		}
		return any;
	}
	if (ptk_str_is(line->col[0], "#module") && !cache->dropped &&
	    !ptk_table_get(&cache->entries, name.at, name.len))
		return false;
	drop_all(cache);
	cache->dropped = false;
	return true;
}

static void warn_of_unknown(struct ptk_symbol_cache *cache, struct ptk_str name)
{
	ptk_warn_fn *warn = cache->opt->search.warn;
	int len = (int)PTK_MIN(name.len, 256);

	if (cache->hinted)
		return;
	cache->hinted = true;
	if (cache->opt->trace_count)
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

static void warn_of_missing(struct ptk_symbol_cache *cache,
			    struct ptk_module *mod)
{
	ptk_warn_fn *warn = cache->opt->search.warn;
	const char *hint = cache->saw_trace || cache->opt->trace_count ?
				   "" :
				   ", or, if grep removed the #trace lines, "
				   "the recording with --trace FILE";

	if (ptk_map_get(&cache->missing, (uintptr_t)mod) ||
	    ptk_module_refused(mod))
		return;
	ptk_map_put(&cache->missing, (uintptr_t)mod, mod);
	if (cache->missing.count > WARNINGS_MAX)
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

void ptk_symbol_cache_report(const struct ptk_symbol_cache *cache)
{
	size_t count = cache->missing.count;

	if (count > WARNINGS_MAX)
		cache->opt->search.warn(
			"and %zu more without symbols; ptk-info "
			"lists the modules",
			count - WARNINGS_MAX);
}

static void load(struct ptk_symbol_cache *cache,
		 struct ptk_cached_symbols *entry, int32_t pid)
{
	entry->pid = pid;
	entry->tab = ptk_module_symtab(entry->mod, pid);
	if (entry->tab)
		entry->names =
			ptk_module_names(entry->mod, pid, cache->opt->demangle);
	else if (ptk_module_class(entry->mod) != PTK_CLASS_MEMORY &&
		 (entry->per_process ||
		  ptk_module_availability(entry->mod, NULL) ==
			  PTK_COPY_MISSING))
		warn_of_missing(cache, entry->mod);
	if (!entry->tab || entry->per_process)
		*PTK_PUSH(cache->provisional) = entry;
}

static struct ptk_cached_symbols *entry_of(struct ptk_symbol_cache *cache,
					   const char *key, size_t len)
{
	bool added;
	struct ptk_cached_symbols *entry = ptk_table_put(
		&cache->entries, key, len, sizeof(*entry), &added);

	if (added)
		cache->size += len + sizeof(*entry) + ENTRY_SIZE;
	return entry;
}

static struct ptk_cached_symbols *get_process(struct ptk_symbol_cache *cache,
					      struct ptk_module *mod,
					      int32_t pid)
{
	const int32_t key[] = { 0, pid }; /* no name has a NUL */
	struct ptk_cached_symbols *entry =
		entry_of(cache, (const char *)key, sizeof(key));

	if (!entry->loaded) {
		entry->loaded = entry->per_process = true;
		entry->mod = mod;
		load(cache, entry, pid);
	}
	return entry;
}

static bool is_plain_memory(struct ptk_str name)
{
	return ptk_str_is(name, "?") || ptk_str_is(name, "[heap]") ||
	       ptk_str_is(name, "[stack]") || ptk_str_is(name, "[anon]");
}

static void look_up(struct ptk_symbol_cache *cache,
		    struct ptk_cached_symbols *entry, struct ptk_str name)
{
	entry->loaded = true;
	if (is_plain_memory(name))
		return;
	entry->mod = ptk_modules_by_name(cache->mods, name);
	if (!entry->mod)
		warn_of_unknown(cache, name);
	else if (ptk_module_class(entry->mod) == PTK_CLASS_JIT)
		entry->per_process = true;
	else
		load(cache, entry, -1);
}

struct ptk_cached_symbols *ptk_symbol_cache_get(struct ptk_symbol_cache *cache,
						struct ptk_str name,
						int32_t pid)
{
	struct ptk_cached_symbols *entry = cache->last;

	if (!entry || !ptk_str_equal(name, cache->last_name)) {
		entry = cache->last = entry_of(cache, name.at, name.len);
		cache->last_name.at =
			ptk_table_key(entry, &cache->last_name.len);
	}
	if (!entry->loaded)
		look_up(cache, entry, name);
	return entry->per_process ? get_process(cache, entry->mod, pid) : entry;
}

static void evict(struct ptk_symbol_cache *cache)
{
	for (size_t i = 0; i < cache->entries.values.count; i++) {
		struct ptk_cached_symbols *entry = cache->entries.values.at[i];

		if (entry->tab && !entry->per_process)
			ptk_map_put(&cache->evicted, (uintptr_t)entry->mod,
				    entry->mod);
	}
	drop_all(cache);
	cache->dropped = true;
	cache->lookups = 0;
}

void ptk_symbol_cache_release(struct ptk_symbol_cache *cache,
			      struct ptk_cached_symbols *entry)
{
	size_t size = ptk_dwarf_size(entry->dwarf) +
		      ptk_symtab_size(entry->tab) +
		      (entry->names ? ptk_names_size(entry->names) : 0);

	cache->size += size - entry->size;
	entry->size = size;
	cache->lookups++;
	size = cache->size;
	if (size <= cache->limit)
		return;
	/* If the modules in constant use do not fit, raise the limit; otherwise
	 * the same tables would be built again every few places. */
	if (cache->lookups < size / BYTES_PER_LOOKUP &&
	    (ptk_symtab_size(entry->tab) > cache->limit / 2 ||
	     ptk_map_get(&cache->evicted, (uintptr_t)entry->mod)))
		cache->limit = size + size / 4;
	else
		evict(cache);
}

struct ptk_dwarf *ptk_symbol_cache_dwarf(struct ptk_symbol_cache *cache,
					 struct ptk_cached_symbols *entry)
{
	if (!entry->dwarf_tried && entry->tab)
		entry->dwarf = ptk_dwarf_open(entry->mod, &cache->opt->search);
	entry->dwarf_tried = true;
	return entry->dwarf;
}
