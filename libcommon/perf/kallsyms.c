/* kallsyms.c - the kernel's table of symbols, as symbol lists. */
#include "perf/kallsyms.h"

#include "base/alloc.h"
#include "base/digits.h"
#include "base/parse.h"

#include <stdlib.h>

#define PAGE ((uint64_t)4096)
/* A little under the mean length of a line. */
#define LINE_BYTES 36

struct symbol {
	uint64_t address;
	struct ptk_str name, module;
	bool code;
};

struct ptk_kallsyms {
	struct ptk_buf text;
	PTK_VEC(struct symbol) symbols; /* by address */
};

/* "ADDRESS TYPE NAME", and for a module's symbol a TAB and "[MODULE]". */
static bool parse_symbol(struct ptk_str line, struct symbol *s)
{
	if (!ptk_parse_hex_field(&line, &s->address) || line.len < 2 ||
	    line.at[0] == ' ' || line.at[1] != ' ')
		return false;
	s->code = (*line.at | 32) == 't' || (*line.at | 32) == 'w';
	line = (struct ptk_str){ line.at + 2, line.len - 2 };
	ptk_parse_field(&line, '\t', &s->name);
	s->module = line.len > 2 ?
			    (struct ptk_str){ line.at + 1, line.len - 2 } :
			    (struct ptk_str){ 0 };
	/* Arm marks the kind of its code with symbols such as $x. */
	return s->address && s->name.len && *s->name.at != '$';
}

static int by_address(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;

	return x->address != y->address ? PTK_ORDER(x->address, y->address) :
					  PTK_ORDER(x->name.at, y->name.at);
}

struct ptk_kallsyms *ptk_kallsyms_parse(struct ptk_buf *text)
{
	struct ptk_kallsyms *k = PTK_NEW(struct ptk_kallsyms);
	struct ptk_str rest = { text->data, text->len }, line;
	bool sorted = true;

	k->text = *text;
	*text = (struct ptk_buf){ 0 };
	PTK_EXPECT(k->symbols, rest.len / LINE_BYTES);
	while (ptk_parse_field(&rest, '\n', &line)) {
		struct symbol *s = PTK_PUSH(k->symbols);

		if (!parse_symbol(line, s))
			k->symbols.count--;
		else if (s > k->symbols.at && s[-1].address > s->address)
			sorted = false;
	}
	if (!sorted)
		PTK_SORT(k->symbols, by_address);
	if (k->symbols.count)
		return k;
	ptk_kallsyms_free(k);
	return NULL;
}

void ptk_kallsyms_free(struct ptk_kallsyms *k)
{
	if (!k)
		return;
	ptk_buf_free(&k->text);
	free(k->symbols.at);
	free(k);
}

uint64_t ptk_kallsyms_address(const struct ptk_kallsyms *k, const char *name)
{
	for (size_t i = 0; i < k->symbols.count; i++)
		if (!k->symbols.at[i].module.len &&
		    ptk_str_is(k->symbols.at[i].name, name))
			return k->symbols.at[i].address;
	return 0;
}

static int at_address(const void *address, const void *symbol)
{
	return PTK_ORDER(*(const uint64_t *)address,
			 ((const struct symbol *)symbol)->address);
}

struct ptk_str ptk_kallsyms_name(const struct ptk_kallsyms *k,
				 const char *module, uint64_t address)
{
	const struct symbol *s =
		bsearch(&address, k->symbols.at, k->symbols.count, sizeof(*s),
			at_address);

	return s && ptk_str_is(s->module, module) ? s->name :
						    (struct ptk_str){ 0 };
}

void ptk_symbol_list_put(struct ptk_buf *list, uint64_t start, uint64_t size,
			 struct ptk_str name)
{
	char *at = ptk_buf_reserve(list, 2 * PTK_DIGITS_ROOM);

	at = ptk_write_hex(at, start);
	*at++ = ' ';
	at = ptk_write_hex(at, size);
	*at++ = ' ';
	ptk_buf_end(list, at);
	ptk_buf_str(list, name);
	ptk_buf_char(list, '\n');
}

/* These mark where code ends; what follows them has no name. */
static bool is_end_mark(struct ptk_str name)
{
	return ptk_str_is(name, "_etext") || ptk_str_is(name, "_einittext");
}

/* kallsyms has no sizes: a symbol runs up to the next of its module, and the
 * last one to the end of its page. */
void ptk_kallsyms_list(const struct ptk_kallsyms *k, const char *module,
		       uint64_t origin, uint64_t size, struct ptk_buf *list)
{
	const struct symbol *all = k->symbols.at;
	struct ptk_str owner = ptk_str_of(module);
	size_t next = 0;

	if (!*module)
		ptk_buf_expect(list, k->text.len);
	for (size_t i = 0; i < k->symbols.count; i++) {
		uint64_t start = all[i].address, end = (start | (PAGE - 1)) + 1;

		if (!all[i].code || start < origin ||
		    (size && start - origin >= size) ||
		    !ptk_str_equal(all[i].module, owner) ||
		    is_end_mark(all[i].name))
			continue;
		while (next < k->symbols.count && all[next].address <= start)
			next++;
		if (next < k->symbols.count &&
		    (ptk_str_equal(all[next].module, owner) ||
		     all[next].address < end))
			end = all[next].address;
		ptk_symbol_list_put(list, start - origin, end - start,
				    all[i].name);
	}
}
