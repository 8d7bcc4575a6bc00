/* places.c - turn one place's offset into a name, or into a source line. */
#include "analysis/symbolize/places.h"

#include "base/table.h"

#include <stdlib.h>

#define ANSWERS_LIMIT ((size_t)16 << 20)
/* What a ptk_table spends on an entry. */
#define ENTRY_SIZE 64

struct answer {
	uint32_t inlined, len;
	char text[];
};

struct ptk_places {
	struct ptk_known_set *modules;
	const struct ptk_symbolize_options *opt;
	struct ptk_table answers[PTK_ROLES]; /* by place */
	size_t answers_size;
};

struct ptk_places *ptk_places_new(struct ptk_known_set *modules,
				  const struct ptk_symbolize_options *opt)
{
	struct ptk_places *p = PTK_NEW(struct ptk_places);

	p->modules = modules;
	p->opt = opt;
	return p;
}

void ptk_places_forget(struct ptk_places *p)
{
	for (size_t i = 0; i < PTK_ROLES; i++)
		ptk_table_clear(&p->answers[i]);
	p->answers_size = 0;
}

void ptk_places_free(struct ptk_places *p)
{
	if (p)
		ptk_places_forget(p);
	free(p);
}

static size_t put_inlined(struct ptk_places *p, struct ptk_known *known,
			  struct ptk_str module, uint64_t offset,
			  struct ptk_buf *out)
{
	const char *names[PTK_INLINED_MAX];
	size_t count = ptk_dwarf_inlined(ptk_known_dwarf(p->modules, known),
					 offset, names);

	for (size_t i = count; i > 0; i--) {
		ptk_buf_str(out, module);
		ptk_buf_char(out, '!');
		ptk_put_raw_name(out, names[i - 1], p->opt->demangle);
		ptk_buf_text(out, "[inlined]+0x0;");
	}
	return count;
}

static size_t put_named(struct ptk_places *p, struct ptk_known *known,
			const struct ptk_place_text *place,
			const struct ptk_symbol *symbol, enum ptk_role role,
			struct ptk_buf *out)
{
	bool back = role == PTK_ROLE_RETURN && place->offset > symbol->start;
	size_t inlined = 0;

	if (p->opt->lines && role != PTK_ROLE_PLAIN)
		inlined = put_inlined(p, known, place->module,
				      place->offset - back, out);
	ptk_buf_str(out, place->module);
	ptk_buf_char(out, '!');
	ptk_buf_str(out, ptk_names_get(known->names, symbol));
	ptk_buf_char(out, '+');
	ptk_buf_hex(out, place->offset - symbol->start);
	return inlined;
}

static void put_line_tag(struct ptk_places *p, struct ptk_known *known,
			 uint64_t offset, struct ptk_buf *out)
{
	size_t before = out->len;

	ptk_buf_text(out, "\tline=");
	if (!ptk_dwarf_put_line(ptk_known_dwarf(p->modules, known), offset,
				out))
		out->len = before;
}

/* Returns false if the answer holds for this process only. */
static bool work_out(struct ptk_places *p, struct ptk_str text,
		     enum ptk_role role, int32_t pid, struct ptk_buf *out,
		     size_t *inlined)
{
	const struct ptk_symbol *symbol = NULL;
	struct ptk_place_text place;
	struct ptk_known *known = NULL;
	bool lasting;

	if (ptk_place_parse(text, &place) && !place.symbol.len) {
		known = ptk_known_get(p->modules, place.module, pid);
		symbol = role == PTK_ROLE_RETURN ?
				 ptk_symtab_caller(known->tab, place.offset) :
				 ptk_symtab_at(known->tab, place.offset);
	}
	if (role == PTK_ROLE_LINE && known)
		put_line_tag(p, known, place.offset, out);
	else if (symbol)
		*inlined = put_named(p, known, &place, symbol, role, out);
	else if (role != PTK_ROLE_LINE)
		ptk_buf_str(out, text);
	lasting = !known || !known->per_process;
	if (known)
		ptk_known_release(p->modules, known);
	return lasting;
}

static void remember(struct ptk_places *p, struct ptk_str place,
		     enum ptk_role role, struct ptk_str text, size_t inlined)
{
	size_t size = sizeof(struct answer) + text.len;
	struct answer *answer;

	if (p->answers_size > ANSWERS_LIMIT)
		ptk_places_forget(p);
	answer = ptk_table_put(&p->answers[role], place.at, place.len, size,
			       NULL);
	answer->inlined = (uint32_t)inlined;
	answer->len = (uint32_t)text.len;
	memcpy(answer->text, text.at, text.len);
	p->answers_size += place.len + size + ENTRY_SIZE;
}

size_t ptk_places_put(struct ptk_places *p, struct ptk_str place,
		      enum ptk_role role, int32_t pid, struct ptk_buf *out)
{
	const struct answer *answer;
	size_t before = out->len, inlined = 0;

	/* The caller's memo covers these, and they are cheap to work out. */
	if (role == PTK_ROLE_PLAIN) {
		work_out(p, place, role, pid, out, &inlined);
		return 0;
	}
	answer = ptk_table_get(&p->answers[role], place.at, place.len);
	if (answer) {
		ptk_buf_add(out, answer->text, answer->len);
		return answer->inlined;
	}
	if (work_out(p, place, role, pid, out, &inlined))
		remember(p, place, role,
			 (struct ptk_str){ out->data + before,
					   out->len - before },
			 inlined);
	return inlined;
}
