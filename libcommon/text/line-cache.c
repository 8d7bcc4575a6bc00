/* line-cache.c - skip the parsing of records that were seen before.
 *
 * Lines are handled in batches, in three passes: hash each and fetch its slot;
 * fetch its key; compare, and fetch its value. So the cache misses overlap with
 * each other and with the work. Nothing branches on a tail's length up to 128
 * bytes, since that cannot be predicted.
 */
#include "text/line-cache.h"

#include "base/alloc.h"
#include "text/reader-private.h"

#include <stdlib.h>

#define CHUNK sizeof(ptk_block)
#define TAIL_MAX 1024
/* Longer tails, and those of samples and spans, seldom repeat. They are cached
 * only when seen a second time. */
#define LIKELY_TAIL_MAX 128
#define SIGHTINGS 16384
#define KIND_MAX 8
#define FIRST_SLOTS 4096
/* Bounds a lookup, so that lines crafted to collide are not cached and cannot
 * slow the rest. */
#define PROBES_MAX 16
#define CACHE_LINE 64

#define CHUNK_AT(at) (*(const ptk_block *)(const void *)(at))

typedef uint64_t words_t __attribute__((vector_size(CHUNK)));
typedef uint64_t half_t __attribute__((vector_size(CHUNK / 2)));

/* What a key holds of the head. */
struct prefix {
	uint64_t kind;
	int32_t pid;
};

/* The tail follows, and then the value. */
struct entry {
	uint64_t kind;
	int32_t pid;
	uint32_t len;
};

struct slot {
	uint32_t hash;
	uint32_t entry; /* its offset; 0 in an empty slot */
};

struct head {
	ptk_block text[PTK_LINE_CACHE_HEAD_MAX / CHUNK],
		mask[PTK_LINE_CACHE_HEAD_MAX / CHUNK];
	size_t len; /* 0 if there is none */
};

/* Lines of a batch that share a head. */
struct stretch {
	struct prefix prefix;
	struct ptk_stamp stamp;
	size_t head_len, kind_len;
	size_t end; /* the index of the line after them */
};

struct key {
	const char *tail;
	uint32_t len; /* 0 if the line cannot be in the cache */
	uint32_t hash;
};

struct ptk_line_cache {
	char *entries;
	size_t used, limit;
	bool full;
	struct slot *slots;
	size_t count, mask;
	uint16_t sightings[SIGHTINGS]; /* halves of the hashes of long tails */

	/* The batch: lines of the reader's window, from first on. */
	uint64_t window;
	size_t first, lines;
	struct key keys[PTK_LINE_CACHE_RUN_MAX];
	struct entry *likely[PTK_LINE_CACHE_RUN_MAX]; /* for each key */
	struct stretch stretches[PTK_LINE_CACHE_RUN_MAX + 1], *stretch, *last;
	struct head head; /* that of the last stretch */
	void *values[PTK_LINE_CACHE_RUN_MAX];
};

struct ptk_line_cache *ptk_line_cache_new(size_t limit)
{
	struct ptk_line_cache *cache = PTK_NEW(struct ptk_line_cache);

	cache->limit = limit;
	cache->entries =
		ptk_alloc_dense(limit + CACHE_LINE + PTK_LINE_CACHE_SLACK);
	/* Empty slots lead to this, which no key matches. */
	*(struct entry *)(void *)cache->entries = (struct entry){ .len = 1 };
	cache->last = cache->stretches;
	ptk_line_cache_clear(cache);
	return cache;
}

void ptk_line_cache_free(struct ptk_line_cache *cache)
{
	if (!cache)
		return;
	free(cache->entries);
	free(cache->slots);
	free(cache);
}

void ptk_line_cache_clear(struct ptk_line_cache *cache)
{
	free(cache->slots);
	cache->slots = ptk_alloc(FIRST_SLOTS, sizeof(*cache->slots));
	cache->mask = FIRST_SLOTS - 1;
	cache->count = 0;
	cache->used = 2 * CACHE_LINE - (uintptr_t)cache->entries % CACHE_LINE;
	cache->lines = 0;
	cache->full = false;
}

bool ptk_line_cache_full(const struct ptk_line_cache *cache)
{
	return cache->full;
}

