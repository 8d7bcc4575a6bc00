/* routine.h - the routine that the self-test records, and its known answers.
 *
 * It is written in assembly, so that every build has the same bytes, and one
 * machine can check what another recorded.
 */
#ifndef PTK_CAPTURE_HARDWARE_ROUTINE_H
#define PTK_CAPTURE_HARDWARE_ROUTINE_H

#include <stdbool.h>
#include <stdint.h>

#define PTK_ROUTINE_SIZE 0x22
#define PTK_ROUTINE_INSTRUCTIONS 7 /* in each round */

/* rounds is at least 1. */
void ptk_routine_run(uint64_t rounds);
/* Where it is in this program's file; 0 if this is no x86-64 program. */
uint64_t ptk_routine_offset(void);

/* Offsets below count from the routine's start. */

struct ptk_routine_branch {
	const char *what;
	uint64_t from, to;
};

/* All zero but for rounds is the start. */
struct ptk_routine_walk {
	uint64_t rounds; /* still to finish */
	unsigned step;
};

/* The next taken branch that stays inside the routine, or NULL at the end. */
const struct ptk_routine_branch *ptk_routine_next(
	struct ptk_routine_walk *walk);

bool ptk_routine_has_instruction(uint64_t at);
bool ptk_routine_has_branch(uint64_t from, uint64_t to);

#endif
