/* modules.h - the modules of a recording: their names, identity and bytes. */
#ifndef PTK_SYMBOLS_MODULES_H
#define PTK_SYMBOLS_MODULES_H

#include "container/source.h"
#include "perfdata/records.h"

/* Where to look for a file that is not embedded, besides perf's ~/.debug,
 * /usr/lib/debug and the recorded path. */
struct ptk_search {
	const char *sysroot; /* or NULL */
	const char *debug_dir; /* or NULL */
	ptk_warn_fn *warn;
};

struct ptk_modules;
struct ptk_module;

struct ptk_modules *ptk_modules_new(const struct ptk_search *search);
void ptk_modules_free(struct ptk_modules *mods);

/* Takes the MODULE or MODULE_DATA chunk that src just yielded, not loaded.
 * Data is read only when needed, so src must outlive mods. The chunk may
 * turn into a DAMAGE chunk. Returns 0 or -1. */
int ptk_modules_take(struct ptk_modules *mods, struct ptk_source *src,
		     struct ptk_chunk *chunk, struct ptk_error *err);

/* The module that a mapping shows. Never NULL: "[heap]" and a file of which
 * nothing is known are modules too. Names go out in the order of calls. */
struct ptk_module *ptk_modules_for_mapping(struct ptk_modules *mods,
					   const struct ptk_mmap *map);

/* The offset that a place shows for the mapping's first byte. */
uint64_t ptk_module_place_offset(const struct ptk_module *mod,
				 const struct ptk_mmap *map);

/* The MODULE of a place, escaped already. */
struct ptk_str ptk_module_name(const struct ptk_module *mod);
const char *ptk_module_path(const struct ptk_module *mod);

/* Copies up to size bytes from a place's offset on; returns how many there
 * are. They come from the embedded copy, or from a file that is proven to be
 * the same or of which a warning was given. Safe in any thread. */
size_t ptk_module_read(struct ptk_module *mod, uint64_t offset, void *data,
		       size_t size);

/* The first time only, appends the "#trace" and "#module" lines that a
 * module's places need, and returns true. If the source has no path, this
 * saves the module to the cache. */
bool ptk_module_announce(struct ptk_module *mod, struct ptk_buf *lines);

/* Why a module's embedded bytes could not be read, if that has happened: one
 * sentence a call, then NULL. */
const char *ptk_modules_next_damage(struct ptk_modules *mods);

#endif
