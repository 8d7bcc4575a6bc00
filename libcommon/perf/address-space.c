/* address-space.c - one address space through time. */
#include "perf/address-space.h"

#include <stdlib.h>

size_t ptk_history_count(const struct ptk_history *h, uint64_t time)
{
	size_t low = 0, high = h->changes.count;

	if (high && h->changes.at[high - 1].time <= time)
		return high;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (h->changes.at[middle].time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void ptk_history_set(struct ptk_history *h, uint64_t time, uint64_t value)
{
	/* A change that comes late, or with no time, overrides the last. */
	if (h->changes.count &&
	    h->changes.at[h->changes.count - 1].time >= time)
		h->changes.at[h->changes.count - 1].value = value;
	else
		*PTK_PUSH(h->changes) = (struct ptk_change){ time, value };
}

uint64_t ptk_history_get(const struct ptk_history *h, uint64_t time)
{
	size_t count = ptk_history_count(h, time);

	return count ? h->changes.at[count - 1].value : 0;
}

void ptk_history_forget(struct ptk_history *h, uint64_t time)
{
	size_t count = ptk_history_count(h, time);

	if (count < 2)
		return;
	h->changes.count -= count - 1;
	memmove(h->changes.at, h->changes.at + count - 1,
		h->changes.count * sizeof(*h->changes.at));
}

/* The index of the first live region that ends above the address. */
static size_t first_above(const struct ptk_space *s, uint64_t address)
{
	size_t low = 0, high = s->live.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (s->live.at[middle].map.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool same_bytes(const struct ptk_mapping *a, const struct ptk_mapping *b)
{
	return a->module == b->module &&
	       a->start - a->offset == b->start - b->offset;
}

static struct ptk_region part_of(struct ptk_region r, uint64_t start,
				 uint64_t end)
{
	start = PTK_MAX(start, r.map.start);
	r.map.offset += start - r.map.start;
	r.map.start = start;
	r.map.end = PTK_MIN(end, r.map.end);
	return r;
}

static void end_region(struct ptk_space *s, struct ptk_region r, uint64_t time)
{
	r.life.end = time;
	if (r.life.begin < time)
		*PTK_PUSH(s->dead) = r;
}

void ptk_space_map(struct ptk_space *s, const struct ptk_mapping *map,
		   uint64_t time, uint64_t serial)
{
	size_t first = first_above(s, map->start), last = first, count = 0;
	struct ptk_region parts[3];
	bool replaced = false;

	for (; last < s->live.count && s->live.at[last].map.start < map->end;
	     last++) {
		const struct ptk_mapping *old = &s->live.at[last].map;

		if (same_bytes(old, map) &&
		    old->executable == map->executable &&
		    old->start <= map->start && old->end >= map->end)
			return; /* the table has it already */
		replaced |= old->executable && !same_bytes(old, map);
		end_region(s, part_of(s->live.at[last], map->start, map->end),
			   time);
	}
	if (first < last && s->live.at[first].map.start < map->start)
		parts[count++] = part_of(s->live.at[first], 0, map->start);
	parts[count++] = (struct ptk_region){ *map, { time, PTK_END_OF_TIME } };
	if (first < last && s->live.at[last - 1].map.end > map->end)
		parts[count++] =
			part_of(s->live.at[last - 1], map->end, UINT64_MAX);

	PTK_RESERVE(s->live, s->live.count + count);
	memmove(s->live.at + first + count, s->live.at + last,
		(s->live.count - last) * sizeof(*parts));
	memcpy(s->live.at + first, parts, count * sizeof(*parts));
	s->live.count = s->live.count - (last - first) + count;
	ptk_history_set(&s->version, time, serial);
	if (replaced)
		ptk_history_set(&s->epoch, time, serial);
}

void ptk_space_reset(struct ptk_space *s, const struct ptk_space *parent,
		     uint64_t time, uint64_t serial)
{
	for (size_t i = 0; i < s->live.count; i++)
		end_region(s, s->live.at[i], time);
	s->live.count = 0;
	for (size_t i = 0; parent && i < parent->live.count; i++)
		*PTK_PUSH(s->live) =
			(struct ptk_region){ parent->live.at[i].map,
					     { time, PTK_END_OF_TIME } };
	ptk_history_set(&s->version, time, serial);
	ptk_history_set(&s->epoch, time, serial);
}

void ptk_space_forget(struct ptk_space *s, uint64_t time)
{
	size_t kept = 0;

	for (size_t i = 0; i < s->dead.count; i++)
		if (s->dead.at[i].life.end > time)
			s->dead.at[kept++] = s->dead.at[i];
	s->dead.count = kept;
	ptk_history_forget(&s->epoch, time);
	ptk_history_forget(&s->version, time);
}

void ptk_space_clear(struct ptk_space *s)
{
	free(s->live.at);
	free(s->dead.at);
	free(s->epoch.changes.at);
	free(s->version.changes.at);
	*s = (struct ptk_space){ 0 };
}

static bool alive(const struct ptk_region *r, uint64_t time)
{
	return r->life.begin <= time &&
	       (time < r->life.end || r->life.end == PTK_END_OF_TIME);
}

static bool holds(const struct ptk_region *r, uint64_t time, uint64_t address)
{
	return r->map.start <= address && address < r->map.end &&
	       alive(r, time);
}

const struct ptk_mapping *ptk_space_locate(const struct ptk_space *s,
					   uint64_t time, uint64_t address)
{
	size_t i = first_above(s, address);

	if (i < s->live.count && holds(&s->live.at[i], time, address))
		return &s->live.at[i].map;
	for (i = s->dead.count; i-- && s->dead.at[i].life.end > time;)
		if (holds(&s->dead.at[i], time, address))
			return &s->dead.at[i].map;
	return NULL;
}

const struct ptk_mapping *ptk_space_find_file(
	const struct ptk_space *s, uint64_t time, const char *path,
	uint64_t offset, const char *(*path_of)(const struct ptk_module *))
{
	for (size_t i = 0; i < s->live.count + s->dead.count; i++) {
		const struct ptk_region *r =
			i < s->live.count ? &s->live.at[i] :
					    &s->dead.at[i - s->live.count];

		if (r->map.executable && alive(r, time) &&
		    offset - r->map.offset < r->map.end - r->map.start &&
		    strcmp(path_of(r->map.module), path) == 0)
			return &r->map;
	}
	return NULL;
}
