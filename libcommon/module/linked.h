/* linked.h - the further files that a module's DWARF may be spread over. */
#ifndef PTK_MODULE_LINKED_H
#define PTK_MODULE_LINKED_H

#include "module/identity.h"

enum ptk_link_kind {
	PTK_LINK_COMMON, /* what dwz has moved out of several files */
	PTK_LINK_SPLIT, /* the .dwo file of one compilation unit */
	PTK_LINK_PACKAGE, /* the .dwp file, which holds all of those */
};

/* One such file, as the DWARF refers to it. The strings are borrowed. */
struct ptk_link {
	enum ptk_link_kind kind;
	const char *name; /* not of a PACKAGE, which is named after the module
			   */
	const char *directory; /* SPLIT: where the compiler ran, or NULL */
	struct ptk_build_id id; /* COMMON: its build-id or checksum */
};

/* Sets *link to the common file that elf's DWARF needs, if there is one. */
bool ptk_link_to_common(Elf *elf, struct ptk_link *link);

/* Whether elf, which may be NULL, is of the kind that is meant, and a common
 * file of the right build. Split units have ids for their reader to check. */
bool ptk_link_accepts(const struct ptk_link *link, Elf *elf);

/* In a container, such a file is a DEBUG module with this path, which is to be
 * freed, and with a build-id that is made from that of its owner. */
char *ptk_link_path(const struct ptk_link *link);
struct ptk_build_id ptk_link_build_id(const struct ptk_build_id *owner);

#endif
