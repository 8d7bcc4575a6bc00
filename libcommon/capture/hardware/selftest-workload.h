/* selftest-workload.h - the workload that the self-test records, and its known
 * answers.
 *
 * It is written in assembly, so that every build has the same bytes, and one
 * machine can check what another recorded.
 */
#ifndef PTK_CAPTURE_HARDWARE_SELFTEST_WORKLOAD_H
#define PTK_CAPTURE_HARDWARE_SELFTEST_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>

#define PTK_WORKLOAD_SIZE 0x22
#define PTK_WORKLOAD_INSTRUCTIONS 7 /* in each round */

/* rounds is at least 1. */
void ptk_workload_run(uint64_t rounds);
/* Where it is in this program's file; 0 if this is no x86-64 program. */
uint64_t ptk_workload_offset(void);

/* Offsets below count from the workload's start. */

struct ptk_workload_branch {
	const char *what;
	uint64_t from, to;
};

/* All zero but for rounds is the start. */
struct ptk_workload_walk {
	uint64_t rounds; /* still to finish */
	unsigned step;
};

/* The next taken branch that stays inside the workload, or NULL at the end. */
const struct ptk_workload_branch *ptk_workload_next(
	struct ptk_workload_walk *walk);

bool ptk_workload_has_instruction(uint64_t at);
bool ptk_workload_has_branch(uint64_t from, uint64_t to);

#endif
