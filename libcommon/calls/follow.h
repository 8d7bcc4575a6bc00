/* follow.h - what one branch does to a thread's calls. */
#ifndef PTK_CALLS_FOLLOW_H
#define PTK_CALLS_FOLLOW_H

#include "calls/entry.h"

/* The stack's stamp and count must include the branch already. */
enum ptk_arrival ptk_thread_follow(struct ptk_thread *th,
				   const struct ptk_transfer *t);

#endif
