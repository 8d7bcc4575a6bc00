/* stack.h - rebuild one thread's call stack from its branches.
 *
 * The stack holds return addresses, as the real one does, so a tail call
 * changes nothing. A jump into the middle of another function (longjmp, an
 * exception's landing pad) unwinds to that function's frame.
 */
#ifndef PTK_DECODE_STACK_H
#define PTK_DECODE_STACK_H

#include "base/alloc.h"
#include "x86/pt/kind.h"

#include <stdbool.h>
#include <stdint.h>

/* Past this depth the outer half is dropped, and the stack is partial. */
#define PTK_STACK_MAX ((size_t)1 << 17)

struct ptk_frame {
	uint64_t resume; /* the return address, or the interrupted ip */
	uint64_t function; /* that holds it */
	uint64_t returns; /* a sketch of where calls have returned to in it */
	uint64_t label[2]; /* the user's, from the transfer */
	bool interrupted; /* resume is not a return address */
};

/* All zero is empty; frames.at[0] is the outermost. */
struct ptk_stack {
	PTK_VEC(struct ptk_frame) frames;
	uint64_t returns; /* of the function that is running */
	struct ptk_frame paused; /* where tracing stopped, if resume is set */
	bool partial; /* frames are known to be missing at the outer end */
};

/* One branch. A function is any number that names it, or 0 for unknown. */
struct ptk_transfer {
	enum ptk_branch_kind kind;
	uint64_t from, to; /* 0 where unknown */
	unsigned len; /* of a call or a system call */
	bool off; /* tracing stops here */
	uint64_t from_function, to_function;
	bool to_start; /* the target is its function's first instruction */
	bool nonlocal; /* a jump that is known to unwind */
	uint64_t label[2];
	/* Unless NULL: whether an exception thrown under this frame would land
	 * at the target. Asked when a jump leaves its function. */
	bool (*lands)(const struct ptk_frame *frame,
		      const struct ptk_transfer *t);
};

/* A branch pops any number of frames and then pushes at most one. Returns
 * the depth after the pops. */
size_t ptk_stack_follow(struct ptk_stack *s, const struct ptk_transfer *t);

/* After a gap (partial) or an exec (not). */
void ptk_stack_reset(struct ptk_stack *s, bool partial);
/* For the child of a fork. */
void ptk_stack_copy(struct ptk_stack *to, const struct ptk_stack *from);
void ptk_stack_clear(struct ptk_stack *s);

#endif