PTK_INLINE bool is_zero(const ptk_block *chunk)
{
	words_t words = (words_t)*chunk;
	half_t half =
		(half_t){ words[0], words[1] } | (half_t){ words[2], words[3] };

#ifdef __SSE2__
	return _mm_movemask_epi8(_mm_cmpeq_epi8((__m128i)half,
						_mm_setzero_si128())) == 0xffff;
#else
	return !(half[0] | half[1]);
#endif
}

/* Adds a chunk to eight hashes side by side. Each has an odd multiplier of its
 * own, which also differs with the chunk's number. */
PTK_INLINE void mix(ptk_block *lanes, const char *chunk, uint32_t number)
{
	const ptk_block odd = {
		0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f,
		0x165667b1, 0xcc9e2d51, 0x1b873593, 0x7feb352d
	};
	ptk_block product = CHUNK_AT(chunk) * (odd + number * 0x632be5aaU);

	*lanes += product ^ product >> 15;
}

/* The next two functions read four chunks of a text, which may overlap, with no
 * branch. Only a text over 128 bytes needs their loop. */

PTK_INLINE struct key key_of(const char *tail, size_t len,
			     const struct prefix *prefix)
{
	size_t last = len - CHUNK;
	ptk_block lanes = { 0 };
	words_t words;
	half_t half;
	uint64_t sum;

	if (len < CHUNK || len > TAIL_MAX)
		return (struct key){ 0 };
	mix(&lanes, tail, 0);
	mix(&lanes, tail + PTK_MIN(CHUNK, last), 1);
	mix(&lanes, tail + PTK_MIN(2 * CHUNK, last), 2);
	mix(&lanes, tail + last, 3);
	for (size_t at = 3 * CHUNK; __builtin_expect(at < last, 0); at += CHUNK)
		mix(&lanes, tail + at, (uint32_t)at);
	words = (words_t)lanes;
	half = (half_t){ words[0], words[1] } + (half_t){ words[2], words[3] };
	sum = half[0] + half[1] + prefix->kind + (uint32_t)prefix->pid + len;
	return (struct key){ tail, (uint32_t)len,
			     (uint32_t)(sum * 0x9e3779b97f4a7c15ULL >> 32) };
}

PTK_INLINE bool same_text(const char *a, const char *b, size_t len)
{
	size_t last = len - CHUNK;
	size_t second = PTK_MIN(CHUNK, last), third = PTK_MIN(2 * CHUNK, last);
	ptk_block differ = (CHUNK_AT(a) ^ CHUNK_AT(b)) |
			   (CHUNK_AT(a + second) ^ CHUNK_AT(b + second)) |
			   (CHUNK_AT(a + third) ^ CHUNK_AT(b + third)) |
			   (CHUNK_AT(a + last) ^ CHUNK_AT(b + last));

	for (size_t at = 3 * CHUNK; __builtin_expect(at < last, 0); at += CHUNK)
		differ |= CHUNK_AT(a + at) ^ CHUNK_AT(b + at);
	return is_zero(&differ);
}

PTK_INLINE size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

PTK_INLINE void *value_of(struct entry *entry)
{
	return (char *)(entry + 1) + round_up(entry->len, 8);
}

PTK_INLINE bool holds(const struct entry *entry, const struct key *key,
		      const struct prefix *prefix)
{
	return entry->len == key->len && entry->kind == prefix->kind &&
	       entry->pid == prefix->pid &&
	       same_text((const char *)(entry + 1), key->tail, key->len);
}

/* The key's slot, or the empty one where it would go; or NULL. */
static __attribute__((noinline)) struct slot *probe(
	const struct ptk_line_cache *cache, const struct key *key,
	const struct prefix *prefix)
{
	for (uint32_t i = 0; i < PROBES_MAX; i++) {
		struct slot *slot =
			&cache->slots[(key->hash + i) & cache->mask];

		if (!slot->entry ||
		    (slot->hash == key->hash &&
		     holds((const void *)(cache->entries + slot->entry), key,
			   prefix)))
			return slot;
	}
	return NULL;
}

static void grow_slots(struct ptk_line_cache *cache)
{
	struct slot *old = cache->slots;
	size_t old_count = cache->mask + 1;

	cache->slots = ptk_alloc_table(2 * old_count, sizeof(*old));
	cache->mask = 2 * old_count - 1;
	for (size_t i = 0; i < old_count; i++) {
		size_t at = old[i].hash;

		if (!old[i].entry)
			continue;
		while (cache->slots[at & cache->mask].entry)
			at++;
		cache->slots[at & cache->mask] = old[i];
	}
	free(old);
}

