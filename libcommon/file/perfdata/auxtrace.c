/* auxtrace.c - list PT buffers, join them into streams and cut them at PSBs. */
#include "file/perfdata/auxtrace.h"

#include "base/file.h"
#include "base/table.h"
#include "chunk/pt-packet.h"

#include <stdlib.h>
#include <sys/stat.h>

#define PSB_PLUS_MOST ((size_t)128) /* bytes in which its TSC comes */
#define PIECE_LEAST ((size_t)128 << 10)
#define PIECE_MOST ((size_t)256 << 10)
#define SEARCH_STEP ((size_t)1 << 20)
#define MOST_PADDING 7
#define MOST_RINGS 65536
#define NOT_FOUND UINT64_MAX

/* What one AUXTRACE record holds and has not been taken. */
struct buffer {
	uint64_t at; /* in the file */
	uint64_t size;
	uint64_t position; /* in the ring's stream */
	uint64_t reference;
	bool last; /* the next one does not continue it */
};

struct ring {
	uint32_t number;
	uint32_t index; /* perf's, in the last buffer listed */
	int32_t cpu, pid, tid;
	PTK_VEC(struct buffer) buffers;
	size_t next;
	PTK_VEC(uint64_t) breaks; /* positions where it was full */
	size_t next_break;
	uint64_t time; /* what is left is no earlier */
	bool synced; /* what is left starts with a PSB */
};

struct ptk_perf_aux {
	int fd;
	const char *name;
	struct ptk_perf_pt_info pt;
	struct ptk_map by_owner;
	PTK_VEC(struct ring *) rings;
	struct ring *earliest;
	uint64_t taken;
	struct ptk_buf scratch;
};

/* The bytes that are there, of those asked for; borrowed. */
static struct ptk_cursor peek(struct ptk_perf_aux *aux, uint64_t at,
			      size_t size)
{
	uint8_t *data = (uint8_t *)ptk_buf_reserve(&aux->scratch, size);
	ssize_t got = ptk_file_pread(aux->fd, data, size, at);

	return (struct ptk_cursor){ data, got < 0 ? 0 : (size_t)got, false };
}

/* NULL past the limit. */
static struct ring *ring_for(struct ptk_perf_aux *aux, int32_t cpu, int32_t tid)
{
	uint64_t key =
		cpu >= 0 ? (uint64_t)1 << 32 | (uint32_t)cpu : (uint32_t)tid;
	struct ring *ring = ptk_map_get(&aux->by_owner, key);

	if (ring || aux->rings.count == MOST_RINGS)
		return ring;
	ring = PTK_NEW(struct ring);
	*ring = (struct ring){ .number = (uint32_t)aux->rings.count,
			       .cpu = cpu >= 0 ? cpu : -1,
			       .pid = -1,
			       .tid = cpu >= 0 ? -1 : tid };
	ptk_map_put(&aux->by_owner, key, ring);
	*PTK_PUSH(aux->rings) = ring;
	return ring;
}

static void list_buffer(struct ptk_perf_aux *aux, struct ptk_cursor record,
			uint64_t at, uint64_t file_size)
{
	struct ptk_perf_auxtrace head;
	struct ring *ring;

	if (record.left < sizeof(head) || at >= file_size)
		return;
	memcpy(&head, record.at, sizeof(head));
	ring = ring_for(aux, head.cpu, head.tid);
	if (!ring || !head.size)
		return;
	if (ring->buffers.count && ring->index != head.index)
		ring->buffers.at[ring->buffers.count - 1].last = true;
	ring->index = head.index;
	*PTK_PUSH(ring->buffers) = (struct buffer){
		.at = at,
		.size = PTK_MIN(head.size, file_size - at),
		.position = head.offset & INT64_MAX,
		.reference = head.reference,
	};
}

static void note_sideband(struct ptk_perf_aux *aux,
			  const struct ptk_record *rec)
{
	bool per_cpu = aux->pt.words[PTK_PERF_PT_PER_CPU];
	bool named = rec->type == PERF_RECORD_COMM;
	struct ring *ring;

	if (per_cpu ? rec->type != PERF_RECORD_AUX : !named && rec->tid < 0)
		return;
	ring = ring_for(aux, per_cpu ? rec->cpu : -1,
			named ? rec->comm.tid : rec->tid);
	if (!ring)
		return;
	if (!per_cpu)
		ring->pid = named ? rec->comm.pid : rec->pid;
	if (rec->type == PERF_RECORD_AUX &&
	    rec->aux.flags & PERF_AUX_FLAG_TRUNCATED &&
	    !aux->pt.words[PTK_PERF_PT_SNAPSHOT])
		*PTK_PUSH(ring->breaks) = rec->aux.offset + rec->aux.size;
}

