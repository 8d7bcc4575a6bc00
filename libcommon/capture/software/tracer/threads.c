// SPDX-License-Identifier: GPL-2.0-or-later
/* threads.c - room for many threads, at a cost that follows their number.
 *
 * Valgrind sizes its tables of threads once, fills them at the start and
 * searches them whole, and fills a megabyte of stack for each thread. Here the
 * tables get addresses for the most threads, and VG_N_THREADS says how much is
 * in use.
 */
#include "tracer.h"

#include "pub_tool_threadstate.h"

#define GROWTH 64
/* As Valgrind lays out a stack of its own. */
#define GUARD_SIZE 8192

static UChar *states;
static SizeT state_size;
static Bool has_syscall_table;

void *threads_new_table(SizeT entry_size)
{
	void *table = VG_(am_shadow_alloc)(THREAD_SLOTS * entry_size);

	if (!table)
		VG_(out_of_memory_NORETURN)("ptk.threads",
					    THREAD_SLOTS * entry_size);
	return table;
}

void *__real_vgPlain_arena_memalign(Int arena, const HChar *name,
				    SizeT alignment, SizeT size);
void *__wrap_vgPlain_arena_memalign(Int arena, const HChar *name,
				    SizeT alignment, SizeT size);

void *__wrap_vgPlain_arena_memalign(Int arena, const HChar *name,
				    SizeT alignment, SizeT size)
{
	if (!VG_STREQ(name, "init_Threads"))
		return __real_vgPlain_arena_memalign(arena, name, alignment,
						     size);
	state_size = size / VG_N_THREADS;
	states = threads_new_table(state_size);
	return states;
}

void *__real_vgPlain_malloc(const HChar *name, SizeT size);
void *__wrap_vgPlain_malloc(const HChar *name, SizeT size);

void *__wrap_vgPlain_malloc(const HChar *name, SizeT size)
{
	if (has_syscall_table || !VG_STREQ(name, "scinfo"))
		return __real_vgPlain_malloc(name, size);
	has_syscall_table = True;
	return threads_new_table(size / VG_N_THREADS);
}

void *__wrap_vgPlain_am_alloc_VgStack(Addr *top);

/* Valgrind is not told of the guard, or each stack would take two of the 30,000
 * mappings that it can track. */
void *__wrap_vgPlain_am_alloc_VgStack(Addr *top)
{
	SizeT size = GUARD_SIZE + (SizeT)VG_(clo_valgrind_stacksize);
	void *stack = VG_(am_shadow_alloc)(size);

	if (!stack || raw_syscall(__NR_mprotect, (UWord)stack, GUARD_SIZE,
				  VKI_PROT_NONE, 0) < 0)
		return NULL;
	*top = (Addr)stack + size - 32;
	return stack;
}

/* A thread's state starts with its number. That of number 0 is never used, so
 * it is the pattern for a new one. */
static ThreadId *state_of(ThreadId tid)
{
	return (ThreadId *)(states + tid * state_size);
}

static void grow(void)
{
	ThreadId tid = VG_N_THREADS;

	tl_assert(states && has_syscall_table && *state_of(tid - 1) == tid - 1);
	VG_N_THREADS = VG_MIN(tid + GROWTH, THREAD_SLOTS);
	for (; tid < VG_N_THREADS; tid++) {
		VG_(memcpy)(state_of(tid), state_of(0), state_size);
		*state_of(tid) = tid;
		VG_(clear_syscallInfo)(tid);
	}
}

Bool threads_make_room(void)
{
	if (VG_(is_valid_tid)(VG_N_THREADS - 1) && VG_N_THREADS < THREAD_SLOTS)
		grow();
	for (ThreadId tid = VG_N_THREADS - 1; tid > 0; tid--)
		if (!VG_(is_valid_tid)(tid))
			return True;
	return False;
}
