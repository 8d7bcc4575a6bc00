// SPDX-License-Identifier: GPL-2.0-or-later
/* stacks.c - each thread's return addresses, for snapshots.
 *
 * A snapshot lacks the calls that were made before its oldest byte. So they are
 * kept here, apart from the program's own stack, which it may overwrite. The
 * stack pointer tells which calls a return or a longjmp ends. Only a thread's
 * first stack is followed, and nothing is sent while it runs on another.
 */
#include "tracer.h"

#include "pub_tool_machine.h"

/* What is sent of a deep stack. */
#define OUTER_FRAMES 64
#define INNER_FRAMES 1024

struct frame {
	Addr slot; /* where the return address was put */
	ULong resume;
};

struct stack {
	struct frame *frames; /* the outermost first */
	UWord count, room;
	Addr low, size;
	Bool away, partial;
};

static struct stack *stacks, *running;

void stacks_init(void)
{
	running = stacks = threads_new_table(sizeof(*stacks));
}

void stacks_new_thread(ThreadId tid)
{
	stacks[tid].count = 0;
	stacks[tid].away = stacks[tid].partial = False;
}

void stacks_switch(ThreadId tid)
{
	running = &stacks[tid];
	if (!tid)
		return;
	running->size = VG_(thread_get_stack_size)(tid);
	running->low = VG_(thread_get_stack_max)(tid) + 1 - running->size;
}

static inline Bool is_home(struct stack *s, Addr sp)
{
	s->away = sp - s->low > s->size;
	return !s->away;
}

static inline void pop_below(struct stack *s, Addr sp)
{
	while (s->count && s->frames[s->count - 1].slot < sp)
		s->count--;
}

static void give_up(struct stack *s)
{
	s->count = 0;
	s->partial = True;
}

/* The innermost call has not ended, and yet the stack pointer has passed its
 * return address. libffi moves that into its caller's frame. */
static void move_top(struct stack *s, Addr sp)
{
	Addr above = s->count > 1 ? s->frames[s->count - 2].slot : 0;

	if (above > sp + sizeof(Addr))
		s->frames[s->count - 1].slot = above - sizeof(Addr);
	else
		give_up(s);
}

static inline void push(struct stack *s, Addr slot, ULong resume)
{
	if (!is_home(s, slot))
		return;
	if (UNLIKELY(s->count && s->frames[s->count - 1].slot <= slot))
		move_top(s, slot);
	if (UNLIKELY(s->count == s->room)) {
		s->room = 2 * s->room + 64;
		s->frames = VG_(realloc)("ptk.stack", s->frames,
					 s->room * sizeof(*s->frames));
	}
	s->frames[s->count++] = (struct frame){ slot, resume };
}

void stacks_call(Addr sp, Addr return_address)
{
	push(running, sp, return_address);
}

void stacks_return(Addr sp, Addr target)
{
	struct stack *s = running;
	const struct frame *top;

	if (!is_home(s, sp) || !s->count)
		return;
	top = &s->frames[s->count - 1];
	/* Any other return is a signal handler's, or may have switched to a
	 * stack inside this one. */
	if (LIKELY(top->resume == target) || top->slot + sizeof(Addr) == sp)
		s->count--;
	else if (!(top->resume & PTK_FRAME_INTERRUPTED))
		give_up(s);
}

void stacks_jump(Addr sp)
{
	if (is_home(running, sp))
		pop_below(running, sp);
}

void stacks_enter_handler(ThreadId tid)
{
	if (config.keeps_stacks && stacks[tid].size)
		push(&stacks[tid], VG_(get_SP)(tid) - sizeof(Addr),
		     VG_(get_IP)(tid) | PTK_FRAME_INTERRUPTED);
}

void stacks_leave_handler(ThreadId tid, Int number)
{
	if (is_home(&stacks[tid], VG_(get_SP)(tid)))
		pop_below(&stacks[tid], VG_(get_SP)(tid));
}

void stacks_send(Addr ip, Int syscall)
{
	static struct {
		struct ptk_thread_event_body body;
		ULong frames[OUTER_FRAMES + INNER_FRAMES];
	} message;
	const struct stack *s = running;
	UWord sent = VG_MIN(s->count, OUTER_FRAMES + INNER_FRAMES);

	/* After a wild branch, the stack before it tells more. */
	if (!config.keeps_stacks || s->away ||
	    !VG_(am_is_valid_for_client)(ip, 1, VKI_PROT_EXEC))
		return;
	message.body = (struct ptk_thread_event_body){
		.kind = PTK_THREAD_STACK,
		.flags = (s->partial ? PTK_THREAD_PARTIAL : 0) |
			 (flow.on ? PTK_THREAD_RUNNING : 0),
		.number = syscall,
		.code = OUTER_FRAMES,
		.ip = ip,
		.value = s->count - sent,
	};
	for (UWord i = 0; i < sent; i++)
		message.frames[i] =
			s->frames[i < OUTER_FRAMES ? i : i + s->count - sent]
				.resume;
	link_event(PTK_MESSAGE_EVENT, encoder_tid(), 0, &message,
		   sizeof(message.body) + sent * sizeof(*message.frames));
	/* The branches that follow must be dated after the stack. */
	if (flow.on)
		encode_psb(ip);
}