static bool is_worth_keeping(struct ptk_line_cache *cache,
			     const struct key *key, struct ptk_str kind)
{
	uint16_t *sighting = &cache->sightings[key->hash % SIGHTINGS];

	if ((key->len <= LIKELY_TAIL_MAX && !ptk_str_is(kind, "sample") &&
	     !ptk_str_is(kind, "span")) ||
	    *sighting == key->hash >> 16)
		return key->len;
	*sighting = (uint16_t)(key->hash >> 16);
	return false;
}

void *ptk_line_cache_add(struct ptk_line_cache *cache,
			 const struct ptk_line *line, size_t size)
{
	struct ptk_str kind = line->col[PTK_COL_KIND];
	const char *tail = line->col[PTK_COL_WHAT].at;
	struct prefix prefix = { .pid = line->stamp.pid };
	struct entry *entry;
	struct slot *slot;
	struct key key;
	size_t whole;

	if (line->note || kind.len > KIND_MAX || size > cache->limit / 16)
		return NULL;
	prefix.kind = ptk_le(kind.at, kind.len);
	key = key_of(tail, (size_t)(line->text.at + line->text.len - tail),
		     &prefix);
	slot = is_worth_keeping(cache, &key, kind) ?
		       probe(cache, &key, &prefix) :
		       NULL;
	if (!slot || slot->entry)
		return NULL;
	whole = round_up(sizeof(*entry) + round_up(key.len, 8) + size,
			 CACHE_LINE);
	if (cache->used + whole > cache->limit) {
		cache->full = true;
		return NULL;
	}
	*slot = (struct slot){ key.hash, (uint32_t)cache->used };
	entry = (void *)(cache->entries + cache->used);
	*entry = (struct entry){ prefix.kind, prefix.pid, key.len };
	memcpy(entry + 1, tail, key.len);
	cache->used += whole;
	/* A sparse index keeps most lookups to one probe. */
	if (++cache->count > cache->mask / 4)
		grow_slots(cache);
	return memset(value_of(entry), 0, size);
}

PTK_INLINE bool same_head(const struct head *head, const char *text)
{
	ptk_block differ =
		((CHUNK_AT(text) ^ head->text[0]) & head->mask[0]) |
		((CHUNK_AT(text + CHUNK) ^ head->text[1]) & head->mask[1]);

	return is_zero(&differ);
}

/* Checks a new head, and starts a stretch with it. A line with no usable head
 * gets a stretch whose head_len is 0. */
static void take_head(struct head *head, struct stretch *stretch,
		      const char *text)
{
	struct ptk_str kind = { 0 };
	size_t len = ptk_line_parse_head(text, &kind, &stretch->stamp);

	if (len > PTK_LINE_CACHE_HEAD_MAX || kind.len > KIND_MAX)
		len = 0;
	stretch->head_len = len;
	stretch->kind_len = kind.len;
	if (len) {
		stretch->prefix.kind = ptk_le(text, 8) &
				       UINT64_MAX >> 8 * (KIND_MAX - kind.len);
		stretch->prefix.pid = stretch->stamp.pid;
	}
	memcpy(head->text, text, sizeof(head->text));
	if (len != head->len) {
		memset(head->mask, 0, sizeof(head->mask));
		memset(head->mask, 0xff, len);
		head->len = len;
	}
}

/* Hashes the batch's lines from the first on, which has the stretch's head, for
 * as long as they have it. Returns the index of the next line. */
PTK_INLINE size_t hash_stretch(struct ptk_line_cache *cache,
			       const struct ptk_line_input *in,
			       const struct stretch *stretch, size_t first,
			       const char **text)
{
	/* In variables of their own, these need not be loaded for each line. */
	const uint32_t *ends = in->ends + cache->first;
	const struct prefix prefix = stretch->prefix;
	const size_t head_len = stretch->head_len, mask = cache->mask;
	const struct slot *slots = cache->slots;
	const char *data = in->data, *at = *text;
	size_t i = first;

	do {
		const char *tail = at + head_len, *end = data + ends[i];
		struct key key =
			key_of(tail, (size_t)(end - tail) - (end[-1] == '\r'),
			       &prefix);

		__builtin_prefetch(&slots[key.hash & mask]);
		cache->keys[i] = key;
		at = end + 1;
	} while (++i < cache->lines && same_head(&cache->head, at));
	*text = at;
	return i;
}

