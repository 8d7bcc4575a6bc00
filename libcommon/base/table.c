/* table.c - hash tables with linear probing, at most half full. */
#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct ptk_table_slot {
	uint64_t hash;
	struct entry *entry;
};

/* The value follows the entry, and the key follows the value. */
struct entry {
	const char *key;
	size_t len;
};

uint64_t ptk_hash(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

static struct ptk_map_slot *map_slot(const struct ptk_map *map, uint64_t key)
{
	size_t i = ptk_map_home(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->room - 1);
	return &map->slots[i];
}

static void grow_map(struct ptk_map *map)
{
	struct ptk_map old = *map;

	map->room = old.room ? old.room * 2 : 16;
	map->slots = ptk_alloc_table(map->room, sizeof(*map->slots));
	for (size_t i = 0; i < old.room; i++)
		if (old.slots[i].value)
			*map_slot(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void ptk_map_put(struct ptk_map *map, uint64_t key, void *value)
{
	struct ptk_map_slot *slot;

	if (map->count * 2 >= map->room)
		grow_map(map);
	slot = map_slot(map, key);
	map->count += !slot->value;
	*slot = (struct ptk_map_slot){ key, value };
}

void *ptk_map_remove(struct ptk_map *map, uint64_t key)
{
	void *value = ptk_map_get(map, key);
	size_t i;

	if (!value)
		return NULL;
	i = (size_t)(map_slot(map, key) - map->slots);
	map->slots[i].value = NULL;
	map->count--;
	/* The rest of the cluster may have probed past the hole. */
	while (map->slots[i = (i + 1) & (map->room - 1)].value) {
		struct ptk_map_slot moved = map->slots[i];

		map->slots[i].value = NULL;
		*map_slot(map, moved.key) = moved;
	}
	return value;
}

void ptk_map_clear(struct ptk_map *map, void (*free_value)(void *))
{
	for (size_t i = 0; free_value && i < map->room; i++)
		if (map->slots[i].value)
			free_value(map->slots[i].value);
	free(map->slots);
	*map = (struct ptk_map){ 0 };
}

static struct ptk_table_slot *table_slot(const struct ptk_table *table,
					 uint64_t hash, const void *key,
					 size_t len)
{
	for (size_t i = hash;; i++) {
		struct ptk_table_slot *s = &table->slots[i & (table->room - 1)];

		if (!s->entry ||
		    (s->hash == hash && s->entry->len == len &&
		     (!len || memcmp(s->entry->key, key, len) == 0)))
			return s;
	}
}

static void grow_table(struct ptk_table *table)
{
	size_t room = table->room ? table->room * 2 : 16;
	struct ptk_table_slot *slots = ptk_alloc_table(room, sizeof(*slots));

	for (size_t i = 0; i < table->room; i++) {
		size_t at = table->slots[i].hash;

		if (!table->slots[i].entry)
			continue;
		while (slots[at & (room - 1)].entry)
			at++;
		slots[at & (room - 1)] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->room = room;
}

void *ptk_table_get(const struct ptk_table *table, const void *key, size_t len)
{
	struct entry *entry;

	if (!table->room)
		return NULL;
	entry = table_slot(table, ptk_hash(key, len), key, len)->entry;
	return entry ? entry + 1 : NULL;
}

void *ptk_table_put(struct ptk_table *table, const void *key, size_t len,
		    size_t value_size, bool *added)
{
	uint64_t hash = ptk_hash(key, len);
	struct ptk_table_slot *slot;
	struct entry *entry;

	if (table->values.count * 2 >= table->room)
		grow_table(table);
	slot = table_slot(table, hash, key, len);
	if (added)
		*added = !slot->entry;
	if (slot->entry)
		return slot->entry + 1;
	entry = ptk_arena_alloc(&table->arena, sizeof(*entry) + value_size);
	*entry = (struct entry){ ptk_arena_dup(&table->arena, key, len), len };
	*slot = (struct ptk_table_slot){ hash, entry };
	*PTK_PUSH(table->values) = entry + 1;
	return entry + 1;
}

const char *ptk_table_key(const void *value, size_t *len)
{
	const struct entry *entry = (const struct entry *)value - 1;

	if (len)
		*len = entry->len;
	return entry->key;
}

void ptk_table_clear(struct ptk_table *table)
{
	free(table->values.at);
	free(table->slots);
	ptk_arena_clear(&table->arena);
	*table = (struct ptk_table){ 0 };
}