static void scan(struct ptk_perf_aux *aux, const struct ptk_perf_stream *from,
		 const struct ptk_events *events)
{
	struct ptk_perf_stream s = ptk_perf_stream_again(from, from->offset);
	struct ptk_cursor record;
	struct ptk_record rec;
	struct ptk_error err;
	struct stat st;

	if (fstat(s.fd, &st) < 0)
		return;
	while (ptk_perf_stream_skim(&s, &record)) {
		if (ptk_le(record.at, 4) == PTK_PERF_AUXTRACE)
			list_buffer(aux, record, s.offset,
				    PTK_MIN(s.end, (uint64_t)st.st_size));
		else if (ptk_record_next(events, &record, &rec, &err) > 0)
			note_sideband(aux, &rec);
	}
	ptk_perf_stream_clear(&s);
}

static void drop_front(struct buffer *b, uint64_t count)
{
	b->at += count;
	b->position += count;
	b->size -= count;
}

/* Where in a buffer some bytes first are, or with NULL a PSB; or NOT_FOUND. */
static uint64_t search(struct ptk_perf_aux *aux, const struct buffer *b,
		       const void *bytes, size_t size)
{
	for (uint64_t from = 0; from < b->size; from += SEARCH_STEP) {
		struct ptk_cursor in =
			peek(aux, b->at + from,
			     PTK_MIN(b->size - from, SEARCH_STEP + size));
		const uint8_t *found =
			bytes ? memmem(in.at, in.left, bytes, size) :
				in.at + ptk_packet_find_psb(in.at, in.left, 0,
							    true);

		if (found && found < in.at + in.left)
			return from + (uint64_t)(found - in.at);
	}
	return NOT_FOUND;
}

/* Whether the bytes from a PSB on would not also match at any other PSB. */
static bool is_distinctive(const uint8_t *psb, size_t size)
{
	return size >= PSB_PLUS_MOST || ptk_packet_psb_tsc(psb, size, 0);
}

/* A snapshot repeats the end of the one before unless the ring has gone round
 * since, and their offsets do not tell. So this looks in the later one for the
 * earlier one's bytes from its last PSB on. Returns true if they join. */
static bool remove_overlap(struct ptk_perf_aux *aux, struct buffer *a,
			   struct buffer *b)
{
	size_t size = PTK_MIN(a->size, SEARCH_STEP);
	struct ptk_cursor end = peek(aux, a->at + a->size - size, size);
	uint64_t last = NOT_FOUND, found;
	size_t padding = 0;
	void *tail;

	for (uint64_t at = 0;
	     (at = ptk_packet_find_psb(end.at, end.left, at, true)) < end.left;
	     at += PTK_PSB_SIZE)
		if (is_distinctive(end.at + at, end.left - at))
			last = at;
	if (last == NOT_FOUND)
		return false;
	while (padding < MOST_PADDING && !end.at[end.left - 1 - padding])
		padding++;
	size = end.left - padding - last;
	tail = ptk_memdup(end.at + last, size);
	found = search(aux, b, tail, size);
	free(tail);
	if (found == NOT_FOUND)
		return false;
	a->size -= padding;
	drop_front(b, found + size);
	return true;
}

static void join_snapshots(struct ptk_perf_aux *aux, struct ring *ring)
{
	struct buffer *all = ring->buffers.at, whole = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < ring->buffers.count; i++) {
		struct buffer b = all[i], uncut = b;
		uint64_t before = whole.size, psb;

		if (kept && remove_overlap(aux, &whole, &b)) {
			struct buffer *a = &all[kept - 1];

			if (b.size <= MOST_PADDING) { /* nothing new */
				whole.size = before;
				continue;
			}
			a->size -= PTK_MIN(a->size, before - whole.size);
			a->last = false;
		} else if ((psb = search(aux, &b, NULL, PTK_PSB_SIZE)) !=
			   NOT_FOUND) {
			drop_front(&b, psb);
		} else {
			continue;
		}
		b.position =
			kept ? all[kept - 1].position + all[kept - 1].size : 0;
		b.last = true;
		all[kept++] = b;
		whole = uncut;
	}
	ring->buffers.count = kept;
}

/* A buffer's size includes its padding, and the next one's position does not.
 */
static void join_buffers(struct ring *ring)
{
	struct buffer *all = ring->buffers.at;
	uint64_t shift = 0;

	for (size_t i = 1; i < ring->buffers.count; i++) {
		struct buffer *a = &all[i - 1], *b = &all[i];
		uint64_t end = a->position + a->size;

		b->position += shift;
		if (b->position >= end)
			continue;
		if (end - b->position <= PTK_MIN(MOST_PADDING, a->size - 1)) {
			a->size = b->position - a->position;
			continue;
		}
		a->last = true; /* the ring started again */
		shift += end - b->position;
		b->position = end;
	}
	if (ring->buffers.count)
		all[ring->buffers.count - 1].last = true;
}

