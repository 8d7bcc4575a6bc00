/* alloc.c - allocation that never returns NULL. */
#include "base/alloc.h"

#include "base/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_PAGE ((size_t)4 << 10)
#define LARGEST_PAGE ((size_t)1 << 20)

struct ptk_arena_page {
	struct ptk_arena_page *next;
};

static void *checked(void *memory)
{
	if (!memory)
		ptk_cli_out_of_memory();
	return memory;
}

void *ptk_alloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *ptk_realloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *ptk_memdup(const void *data, size_t size)
{
	char *copy = checked(malloc(size + 1));

	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	return copy;
}

char *ptk_strdup(const char *text)
{
	return ptk_memdup(text, strlen(text));
}

char *ptk_format(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	if (vasprintf(&text, fmt, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *ptk_vec_grow(void *at, size_t *room, size_t need, size_t size)
{
	*room = PTK_MAX(need, *room * 2 + 4);
	return ptk_realloc(at, *room, size);
}

static void add_page(struct ptk_arena *arena, size_t need)
{
	size_t size = PTK_MIN(arena->total + SMALLEST_PAGE, LARGEST_PAGE);
	struct ptk_arena_page *page;

	size = PTK_MAX(size, need);
	page = ptk_alloc(1, sizeof(*page) + size);
	page->next = arena->pages;
	arena->pages = page;
	arena->next = (char *)(page + 1);
	arena->left = size;
	arena->total += size;
}

void *ptk_arena_alloc(struct ptk_arena *arena, size_t size)
{
	char *object;

	size = (size + 7) & ~(size_t)7;
	if (!arena->next || size > arena->left)
		add_page(arena, size);
	object = arena->next;
	arena->next += size;
	arena->left -= size;
	return object;
}

void *ptk_arena_dup(struct ptk_arena *arena, const void *data, size_t size)
{
	void *copy = ptk_arena_alloc(arena, size + 1);

	return size ? memcpy(copy, data, size) : copy;
}

void ptk_arena_clear(struct ptk_arena *arena)
{
	while (arena->pages) {
		struct ptk_arena_page *page = arena->pages;

		arena->pages = page->next;
		free(page);
	}
	*arena = (struct ptk_arena){ 0 };
}
