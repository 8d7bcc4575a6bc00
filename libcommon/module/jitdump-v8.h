/* jitdump-v8.h - recover the source files' names in a jitdump that V8 wrote.
 *
 * Some versions, such as that in node 20, copy a script's path from memory that
 * they have freed. Its first bytes are then malloc's, and may hold NULs. What
 * is left, the length and the later bytes, is matched against the paths that V8
 * puts at the end of its functions' names.
 */
#ifndef PTK_MODULE_JITDUMP_V8_H
#define PTK_MODULE_JITDUMP_V8_H

#include "base/buf.h"
#include "base/table.h"

/* All zero is empty. */
struct ptk_v8_scripts {
	struct ptk_table by_remains; /* a path, or NULL if several have them */
	struct ptk_arena paths;
	struct ptk_buf key;
	size_t last_len;
};

/* Takes the path from a function's name, "KIND:NAME PATH:LINE:COLUMN". */
void ptk_v8_scripts_add(struct ptk_v8_scripts *scripts,
			struct ptk_str function);

/* Takes the file's name that ends an entry of a line table. Unless the entry is
 * the last, an address from start to end follows. Returns "" if the name cannot
 * be recovered. */
const char *ptk_v8_take_file(struct ptk_v8_scripts *scripts,
			     struct ptk_cursor *c, bool last, uint64_t start,
			     uint64_t end);

void ptk_v8_scripts_clear(struct ptk_v8_scripts *scripts);

#endif
