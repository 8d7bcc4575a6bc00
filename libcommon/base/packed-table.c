/* packed-table.c - a hash table of small records, for when there are millions.
 */
#include "base/packed-table.h"

#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_ROOM 16

static char *record_at(const struct ptk_packed_table *table, size_t index,
		       size_t size)
{
	return (char *)table->at + index * size;
}

static void grow(struct ptk_packed_table *table, size_t key_size, size_t size)
{
	if (table->room > UINT32_MAX / 2)
		ptk_out_of_memory();
	table->room = table->room ? 2 * table->room : FIRST_ROOM;
	table->at = ptk_realloc(table->at, table->room, size);
	free(table->slots);
	table->slots = ptk_alloc_table(2 * table->room, sizeof(*table->slots));
	for (size_t i = 0; i < table->count; i++) {
		size_t at = ptk_hash(record_at(table, i, size), key_size);

		while (table->slots[at &= 2 * table->room - 1])
			at++;
		table->slots[at] = (uint32_t)i + 1;
	}
}

void *ptk_packed_table_put(struct ptk_packed_table *table, const void *key,
			   size_t key_size, size_t size)
{
	size_t at = ptk_hash(key, key_size);
	char *record;

	if (table->count == table->room)
		grow(table, key_size, size);
	for (; table->slots[at &= 2 * table->room - 1]; at++) {
		record = record_at(table, table->slots[at] - 1, size);
		if (memcmp(record, key, key_size) == 0)
			return record;
	}
	record = record_at(table, table->count++, size);
	table->slots[at] = (uint32_t)table->count;
	memset(mempcpy(record, key, key_size), 0, size - key_size);
	return record;
}

void ptk_packed_table_sort(struct ptk_packed_table *table, size_t size,
			   int (*compare)(const void *, const void *))
{
	free(table->slots);
	table->slots = NULL;
	if (table->count > 1)
		qsort(table->at, table->count, size, compare);
}

void ptk_packed_table_clear(struct ptk_packed_table *table)
{
	free(table->at);
	free(table->slots);
	*table = (struct ptk_packed_table){ 0 };
}
