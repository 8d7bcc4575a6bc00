/* checkpoint.c - follow the sideband that a writer writes, to say it again.
 *
 * Whatever is in doubt is dropped: a restatement may lack a mapping, which
 * leaves a place unknown, but never holds one that is gone.
 */
#include "file/container/checkpoint.h"

#include <stdlib.h>

/* Past these, we stop following until the next watermark. */
#define MOST_MAPPINGS ((size_t)1 << 19)
#define MOST_AHEAD ((size_t)1 << 18)
#define PART_SIZE ((size_t)1 << 20)
#define BYTES_PER_RECORD 24 /* once compressed */

struct process {
	PTK_VEC(struct ptk_mmap) mappings; /* by address, without overlap */
	size_t threads;
};

struct thread {
	int32_t pid;
	const char *name; /* or NULL */
};

/* A record that no watermark has passed yet. */
struct ahead {
	struct ptk_record rec; /* its strings are in texts; raw is not set */
	uint64_t order;
};

struct ptk_checkpoint {
	struct ptk_events *events;
	const struct ptk_event *dated; /* one whose records carry a time */
	struct ptk_table texts;
	struct ptk_map processes, threads;
	size_t mapping_count;
	PTK_VEC(struct ahead) ahead;
	uint64_t order, time;
	bool in_doubt; /* until the next watermark */
};

struct ptk_checkpoint *ptk_checkpoint_new(void)
{
	struct ptk_checkpoint *r = PTK_NEW(struct ptk_checkpoint);

	r->events = ptk_events_new();
	return r;
}

static void free_process(void *value)
{
	struct process *p = value;

	free(p->mappings.at);
	free(p);
}

static void forget_all(struct ptk_checkpoint *r)
{
	ptk_map_clear(&r->processes, free_process);
	ptk_map_clear(&r->threads, free);
	r->mapping_count = 0;
}

void ptk_checkpoint_free(struct ptk_checkpoint *r)
{
	if (!r)
		return;
	forget_all(r);
	free(r->ahead.at);
	ptk_table_clear(&r->texts);
	ptk_events_free(r->events);
	free(r);
}

static struct process *process_of(struct ptk_checkpoint *r, int32_t pid)
{
	struct process *p = ptk_map_get(&r->processes, (uint32_t)pid);

	if (!p) {
		p = PTK_NEW(struct process);
		ptk_map_put(&r->processes, (uint32_t)pid, p);
	}
	return p;
}

static void unmap_all(struct ptk_checkpoint *r, struct process *p)
{
	r->mapping_count -= p->mappings.count;
	p->mappings.count = 0;
}

static void end_thread(struct ptk_checkpoint *r, int32_t tid)
{
	struct thread *t = ptk_map_remove(&r->threads, (uint32_t)tid);
	struct process *p;

	if (!t)
		return;
	p = process_of(r, t->pid);
	if (!--p->threads) {
		unmap_all(r, p);
		free_process(ptk_map_remove(&r->processes, (uint32_t)t->pid));
	}
	free(t);
}

static void name_thread(struct ptk_checkpoint *r, int32_t pid, int32_t tid,
			const char *name)
{
	struct thread *t = ptk_map_get(&r->threads, (uint32_t)tid);

	if (!t || t->pid != pid) {
		end_thread(r, tid);
		t = PTK_NEW(struct thread);
		ptk_map_put(&r->threads, (uint32_t)tid, t);
		process_of(r, pid)->threads++;
	}
	*t = (struct thread){ pid, name };
}

static uint64_t end_of(const struct ptk_mmap *map)
{
	return map->start + map->size;
}

