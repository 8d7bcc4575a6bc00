/* symtab.c - order a module's symbols, and look them up. */
#include "module/symtab-private.h"

#include "base/parse.h"
#include "base/sort.h"

#include <stdlib.h>

#define NOBODY UINT32_MAX
/* A little under the mean length of a line in a list. */
#define LIST_LINE_BYTES 28

/* Of two that start together, the one that should give its name goes last. */
static int compare_aliases(const void *left, const void *right)
{
	const struct ptk_symbol *a = left, *b = right;
	size_t a_len, b_len;

	if (!a->name || !b->name)
		return a->name ? 1 : b->name ? -1 : PTK_ORDER(b->end, a->end);
	if (a->rank != b->rank)
		return PTK_ORDER(a->rank, b->rank);
	a_len = strlen(a->name);
	b_len = strlen(b->name);
	if (a_len != b_len)
		return PTK_ORDER(b_len, a_len);
	return strcmp(b->name, a->name) ?: PTK_ORDER(b->end, a->end);
}

static void sort_by_start(struct ptk_symbol *symbols, size_t count)
{
	_Static_assert(offsetof(struct ptk_symbol, start) == 0, "the key");
	ptk_sort_by_word(symbols, count, sizeof(*symbols));
}

void ptk_symtab_sort(struct ptk_symtab *tab)
{
	struct ptk_symbol *symbols = tab->symbols.at;
	size_t count = tab->symbols.count;

	if (count < 2)
		return;
	sort_by_start(symbols, count);
	for (size_t i = 0, j = 0; i < count; i = j) {
		while (j < count && symbols[j].start == symbols[i].start)
			j++;
		if (j - i > 1)
			qsort(symbols + i, j - i, sizeof(*symbols),
			      compare_aliases);
	}
}

/* The symbols that have started: a heap of priority << 32 | index. */
typedef PTK_VEC(uint64_t) heap_t;

static inline void heap_push(heap_t *heap, uint64_t value)
{
	size_t at = heap->count;

	*PTK_PUSH(*heap) = value;
	for (; at && heap->at[(at - 1) / 2] < value; at = (at - 1) / 2)
		heap->at[at] = heap->at[(at - 1) / 2];
	heap->at[at] = value;
}

static void heap_pop(heap_t *heap)
{
	uint64_t value = heap->at[--heap->count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count &&
		    heap->at[child + 1] > heap->at[child])
			child++;
		if (heap->at[child] < value)
			break;
		heap->at[at] = heap->at[child];
	}
	heap->at[at] = value;
}

static void make_guide(struct ptk_symtab *tab)
{
	const uint64_t *starts = tab->starts.at;
	size_t count = tab->starts.count;
	uint64_t span = count ? starts[count - 1] - starts[0] : 0;
	uint32_t *guide;

	while (span >> tab->shift > count)
		tab->shift++;
	tab->guide.count = count ? (size_t)(span >> tab->shift) + 2 : 1;
	guide = tab->guide.at =
		ptk_alloc_table(tab->guide.count, sizeof(*guide));
	/* A start counts from the first n that is not before it. */
	for (size_t i = 1; i < count; i++)
		guide[((starts[i] - starts[0] - 1) >> tab->shift) + 1] =
			(uint32_t)i;
	for (size_t n = 1; n < tab->guide.count; n++)
		guide[n] = PTK_MAX(guide[n], guide[n - 1]);
	guide[tab->guide.count - 1] = (uint32_t)count - 1;
}

void ptk_symtab_index(struct ptk_symtab *tab, const uint32_t *priority)
{
	const struct ptk_symbol *symbols = tab->symbols.at;
	size_t count = tab->symbols.count;
	uint32_t next = 0, owner = NOBODY;
	heap_t open = { 0 };

	PTK_EXPECT(tab->starts, count + 1);
	PTK_EXPECT(tab->owners, count + 1);
	while (next < count || owner != NOBODY) {
		uint64_t at = next < count ? symbols[next].start : UINT64_MAX;
		uint32_t before = owner;

		if (owner != NOBODY)
			at = PTK_MIN(at, symbols[owner].end);
		while (open.count && symbols[(uint32_t)*open.at].end <= at)
			heap_pop(&open);
		for (; next < count && symbols[next].start == at; next++) {
			uint64_t rank = priority ? priority[next] : 0;

			if (symbols[next].end > at)
				heap_push(&open, rank << 32 | next);
		}
		owner = open.count ? (uint32_t)*open.at : NOBODY;
		if (owner != before) {
			*PTK_PUSH(tab->starts) = at;
			*PTK_PUSH(tab->owners) = owner;
		}
	}
	free(open.at);
	make_guide(tab);
}

static bool parse_list_line(struct ptk_str *line, struct ptk_symbol *symbol)
{
	if (!ptk_parse_hex_field(line, &symbol->start) ||
	    !ptk_parse_hex_field(line, &symbol->end))
		return false;
	symbol->end += symbol->start;
	if (line->len && line->at[line->len - 1] == '\r')
		line->len--;
	return line->len && *line->at && symbol->start < symbol->end;
}

