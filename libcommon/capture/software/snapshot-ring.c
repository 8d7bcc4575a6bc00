/* snapshot-ring.c - the newest trace, held back until a snapshot is wanted. */
#include "capture/software/snapshot-ring.h"

#include "base/table.h"

#include <stdlib.h>

#define PSBS_A_BUDGET 8

struct item {
	struct item *next;
	enum {
		PIECE,
		SIDEBAND,
		FORK,
		END_IMAGE
	} kind;
	bool written;
	size_t size; /* with the bytes that follow */
	union {
		struct ptk_pt_piece piece;
		struct ptk_sideband sideband;
		struct {
			uint32_t parent, child;
			uint64_t time;
		} fork;
		uint32_t ended;
	};
};

/* What the sideband that has left the queue says of an image. */
struct image {
	int32_t pid;
	struct ptk_map items; /* by subject */
};

/* A thread that has trace in the file, which its next trace has to continue. */
struct saved_thread {
	int32_t pid, tid;
	uint64_t time; /* where that trace ends */
	bool lost; /* some of what came next has been dropped */
	bool open; /* it has a stream in the snapshot that is being written */
};

struct ptk_snapshot_ring {
	uint64_t budget, used, since_psbs;
	struct item *oldest, **end;
	struct ptk_map images;
	struct ptk_map saved; /* by tid */
	/* Each thread's latest stack. They are outside the budget, so that a
	 * thread may sleep for any time. */
	struct ptk_map stacks;
};

struct ptk_snapshot_ring *ptk_snapshot_ring_new(uint64_t budget)
{
	struct ptk_snapshot_ring *b = PTK_NEW(struct ptk_snapshot_ring);

	b->budget = budget;
	b->end = &b->oldest;
	return b;
}

static void free_image(void *image)
{
	if (image)
		ptk_map_clear(&((struct image *)image)->items, free);
	free(image);
}

static struct item *take_oldest(struct ptk_snapshot_ring *b)
{
	struct item *item = b->oldest;

	b->oldest = item->next;
	if (!b->oldest)
		b->end = &b->oldest;
	b->used -= item->size;
	return item;
}

void ptk_snapshot_ring_free(struct ptk_snapshot_ring *b)
{
	if (!b)
		return;
	while (b->oldest)
		free(take_oldest(b));
	ptk_map_clear(&b->images, free_image);
	ptk_map_clear(&b->saved, free);
	ptk_map_clear(&b->stacks, free);
	free(b);
}

static struct image *image_of(struct ptk_snapshot_ring *b, uint32_t number)
{
	struct image *image = ptk_map_get(&b->images, number);

	if (!image) {
		image = PTK_NEW(struct image);
		ptk_map_put(&b->images, number, image);
	}
	return image;
}

static uint64_t thread_subject(uint32_t type, int32_t tid)
{
	return (uint64_t)type << 32 | (uint32_t)tid;
}

/* A record makes an earlier one on the same subject needless. */
static uint64_t subject_of(const struct ptk_record *r)
{
	if (r->type == PERF_RECORD_MMAP2) {
		const uint64_t range[] = { r->mmap.start, r->mmap.size };

		return ptk_hash(range, sizeof(range));
	}
	if (r->type == PERF_RECORD_COMM && r->comm.exec)
		return 0;
	return thread_subject(r->type, r->tid);
}

/* A thread's stack if it is from before that time, or else NULL. */
static struct item *stack_before(const struct ptk_snapshot_ring *b, int32_t tid,
				 uint64_t time)
{
	struct item *stack = ptk_map_get(&b->stacks, (uint32_t)tid);

	return stack && stack->sideband.record.time < time ? stack : NULL;
}

/* Takes over the item. */
static void fold_record(struct ptk_snapshot_ring *b, struct item *item)
{
	const struct ptk_record *r = &item->sideband.record;
	struct image *image = image_of(b, item->sideband.image);
	struct ptk_map *items = &image->items;

	image->pid = r->pid;
	if (item->sideband.event.len) {
		free(item);
		return;
	}
	if (r->type != PERF_RECORD_EXIT) {
		free(ptk_map_remove(items, subject_of(r)));
		ptk_map_put(items, subject_of(r), item);
		return;
	}
	if (stack_before(b, r->tid, r->time))
		free(ptk_map_remove(&b->stacks, (uint32_t)r->tid));
	/* The first thread's records stand for the process too. */
	if (r->tid != r->pid) {
		free(ptk_map_remove(items,
				    thread_subject(PERF_RECORD_FORK, r->tid)));
		free(ptk_map_remove(items,
				    thread_subject(PERF_RECORD_COMM, r->tid)));
	}
	free(item);
}

