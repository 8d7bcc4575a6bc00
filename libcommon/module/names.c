/* names.c - the SYMBOL that a place shows for a symbol.
 *
 * Whether a name needs "#HEX" depends on every other name in its demangled
 * form, and demangling a large program takes seconds. So symbols are first
 * sorted into families by their raw names, and only a family is demangled.
 */
#include "module/names.h"

#include "base/table.h"
#include "text/put.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>

/* How many symbols with one start are compared. A real file needs two; the
 * limit keeps a malformed one from taking quadratic time. */
#define ALIASES_COMPARED 64

/* The links are 1 plus a symbol's index, and 0 for none. */
struct member {
	const char *text; /* NULL until it is worked out */
	uint32_t len;
	uint32_t next; /* in its bucket */
};

struct ptk_names {
	const struct ptk_symbol *symbols;
	size_t count;
	bool demangle;
	bool plain; /* no name gets demangled, so each is its own family */
	struct member *members; /* one for each symbol */
	uint32_t *buckets; /* each holds whole families; made on first use */
	struct ptk_arena texts;
	uint64_t plt; /* or 0 */
	struct ptk_table by_text; /* for ptk_names_find() */
	struct ptk_buf scratch;
};

struct demangling {
	struct ptk_buf text;
	jmp_buf too_long;
};

/* A short mangled name can stand for terabytes of text, and libiberty has no
 * way to be told to stop. */
static void take_piece(const char *piece, size_t len, void *arg)
{
	struct demangling *d = arg;

	if (d->text.len + len > PTK_NAME_LIMIT)
		longjmp(d->too_long, 1);
	ptk_buf_add(&d->text, piece, len);
}

static bool try_demangling(struct demangling *d, const char *name)
{
	const int options = DMGL_PARAMS | DMGL_ANSI;

	if (setjmp(d->too_long))
		return false;
	/* Rust's older names are valid C++ names too, so it goes first. */
	if (rust_demangle_callback(name, options, take_piece, d))
		return d->text.len;
	d->text.len = 0;
	return cplus_demangle_v3_callback(name, options, take_piece, d) &&
	       d->text.len;
}

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

void ptk_put_raw_name(struct ptk_buf *buf, const char *name, bool demangle)
{
	size_t len = strnlen(name, PTK_NAME_LIMIT + 1);
	struct demangling d;

	d.text = (struct ptk_buf){ 0 };
	if (len > PTK_NAME_LIMIT) {
		ptk_buf_add(&d.text, name, PTK_NAME_LIMIT);
		ptk_buf_text(&d.text, "...");
		name = ptk_buf_cstr(&d.text);
	} else if (demangle && is_mangled(name) && try_demangling(&d, name)) {
		name = ptk_buf_cstr(&d.text);
	}
	ptk_put_symbol_name(buf, name);
	ptk_buf_free(&d.text);
}

/* Hashes a name without what demangling C++ can drop: a constructor's variant
 * (C1, C2), the L of a static name, and the _Z. */
static uint32_t hash_outline(const char *name)
{
	static const bool counts_not[256] = {
		['0'] = 1, ['1'] = 1, ['2'] = 1, ['3'] = 1, ['4'] = 1,
		['5'] = 1, ['6'] = 1, ['7'] = 1, ['8'] = 1, ['9'] = 1,
		['L'] = 1, ['Z'] = 1, ['_'] = 1,
	};
	char kept[96];
	size_t len = 0;

	for (size_t i = 0; i < PTK_NAME_LIMIT && name[i] && len < sizeof(kept);
	     i++) {
		kept[len] = name[i];
		len += !counts_not[(uint8_t)name[i]];
	}
	return (uint32_t)ptk_hash(kept, len);
}

/* One program can have a Rust function under both schemes, whose raw names
 * have little in common. So those do get demangled. */
uint32_t ptk_name_family(const char *name)
{
	struct ptk_buf text = { 0 };
	uint32_t family;

	if (name[0] != '_' ||
	    (name[1] != 'R' &&
	     (strncmp(name, "_ZN", 3) != 0 || !strstr(name, "17h"))))
		return hash_outline(name);
	ptk_put_raw_name(&text, name, true);
	family = hash_outline(ptk_buf_cstr(&text));
	ptk_buf_free(&text);
	return family;
}

struct ptk_names *ptk_names_new(const struct ptk_symtab *tab, bool demangle)
{
	struct ptk_names *names = PTK_NEW(struct ptk_names);

	names->symbols = ptk_symtab_all(tab, &names->count);
	names->demangle = demangle;
	names->members =
		ptk_alloc_table(names->count + 1, sizeof(*names->members));
	return names;
}

void ptk_names_set_plt(struct ptk_names *names, uint64_t offset)
{
	names->plt = offset;
}

void ptk_names_free(struct ptk_names *names)
{
	if (!names)
		return;
	free(names->members);
	free(names->buckets);
	ptk_arena_clear(&names->texts);
	ptk_table_clear(&names->by_text);
	ptk_buf_free(&names->scratch);
	free(names);
}

/* False if a more public alias covers all that the symbol does. */
static bool is_shown(const struct ptk_names *names, size_t index)
{
	const struct ptk_symbol *symbol = &names->symbols[index];
	size_t last = PTK_MIN(names->count, index + ALIASES_COMPARED);

	for (size_t i = index + 1;
	     i < last && names->symbols[i].start == symbol->start; i++)
		if (names->symbols[i].end >= symbol->end)
			return false;
	return true;
}