/* The index of the first mapping that ends after address. */
static size_t first_after(const struct process *p, uint64_t address)
{
	size_t low = 0, high = p->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (end_of(&p->mappings.at[middle]) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void add_mapping(struct ptk_checkpoint *r, struct ptk_mmap map)
{
	struct process *p = process_of(r, map.pid);
	size_t from = first_after(p, map.start), to = from, count = 0;
	struct ptk_mmap pieces[3], *at = p->mappings.at;

	map.size = PTK_MIN(map.size, UINT64_MAX - map.start);
	while (to < p->mappings.count && at[to].start < end_of(&map))
		to++;
	if (from < to && at[from].start < map.start) {
		pieces[count] = at[from];
		pieces[count++].size = map.start - at[from].start;
	}
	pieces[count++] = map;
	/* A kernel mapping's offset does not follow its start. */
	if (from < to && end_of(&at[to - 1]) > end_of(&map) && !map.kernel) {
		struct ptk_mmap *tail = &pieces[count++];
		uint64_t covered = end_of(&map) - at[to - 1].start;

		*tail = at[to - 1];
		tail->start += covered;
		tail->offset += covered;
		tail->size -= covered;
	}
	PTK_RESERVE(p->mappings, p->mappings.count + count);
	at = p->mappings.at;
	memmove(at + from + count, at + to,
		(p->mappings.count - to) * sizeof(*at));
	memcpy(at + from, pieces, count * sizeof(*at));
	p->mappings.count += count - (to - from);
	r->mapping_count += count - (to - from);
}

static void apply_fork(struct ptk_checkpoint *r, const struct ptk_record *rec)
{
	struct thread *t =
		ptk_map_get(&r->threads, (uint32_t)rec->task.parent_tid);
	struct process *child, *parent;

	name_thread(r, rec->task.pid, rec->task.tid, t ? t->name : NULL);
	if (rec->task.pid == rec->task.parent_pid)
		return;
	child = process_of(r, rec->task.pid);
	parent = ptk_map_get(&r->processes, (uint32_t)rec->task.parent_pid);
	unmap_all(r, child);
	/* perf marks the forks that it makes up for running processes. */
	if (!parent || rec->misc & PERF_RECORD_MISC_FORK_EXEC)
		return;
	for (size_t i = 0; i < parent->mappings.count; i++) {
		struct ptk_mmap *map = PTK_PUSH(child->mappings);

		*map = parent->mappings.at[i];
		map->pid = map->tid = rec->task.pid;
	}
	r->mapping_count += child->mappings.count;
}

static void apply(struct ptk_checkpoint *r, const struct ptk_record *rec)
{
	if (rec->type == PERF_RECORD_MMAP2) {
		if (rec->mmap.size)
			add_mapping(r, rec->mmap);
	} else if (rec->type == PERF_RECORD_COMM) {
		if (rec->comm.exec)
			unmap_all(r, process_of(r, rec->comm.pid));
		name_thread(r, rec->comm.pid, rec->comm.tid, rec->comm.name);
	} else if (rec->type == PERF_RECORD_FORK) {
		apply_fork(r, rec);
	} else {
		end_thread(r, rec->task.tid);
	}
	if (r->mapping_count > MOST_MAPPINGS)
		r->in_doubt = true;
}

static const char *keep_text(struct ptk_checkpoint *r, const char *text)
{
	return ptk_table_key(
		ptk_table_put(&r->texts, text, strlen(text), 1, NULL), NULL);
}

static void hold(struct ptk_checkpoint *r, struct ptk_record rec)
{
	if (r->ahead.count >= MOST_AHEAD) {
		r->ahead.count = 0;
		r->in_doubt = true;
	}
	if (rec.type == PERF_RECORD_MMAP2)
		rec.mmap.path = keep_text(r, rec.mmap.path);
	else if (rec.type == PERF_RECORD_COMM)
		rec.comm.name = keep_text(r, rec.comm.name);
	else if (rec.type != PERF_RECORD_FORK && rec.type != PERF_RECORD_EXIT)
		return;
	if (rec.event && rec.time != PTK_NO_TIME)
		r->dated = rec.event;
	rec.raw = NULL;
	*PTK_PUSH(r->ahead) = (struct ahead){ rec, r->order++ };
}

void ptk_checkpoint_take(struct ptk_checkpoint *r,
			 const struct ptk_chunk *chunk)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_record rec;
	struct ptk_error ignored;
	int rc;

	if (chunk->flags & PTK_CHUNK_LOST_SIDEBAND)
		r->in_doubt = true;
	if (chunk->type == PTK_CHUNK_EVENT)
		ptk_events_add(r->events, chunk, &ignored);
	if (chunk->type != PTK_CHUNK_SIDEBAND)
		return;
	while ((rc = ptk_record_next(r->events, &c, &rec, &ignored))) {
		if (rc < 0)
			r->in_doubt = true;
		else
			hold(r, rec);
	}
}

static int by_time(const void *left, const void *right)
{
	const struct ahead *a = left, *b = right;

	return a->rec.time != b->rec.time ?
		       PTK_ORDER(a->rec.time, b->rec.time) :
		       PTK_ORDER(a->order, b->order);
}

size_t ptk_checkpoint_advance(struct ptk_checkpoint *r, uint64_t time)
{
	size_t left = 0;

	PTK_SORT(r->ahead, by_time);
	for (size_t i = 0; i < r->ahead.count; i++) {
		if (r->ahead.at[i].rec.time >= time)
			r->ahead.at[left++] = r->ahead.at[i];
		else if (!r->in_doubt)
			apply(r, &r->ahead.at[i].rec);
	}
	r->ahead.count = left;
	if (r->in_doubt)
		forget_all(r);
	r->in_doubt = false;
	r->time = time;
	return (r->mapping_count + r->threads.count + left) * BYTES_PER_RECORD;
}

static void put_dated(const struct ptk_checkpoint *r, struct ptk_record *rec,
		      int32_t pid, int32_t tid, struct ptk_buf *out)
{
	rec->event = r->dated;
	rec->time = r->time;
	rec->cpu = -1;
	rec->pid = pid;
	rec->tid = tid;
	ptk_record_put(out, rec);
}

static void put_thread(const struct ptk_checkpoint *r,
		       const struct ptk_map_slot *slot, struct ptk_buf *out)
{
	const struct thread *t = slot->value;
	struct ptk_record rec = { .type = PERF_RECORD_COMM };

	if (!t || !t->name)
		return;
	rec.comm.pid = t->pid;
	rec.comm.tid = (int32_t)slot->key;
	rec.comm.name = t->name;
	put_dated(r, &rec, rec.comm.pid, rec.comm.tid, out);
}

static void put_process(const struct ptk_checkpoint *r, const struct process *p,
			struct ptk_buf *out)
{
	for (size_t i = 0; p && i < p->mappings.count; i++) {
		struct ptk_record rec = { .type = PERF_RECORD_MMAP2 };

		rec.mmap = p->mappings.at[i];
		put_dated(r, &rec, rec.mmap.pid, rec.mmap.tid, out);
	}
}

/* Records that are ahead are said again too: they may have been lost. */
static bool put_item(const struct ptk_checkpoint *r, size_t i,
		     struct ptk_buf *out)
{
	struct ptk_record rec;

	if (i < r->threads.room) {
		put_thread(r, &r->threads.slots[i], out);
		return true;
	}
	i -= r->threads.room;
	if (i < r->processes.room) {
		put_process(r, r->processes.slots[i].value, out);
		return true;
	}
	i -= r->processes.room;
	if (i >= r->ahead.count)
		return false;
	rec = r->ahead.at[i].rec;
	rec.event = r->dated;
	ptk_record_put(out, &rec);
	return true;
}

bool ptk_checkpoint_next(struct ptk_checkpoint *r, size_t *at,
			 struct ptk_buf *records, struct ptk_chunk *chunk)
{
	records->len = 0;
	if (!r->dated || r->time == PTK_NO_TIME)
		return false;
	while (records->len < PART_SIZE && put_item(r, *at, records))
		++*at;
	*chunk = ptk_chunk_of(PTK_CHUNK_SIDEBAND, records->data, records->len);
	chunk->flags = PTK_CHUNK_RESTATED | PTK_CHUNK_SPARE;
	chunk->time_first = r->time;
	chunk->time_last = r->ahead.count ?
				   r->ahead.at[r->ahead.count - 1].rec.time :
				   r->time;
	return chunk->size && chunk->size <= PTK_CHUNK_MAX;
}