static int by_time(const void *a, const void *b)
{
	return PTK_ORDER((*(struct item *const *)a)->sideband.record.time,
			 (*(struct item *const *)b)->sideband.record.time);
}

typedef PTK_VEC(struct item *) item_list;

static item_list in_order(const struct image *image)
{
	item_list list = { 0 };

	for (size_t i = 0; i < image->items.room; i++)
		if (image->items.slots[i].value)
			*PTK_PUSH(list) = image->items.slots[i].value;
	PTK_SORT(list, by_time);
	return list;
}

/* The parent's records may be gone by the time that the child's are written,
 * so the child gets the mappings as its own, just after its FORK. */
static void fold_fork(struct ptk_snapshot_ring *b, const struct item *fork)
{
	item_list list = in_order(image_of(b, fork->fork.parent));
	struct image *child = image_of(b, fork->fork.child);

	for (size_t i = 0; i < list.count; i++) {
		struct item *copy;

		if (list.at[i]->sideband.record.type != PERF_RECORD_MMAP2)
			continue;
		copy = ptk_memdup(list.at[i], list.at[i]->size);
		copy->written = fork->written;
		copy->sideband.record.time = fork->fork.time + 1 + i;
		if (copy->sideband.code)
			copy->sideband.code = (const uint8_t *)(copy + 1);
		ptk_map_put(&child->items, subject_of(&copy->sideband.record),
			    copy);
	}
	free(list.at);
}

static void lose_piece(struct ptk_snapshot_ring *b,
		       const struct ptk_pt_piece *piece)
{
	static const struct ptk_thread_event_body unknown = {
		.kind = PTK_THREAD_STACK,
		.flags = PTK_THREAD_PARTIAL,
		.number = -1,
	};
	const struct ptk_message *m = &piece->message;
	struct saved_thread *t = ptk_map_get(&b->saved, (uint32_t)m->tid);
	struct item *stack = stack_before(b, m->tid, m->time);

	if (t)
		t->lost = true;
	/* No reader can tell any longer what became of the stack. */
	if (stack) {
		stack->sideband.event =
			(struct ptk_str){ (const char *)&unknown,
					  sizeof(unknown) };
		stack->sideband.record.time = m->time;
		stack->written = false;
	}
}

static void drop_oldest(struct ptk_snapshot_ring *b)
{
	struct item *item = take_oldest(b);

	if (item->kind == SIDEBAND) {
		fold_record(b, item);
		return;
	}
	if (item->kind == PIECE && !item->written)
		lose_piece(b, &item->piece);
	else if (item->kind == FORK)
		fold_fork(b, item);
	else if (item->kind == END_IMAGE)
		free_image(ptk_map_remove(&b->images, item->ended));
	free(item);
}

/* Returns the queue's copy, which the bytes follow. */
static struct item *append(struct ptk_snapshot_ring *b, const struct item *item,
			   const void *bytes, size_t count)
{
	size_t size = sizeof(*item) + count;
	struct item *copy = ptk_realloc(NULL, 1, size);

	while (b->oldest && b->used + size > b->budget)
		drop_oldest(b);
	*copy = *item;
	copy->size = size;
	if (count)
		memcpy(copy + 1, bytes, count);
	*b->end = copy;
	b->end = &copy->next;
	b->used += size;
	b->since_psbs += size;
	return copy;
}

void ptk_snapshot_ring_piece(struct ptk_snapshot_ring *b,
			     const struct ptk_pt_piece *piece)
{
	struct item *item =
		append(b, &(struct item){ .kind = PIECE, .piece = *piece },
		       piece->data, piece->message.size);

	item->piece.data = (const uint8_t *)(item + 1);
}

static void keep_stack(struct ptk_snapshot_ring *b,
		       const struct ptk_sideband *s)
{
	struct item *item =
		ptk_realloc(ptk_map_get(&b->stacks, (uint32_t)s->record.tid), 1,
			    sizeof(*item) + s->event.len);

	item->written = false;
	item->sideband = *s;
	item->sideband.event.at = memcpy(item + 1, s->event.at, s->event.len);
	ptk_map_put(&b->stacks, (uint32_t)s->record.tid, item);
}

void ptk_snapshot_ring_sideband(struct ptk_snapshot_ring *b,
				const struct ptk_sideband *s)
{
	const struct item plain = { .kind = SIDEBAND, .sideband = *s };
	struct item *item;

	if (s->code) {
		item = append(b, &plain, s->code, s->record.mmap.size);
		item->sideband.code = (const uint8_t *)(item + 1);
	} else if (s->event.len && ptk_le(s->event.at, 4) == PTK_THREAD_STACK) {
		keep_stack(b, s);
	} else {
		item = append(b, &plain, s->event.at, s->event.len);
		item->sideband.event.at = (const char *)(item + 1);
	}
}

