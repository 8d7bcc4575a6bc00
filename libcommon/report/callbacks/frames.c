/* frames.c - push, pop and search a thread's frames. */
#include "report/callbacks/frames.h"

#include <stdlib.h>

/* How far down a search goes. */
#define REACH ((size_t)4096)

static void pop_to(struct ptk_frames *f, size_t count, uint64_t now)
{
	for (; f->list.count > count; f->list.count--) {
		const struct ptk_entry_frame *top = ptk_frames_top(f);

		if (top->kind == PTK_FRAME_CALLBACK)
			ptk_tally_end(top->tally, top->since, now);
	}
	while (f->points.count &&
	       f->points.at[f->points.count - 1].count > count)
		f->points.count--;
	f->guessed = PTK_MIN(f->guessed, count);
}

void ptk_frames_reset(struct ptk_frames *f, enum ptk_doubt doubt, uint64_t now)
{
	pop_to(f, 0, now);
	*PTK_PUSH(f->list) = (struct ptk_entry_frame){ .kind = PTK_FRAME_BASE,
						       .doubt = doubt };
}

void ptk_frames_free(struct ptk_frames *f, uint64_t now)
{
	pop_to(f, 0, now);
	free(f->list.at);
	free(f->points.at);
	*f = (struct ptk_frames){ 0 };
}

struct ptk_entry_frame *ptk_frames_push(struct ptk_frames *f,
					enum ptk_frame_kind kind, uint64_t now)
{
	struct ptk_entry_frame *frame;

	if (f->list.count == PTK_FRAMES_MAX)
		ptk_frames_reset(f, PTK_DOUBT_GAP, now);
	frame = PTK_PUSH(f->list);
	*frame = (struct ptk_entry_frame){
		.kind = kind,
		.depth = frame[-1].depth + frame[-1].out,
		.tally = frame[-1].tally,
		.since = now,
	};
	return frame;
}

void ptk_frames_cut(struct ptk_frames *f, size_t index, uint64_t now)
{
	pop_to(f, index, now);
}

static size_t lowest_in_reach(size_t count)
{
	return count > REACH ? count - REACH : 0;
}

size_t ptk_frames_expecting(const struct ptk_frames *f, uint64_t address)
{
	size_t lowest = lowest_in_reach(f->list.count);

	for (size_t i = f->list.count - 1; address && i > lowest; i--)
		if (f->list.at[i].resume == address)
			return i;
	return 0;
}

size_t ptk_frames_callback(const struct ptk_frames *f)
{
	size_t lowest = lowest_in_reach(f->list.count);

	for (size_t i = f->list.count - 1; i > lowest; i--)
		if (f->list.at[i].kind == PTK_FRAME_CALLBACK)
			return i;
	return 0;
}

/* The innermost point for address among the first end, counted from 1; or 0. */
static size_t find_point(const struct ptk_frames *f, uint64_t address,
			 size_t end)
{
	for (size_t lowest = lowest_in_reach(end); end > lowest; end--)
		if (f->points.at[end - 1].resume == address)
			return end;
	return 0;
}

void ptk_frames_save_point(struct ptk_frames *f, uint64_t address)
{
	size_t n = find_point(f, address, f->points.count);

	if (!n || f->points.at[n - 1].count != f->list.count)
		*PTK_PUSH(f->points) =
			(struct ptk_saved_point){ address, f->list.count };
}

bool ptk_frames_restore_point(struct ptk_frames *f, uint64_t address,
			      uint64_t now)
{
	size_t n = find_point(f, address, f->points.count);

	if (!n)
		return false;
	pop_to(f, f->points.at[n - 1].count, now);
	/* In a recursive function, any of its frames may be the one. */
	if (find_point(f, address, n - 1))
		f->guessed = f->list.count;
	return true;
}
