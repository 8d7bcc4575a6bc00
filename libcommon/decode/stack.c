/* stack.c - rebuild one thread's call stack from its branches. */
#include "decode/stack.h"

#include <stdlib.h>
#include <string.h>

#define NOWHERE SIZE_MAX
#define SYSCALL_LENGTH 2

/* Two bits of a Bloom filter. longjmp comes back to where setjmp returned,
 * which tells the frame that called it from others of the same function. */
static uint64_t sketch(uint64_t address)
{
	uint64_t hash = address * 0x9e3779b97f4a7c15ULL;

	return 1ULL << (hash >> 58) | 1ULL << (hash >> 52 & 63);
}

static struct ptk_frame frame_for(const struct ptk_stack *s,
				  const struct ptk_transfer *t)
{
	return (struct ptk_frame){
		.resume = t->from + t->len,
		.function = t->from_function,
		.returns = s->returns,
		.label = { t->label[0], t->label[1] },
		.interrupted = t->kind != PTK_BRANCH_CALL,
	};
}

static size_t push(struct ptk_stack *s, struct ptk_frame frame)
{
	if (s->frames.count == PTK_STACK_MAX) {
		s->frames.count /= 2;
		memcpy(s->frames.at, s->frames.at + s->frames.count,
		       s->frames.count * sizeof(frame));
		s->partial = true;
	}
	*PTK_PUSH(s->frames) = frame;
	s->returns = 0;
	return s->frames.count - 1;
}

/* Makes the function of frame number depth the one that runs. */
static bool unwind(struct ptk_stack *s, size_t depth)
{
	if (depth == NOWHERE)
		return false;
	s->returns = s->frames.at[depth].returns;
	s->frames.count = depth;
	return true;
}

/* An interrupted system call may be restarted, or a faulting int3 passed. */
static bool resumes(const struct ptk_frame *f, uint64_t to)
{
	return to == f->resume ||
	       (f->interrupted &&
		to - f->resume + SYSCALL_LENGTH <= 2 * SYSCALL_LENGTH);
}

static size_t find_resume(const struct ptk_stack *s, uint64_t to)
{
	size_t i = s->frames.count;

	while (i-- && !resumes(&s->frames.at[i], to))
		;
	return i;
}

static size_t find_landing(const struct ptk_stack *s,
			   const struct ptk_transfer *t)
{
	size_t innermost = NOWHERE, returned = NOWHERE;
	uint64_t bits = sketch(t->to);

	for (size_t i = s->frames.count; t->to_function && i--;) {
		const struct ptk_frame *f = &s->frames.at[i];

		if (t->lands && t->lands(f, t))
			return i;
		if (f->function != t->to_function)
			continue;
		if (innermost == NOWHERE)
			innermost = i;
		if (returned == NOWHERE && (f->returns & bits) == bits)
			returned = i;
	}
	if (t->to_start)
		return NOWHERE;
	return returned == NOWHERE ? innermost : returned;
}

static void follow_return(struct ptk_stack *s, const struct ptk_transfer *t)
{
	size_t depth = s->frames.count;
	const struct ptk_frame *top = depth ? &s->frames.at[depth - 1] : NULL;

	if (!top) {
		s->partial = true;
	} else if (unwind(s, find_resume(s, t->to))) {
		s->returns |= sketch(t->to);
	} else if (top->interrupted || t->off) {
		/* A signal handler returns to the code that calls sigreturn,
		 * and a callback to untraced code. Neither made a call that we
		 * saw. */
	} else if (top->function == t->from_function || t->to_start ||
		   !t->to_function) {
		/* A retpoline: it called itself, and left by this return. */
		unwind(s, depth - 1);
	} else if (!unwind(s, find_landing(s, t))) {
		ptk_stack_reset(s, true); /* another stack: swapcontext */
	}
}

static size_t follow_entry(struct ptk_stack *s, const struct ptk_transfer *t)
{
	struct ptk_frame paused = s->paused;

	s->paused.resume = 0;
	if (paused.resume && resumes(&paused, t->to))
		return s->frames.count;
	if (paused.resume && t->to_start) {
		size_t i = find_resume(s, t->to);

		if (i == NOWHERE || !s->frames.at[i].interrupted)
			return push(s, paused); /* a signal handler */
	}
	if (unwind(s, find_resume(s, t->to)) || unwind(s, find_landing(s, t)))
		return s->frames.count;
	return paused.resume && !t->to_function ? push(s, paused) :
						  s->frames.count;
}

size_t ptk_stack_follow(struct ptk_stack *s, const struct ptk_transfer *t)
{
	switch (t->kind) {
	case PTK_BRANCH_CALL:
		/* A call to the next instruction only reads the ip. */
		if (t->to != t->from + t->len)
			return push(s, frame_for(s, t));
		break;
	case PTK_BRANCH_SYSCALL:
	case PTK_BRANCH_INT:
		if (!t->off)
			return push(s, frame_for(s, t));
		s->paused = frame_for(s, t);
		break;
	case PTK_BRANCH_RET:
		follow_return(s, t);
		break;
	case PTK_BRANCH_ENTER:
		return follow_entry(s, t);
	case PTK_BRANCH_SYSRET:
	case PTK_BRANCH_IRET:
		if (!unwind(s, find_resume(s, t->to)))
			ptk_stack_reset(s, true);
		break;
	case PTK_BRANCH_JMP:
	case PTK_BRANCH_ABORT:
		if (t->to_function == t->from_function ||
		    (t->to_start && !t->lands))
			break;
		/* Its frame may be from before the trace began. */
		if (!unwind(s, find_landing(s, t)) && t->nonlocal && s->partial)
			ptk_stack_reset(s, true);
		break;
	default:
		break;
	}
	return s->frames.count;
}

void ptk_stack_reset(struct ptk_stack *s, bool partial)
{
	s->frames.count = 0;
	s->returns = 0;
	s->paused.resume = 0;
	s->partial = partial;
}

void ptk_stack_copy(struct ptk_stack *to, const struct ptk_stack *from)
{
	ptk_stack_clear(to);
	*to = *from;
	to->frames.room = from->frames.count;
	to->frames.at = ptk_memdup(
		from->frames.at, from->frames.count * sizeof(struct ptk_frame));
}

void ptk_stack_clear(struct ptk_stack *s)
{
	free(s->frames.at);
	*s = (struct ptk_stack){ 0 };
}
