/* linked.c - the further files that a module's DWARF may be spread over. */
#include "module/linked.h"

#include "base/table.h"
#include "module/eh-frame.h"

static void take_id(struct ptk_cursor *c, uint64_t size, struct ptk_link *link)
{
	const uint8_t *bytes = ptk_cursor_take(c, size);

	if (!bytes)
		return;
	link->id.size = (uint8_t)PTK_MIN(size, PTK_BUILD_ID_MAX);
	memcpy(link->id.bytes, bytes, link->id.size);
	link->id = ptk_build_id_trim(&link->id);
}

/* DWARF 5's form of the link. The common file has the same section, with a
 * flag set. */
static bool read_supplement(Elf *elf, bool in_common, struct ptk_link *link)
{
	struct ptk_cursor c = ptk_section_cursor(elf, ".debug_sup");

	*link = (struct ptk_link){ .kind = PTK_LINK_COMMON };
	ptk_cursor_take(&c, 2); /* version */
	if (ptk_cursor_le(&c, 1) != in_common)
		return false;
	link->name = ptk_cursor_text(&c);
	take_id(&c, ptk_eh_uleb(&c), link);
	return !c.overrun;
}

bool ptk_link_to_common(Elf *elf, struct ptk_link *link)
{
	struct ptk_cursor c = ptk_section_cursor(elf, ".gnu_debugaltlink");

	if (!c.left)
		return read_supplement(elf, false, link);
	*link = (struct ptk_link){ .kind = PTK_LINK_COMMON,
				   .name = ptk_cursor_text(&c) };
	take_id(&c, c.left, link);
	return true;
}

bool ptk_link_accepts(const struct ptk_link *link, Elf *elf)
{
	struct ptk_section s;
	struct ptk_link own;

	if (link->kind == PTK_LINK_PACKAGE)
		return ptk_section_find(elf, ".debug_cu_index", &s);
	if (link->kind == PTK_LINK_SPLIT)
		return ptk_section_find(elf, ".debug_info.dwo", &s) ||
		       ptk_section_find(elf, ".zdebug_info.dwo", &s);
	return (read_supplement(elf, true, &own) ||
		ptk_build_id_of_elf(elf, &own.id)) &&
	       ptk_build_id_equal(&own.id, &link->id);
}

char *ptk_link_path(const struct ptk_link *link)
{
	if (link->kind == PTK_LINK_PACKAGE)
		return ptk_strdup(".dwp");
	if (*link->name == '/' || !link->directory)
		return ptk_strdup(link->name);
	return ptk_format("%s/%s", link->directory, link->name);
}

struct ptk_build_id ptk_link_build_id(const struct ptk_build_id *owner)
{
	return ptk_build_id_of_hash(ptk_hash(owner->bytes, PTK_BUILD_ID_MAX));
}