static PTK_VECTORISED void hash_batch(struct ptk_line_cache *cache,
				      const struct ptk_line_input *in)
{
	struct stretch *stretch = cache->stretches;
	const char *text = in->data + in->at;

	*stretch = *cache->last;
	for (size_t i = 0; i < cache->lines;) {
		if (i || !cache->head.len || !same_head(&cache->head, text)) {
			stretch->end = i;
			take_head(&cache->head, ++stretch, text);
		}
		if (stretch->head_len) {
			i = hash_stretch(cache, in, stretch, i, &text);
		} else {
			text = in->data + in->ends[cache->first + i] + 1;
			cache->keys[i++] = (struct key){ 0 };
		}
	}
	stretch->end = cache->lines;
	cache->last = stretch;
	cache->stretch = cache->stretches;
}

/* Finds the entry that each line is likely to have, and fetches its key. */
static void guess_entries(struct ptk_line_cache *cache)
{
	const struct slot *slots = cache->slots;
	const size_t mask = cache->mask, lines = cache->lines;
	char *entries = cache->entries;

	for (size_t i = 0; i < lines; i++) {
		size_t hash = cache->keys[i].hash;
		size_t next = slots[hash & mask].hash != hash;
		char *entry = entries + slots[(hash + next) & mask].entry;

		__builtin_prefetch(entry);
		__builtin_prefetch(entry + CACHE_LINE);
		cache->likely[i] = (void *)entry;
	}
}

static void start_batch(struct ptk_line_cache *cache,
			const struct ptk_line_input *in)
{
	cache->window = in->windows;
	cache->first = in->next;
	cache->lines = PTK_MIN(in->count - in->next, PTK_LINE_CACHE_RUN_MAX);
	hash_batch(cache, in);
	guess_entries(cache);
}

/* Takes the batch's lines from first on, for as long as they have their likely
 * entries and one head. Returns the index of the next. */
static PTK_VECTORISED size_t take_likely(struct ptk_line_cache *cache,
					 size_t first)
{
	const struct prefix prefix = cache->stretch->prefix;
	const size_t end = cache->stretch->end;
	size_t i = first;

	for (; i < end && holds(cache->likely[i], &cache->keys[i], &prefix);
	     i++) {
		const char *entry = (const char *)cache->likely[i];

		__builtin_prefetch(entry + 2 * CACHE_LINE);
		__builtin_prefetch(entry + 3 * CACHE_LINE);
		cache->values[i] = value_of(cache->likely[i]);
	}
	return i;
}

/* Looks up the batch's lines from first on, up to a miss or a new head. */
static size_t take_known(struct ptk_line_cache *cache, size_t first)
{
	size_t i = first;

	while ((i = take_likely(cache, i)) < cache->stretch->end &&
	       cache->keys[i].len) {
		const struct slot *slot =
			probe(cache, &cache->keys[i], &cache->stretch->prefix);

		if (!slot || !slot->entry)
			break;
		cache->values[i++] =
			value_of((void *)(cache->entries + slot->entry));
	}
	return i - first;
}

bool ptk_text_run(struct ptk_text_reader *r, struct ptk_line_cache *cache,
		  struct ptk_text_run *run)
{
	struct ptk_line_input *in = &r->in;
	const char *text;
	size_t first;

	if (!cache->count || !ptk_input_ready(in))
		return false;
	if (cache->window != in->windows ||
	    in->next >= cache->first + cache->lines)
		start_batch(cache, in);
	first = in->next - cache->first;
	while (cache->stretch->end <= first)
		cache->stretch++;
	run->count = take_known(cache, first);
	if (!run->count)
		return false;
	text = in->data + in->at;
	run->head = (struct ptk_str){ text, cache->stretch->head_len };
	run->kind = (struct ptk_str){ text, cache->stretch->kind_len };
	run->stamp = cache->stretch->stamp;
	run->values = cache->values + first;
	r->number += run->count;
	in->next += run->count;
	in->at = in->ends[in->next - 1] + 1;
	return true;
}
