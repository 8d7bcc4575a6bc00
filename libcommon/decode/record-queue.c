/* record-queue.c - everything but PT, held back until its turn in time. */
#include "decode/record-queue.h"

#include "decode/queued-records.h"

#include <stdlib.h>

/* A copy of a chunk, shared by the entries that point into it. */
struct parcel {
	struct ptk_payload payload;
	size_t users;
	uint8_t data[];
};

struct entry {
	uint64_t time;
	uint64_t order; /* among equal times: sideband first, then as read */
	struct parcel *parcel;
	uint32_t offset, size;
};

#define AFTER_SIDEBAND (1ULL << 63)

struct ptk_record_queue {
	struct ptk_session *session;
	struct ptk_entries *writer;
	PTK_VEC(struct entry) entries;
	size_t first, due; /* entries from first up to due are released */
	uint64_t serial;
	size_t bytes;
	bool timeless;
	/* Sideband was lost, at some time from lost_at to the next watermark.
	 */
	bool lost;
	uint64_t lost_at;
	/* The mappings that were read before that watermark may have been
	 * replaced by lost ones, also if they are dated after it. */
	uint64_t first_trusted;
};

struct ptk_record_queue *ptk_record_queue_new(struct ptk_session *s)
{
	struct ptk_record_queue *a = PTK_NEW(struct ptk_record_queue);

	a->session = s;
	a->writer = ptk_entries_new(s);
	return a;
}

static void release_parcel(struct ptk_record_queue *a, struct parcel *p)
{
	if (--p->users)
		return;
	a->bytes -= p->payload.chunk.size;
	free(p->payload.pebs);
	free(p);
}

void ptk_record_queue_free(struct ptk_record_queue *a)
{
	if (!a)
		return;
	for (size_t i = a->first; i < a->entries.count; i++)
		release_parcel(a, a->entries.at[i].parcel);
	free(a->entries.at);
	ptk_entries_free(a->writer);
	free(a);
}

static void add_entry(struct ptk_record_queue *a, struct parcel *p,
		      uint64_t time, const uint8_t *start, const uint8_t *end)
{
	enum ptk_chunk_type type = p->payload.chunk.type;
	bool sideband = type == PTK_CHUNK_SIDEBAND;

	p->users++;
	a->timeless |= time == PTK_NO_TIME &&
		       (type == PTK_CHUNK_SAMPLES || type == PTK_CHUNK_PEBS);
	*PTK_PUSH(a->entries) = (struct entry){
		.time = time,
		.order = a->serial++ | (sideband ? 0 : AFTER_SIDEBAND),
		.parcel = p,
		.offset = (uint32_t)(start - p->data),
		.size = (uint32_t)(end - start),
	};
}

void ptk_record_queue_add(struct ptk_record_queue *a,
			  const struct ptk_chunk *chunk, uint64_t watermark)
{
	struct parcel *p = ptk_realloc(NULL, 1, sizeof(*p) + chunk->size + 1);
	struct ptk_cursor rest = { .at = p->data, .left = chunk->size };
	const uint8_t *start;
	uint64_t time;

	*p = (struct parcel){ .payload.chunk = *chunk, .users = 1 };
	p->payload.chunk.data = p->data;
	if (chunk->size)
		memcpy(p->data, chunk->data, chunk->size);
	p->data[chunk->size] = '\0';
	a->bytes += chunk->size;
	if (chunk->flags & PTK_CHUNK_LOST_SIDEBAND && !a->lost) {
		a->lost = true;
		a->lost_at = watermark;
	}
	if (chunk->type == PTK_CHUNK_DAMAGE)
		add_entry(a, p,
			  chunk->flags & PTK_CHUNK_TRUNCATED ? PTK_END_OF_TIME :
							       watermark,
			  p->data, p->data + chunk->size);
	else
		while (ptk_entries_split(a->writer, &p->payload, &rest, &start,
					 &time))
			add_entry(a, p, time, start, rest.at);
	release_parcel(a, p);
}

bool ptk_record_queue_has_timeless(const struct ptk_record_queue *a)
{
	return a->timeless;
}

size_t ptk_record_queue_bytes(const struct ptk_record_queue *a)
{
	return a->bytes;
}

static bool precedes(const struct entry *a, const struct entry *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static size_t end_of_run(const struct entry *at, size_t start, size_t count)
{
	while (++start < count && precedes(&at[start - 1], &at[start]))
		;
	return start;
}

/* Entries come in a few sorted runs, one from each ring, so this merges
 * neighbouring runs until one is left. */
static void sort(struct entry *at, size_t count)
{
	struct entry *spare = NULL;
	size_t start = 0, middle;

	while ((middle = end_of_run(at, start, count)) < count || start) {
		size_t end, left = 0, right = middle, size = middle - start;

		if (middle >= count) {
			start = 0;
			continue;
		}
		end = end_of_run(at, middle, count);
		if (!spare)
			spare = ptk_realloc(NULL, count, sizeof(*at));
		memcpy(spare, at + start, size * sizeof(*at));
		while (left < size)
			at[start++] = right < end && precedes(&at[right],
							      &spare[left]) ?
					      at[right++] :
					      spare[left++];
		start = end;
	}
	free(spare);
}

static void sort_new_entries(struct ptk_record_queue *a)
{
	if (a->first) {
		a->entries.count -= a->first;
		a->due -= a->first;
		memmove(a->entries.at, a->entries.at + a->first,
			a->entries.count * sizeof(struct entry));
		a->first = 0;
	}
	if (a->due < a->entries.count)
		sort(a->entries.at + a->due, a->entries.count - a->due);
}

static struct ptk_cursor cursor_of(const struct entry *e)
{
	return (struct ptk_cursor){ .at = e->parcel->data + e->offset,
				    .left = e->size };
}

void ptk_record_queue_release(struct ptk_record_queue *a, uint64_t watermark)
{
	sort_new_entries(a);
	if (a->lost) {
		ptk_machine_distrust(a->session->machine, a->lost_at,
				     watermark);
		a->first_trusted = a->serial;
	}
	for (; a->due < a->entries.count; a->due++) {
		const struct entry *e = &a->entries.at[a->due];

		if (e->time >= watermark && watermark != PTK_END_OF_TIME)
			break;
		if (e->parcel->payload.chunk.type == PTK_CHUNK_SIDEBAND)
			ptk_entries_apply(a->writer, cursor_of(e),
					  e->order >= a->first_trusted);
	}
	a->lost = a->timeless = false;
}

bool ptk_record_queue_peek(const struct ptk_record_queue *a, uint64_t *time)
{
	if (a->first == a->due)
		return false;
	*time = a->entries.at[a->first].time;
	return true;
}

void ptk_record_queue_write(struct ptk_record_queue *a)
{
	const struct entry *e = &a->entries.at[a->first++];

	ptk_entries_write(a->writer, &e->parcel->payload,
			  e->parcel->data + e->offset, e->size);
	release_parcel(a, e->parcel);
}