struct ptk_symtab *ptk_symtab_from_list(struct ptk_buf *list)
{
	struct ptk_symtab *tab = PTK_NEW(struct ptk_symtab);
	char *names = ptk_buf_reserve(list, 1) - list->len;
	struct ptk_str rest = { names, list->len }, line;
	uint32_t *priority;

	tab->list = *list;
	*list = (struct ptk_buf){ 0 };
	PTK_EXPECT(tab->symbols, rest.len / LIST_LINE_BYTES);
	while (ptk_parse_field(&rest, '\n', &line)) {
		struct ptk_symbol *symbol = PTK_PUSH(tab->symbols);

		*symbol = (struct ptk_symbol){ .kind = PTK_SYMBOL_FUNCTION };
		if (!parse_list_line(&line, symbol)) {
			tab->symbols.count--;
			continue;
		}
		symbol->name = line.at;
		names[(size_t)(line.at - names) + line.len] = '\0';
	}
	if (!tab->symbols.count)
		return tab;
	sort_by_start(tab->symbols.at, tab->symbols.count);
	priority = ptk_alloc(tab->symbols.count, sizeof(*priority));
	for (size_t i = 0; i < tab->symbols.count; i++)
		priority[i] = (uint32_t)(tab->symbols.at[i].name - names);
	ptk_symtab_index(tab, priority);
	free(priority);
	if (memchr(names, '@', tab->list.len))
		ptk_symtab_index_times(tab);
	return tab;
}

void ptk_symtab_free(struct ptk_symtab *tab)
{
	if (!tab)
		return;
	free(tab->symbols.at);
	free(tab->starts.at);
	free(tab->owners.at);
	free(tab->guide.at);
	free(tab->timed.at);
	ptk_map_clear(&tab->slots, NULL);
	ptk_arena_clear(&tab->names);
	for (size_t i = 0; i < PTK_COUNT(tab->owned); i++)
		elf_end(tab->owned[i]);
	ptk_buf_free(&tab->list);
	free(tab);
}

const struct ptk_symbol *ptk_symtab_at(const struct ptk_symtab *tab,
				       uint64_t offset)
{
	size_t at, left;
	uint32_t owner;
	uint64_t n;

	if (!tab || !tab->starts.count || offset < tab->starts.at[0])
		return NULL;
	n = (offset - tab->starts.at[0]) >> tab->shift;
	if (n >= tab->guide.count - 1)
		return NULL;
	at = tab->guide.at[n];
	__builtin_prefetch(&tab->owners.at[at]);
	for (left = tab->guide.at[n + 1] - at + 1; left > 1; left -= left / 2)
		at += tab->starts.at[at + left / 2] <= offset ? left / 2 : 0;
	owner = tab->owners.at[at];
	return owner == NOBODY ? NULL : &tab->symbols.at[owner];
}

const struct ptk_symbol *ptk_symtab_caller(const struct ptk_symtab *tab,
					   uint64_t offset)
{
	const struct ptk_symbol *here = ptk_symtab_at(tab, offset);

	if (here && here->signal_return && here->start == offset)
		return here;
	return offset ? ptk_symtab_at(tab, offset - 1) : NULL;
}

const struct ptk_symbol *ptk_symtab_find(const struct ptk_symtab *tab,
					 const char *name,
					 const struct ptk_symbol *after)
{
	size_t count;
	const struct ptk_symbol *all = ptk_symtab_all(tab, &count);

	for (size_t i = after ? (size_t)(after - all) : 0; i < count; i++)
		if (all[i].kind <= PTK_SYMBOL_INDIRECT &&
		    (!after || all[i].start != after->start) &&
		    strcmp(all[i].name, name) == 0)
			return &all[i];
	return NULL;
}

const struct ptk_symbol *ptk_symtab_all(const struct ptk_symtab *tab,
					size_t *count)
{
	*count = tab ? tab->symbols.count : 0;
	return tab ? tab->symbols.at : NULL;
}

const char *ptk_symtab_slot(const struct ptk_symtab *tab, uint64_t address)
{
	return tab ? ptk_map_get(&tab->slots, address) : NULL;
}

bool ptk_symtab_go_line(const struct ptk_symtab *tab, uint64_t address,
			const char **file, uint64_t *line)
{
	return tab && ptk_pclntab_line(&tab->go, address, file, line);
}

size_t ptk_symtab_size(const struct ptk_symtab *tab)
{
	if (!tab)
		return 0;
	return sizeof(*tab) + tab->symbols.count * sizeof(struct ptk_symbol) +
	       tab->starts.count * (sizeof(uint64_t) + 2 * sizeof(uint32_t)) +
	       tab->slots.room * sizeof(struct ptk_map_slot) +
	       tab->timed.room * sizeof(*tab->timed.at) + tab->names.total +
	       tab->list.len;
}