/* Passes over empty buffers, and looks at the bytes that come next. */
static void settle(struct ptk_perf_aux *aux, struct ring *ring)
{
	const struct buffer *b;
	struct ptk_cursor in;

	while (ring->next < ring->buffers.count &&
	       !ring->buffers.at[ring->next].size)
		ring->next++;
	if (ring->next == ring->buffers.count) {
		ring->time = PTK_END_OF_TIME;
		return;
	}
	b = &ring->buffers.at[ring->next];
	in = peek(aux, b->at, PTK_MIN(b->size, PSB_PLUS_MOST));
	ring->synced = in.left && !ptk_packet_find_psb(in.at, in.left, 0, true);
	if (ring->synced) {
		uint64_t tsc = ptk_packet_psb_tsc(in.at, in.left, b->reference);
		uint64_t time =
			tsc ? ptk_perf_pt_time(&aux->pt, tsc) : PTK_NO_TIME;

		if (time > ring->time && time != PTK_END_OF_TIME)
			ring->time = time;
	}
}

static void find_earliest(struct ptk_perf_aux *aux)
{
	aux->earliest = NULL;
	for (size_t i = 0; i < aux->rings.count; i++)
		if (aux->rings.at[i]->time < ptk_perf_aux_time(aux))
			aux->earliest = aux->rings.at[i];
}

static int by_value(const void *a, const void *b)
{
	return PTK_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct ptk_perf_aux *ptk_perf_aux_new(const struct ptk_perf_stream *records,
				      const struct ptk_events *events,
				      const struct ptk_perf_pt_info *pt,
				      struct ptk_buf *facts)
{
	struct ptk_perf_aux *aux = PTK_NEW(struct ptk_perf_aux);
	unsigned long long reference = 0;

	aux->fd = records->fd;
	aux->name = records->name;
	aux->pt = *pt;
	scan(aux, records, events);
	for (size_t i = 0; i < aux->rings.count; i++) {
		struct ring *ring = aux->rings.at[i];

		if (pt->words[PTK_PERF_PT_SNAPSHOT])
			join_snapshots(aux, ring);
		else
			join_buffers(ring);
		for (size_t k = 0; k < ring->buffers.count; k++)
			reference = PTK_MAX(reference,
					    ring->buffers.at[k].reference);
		PTK_SORT(ring->breaks, by_value);
		settle(aux, ring);
	}
	find_earliest(aux);
	if (reference)
		ptk_info_put(facts, "tsc-reference", "%llu", reference);
	if (aux->rings.count == MOST_RINGS)
		ptk_info_put(facts, "note",
			     "only the first %d streams of PT were read",
			     MOST_RINGS);
	return aux;
}

void ptk_perf_aux_free(struct ptk_perf_aux *aux)
{
	if (!aux)
		return;
	for (size_t i = 0; i < aux->rings.count; i++) {
		free(aux->rings.at[i]->buffers.at);
		free(aux->rings.at[i]->breaks.at);
	}
	ptk_map_clear(&aux->by_owner, free);
	free(aux->rings.at);
	ptk_buf_free(&aux->scratch);
	free(aux);
}

uint64_t ptk_perf_aux_time(const struct ptk_perf_aux *aux)
{
	return aux && aux->earliest ? aux->earliest->time : PTK_END_OF_TIME;
}

/* How many bytes there are up to the next place where the ring was full, or
 * NOT_FOUND. */
static uint64_t until_break(struct ring *ring, uint64_t position)
{
	for (; ring->next_break < ring->breaks.count; ring->next_break++)
		if (ring->breaks.at[ring->next_break] > position)
			return ring->breaks.at[ring->next_break] - position;
	return NOT_FOUND;
}

int ptk_perf_aux_take(struct ptk_perf_aux *aux, struct ptk_perf_queue *queue,
		      struct ptk_error *err)
{
	struct ring *ring = aux->earliest;
	struct buffer *b = &ring->buffers.at[ring->next];
	uint64_t unbroken = until_break(ring, b->position);
	size_t size = PTK_MIN(PTK_MIN(b->size, unbroken), PIECE_MOST);
	struct ptk_cursor in = peek(aux, b->at, size);
	/* Only a PSB gives a time, so a chunk that does not start with one ends
	 * at the first. */
	uint64_t cut = ptk_packet_find_psb(
		in.at, in.left, ring->synced ? PIECE_LEAST : 0, true);
	struct ptk_chunk *chunk;

	if (in.left < size)
		return ptk_error_set(err,
				     "%s: cannot read its trace; was the "
				     "file changed while it was being read?",
				     aux->name);
	aux->scratch.len = size = cut && cut < size ? cut : size;
	chunk = ptk_perf_queue_add(queue, PTK_CHUNK_PT, &aux->scratch);
	chunk->stream = ring->number;
	chunk->cpu = ring->cpu;
	chunk->pid = ring->pid;
	chunk->tid = ring->tid;
	chunk->position = b->position;
	chunk->time_first = ring->time;
	chunk->flags = ring->synced ? PTK_CHUNK_SYNCED : 0;
	if (size == unbroken || (size == b->size && b->last))
		chunk->flags |= PTK_CHUNK_LAST;
	drop_front(b, size);
	aux->taken += size;
	settle(aux, ring);
	find_earliest(aux);
	return 0;
}

uint64_t ptk_perf_aux_taken(const struct ptk_perf_aux *aux)
{
	return aux->taken;
}
