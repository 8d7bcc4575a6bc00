/* frames.h - one thread's stack, as far as it shows from inside the scope. */
#ifndef PTK_REPORT_CALLBACKS_FRAMES_H
#define PTK_REPORT_CALLBACKS_FRAMES_H

#include "report/callbacks/ranking.h"
#include "report/callbacks/sites.h"

/* Past this depth, the stack is given up as if there had been a gap. */
#define PTK_FRAMES_MAX ((size_t)1 << 20)

enum ptk_frame_kind {
	PTK_FRAME_BASE, /* at the bottom, always */
	PTK_FRAME_CALL, /* a call made inside */
	PTK_FRAME_CALLBACK, /* entered from outside, with no known way back */
	PTK_FRAME_INTERRUPT,
	PTK_FRAME_SYSCALL,
	PTK_FRAME_COLD, /* in a .cold part that is out of the scope */
	PTK_FRAME_BINDING, /* in the dynamic linker, on the way back inside */
};

/* Why via= and depth= may be wrong. */
enum ptk_doubt {
	PTK_DOUBT_NONE,
	PTK_DOUBT_TAIL_JUMP, /* a callback's tail call may not have ended */
	PTK_DOUBT_UNWIND, /* outside code caught a longjmp or an exception */
	PTK_DOUBT_CONTEXT, /* which of several stacks this is, is a guess */
	PTK_DOUBT_GAP,
};

struct ptk_entry_frame {
	enum ptk_frame_kind kind;
	enum ptk_doubt doubt; /* of a callback straight above this frame */
	bool out; /* control is outside the scope above this frame */
	uint32_t depth; /* how many frames below it are out */
	uint64_t ip; /* of the instruction that made the frame; 0: unknown */
	uint64_t resume; /* where control is expected back; 0: unknown */
	struct ptk_code *code; /* ip's, or NULL */
	uint64_t offset;
	const char *stub; /* the PLT stub that was last reached above it */
	const struct ptk_callee *callee; /* if out; may be NULL */
	struct ptk_callback_count
		*tally; /* of the innermost callback, or NULL */
	uint64_t since; /* CALLBACK: when it began */
};

struct ptk_frames {
	PTK_VEC(struct ptk_entry_frame) list;
	/* Where setjmp has returned, in functions that are still running. */
	PTK_VEC(struct ptk_saved_point {
		uint64_t resume;
		size_t count; /* of frames at the time */
	})
	points;
	size_t guessed; /* so many frames at the bottom may be the wrong ones */
};

/* Empties the stack down to a new base frame; all zero may be reset. now ends
 * the callbacks that are on it. */
void ptk_frames_reset(struct ptk_frames *f, enum ptk_doubt doubt, uint64_t now);
void ptk_frames_free(struct ptk_frames *f, uint64_t now);

static inline struct ptk_entry_frame *ptk_frames_top(const struct ptk_frames *f)
{
	return &f->list.at[f->list.count - 1];
}

/* Earlier pointers to frames do not survive it. */
struct ptk_entry_frame *ptk_frames_push(struct ptk_frames *f,
					enum ptk_frame_kind kind, uint64_t now);
/* Pops frame number index, which is not the base, and those above it. */
void ptk_frames_cut(struct ptk_frames *f, size_t index, uint64_t now);

/* Each finds the innermost such frame, or returns 0. They look only so far
 * down, so that a run of misses on a deep stack stays cheap. */
size_t ptk_frames_expecting(const struct ptk_frames *f, uint64_t address);
size_t ptk_frames_callback(const struct ptk_frames *f);

/* Notes that setjmp has returned to address, in the running function. */
void ptk_frames_save_point(struct ptk_frames *f, uint64_t address);
/* Unwinds to such a point; false if there is none. */
bool ptk_frames_restore_point(struct ptk_frames *f, uint64_t address,
			      uint64_t now);

#endif
