/* symtab-jit.c - the times and source lines that a symbol list may have.
 *
 * They are on the lines that follow a symbol's own, and are read from there
 * when they are asked for.
 */
#include "module/symtab-private.h"

#include "base/parse.h"

/* How many symbols that overlap at an address are looked at. */
#define OVERLAPS_MAX 65536

/* The lines of the list after the symbol's, whose name ends in a NUL. */
static struct ptk_str lines_after(const struct ptk_symtab *tab,
				  const struct ptk_symbol *symbol)
{
	size_t at = (size_t)(symbol->name - tab->list.data) +
		    strlen(symbol->name) + 1;

	return (struct ptk_str){ tab->list.data + at,
				 tab->list.len - PTK_MIN(at, tab->list.len) };
}

/* Takes the next line if it is "START" and a field that starts with mark, and
 * sets *line to what follows the mark. */
static bool take_detail(struct ptk_str *rest, const struct ptk_symbol *symbol,
			char mark, struct ptk_str *line)
{
	const char *space = memchr(rest->at, ' ', PTK_MIN(rest->len, 20));
	uint64_t start;
	size_t len;

	if (!space)
		return false;
	len = (size_t)(space - rest->at);
	if (len + 2 > rest->len || space[1] != mark ||
	    !ptk_parse_hex((struct ptk_str){ rest->at, len }, &start) ||
	    start != symbol->start)
		return false;
	*line = (struct ptk_str){ space + 2, rest->len - len - 2 };
	space = memchr(line->at, '\n', line->len);
	if (!space)
		return false;
	line->len = (size_t)(space - line->at);
	rest->len -= len + 3 + line->len;
	rest->at = space + 1;
	return true;
}

void ptk_symtab_index_times(struct ptk_symtab *tab)
{
	const struct ptk_symbol *all = tab->symbols.at;

	for (uint32_t i = 0; i < tab->symbols.count; i++) {
		struct ptk_str rest = lines_after(tab, &all[i]), text;
		struct ptk_timed_symbol timed = { .symbol = &all[i],
						  .under = tab->timed.count };

		if (!take_detail(&rest, &all[i], '@', &text) ||
		    !ptk_parse_number(text, &timed.time))
			continue;
		while (timed.under &&
		       tab->timed.at[timed.under - 1].symbol->end <=
			       all[i].start)
			timed.under = tab->timed.at[timed.under - 1].under;
		*PTK_PUSH(tab->timed) = timed;
	}
}

bool ptk_symtab_is_timed(const struct ptk_symtab *tab,
			 const struct ptk_symbol *symbol)
{
	struct ptk_str rest, text;

	if (!tab->timed.count)
		return false;
	rest = lines_after(tab, symbol);
	return take_detail(&rest, symbol, '@', &text);
}

/* How many of the timed symbols start at or before an offset. */
static size_t count_up_to(const struct ptk_symtab *tab, uint64_t offset)
{
	size_t low = 0, high = tab->timed.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (tab->timed.at[middle].symbol->start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_same_function(const struct ptk_symbol *a,
			     const struct ptk_symbol *b)
{
	return a->start == b->start && strcmp(a->name, b->name) == 0;
}

/* The last symbol before a time is best. A runtime may report code after that
 * has begun to run, so failing that the first one after it is. */
static bool is_better(const struct ptk_timed_symbol *a,
		      const struct ptk_timed_symbol *b, uint64_t time)
{
	if ((a->time <= time) != (b->time <= time))
		return a->time <= time;
	return a->time <= time ? a->time > b->time : a->time < b->time;
}

const struct ptk_symbol *ptk_symtab_at_time(const struct ptk_symtab *tab,
					    uint64_t offset, uint64_t time,
					    bool *varies)
{
	const struct ptk_timed_symbol *best = NULL;
	bool differ = false, ordered = time != 0;
	size_t at = tab ? count_up_to(tab, offset) : 0;

	for (size_t seen = 0; at && seen < OVERLAPS_MAX; seen++) {
		const struct ptk_timed_symbol *timed = &tab->timed.at[at - 1];

		at = timed->under;
		if (offset >= timed->symbol->end)
			continue;
		ordered &= timed->time != 0;
		*varies |= best != NULL;
		differ |=
			best && !is_same_function(best->symbol, timed->symbol);
		if (!best || is_better(timed, best, time))
			best = timed;
	}
	if (at || (differ && !ordered))
		return NULL;
	return best ? best->symbol : ptk_symtab_at(tab, offset);
}

bool ptk_symtab_jit_line(const struct ptk_symtab *tab,
			 const struct ptk_symbol *symbol, uint64_t offset,
			 struct ptk_str *file, uint64_t *line)
{
	struct ptk_str rest, text, field, last_file = { 0 };
	uint64_t best = 0, from, number;

	if (!symbol || !tab->timed.count)
		return false;
	rest = lines_after(tab, symbol);
	take_detail(&rest, symbol, '@', &text);
	*line = 0;
	while (take_detail(&rest, symbol, '+', &text) &&
	       ptk_parse_field(&text, ' ', &field) &&
	       ptk_parse_hex(field, &from) &&
	       ptk_parse_field(&text, ' ', &field) &&
	       ptk_parse_number(field, &number)) {
		if (text.at && text.len)
			last_file = text;
		if (from >= best && from <= offset - symbol->start) {
			best = from;
			*file = last_file;
			*line = number;
		}
	}
	return *line && file->len;
}
