/* landing.c - read the call-site table of each function's LSDA. */
#include "module/landing.h"

#include "module/eh-frame.h"
#include "module/modules.h"
#include "module/symtab-private.h"

#include <stdlib.h>

#define ENCODING_OMIT 0xff

struct call_site {
	uint64_t start, end, pad;
};

struct ptk_landings {
	PTK_VEC(struct call_site) sites; /* by start */
	struct ptk_map pads;
	size_t budget; /* of records, since functions may share one table */
};

static struct ptk_eh_section find_section(Elf *elf, const char *name)
{
	unsigned pointer_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;

	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s));) {
		const Elf_Data *data;
		GElf_Shdr header;

		if (gelf_getshdr(s, &header) &&
		    !strcmp(ptk_section_name(elf, &header), name) &&
		    (data = ptk_section_data(s)))
			return (struct ptk_eh_section){ data->d_buf,
							data->d_size,
							header.sh_addr,
							pointer_size };
	}
	return (struct ptk_eh_section){ 0 };
}

static void add_site(struct ptk_landings *l, struct ptk_module *mod,
		     uint64_t start, uint64_t size, uint64_t pad)
{
	struct call_site site;

	if (!ptk_module_to_offset(mod, start, &site.start) ||
	    !ptk_module_to_offset(mod, pad, &site.pad))
		return;
	site.end = site.start + size;
	*PTK_PUSH(l->sites) = site;
	ptk_map_put(&l->pads, site.pad, l);
}

static void read_lsda(struct ptk_landings *l, struct ptk_module *mod,
		      const struct ptk_eh_section *tables,
		      const struct ptk_fde *fde)
{
	struct ptk_cursor c = { tables->data, tables->size, false };
	uint64_t pad_base = fde->start, length;
	uint8_t encoding;

	ptk_cursor_take(&c, fde->lsda - tables->address);
	encoding = (uint8_t)ptk_cursor_le(&c, 1);
	if (encoding != ENCODING_OMIT)
		pad_base = ptk_eh_pointer(tables, &c, encoding);
	if (ptk_cursor_le(&c, 1) != ENCODING_OMIT)
		ptk_eh_uleb(&c); /* where the types are */
	encoding = (uint8_t)ptk_cursor_le(&c, 1);
	length = ptk_eh_uleb(&c);
	c.left = PTK_MIN(c.left, length);
	for (; c.left && !c.overrun && l->budget; l->budget--) {
		uint64_t start = ptk_eh_pointer(tables, &c, encoding);
		uint64_t size = ptk_eh_pointer(tables, &c, encoding);
		uint64_t pad = ptk_eh_pointer(tables, &c, encoding);

		ptk_eh_uleb(&c); /* the action */
		/* Where a function is split into sections, the length takes in
		 * the tables of the later ones too. */
		if (c.overrun || start >= fde->end - fde->start)
			break;
		if (pad)
			add_site(l, mod, fde->start + start, size,
				 pad_base + pad);
	}
}

static int by_start(const void *a, const void *b)
{
	const struct call_site *x = a, *y = b;

	return PTK_ORDER(x->start, y->start);
}

struct ptk_landings *ptk_landings_new(struct ptk_module *mod)
{
	struct ptk_landings *l = PTK_NEW(struct ptk_landings);
	struct ptk_eh_section eh, tables;
	Elf *elf = ptk_module_elf(mod);
	struct ptk_fde fde;

	if (!elf)
		return l;
	l->budget = PTK_CALL_SITES_MAX;
	eh = find_section(elf, ".eh_frame");
	tables = find_section(elf, ".gcc_except_table");
	for (size_t at = 0; tables.size && ptk_eh_next(&eh, &at, &fde);)
		if (fde.lsda)
			read_lsda(l, mod, &tables, &fde);
	PTK_SORT(l->sites, by_start);
	return l;
}

void ptk_landings_free(struct ptk_landings *l)
{
	if (!l)
		return;
	free(l->sites.at);
	ptk_map_clear(&l->pads, NULL);
	free(l);
}

bool ptk_landing_pad(const struct ptk_landings *l, uint64_t offset,
		     uint64_t *pad)
{
	size_t low = 0, high = l->sites.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (l->sites.at[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || offset >= l->sites.at[low - 1].end)
		return false;
	*pad = l->sites.at[low - 1].pad;
	return true;
}

bool ptk_landing_is_pad(const struct ptk_landings *l, uint64_t offset)
{
	return ptk_map_get(&l->pads, offset);
}
