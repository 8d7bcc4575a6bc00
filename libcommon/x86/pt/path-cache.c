/* path-cache.c - the tables that the default engine runs on. */
#include "x86/pt/path-cache.h"

#include "x86/pt/block.h"

#include <stdlib.h>

#define FEWEST_SLOT_BYTES ((size_t)64 << 10)
#define FEWEST_PAIRS 64
#define FEWEST_ENDINGS 64
#define SPARSE_ENDINGS 65536
#define FEWEST_ENTRIES 64
#define FEWEST_TARGETS 16
#define MOST_TARGETS 65536

static uint32_t add_state(struct ptk_path_cache *m, struct ptk_block *b)
{
	size_t need =
		(m->blocks.count + 1) * PTK_STATE_STRIDE * sizeof(*m->slots);

	if (need > m->slot_bytes) {
		size_t bytes = PTK_MAX(2 * m->slot_bytes, FEWEST_SLOT_BYTES);

		m->slots = ptk_pages_resize(m->slots, m->slot_bytes, bytes);
		m->slot_bytes = bytes;
	}
	*PTK_PUSH(m->blocks) = b;
	*PTK_PUSH(m->addresses) = b ? (uint32_t)b->ip : 0;
	return (uint32_t)m->blocks.count - 1;
}

static void resize_targets(struct ptk_path_cache *m, size_t count)
{
	free(m->targets);
	m->targets = ptk_alloc_table(count, sizeof(*m->targets));
	for (size_t i = 0; i < count; i++)
		m->targets[i].kind = UINT32_MAX;
	m->target_mask = count - 1;
	m->target_misses = 0;
}

static void make_endings(struct ptk_path_cache *m, size_t room)
{
	m->endings = ptk_alloc_table(room, sizeof(*m->endings));
	m->ending_mask = room - 1;
	m->ending_shift = (size_t)__builtin_clzll(m->ending_mask);
}

void ptk_path_cache_init(struct ptk_path_cache *m)
{
	while (m->blocks.count <= PTK_STATE_OFF)
		add_state(m, NULL);
	ptk_path_cache_number(m, NULL, (struct ptk_cached_path){ 0 });
	resize_targets(m, FEWEST_TARGETS);
	m->pairs = ptk_alloc_table(FEWEST_PAIRS, sizeof(*m->pairs));
	m->pair_mask = FEWEST_PAIRS - 1;
	make_endings(m, FEWEST_ENDINGS);
}

void ptk_path_cache_release(struct ptk_path_cache *m)
{
	ptk_pages_free(m->slots, m->slot_bytes);
	free(m->blocks.at);
	free(m->addresses.at);
	free(m->paths.at);
	free(m->entries.at);
	free(m->pairs);
	free(m->endings);
	free(m->targets);
}

size_t ptk_path_cache_size(const struct ptk_path_cache *m)
{
	return m->blocks.count * (PTK_STATE_STRIDE + 1) * sizeof(uint64_t) +
	       m->entries.count *
		       (sizeof(struct ptk_cached_path) + sizeof(void *)) +
	       m->pair_mask * sizeof(*m->pairs) +
	       m->ending_mask * sizeof(*m->endings);
}

uint32_t ptk_path_cache_state(struct ptk_path_cache *m, struct ptk_block *b)
{
	if (!b)
		return PTK_STATE_OFF;
	if (!b->cache_state)
		b->cache_state = add_state(m, b);
	return b->cache_state;
}

uint32_t ptk_path_cache_number(struct ptk_path_cache *m, struct ptk_path *path,
			       struct ptk_cached_path entry)
{
	if (m->entries.count == m->entries.room) {
		struct ptk_cached_path *old = m->entries.at;

		PTK_EXPECT(m->entries, 2 * m->entries.count ?: FEWEST_ENTRIES);
		if (old)
			memcpy(m->entries.at, old,
			       m->entries.count * sizeof(*old));
		free(old);
	}
	*PTK_PUSH(m->paths) = path;
	*PTK_PUSH(m->entries) = entry;
	return (uint32_t)m->paths.count - 1;
}

static struct ptk_pair *probe(const struct ptk_path_cache *m, uint64_t event)
{
	size_t i = ptk_path_cache_pair_home(m, event);

	while (m->pairs[i].event && m->pairs[i].event != event)
		i = (i + 1) & m->pair_mask;
	return &m->pairs[i];
}

static void grow_pairs(struct ptk_path_cache *m)
{
	struct ptk_pair *old = m->pairs;
	size_t room = m->pair_mask + 1;

	m->pairs = ptk_alloc_table(2 * room, sizeof(*old));
	m->pair_mask = 2 * room - 1;
	for (size_t i = 0; i < room; i++)
		if (old[i].event)
			*probe(m, old[i].event) = old[i];
	free(old);
}

struct ptk_pair *ptk_path_cache_find_pair(struct ptk_path_cache *m,
					  uint64_t event)
{
	struct ptk_pair *home, *pair, found;

	if (m->pair_count > m->pair_mask / 4)
		grow_pairs(m);
	home = &m->pairs[ptk_path_cache_pair_home(m, event)];
	pair = probe(m, event);
	m->pair_count += !pair->event;
	pair->event = event;
	/* Move this pair to its home slot, since it is likelier to come again
	 * than the pair that is there. Every slot between the two is in use, so
	 * probing still finds the other. */
	found = *pair;
	*pair = *home;
	*home = found;
	return home;
}

void ptk_path_cache_add_target(struct ptk_path_cache *m, struct ptk_block *b,
			       uint32_t kind)
{
	if (++m->target_misses > m->target_mask &&
	    m->target_mask + 1 < MOST_TARGETS)
		resize_targets(m, 4 * (m->target_mask + 1));
	*ptk_path_cache_target(m, b->ip) = (struct ptk_path_cache_target){
		b->ip, ptk_path_cache_state(m, b), kind
	};
}

/* The entry of an ending, or the free one for it. */
static struct ptk_ending *place_of(struct ptk_path_cache *m,
				   const struct ptk_ending *e)
{
	uint64_t state = e->key / PTK_PATH_CACHE_MAX % PTK_PATH_CACHE_MAX;
	struct ptk_ending *at = ptk_path_cache_ending_home(
		m, m->addresses.at[state], e->key ^ ptk_ending_key(state, 0),
		e->target);

	while (at->key && (at->key != e->key || at->target != e->target))
		at = ptk_path_cache_next_ending(m, at);
	return at;
}

void ptk_path_cache_add_ending(struct ptk_path_cache *m, struct ptk_ending e)
{
	struct ptk_ending *old = m->endings;
	size_t room = m->ending_mask + 1;

	/* Another interleaved walk may have added it, and counted in it. */
	if (place_of(m, &e)->key)
		return;
	/* Each collision is a mispredicted branch, so a small table is sparse.
	 */
	if (++m->ending_count > room / (room < SPARSE_ENDINGS ? 16 : 2)) {
		make_endings(m, 2 * room);
		for (size_t i = 0; i < room; i++)
			if (old[i].key)
				*place_of(m, &old[i]) = old[i];
		free(old);
	}
	*place_of(m, &e) = e;
}
