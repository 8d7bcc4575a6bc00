/* branch.h - one taken branch: its text, and the functions at its ends. */
#ifndef PTK_DECODE_BRANCH_H
#define PTK_DECODE_BRANCH_H

#include "module/function.h"
#include "x86/pt/graph.h"

struct ptk_branch_end {
	uint64_t ip, offset;
	struct ptk_module *module;
	bool known;
};

/* It holds no pointer into a graph. */
struct ptk_branch {
	struct ptk_branch_end from, to;
	uint8_t kind, len;
	bool off;
};

struct ptk_branch ptk_branch_of(const struct ptk_step *step);

/* Appends an address and its place, each after a TAB. */
void ptk_branch_put_end(const struct ptk_branch_end *end, struct ptk_buf *line,
			struct ptk_buf *notes);
/* Appends columns 6 to 10 and the tags, with no newline. */
void ptk_branch_put(const struct ptk_branch *b, struct ptk_buf *line,
		    struct ptk_buf *notes);

/* The address where the function that holds an end starts, or 0. */
uint64_t ptk_branch_function(int32_t pid, const struct ptk_branch_end *end);

#endif
