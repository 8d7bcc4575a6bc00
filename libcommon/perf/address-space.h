/* address-space.h - one address space's mappings through time. */
#ifndef PTK_PERF_ADDRESS_SPACE_H
#define PTK_PERF_ADDRESS_SPACE_H

#include "base/alloc.h"
#include "chunk/chunk.h"

/* A range of addresses that shows part of a file. The table only compares the
 * pointer to the file: the decoder uses a module, and a writer a record. */
struct ptk_mapping {
	uint64_t start, end;
	uint64_t offset; /* in the file, at start */
	union {
		struct ptk_module *module;
		const struct ptk_mmap *record;
	};
	bool executable;
};

struct ptk_change {
	uint64_t time, value;
};

/* The values that something has had; all zero is empty. */
struct ptk_history {
	PTK_VEC(struct ptk_change) changes;
};

void ptk_history_set(struct ptk_history *h, uint64_t time, uint64_t value);
/* The value at that time, or 0 before the first. */
uint64_t ptk_history_get(const struct ptk_history *h, uint64_t time);
/* How many of its changes had happened by that time. */
size_t ptk_history_count(const struct ptk_history *h, uint64_t time);
/* Drops what only questions about earlier times need. */
void ptk_history_forget(struct ptk_history *h, uint64_t time);

struct ptk_region {
	struct ptk_mapping map;
	struct ptk_span life;
};

/* All zero is empty. A serial is a number that no change has had before. */
struct ptk_space {
	PTK_VEC(struct ptk_region) live; /* by address, with no overlap */
	PTK_VEC(struct ptk_region) dead; /* in the order in which they ended */
	struct ptk_history epoch, version;
};

void ptk_space_map(struct ptk_space *s, const struct ptk_mapping *map,
		   uint64_t time, uint64_t serial);
/* Replaces all mappings by those of parent, or by none if that is NULL. */
void ptk_space_reset(struct ptk_space *s, const struct ptk_space *parent,
		     uint64_t time, uint64_t serial);
void ptk_space_forget(struct ptk_space *s, uint64_t time);
void ptk_space_clear(struct ptk_space *s);

/* Each returns NULL if there is no such mapping at that time. */
const struct ptk_mapping *ptk_space_locate(const struct ptk_space *s,
					   uint64_t time, uint64_t address);
const struct ptk_mapping *ptk_space_find_file(
	const struct ptk_space *s, uint64_t time, const char *path,
	uint64_t offset, const char *(*path_of)(const struct ptk_module *));

#endif
