/* path-cache.h - the tables that the default engine runs on. Part of a graph.
 *
 * A state is a block where a path can start. It has a slot for each pattern of
 * the next TNT bits, and a slot says all that the walk needs to go on, so one
 * path costs one dependent load. The oldest bit is the top one of the pattern:
 * the slots that a state really uses then share a cache line or two.
 *
 * Nothing here is for the thread that reads a flow, since the tables move.
 */
#ifndef PTK_X86_PT_PATH_CACHE_H
#define PTK_X86_PT_PATH_CACHE_H

#include "base/table.h"

#define PTK_PATH_BITS 5
#define PTK_PATH_SLOTS (1U << PTK_PATH_BITS)
#define PTK_PATH_STEPS 24
/* The most calls that a path leaves open. */
#define PTK_PATH_CALLS 2

/* What a slot's path does to the return stack, and how it ends. A value with
 * none of these flags is the number of calls that the path leaves open. */
enum ptk_slot_effect {
	PTK_SLOT_POP = -1, /* a compressed return; its bit is counted */
	PTK_SLOT_CALLS = 3, /* the mask for the open calls, if a TIP follows */
	PTK_SLOT_TIP_JUMP = 1 << 2,
	PTK_SLOT_TIP_RETURN = 2 << 2,
	PTK_SLOT_TIP_CALL = 4 << 2,
};

/* All zero for a path that is not cached yet. The hot loop gets at each field
 * in one or two instructions. */
struct ptk_slot {
	uint32_t bits : 8; /* that the path takes */
	uint32_t number : 24;
	int32_t effect : 8;
	uint32_t state : 24; /* of the block at its end */
};

/* States and numbers stay below this. */
#define PTK_PATH_CACHE_MAX (1U << 24)

static inline struct ptk_slot ptk_slot(unsigned bits, uint32_t number,
				       int effect, uint32_t state)
{
	return (struct ptk_slot){ (uint8_t)bits, number % PTK_PATH_CACHE_MAX,
				  (int8_t)effect, state % PTK_PATH_CACHE_MAX };
}

/* The slots of consecutive states are padded by one cache line. Otherwise the
 * common patterns of all states would compete for a few sets of the CPU's
 * cache. */
#define PTK_STATE_STRIDE (PTK_PATH_SLOTS + 8)

/* What the hot loop needs of a path, indexed by its number. */
struct ptk_cached_path {
	uint32_t calls[PTK_PATH_CALLS]; /* the states that open calls return to
					 */
	uint64_t hits;
};

/* The step of a return or an indirect branch, by the PAIR event for it. */
struct ptk_pair {
	uint64_t event;
	union {
		uint64_t hits; /* if the flow is counted */
		uint64_t step; /* if it is published: the STEP event */
	};
};

/* The state at the target of a TIP, in a direct-mapped cache. */
struct ptk_path_cache_target {
	uint64_t ip;
	uint32_t state;
	uint16_t kind; /* of the item; see ptk_item_kind() */
};

struct ptk_path_cache {
	/* By state; 0 is none. */
	struct ptk_slot *slots;
	size_t slot_bytes;
	PTK_VEC(struct ptk_block *) blocks;
	/* By number; 0 is none. */
	PTK_VEC(struct ptk_path *) paths;
	PTK_VEC(struct ptk_cached_path) entries;

	struct ptk_pair *pairs; /* a hash table, at most a quarter full */
	size_t pair_mask, pair_count;
	struct ptk_path_cache_target *targets;
	size_t target_mask, target_misses;
};

struct ptk_path;
struct ptk_block;

void ptk_path_cache_init(struct ptk_path_cache *m);
void ptk_path_cache_release(struct ptk_path_cache *m);
size_t ptk_path_cache_size(const struct ptk_path_cache *m);

/* The block's state, made if need be. */
uint32_t ptk_path_cache_state(struct ptk_path_cache *m, struct ptk_block *b);
/* A number for a path. */
uint32_t ptk_path_cache_number(struct ptk_path_cache *m, struct ptk_path *path,
			       struct ptk_cached_path entry);

static inline size_t ptk_path_cache_pair_home(const struct ptk_path_cache *m,
					      uint64_t event)
{
	return (event * 0x9e3779b97f4a7c15ULL >> 38) & m->pair_mask;
}

struct ptk_pair *ptk_path_cache_find_pair(struct ptk_path_cache *m,
					  uint64_t event);

/* The entry of a PAIR event, added if absent. Adding one moves the others. */
static inline struct ptk_pair *ptk_path_cache_pair(struct ptk_path_cache *m,
						   uint64_t event)
{
	struct ptk_pair *pair = &m->pairs[ptk_path_cache_pair_home(m, event)];

	return pair->event == event ? pair : ptk_path_cache_find_pair(m, event);
}

static inline struct ptk_path_cache_target *ptk_path_cache_target(
	const struct ptk_path_cache *m, uint64_t ip)
{
	return &m->targets[(ip * 0x9e3779b97f4a7c15ULL >> 40) & m->target_mask];
}

void ptk_path_cache_add_target(struct ptk_path_cache *m, struct ptk_block *b,
			       uint16_t kind);

#endif
