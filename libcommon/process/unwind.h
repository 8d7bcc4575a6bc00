/* unwind.h - call chains from a copy of a thread's registers and stack. */
#ifndef PTK_PROCESS_UNWIND_H
#define PTK_PROCESS_UNWIND_H

#include "process/machine.h"

/* What a sample with REGS_USER and STACK_USER holds, on x86. */
struct ptk_user_state {
	int32_t pid;
	uint64_t time;
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_32 or _64 */
	uint64_t regs_mask; /* attr.sample_regs_user */
	const void *regs; /* eight bytes for each bit of the mask */
	const void *stack; /* from the stack pointer up */
	size_t stack_size; /* the part that was filled: dyn_size */
	/* A precise event gives the registers from after the instruction at
	 * their ip. This is then its length, and else 0. It is not a return. */
	unsigned completed;
	enum ptk_completed_kind {
		PTK_COMPLETED_PLAIN,
		PTK_COMPLETED_JUMP,
		PTK_COMPLETED_CALL,
	} completed_kind;
};

/* Stores up to room addresses, leaf first, and returns their count. The first
 * is the registers' ip and the others are return addresses, as in a kernel's
 * chain. A signal trampoline and the ip that the signal interrupted follow no
 * call, and have PERF_CONTEXT_USER before them.
 *
 * *cut is NULL if the chain reached the thread's first frame. Otherwise it is
 * one word for the cause: "stack" (the copy ended), "no-tables", "bad-frame",
 * "no-registers", "depth" or "skid". */
size_t ptk_unwind(const struct ptk_machine *machine,
		  const struct ptk_user_state *state, uint64_t *chain,
		  size_t room, const char **cut);

#endif
