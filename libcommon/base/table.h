/* table.h - hashing, and hash tables keyed by a number or by bytes. */
#ifndef PTK_BASE_TABLE_H
#define PTK_BASE_TABLE_H

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

/* XXH3, 64 bits, seed 0. Files hold these values, so it never changes. */
uint64_t ptk_hash(const void *data, size_t size);

/* Numbers to non-NULL pointers; all zero is empty. To visit every value,
 * walk slots[0] to slots[room - 1] and skip those whose value is NULL. */
struct ptk_map {
	struct ptk_map_slot {
		uint64_t key;
		void *value;
	} * slots;
	size_t count, room;
};

static inline size_t ptk_map_home(const struct ptk_map *map, uint64_t key)
{
	return (size_t)((key * 0x9e3779b97f4a7c15ULL) >> 32) & (map->room - 1);
}

/* NULL when absent. */
static inline void *ptk_map_get(const struct ptk_map *map, uint64_t key)
{
	if (!map->room)
		return NULL;
	for (size_t i = ptk_map_home(map, key);; i = (i + 1) & (map->room - 1))
		if (map->slots[i].key == key || !map->slots[i].value)
			return map->slots[i].value;
}

void ptk_map_put(struct ptk_map *map, uint64_t key, void *value);
/* Returns the value that the key had, or NULL. */
void *ptk_map_remove(struct ptk_map *map, uint64_t key);
/* Empties the map; free_value, unless NULL, is called on each value. */
void ptk_map_clear(struct ptk_map *map, void (*free_value)(void *));

/* Byte strings to values that the table holds; all zero is empty. Keys are
 * copied. Keys and values keep their addresses until the table is cleared. */
struct ptk_table {
	PTK_VEC(void *) values; /* in the order of insertion */
	struct ptk_table_slot *slots;
	size_t room;
	struct ptk_arena arena;
};

/* NULL when absent. */
void *ptk_table_get(const struct ptk_table *table, const void *key, size_t len);
/* The key's value; when absent, a new one of value_size zero bytes. added
 * may be NULL. */
void *ptk_table_put(struct ptk_table *table, const void *key, size_t len,
		    size_t value_size, bool *added) PTK_NONNULL;
/* The key of a value, followed by a NUL. len may be NULL. */
const char *ptk_table_key(const void *value, size_t *len);
void ptk_table_clear(struct ptk_table *table);

#endif
