/* modules.h - the modules of a recording: their names, identity and bytes.
 *
 * A decoder fills a struct ptk_modules from chunks and mappings. A filter fills
 * it from "#" lines and from the recordings that they name. One thread at a
 * time may call these functions, except where one says otherwise.
 */
#ifndef PTK_MODULE_MODULES_H
#define PTK_MODULE_MODULES_H

#include "file/source.h"
#include "module/find.h"
#include "module/paths.h"
#include "perf/records.h"

struct Elf;
struct ptk_line;
struct ptk_modules;
struct ptk_module;

struct ptk_modules *ptk_modules_new(const struct ptk_search *search);
void ptk_modules_free(struct ptk_modules *mods);
/* The search that it was given, with the debuginfod servers added. */
const struct ptk_search *ptk_modules_search(const struct ptk_modules *mods);

/* From chunks and mappings */

/* Takes the MODULE or MODULE_DATA chunk that src just yielded, not loaded.
 * Data is read only when needed, so src must outlive mods. The chunk may
 * turn into a DAMAGE chunk. Names go out in the order of the MODULE chunks,
 * so a copy that keeps those keeps the names. Returns 0 or -1. */
int ptk_modules_take(struct ptk_modules *mods, struct ptk_source *src,
		     struct ptk_chunk *chunk, struct ptk_error *err);

/* The module that a mapping shows. Never NULL: "[heap]" and a file that was not
 * recorded are modules too. */
struct ptk_module *ptk_modules_for_mapping(struct ptk_modules *mods,
					   const struct ptk_mmap *map);

/* The offset that a place shows for the mapping's first byte. */
uint64_t ptk_module_place_offset(const struct ptk_module *mod,
				 const struct ptk_mmap *map);

/* The first time only, appends the "#trace" and "#module" lines that a
 * module's places need, and returns true. If the source has no path, this
 * saves the module to the cache. */
bool ptk_module_announce(struct ptk_module *mod, struct ptk_buf *lines);

/* From lines */

/* Reads the modules of a container or a perf.data, as for --trace, and gives
 * them the names that the decoder did. Returns 0 or -1. */
int ptk_modules_add_trace(struct ptk_modules *mods, const char *path,
			  struct ptk_error *err);

/* Takes any "#" line, and acts on "#ptk", "#trace" and "#module"; a trace
 * that cannot be read is a warning. Returns true if a name, or a module's
 * symbol list, may now mean something else, as when another stream is joined
 * on: the caller then drops what it cached by name. */
bool ptk_modules_take_header(struct ptk_modules *mods,
			     const struct ptk_line *line);

/* The module that a place's MODULE, still escaped, means now; or NULL. A
 * module lives as long as mods. */
struct ptk_module *ptk_modules_by_name(struct ptk_modules *mods,
				       struct ptk_str name);

/* One module */

enum ptk_availability {
	PTK_COPY_MISSING,
	PTK_COPY_EMBEDDED,
	PTK_COPY_FOUND, /* on disk, and proven to be the same */
	PTK_COPY_UNVERIFIED, /* on disk, with nothing to prove it */
};

/* Every module, in order of arrival; NULL past the last. */
struct ptk_module *ptk_modules_at(const struct ptk_modules *mods, size_t index);
size_t ptk_modules_count(const struct ptk_modules *mods);

/* The MODULE of a place, escaped already. */
struct ptk_str ptk_module_name(const struct ptk_module *mod);
const char *ptk_module_path(const struct ptk_module *mod);
enum ptk_module_class ptk_module_class(const struct ptk_module *mod);
/* Of a file with no build-id of its own, this is its content hash. */
const struct ptk_build_id *ptk_module_build_id(const struct ptk_module *mod);
/* The stream of the MODULE_DATA chunks that hold its bytes, or -1. */
int64_t ptk_module_stream(const struct ptk_module *mod);
/* Where its bytes come from. Unless NULL, *found is set to the path on disk,
 * or NULL. The first search on disk may warn. */
enum ptk_availability ptk_module_availability(struct ptk_module *mod,
					      const char **found);
/* Whether the search on disk found only a different file, and has warned. */
bool ptk_module_refused(const struct ptk_module *mod);

/* Copies up to size bytes from a place's offset on; returns how many there
 * are. They come from the embedded copy, or from a file that is proven to be
 * the same or of which a warning was given. Safe in any thread. */
size_t ptk_module_read(struct ptk_module *mod, uint64_t offset, void *data,
		       size_t size);

/* Each of the next four returns a borrowed handle, or NULL. In an
 * embedded copy, a section that is not all there has the type SHT_NOBITS.
 * Code other than .plt* is for ptk_module_read alone. */

/* The file's headers, and its symbol, relocation and unwind tables. */
struct Elf *ptk_module_elf(struct ptk_module *mod);
/* Its separate debug file, if that has a .symtab: embedded, or on disk by
 * build-id or by debuglink. Its addresses are those of the file itself. */
struct Elf *ptk_module_debug_elf(struct ptk_module *mod);
/* Whichever copy, embedded or on disk, has DWARF. */
struct Elf *ptk_module_dwarf_elf(struct ptk_module *mod);
/* A further file that this DWARF refers to, embedded or on disk. */
struct Elf *ptk_module_linked_elf(struct ptk_module *mod,
				  const struct ptk_link *link);

/* Between a file's offsets and its ELF virtual addresses. */
bool ptk_module_to_address(struct ptk_module *mod, uint64_t offset,
			   uint64_t *address);
bool ptk_module_to_offset(struct ptk_module *mod, uint64_t address,
			  uint64_t *offset);

/* The names of the kernel, a kernel module or the JIT code of process pid,
 * as lines of "START SIZE NAME" (PTK_MODULE_SYMBOLS); a later line overrides
 * an earlier one. They are embedded, or else from a kallsyms or vmlinux with
 * the right build-id, or /tmp/perf-PID.map with a warning. Appends them to
 * list; false if there are none. */
bool ptk_module_symbol_list(struct ptk_module *mod, int32_t pid,
			    struct ptk_buf *list);
/* Whether the recording holds such a list. */
bool ptk_module_has_symbol_list(struct ptk_module *mod);

/* Why a module's embedded bytes could not be read, if that has happened: one
 * sentence a call, then NULL. A command that gets one ends with status 3. */
const char *ptk_modules_next_damage(struct ptk_modules *mods);

#endif