void ptk_snapshot_ring_fork(struct ptk_snapshot_ring *b, uint32_t parent,
			    uint32_t child, uint64_t time)
{
	append(b,
	       &(struct item){ .kind = FORK, .fork = { parent, child, time } },
	       NULL, 0);
}

void ptk_snapshot_ring_end_image(struct ptk_snapshot_ring *b, uint32_t image)
{
	append(b, &(struct item){ .kind = END_IMAGE, .ended = image }, NULL, 0);
}

bool ptk_snapshot_ring_wants_psbs(struct ptk_snapshot_ring *b)
{
	if (b->since_psbs < b->budget / PSBS_A_BUDGET)
		return false;
	b->since_psbs = 0;
	return true;
}

bool ptk_snapshot_ring_has_trace(const struct ptk_snapshot_ring *b)
{
	for (const struct item *item = b->oldest; item; item = item->next)
		if (item->kind == PIECE &&
		    item->piece.message.flags & PTK_MESSAGE_SYNCED)
			return true;
	return false;
}

static void write_image(const struct image *image, struct ptk_output *out)
{
	item_list list = in_order(image);

	for (size_t i = 0; i < list.count; i++) {
		struct item *item = list.at[i];
		struct ptk_record *r = &item->sideband.record;

		if (item->written)
			continue;
		if (r->type == PERF_RECORD_MMAP2)
			r->pid = r->tid = r->mmap.pid = r->mmap.tid =
				image->pid;
		ptk_output_sideband(out, &item->sideband);
		item->written = true;
	}
	free(list.at);
}

static void write_loss(const struct saved_thread *t, struct ptk_output *out)
{
	if (t->lost)
		ptk_output_loss(out, t->time + 1, t->pid, t->tid,
				"this part lies between two snapshots");
}

/* Returns whether the piece is written; one before the first PSB cannot be. */
static bool write_piece(struct ptk_snapshot_ring *b,
			const struct ptk_pt_piece *piece,
			struct ptk_output *out)
{
	const struct ptk_message *m = &piece->message;
	struct saved_thread *t = ptk_map_get(&b->saved, (uint32_t)m->tid);

	if (!(t && t->open) && !(m->flags & PTK_MESSAGE_SYNCED))
		return false;
	if (t)
		write_loss(t, out);
	else
		ptk_map_put(&b->saved, (uint32_t)m->tid,
			    t = PTK_NEW(struct saved_thread));
	*t = (struct saved_thread){ piece->pid, m->tid, m->time, .open = true };
	ptk_output_piece(out, piece);
	return true;
}

/* stack may be NULL. */
static void write_stack(struct item *stack, struct ptk_output *out)
{
	if (!stack || stack->written)
		return;
	ptk_output_sideband(out, &stack->sideband);
	stack->written = true;
}

/* A thread that has had its gap, and no trace since, needs no other. */
static void close_threads(struct ptk_snapshot_ring *b, struct ptk_output *out)
{
	struct ptk_map kept = { 0 };

	for (size_t i = 0; i < b->saved.room; i++) {
		struct saved_thread *t = b->saved.slots[i].value;

		if (t && t->lost) {
			write_loss(t, out);
			free(t);
		} else if (t) {
			t->open = false;
			ptk_map_put(&kept, (uint32_t)t->tid, t);
		}
	}
	ptk_map_clear(&b->saved, NULL);
	b->saved = kept;
	ptk_output_end_all(out);
}

void ptk_snapshot_ring_save(struct ptk_snapshot_ring *b, struct ptk_output *out)
{
	/* A child's first record, which gives its pid, may still be queued. */
	for (const struct item *item = b->oldest; item; item = item->next)
		if (item->kind == SIDEBAND)
			image_of(b, item->sideband.image)->pid =
				item->sideband.record.pid;
	for (size_t i = 0; i < b->images.room; i++) {
		const struct image *image = b->images.slots[i].value;

		if (image && image->pid)
			write_image(image, out);
	}
	for (struct item *item = b->oldest; item; item = item->next)
		if (item->kind == SIDEBAND)
			ptk_output_sideband(out, &item->sideband);
	while (b->oldest) {
		const struct ptk_record *r = &b->oldest->sideband.record;

		if (b->oldest->kind == SIDEBAND && r->type == PERF_RECORD_EXIT)
			write_stack(stack_before(b, r->tid, r->time), out);
		b->oldest->written = b->oldest->kind != PIECE ||
				     write_piece(b, &b->oldest->piece, out);
		drop_oldest(b);
	}
	for (size_t i = 0; i < b->stacks.room; i++)
		write_stack(b->stacks.slots[i].value, out);
	close_threads(b, out);
}
