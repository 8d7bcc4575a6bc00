/* call-records.h - the records that the decoder makes of tracked calls: spans,
 * and call chains. It also decides which calls --function and --within mean. */
#ifndef PTK_DECODE_CALL_RECORDS_H
#define PTK_DECODE_CALL_RECORDS_H

#include "decode/session.h"

struct ptk_call_records;

/* Sets the hooks of the session's tracker. */
struct ptk_call_records *ptk_call_records_new(struct ptk_session *s);
/* Warns of an expression that matched no call. */
void ptk_call_records_report(const struct ptk_call_records *c);
void ptk_call_records_free(struct ptk_call_records *c);

/* Sets the owners and watched of a transfer between these places. */
void ptk_call_records_prepare(struct ptk_call_records *c, int32_t pid,
			      const struct ptk_place *from,
			      const struct ptk_place *to,
			      struct ptk_transfer *t);

/* Of a code point in a transfer that has been prepared. */
struct ptk_place ptk_call_records_place(struct ptk_code_point point);

/* The stack has a new time, by which all its calls have begun. */
void ptk_call_records_stamp(struct ptk_stack *stack);
/* The stack's thread has been off the CPU between two times. */
void ptk_call_records_wait(struct ptk_stack *stack, uint64_t from, uint64_t to);
/* Adds chain=, resume= and cut= for a sample at the record's ip. They are
 * borrowed until the next call. */
void ptk_call_records_chain(struct ptk_call_records *c,
			    const struct ptk_stack *stack,
			    struct ptk_trace_record *rec);

/* Whether the stack is inside a call that --within means, or there is no such
 * option. */
bool ptk_stack_is_within(const struct ptk_decode_options *opt,
			 const struct ptk_stack *stack);
/* Whether a sample is selected, by --within too. */
bool ptk_session_wants_sample(const struct ptk_session *s,
			      const struct ptk_stamp *stamp);

#endif
