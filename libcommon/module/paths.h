/* paths.h - what the path of a mapping says about it. */
#ifndef PTK_MODULE_PATHS_H
#define PTK_MODULE_PATHS_H

#include "perf/records.h"

enum ptk_module_class {
	PTK_CLASS_FILE, /* or the vDSO; offsets count into the file */
	PTK_CLASS_KERNEL, /* or one of its modules */
	PTK_CLASS_JIT, /* offsets are addresses */
	PTK_CLASS_MEMORY, /* [heap], [stack], [anon]; offsets are addresses */
};

/* Longer ones are malformed. */
#define PTK_PATH_MAX 8192

/* Appends the name, unescaped and with no "#", that places give to what is
 * mapped from path, and returns its class. */
enum ptk_module_class ptk_path_name(const char *path, bool kernel,
				    bool executable, struct ptk_buf *name);

/* Whether a path outside a mapping names the kernel or one of its modules. */
bool ptk_path_is_kernel(const char *path);

/* The length of path without the " (deleted)" that Linux may have added. */
size_t ptk_path_length(const char *path);

/* The symbol that the main kernel mapping's offset is the address of, such as
 * "_text"; NULL for any other path. */
const char *ptk_path_kernel_anchor(const char *path);

/* The address that the kernel's offsets count from, given its anchor's. Old
 * versions of perf give only _stext, whose page then stands for _text. */
uint64_t ptk_kernel_origin(const char *anchor, uint64_t address);

/* Corrects the extent that old versions of perf gave the kernel's mapping,
 * which took in user addresses or wrapped around. Others stay as they are. */
void ptk_mmap_mend(struct ptk_mmap *map);

#endif
