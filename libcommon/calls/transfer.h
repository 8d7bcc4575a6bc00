/* transfer.h - one branch, with the facts that the call tracker needs.
 *
 * The facts depend on the code alone, so whoever feeds the tracker works them
 * out once for each distinct branch: the decoder from the modules, a filter
 * from the places and tags of a line.
 */
#ifndef PTK_CALLS_TRANSFER_H
#define PTK_CALLS_TRANSFER_H

#include "module/landing.h"
#include "x86/pt/kind.h"

#include <stdbool.h>

#define PTK_SYSCALL_LENGTH 2

struct ptk_code_point {
	uint64_t ip; /* 0 where it is not known */
	void *owner; /* the feeder's: whatever lets it name the ip later */
};

/* What kind of place a branch goes to. */
enum ptk_into {
	PTK_INTO_UNKNOWN,
	PTK_INTO_ENTRY, /* a function's first instruction */
	PTK_INTO_BODY, /* any other instruction of a function */
	PTK_INTO_STUB, /* a PLT stub, which stands for the function after it */
	PTK_INTO_BINDER, /* the lazy binder, on the way from a stub */
	PTK_INTO_PART, /* code that runs as a part of whatever jumps to it */
};

struct ptk_transfer {
	struct ptk_code_point from, to;
	/* Any number that tells one function from another; 0 is unknown. */
	uint64_t from_function, to_function;
	uint8_t kind; /* enum ptk_branch_kind */
	uint8_t into; /* enum ptk_into */
	uint8_t len; /* of a call or a system call */
	bool off; /* tracing stops here */
	bool switches; /* the stack pointer was loaded on the way to it */
	bool after_setjmp; /* the target follows a call to setjmp */
	bool other_module; /* than that of the source */
	bool dead_end; /* no call that ends at the target can return */
	bool watched; /* the tracker's begun() wants to see the call that it
		       * begins
		       */
	/* If the target is an exception's landing pad: the code whose
	 * exceptions land there. */
	uint32_t catch_count;
	const struct ptk_code_range *catches;
};

/* Whether the tracker can do without the branch. */
static inline bool ptk_transfer_stays_in_call(const struct ptk_transfer *t)
{
	return t->kind <= PTK_BRANCH_JMP && !t->off && !t->switches &&
	       !t->catch_count &&
	       (t->into == PTK_INTO_PART ||
		(t->from_function == t->to_function && !t->other_module));
}

#endif
