/* path-cache.h - the tables that the default engine runs on. Part of a graph.
 *
 * A state is a block where a path can start. It has a slot for each pattern of
 * the next TNT bits, and a slot says all that the walk needs to go on, so one
 * path costs one dependent load. The oldest bit is the top one of the pattern:
 * the slots that a state really uses then share a cache line or two.
 *
 * A slot's path goes on after its last bit, so it cannot serve just before an
 * item that may come anywhere, as when tracing stops. Nor can it hold a return
 * that has a TIP in place of its bit. There the walk looks for an ending: a
 * path that is cached by its state, all the bits up to the item, and the item.
 *
 * Nothing here is for the thread that reads a flow, since the tables move.
 */
#ifndef PTK_X86_PT_PATH_CACHE_H
#define PTK_X86_PT_PATH_CACHE_H

#include "base/table.h"

#define PTK_PATH_BITS 5
#define PTK_PATH_SLOTS (1U << PTK_PATH_BITS)
#define PTK_ENDING_BITS 15
#define PTK_PATH_STEPS 24
/* The most calls that a path leaves open. */
#define PTK_PATH_CALLS 2

/* What a slot's path does to the return stack, and how it ends. A value with
 * none of these flags is the number of calls that the path leaves open. */
enum ptk_slot_effect {
	PTK_SLOT_POP = -1, /* a compressed return; its bit is counted */
	PTK_SLOT_CALLS = 3, /* the mask for the open calls, if a TIP follows */
	PTK_SLOT_TIP_JUMP = 1 << 2,
	PTK_SLOT_TIP_CALL = 2 << 2,
	/* An ending that takes its item has this, plus the change in depth. */
	PTK_SLOT_ITEM = 8 << 2,
};

/* The state of a walk while tracing is off. */
#define PTK_STATE_OFF 1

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

/* If it takes its item, the step that does so is kept after the last of its
 * path. If the number of its slot is 0, it has to be walked block by block. */
struct ptk_ending {
	uint64_t key; /* 0 if the entry is free */
	uint64_t target; /* the item's */
	struct ptk_slot slot;
	uint64_t hits; /* if it takes its item */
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
	uint32_t kind; /* of the item; see ptk_item_kind() */
};

struct ptk_path_cache {
	/* By state; 0 is none. */
	struct ptk_slot *slots;
	size_t slot_bytes;
	PTK_VEC(struct ptk_block *) blocks;
	PTK_VEC(uint32_t) addresses; /* the low half of the block's, or 0 */
	/* By number; 0 is none. */
	PTK_VEC(struct ptk_path *) paths;
	PTK_VEC(struct ptk_cached_path) entries;

	struct ptk_pair *pairs; /* a hash table, at most a quarter full */
	size_t pair_mask, pair_count;
	struct ptk_ending *endings; /* a hash table, at most half full */
	size_t ending_mask, ending_shift, ending_count;
	struct ptk_path_cache_target *targets;
	size_t target_mask, target_misses;
	bool compresses; /* a compressed return has been followed */
};

struct ptk_path;
struct ptk_block;

void ptk_path_cache_init(struct ptk_path_cache *m);
void ptk_path_cache_release(struct ptk_path_cache *m);
size_t ptk_path_cache_size(const struct ptk_path_cache *m);

/* The block's state, made if need be; PTK_STATE_OFF for NULL. */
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
			       uint32_t kind);

/* All but the state and the target of an ending: the first count bits of the
 * pattern, closed by a set bit, and the item's kind. */
static inline uint64_t ptk_ending_rest(uint64_t pattern, size_t count,
				       uint32_t kind)
{
	uint64_t stop = (uint64_t)1 << (63 - count);

	return ((pattern | stop) & -stop) | kind;
}

static inline uint64_t ptk_ending_key(uint64_t state, uint64_t rest)
{
	return state * PTK_PATH_CACHE_MAX | rest;
}

static inline struct ptk_ending *ptk_path_cache_ending_home(
	const struct ptk_path_cache *m, uint32_t address, uint64_t rest,
	uint64_t target)
{
	uint64_t mixed = ((uint64_t)address << 22) + target + rest;

	return &m->endings[mixed * 0x9e3779b97f4a7c15ULL >> m->ending_shift];
}

static inline struct ptk_ending *ptk_path_cache_next_ending(
	const struct ptk_path_cache *m, struct ptk_ending *e)
{
	return e == m->endings + m->ending_mask ? m->endings : e + 1;
}

/* Returns the ending, or NULL. It is found by its state's address, which after
 * an item is known without waiting for the last lookup. */
static inline struct ptk_ending *ptk_path_cache_ending(
	const struct ptk_path_cache *m, uint64_t key, uint32_t address,
	uint64_t rest, uint64_t target)
{
	struct ptk_ending *e =
		ptk_path_cache_ending_home(m, address, rest, target);

	while (__builtin_expect(e->key != key || e->target != target, 0)) {
		if (!e->key)
			return NULL;
		e = ptk_path_cache_next_ending(m, e);
	}
	return e;
}

/* Adding one moves the others. */
void ptk_path_cache_add_ending(struct ptk_path_cache *m, struct ptk_ending e);

#endif
