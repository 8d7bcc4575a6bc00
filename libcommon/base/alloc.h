/* alloc.h - allocation that never returns NULL.
 *
 * Without memory the command ends with a message and status 1. A size that
 * comes from input is checked against its stated limit before it gets here.
 */
#ifndef PTK_BASE_ALLOC_H
#define PTK_BASE_ALLOC_H

#include "base/error.h"

#include <stddef.h>

#define PTK_NONNULL __attribute__((returns_nonnull))
#define PTK_HUGE_PAGE ((size_t)2 << 20)

/* Says so and ends the command: the one place where the library does. */
_Noreturn void ptk_out_of_memory(void);

/* Zeroed. */
void *ptk_alloc(size_t count, size_t size) PTK_NONNULL;
#define PTK_NEW(type) ((type *)ptk_alloc(1, sizeof(type)))

void *ptk_realloc(void *old, size_t count, size_t size) PTK_NONNULL;
/* Not zeroed, for a block that will be used all over. If it is large, all of
 * it is on huge pages, which saves page faults and TLB misses. */
void *ptk_alloc_dense(size_t size) PTK_NONNULL;
/* The same, zeroed. */
void *ptk_alloc_table(size_t count, size_t size) PTK_NONNULL;
char *ptk_strdup(const char *text) PTK_NONNULL;
/* The copy is followed by a NUL. */
void *ptk_memdup(const void *data, size_t size) PTK_NONNULL;
char *ptk_format(const char *fmt, ...) PTK_PRINTF(1, 2) PTK_NONNULL;

/* A growable array; all zero is empty. Free it with free(vec.at). */
#define PTK_VEC(type)                                                          \
	struct {                                                               \
		type *at;                                                      \
		size_t count, room;                                            \
	}

void *ptk_vec_grow(void *at, size_t *room, size_t need,
		   size_t size) PTK_NONNULL;

/* Makes room for need elements in all. */
#define PTK_RESERVE(vec, need)                                                 \
	((need) > (vec).room ?                                                 \
		 (void)((vec).at =                                             \
				ptk_vec_grow((vec).at, &(vec).room, (need),    \
					     sizeof(__typeof__(*(vec).at)))) : \
		 (void)0)

/* Prepares a new vector for about that many elements, which must not overflow
 * a size_t in bytes. */
#define PTK_EXPECT(vec, need)                                                  \
	((vec).room = (need),                                                  \
	 (vec).at =                                                            \
		 ptk_alloc_dense((vec).room * sizeof(__typeof__(*(vec).at))))

/* Appends an uninitialised element and yields its address. */
#define PTK_PUSH(vec)                                                          \
	(PTK_RESERVE(vec, (vec).count + 1), &(vec).at[(vec).count++])

/* qsort() for a PTK_VEC, which may be empty. */
#define PTK_SORT(vec, compare)                                                 \
	((vec).count > 1 ? qsort((vec).at, (vec).count,                        \
				 sizeof(__typeof__(*(vec).at)), compare) :     \
			   (void)0)

/* -1, 0 or 1, for comparison functions. */
#define PTK_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Zeroed whole pages; old may be NULL. They grow without being copied. */
void *ptk_pages_resize(void *old, size_t old_size, size_t size) PTK_NONNULL;
void ptk_pages_free(void *pages, size_t size);

/* Many small objects that are freed together; all zero is empty. */
struct ptk_arena {
	struct ptk_arena_page *pages;
	char *next;
	size_t left;
	size_t total; /* bytes held */
};

/* Zeroed, aligned to 8. */
void *ptk_arena_alloc(struct ptk_arena *arena, size_t size) PTK_NONNULL;
/* The copy is followed by a NUL. */
void *ptk_arena_dup(struct ptk_arena *arena, const void *data,
		    size_t size) PTK_NONNULL;
void ptk_arena_clear(struct ptk_arena *arena);

#endif
