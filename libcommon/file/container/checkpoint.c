/* checkpoint.c - track the threads and mappings in the sideband that a writer
 * writes, so that it can repeat them for a reader that lost some.
 *
 * Whatever is in doubt is dropped: a checkpoint may lack a mapping, which
 * leaves a place unknown, but never holds one that is gone.
 */
#include "file/container/checkpoint.h"

#include "perf/address-space.h"

#include <stdlib.h>

/* Past these limits, nothing is tracked until the next watermark. */
#define MOST_MAPPINGS ((size_t)1 << 19)
#define MOST_AHEAD ((size_t)1 << 18)
#define PART_SIZE ((size_t)1 << 20)
#define BYTES_PER_RECORD 24 /* once compressed */

struct process {
	struct ptk_space space; /* always at time 0, so it keeps no history */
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
	struct ptk_table files; /* struct ptk_mmap; see file_of() */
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

	ptk_space_clear(&p->space);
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
	ptk_table_clear(&r->files);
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

/* Gives p the mappings of parent, or none if that is NULL. */
static void reset(struct ptk_checkpoint *r, struct process *p,
		  const struct process *parent)
{
	r->mapping_count -= p->space.live.count;
	ptk_space_reset(&p->space, parent ? &parent->space : NULL, 0, 0);
	r->mapping_count += p->space.live.count;
}

static void end_thread(struct ptk_checkpoint *r, int32_t tid)
{
	struct thread *t = ptk_map_remove(&r->threads, (uint32_t)tid);
	struct process *p;

	if (!t)
		return;
	p = process_of(r, t->pid);
	if (!--p->threads) {
		reset(r, p, NULL);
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

/* One shared copy of a record, for all mappings of the same file. */
static const struct ptk_mmap *file_of(struct ptk_checkpoint *r,
				      const struct ptk_mmap *map)
{
	const uint64_t key[] = { (uintptr_t)map->path, map->inode,
				 map->executable, map->kernel ? map->start : 0,
				 ptk_hash(map->build_id.bytes,
					  map->build_id.size) };

	return memcpy(
		ptk_table_put(&r->files, key, sizeof(key), sizeof(*map), NULL),
		map, sizeof(*map));
}

static void add_mapping(struct ptk_checkpoint *r, const struct ptk_mmap *map)
{
	struct ptk_space *space = &process_of(r, map->pid)->space;
	struct ptk_mapping mapping = {
		.start = map->start,
		.end = map->start + PTK_MIN(map->size, UINT64_MAX - map->start),
		.offset = map->offset,
		.record = file_of(r, map)
	};

	r->mapping_count -= space->live.count;
	ptk_space_map(space, &mapping, 0, 0);
	r->mapping_count += space->live.count;
}

static void apply_fork(struct ptk_checkpoint *r, const struct ptk_record *rec)
{
	struct thread *t =
		ptk_map_get(&r->threads, (uint32_t)rec->task.parent_tid);
	const struct process *parent;

	name_thread(r, rec->task.pid, rec->task.tid, t ? t->name : NULL);
	parent = ptk_map_get(&r->processes, (uint32_t)rec->task.parent_pid);
	/* perf marks the forks that it makes up for running processes. */
	if (rec->task.pid != rec->task.parent_pid)
		reset(r, process_of(r, rec->task.pid),
		      rec->misc & PERF_RECORD_MISC_FORK_EXEC ? NULL : parent);
}

static void apply(struct ptk_checkpoint *r, const struct ptk_record *rec)
{
	if (rec->type == PERF_RECORD_MMAP2) {
		if (rec->mmap.size)
			add_mapping(r, &rec->mmap);
	} else if (rec->type == PERF_RECORD_COMM) {
		if (rec->comm.exec)
			reset(r, process_of(r, rec->comm.pid), NULL);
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

static void put_process(const struct ptk_checkpoint *r,
			const struct ptk_map_slot *slot, struct ptk_buf *out)
{
	const struct process *p = slot->value;

	for (size_t i = 0; p && i < p->space.live.count; i++) {
		const struct ptk_mapping *map = &p->space.live.at[i].map;
		struct ptk_record rec = { .type = PERF_RECORD_MMAP2 };

		rec.mmap = *map->record;
		/* A kernel mapping's offset does not follow its start. */
		if (rec.mmap.kernel && rec.mmap.start != map->start)
			continue;
		rec.mmap.pid = rec.mmap.tid = (int32_t)slot->key;
		rec.mmap.start = map->start;
		rec.mmap.size = map->end - map->start;
		rec.mmap.offset = map->offset;
		put_dated(r, &rec, rec.mmap.pid, rec.mmap.tid, out);
	}
}

/* Appends thread, process or record number i. Records later than the watermark
 * are repeated too, since their chunk may have been lost. */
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
		put_process(r, &r->processes.slots[i], out);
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
