/* modules-private.h - the inside of struct ptk_modules, for the files that
 * implement it. */
#ifndef PTK_MODULE_MODULES_PRIVATE_H
#define PTK_MODULE_MODULES_PRIVATE_H

#include "base/table.h"
#include "module/image.h"
#include "module/modules.h"

/* How far back a search goes among the files with one path or build-id, so
 * that no trace can make it slow. */
#define PTK_VERSIONS_MAX 1024

/* A container or perf.data that images came from. */
struct ptk_trace {
	struct ptk_source *source;
	bool owned; /* source is ours to close */
	bool names_modules; /* it is decoded, or given by --trace */
	bool current; /* a "#trace" of this stream names it */
	bool announced;
	struct ptk_map streams; /* a MODULE chunk's stream: its image */
	struct ptk_source_stamp {
		uint64_t device, inode, size;
	} stamp;
};

struct ptk_module {
	struct ptk_modules *owner;
	enum ptk_module_class class;
	struct ptk_module_desc desc; /* as recorded; the build-id is trimmed */
	struct ptk_str name;
	const char *plain; /* the name unescaped, and without its "#" */
	struct ptk_module *older; /* with the same path */
	uint32_t number; /* the stream of the MODULE chunk that listed it */
	uint64_t origin; /* the place's offset of the image's first byte */
	uint64_t mapped_inode; /* the first that a mapping gave */
	/* For a file with no build-id: where one process mapped its code. */
	struct ptk_extent mapped;
	int32_t mapped_by;
	bool listed; /* by a MODULE chunk, and not only by a mapping */
	bool announced; /* by a "#module" line */
	bool doubted; /* mappings gave it two inodes, and that was warned of */
	size_t lists_announced; /* how many of its SYMBOLS images */
	size_t images_announced; /* mods->taken, when announced */

	struct ptk_image *embedded;
	struct ptk_image *disk, *disk_debug;
	bool sought, sought_debug; /* the disk has been searched for each */
	bool refused; /* what was found there is another file */

	void *tables; /* of module/tables.c */
};

/* A jitdump that a recorded process has mapped. */
struct ptk_dump_file {
	int32_t pid;
	const char *path;
	bool same_clock; /* the recording's times are on CLOCK_MONOTONIC too */
};

/* The module that the MODULE of a place stands for. */
struct ptk_name {
	struct ptk_module *module;
	uint64_t stream; /* mods->stream, at its "#module" line */
	bool announced, used, uncertain;
};

struct ptk_modules {
	struct ptk_search search;
	pthread_mutex_t lock; /* against ptk_module_read() */
	struct ptk_arena arena;
	struct ptk_buf scratch;
	struct ptk_damage_log damage;

	PTK_VEC(struct ptk_module *) modules;
	PTK_VEC(struct ptk_image *) images;
	PTK_VEC(struct ptk_trace *) traces;
	size_t taken; /* MODULE chunks */
	struct ptk_table by_path; /* the latest module */
	struct ptk_table linked; /* images on disk, by module and link's path */
	struct ptk_table contents; /* the latest image that has data */
	struct ptk_table names; /* struct ptk_name, as the decoder gives them */
	struct ptk_module *overflow; /* for mappings past the limit */
	bool wide; /* an address above 32 bits has been mapped */

	struct ptk_table jit_modules; /* by content and address */
	struct ptk_map jit_first; /* a pid: the first code at each address */

	/* All the JIT modules of a process have the same names. */
	struct ptk_map jit_tables; /* a pid: what module/tables.c has made */
	size_t jit_lists_announced;
	struct ptk_map dumps; /* a pid: its struct ptk_dump_file */
	PTK_VEC(struct ptk_dump_file *) unannounced_dumps;

	struct ptk_table declared; /* struct ptk_name, from "#module" lines */
	struct ptk_table described; /* their modules, by identity */
	uint64_t stream; /* how many "#ptk" lines there have been */
	bool declared_used; /* a record of this stream has used a name */
	bool refusing; /* the limit on modules has been warned of */
	bool same_release; /* "#info kernel" names the running kernel's */

	struct ptk_cache *cache;
	struct ptk_kernel_names *kernel_names;
	/* Set by module/tables.c, which ptk-capture does not link. */
	void (*free_tables)(void *tables);
};

#define PTK_WARN(mods, ...)                                                    \
	((mods)->search.warn ? (mods)->search.warn(__VA_ARGS__) : (void)0)

/* modules.c */

struct ptk_trace *ptk_modules_new_trace(struct ptk_modules *mods,
					struct ptk_source *src);
/* A module with no name yet. desc and plain are copied. */
struct ptk_module *ptk_modules_add(struct ptk_modules *mods,
				   enum ptk_module_class class,
				   const struct ptk_module_desc *desc,
				   const char *plain);
/* Gives it the plain name if that is free, else one with "#" and digits. */
void ptk_module_give_name(struct ptk_module *mod);
/* Where the latest module with this path is kept; it may be NULL. */
struct ptk_module **ptk_modules_latest(struct ptk_modules *mods,
				       enum ptk_module_class class,
				       const char *path, const char *plain);
/* A new module with a name, which becomes *latest. */
struct ptk_module *ptk_modules_add_named(struct ptk_modules *mods,
					 struct ptk_module **latest,
					 enum ptk_module_class class,
					 const struct ptk_module_desc *desc,
					 const char *plain);
bool ptk_modules_is_full(const struct ptk_modules *mods);
/* A copy that lives as long as mods. */
const char *ptk_modules_keep_text(struct ptk_modules *mods, const char *text);
/* Gives it the plain name, or if versioned, that with "#" and digits. */
void ptk_module_name_jit(struct ptk_module *mod, bool versioned);
/* The latest image with data of this kind and build-id; see ->older. */
struct ptk_image *ptk_modules_content(const struct ptk_modules *mods,
				      enum ptk_module_kind kind,
				      const struct ptk_build_id *id);
/* The same, for the kinds that go by their plain name. */
struct ptk_image *ptk_modules_named_content(const struct ptk_modules *mods,
					    enum ptk_module_kind kind,
					    const char *plain);
/* Whether two ids show that they are of different builds. A content hash
 * says nothing against a kernel's build-id. */
bool ptk_build_ids_conflict(const struct ptk_build_id *a,
			    const struct ptk_build_id *b);

/* jit.c */

struct ptk_module *ptk_modules_jit_module(struct ptk_modules *mods,
					  struct ptk_image *image,
					  const struct ptk_mmap *map);
void ptk_modules_clear_jit(struct ptk_modules *mods);

/* Says where a process's jitdump is. dump and its path are copied. */
struct ptk_dump_file *ptk_modules_add_dump(struct ptk_modules *mods,
					   struct ptk_dump_file dump);

/* module-load.c */

/* Whether an image that is found by name, not by build-id, may be a module's.
 * The name "[kernel]" or "[jit]" proves nothing, so the image must come from
 * the recording that the lines being read were decoded from. */
bool ptk_image_applies(const struct ptk_image *image,
		       const struct ptk_module *mod);

/* The copy of the module's bytes in a recording, or NULL. */
struct ptk_image *ptk_module_embedded(struct ptk_module *mod);

/* The latest embedded file that its DWARF refers to; see ->older. */
struct ptk_image *ptk_module_linked_images(const struct ptk_module *mod);

/* symbol-lists.c */

struct ptk_image_list {
	PTK_VEC(struct ptk_image *) images;
};

/* Appends its embedded SYMBOLS images, oldest first. */
void ptk_module_lists(struct ptk_module *mod, struct ptk_image_list *list);

#endif
