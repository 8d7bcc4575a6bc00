/* alloc.c - allocation that never returns NULL. */
#include "base/alloc.h"

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CACHE_LINE 64

#define SMALLEST_PAGE ((size_t)4 << 10)
#define LARGEST_PAGE (4 * PTK_HUGE_PAGE)

struct ptk_arena_page {
	struct ptk_arena_page *next;
};

void ptk_out_of_memory(void)
{
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	_exit(PTK_FAILED);
}

static void *checked(void *memory)
{
	if (!memory)
		ptk_out_of_memory();
	return memory;
}

/* Large blocks are mostly tables that are read at random. On huge pages they
 * cost far fewer TLB misses and page faults. */
static void *advised(void *memory, size_t size)
{
	size_t offset = (uintptr_t)checked(memory) % SMALLEST_PAGE;

	if (size >= 2 * PTK_HUGE_PAGE)
		madvise((char *)memory - offset, size + offset, MADV_HUGEPAGE);
	return memory;
}

void *ptk_alloc(size_t count, size_t size)
{
	return advised(calloc(count ? count : 1, size ? size : 1),
		       count * size);
}

void *ptk_realloc(void *old, size_t count, size_t size)
{
	return advised(reallocarray(old, count ? count : 1, size ? size : 1),
		       count * size);
}

void *ptk_alloc_dense(size_t size)
{
	void *block;

	if (size < PTK_HUGE_PAGE / 2)
		return checked(aligned_alloc(CACHE_LINE,
					     size / CACHE_LINE * CACHE_LINE +
						     CACHE_LINE));
	size += PTK_HUGE_PAGE - 1 - (size - 1) % PTK_HUGE_PAGE;
	block = checked(aligned_alloc(PTK_HUGE_PAGE, size));
	madvise(block, size, MADV_HUGEPAGE);
	return block;
}

void *ptk_alloc_table(size_t count, size_t size)
{
	return memset(ptk_alloc_dense(count * size), 0, count * size);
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

void *ptk_pages_resize(void *old, size_t old_size, size_t size)
{
	void *pages = old ? mremap(old, old_size, size, MREMAP_MAYMOVE) :
			    mmap(NULL, size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return advised(pages == MAP_FAILED ? NULL : pages, size);
}

void ptk_pages_free(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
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