static uint32_t *bucket_of(const struct ptk_names *names, size_t index)
{
	const char *name = names->symbols[index].name;
	uint64_t family = names->plain ?
				  (uint32_t)ptk_hash(
					  name, strnlen(name, PTK_NAME_LIMIT)) :
				  ptk_name_family(name);

	return &names->buckets[family * names->count >> 32];
}

static void fill_buckets(struct ptk_names *names)
{
	names->buckets = ptk_alloc(names->count, sizeof(*names->buckets));
	names->plain = true;
	for (size_t i = 0; names->demangle && names->plain && i < names->count;
	     i++)
		names->plain = !names->symbols[i].name ||
			       !is_mangled(names->symbols[i].name);
	/* Two loops, so that the second one's cache misses overlap. */
	for (size_t i = 0; i < names->count; i++)
		if (names->symbols[i].name && is_shown(names, i))
			names->members[i].next =
				(uint32_t)(bucket_of(names, i) -
					   names->buckets) +
				1;
	for (size_t i = 0; i < names->count; i++) {
		if (names->members[i].next) {
			uint32_t *bucket =
				&names->buckets[names->members[i].next - 1];

			names->members[i].next = *bucket;
			*bucket = (uint32_t)i + 1;
		}
	}
}

static void put_digits(struct ptk_buf *buf, const char *prefix, uint64_t value)
{
	char digits[16];
	size_t at = sizeof(digits);

	do
		digits[--at] = "0123456789abcdef"[value % 16];
	while (value /= 16);
	ptk_buf_text(buf, prefix);
	ptk_buf_add(buf, digits + at, sizeof(digits) - at);
}

static void spell(struct ptk_names *names, size_t index, bool shared)
{
	const struct ptk_symbol *symbol = &names->symbols[index];
	struct ptk_buf *text = &names->scratch;

	text->len = 0;
	if (symbol->name)
		ptk_put_raw_name(text, symbol->name, names->demangle);
	else if (names->plt && symbol->start == names->plt)
		ptk_buf_text(text, PTK_LAZY_BINDER);
	else
		put_digits(text, "sub_", symbol->start);
	if (symbol->kind == PTK_SYMBOL_PLT)
		ptk_buf_text(text, "@plt");
	if (shared)
		put_digits(text, "#", symbol->start);
	names->members[index].text =
		ptk_arena_dup(&names->texts, text->data, text->len);
	names->members[index].len = (uint32_t)text->len;
}

/* The first symbol of a bucket that is spelt in some way, and whether a symbol
 * at another offset is spelt so too. */
struct holder {
	uint32_t first; /* a link */
	bool shared;
};

static void spell_bucket(struct ptk_names *names, uint32_t link)
{
	struct ptk_table holders = { 0 };

	if (!names->members[link - 1].next) {
		spell(names, link - 1, false);
		return;
	}
	for (; link; link = names->members[link - 1].next) {
		const struct ptk_symbol *symbol = &names->symbols[link - 1];
		struct holder *holder;

		spell(names, link - 1, false);
		/* A variable does not make a function's name ambiguous. */
		ptk_buf_char(&names->scratch,
			     symbol->kind == PTK_SYMBOL_VARIABLE ? 'v' : 'f');
		holder = ptk_table_put(&holders, names->scratch.data,
				       names->scratch.len, sizeof(*holder),
				       NULL);
		if (!holder->first)
			holder->first = link;
		if (names->symbols[holder->first - 1].start == symbol->start)
			continue;
		if (!holder->shared)
			spell(names, holder->first - 1, true);
		holder->shared = true;
		spell(names, link - 1, true);
	}
	ptk_table_clear(&holders);
}

struct ptk_str ptk_names_get(struct ptk_names *names,
			     const struct ptk_symbol *symbol)
{
	size_t index = (size_t)(symbol - names->symbols);
	const struct member *member = &names->members[index];

	if (!member->text && symbol->name && is_shown(names, index)) {
		if (!names->buckets)
			fill_buckets(names);
		spell_bucket(names, *bucket_of(names, index));
	} else if (!member->text) {
		spell(names, index, false);
	}
	return (struct ptk_str){ member->text, member->len };
}

const struct ptk_symbol *ptk_names_find(struct ptk_names *names,
					struct ptk_str text)
{
	const struct ptk_symbol **found;

	for (size_t i = names->by_text.values.count ? names->count : 0;
	     i < names->count; i++) {
		struct ptk_str name;

		if (!is_shown(names, i))
			continue;
		name = ptk_names_get(names, &names->symbols[i]);
		found = ptk_table_put(&names->by_text, name.at, name.len,
				      sizeof(void *), NULL);
		if (!*found || (*found)->kind == PTK_SYMBOL_VARIABLE)
			*found = &names->symbols[i];
	}
	found = ptk_table_get(&names->by_text, text.at, text.len);
	return found ? *found : NULL;
}

size_t ptk_names_size(const struct ptk_names *names)
{
	return sizeof(*names) + names->texts.total +
	       names->by_text.arena.total +
	       names->count * (sizeof(*names->members) + sizeof(uint32_t));
}
