/* entered.h - name the system calls in a hardware trace, from the events that
 * the kernel wrote as each was entered. */
#ifndef PTK_DECODE_ENTERED_H
#define PTK_DECODE_ENTERED_H

#include "decode/session.h"
#include "perf/thread-event.h"

/* Takes a sideband record ahead of its turn. The first such event sets
 * s->entered, which the next two functions need. */
void ptk_entered_expect(struct ptk_session *s, const struct ptk_record *rec);
/* Takes such an event at its turn in time. */
void ptk_entered_pass(struct ptk_entered *e, const struct ptk_stamp *stamp);

/* To be called for each run of steps, in order. Moves *end back to just after
 * the first system call, and returns its number; or -1 if that is not known or
 * there is none. */
int32_t ptk_entered_run(struct ptk_entered *e, const struct ptk_stamp *stamp,
			const uint64_t *event, const uint64_t **end);

/* These take NULL. */
void ptk_entered_forget(struct ptk_entered *e, int32_t tid);
void ptk_entered_free(struct ptk_entered *e);

#endif
