/* switches.h - threads leaving the CPU and coming back. */
#ifndef PTK_DECODE_SWITCHES_H
#define PTK_DECODE_SWITCHES_H

#include "decode/session.h"

/* Whether the facts and events so far say that switches were recorded. */
bool ptk_session_has_switches(const struct ptk_session *s);

/* Emits a PERF_RECORD_SWITCH, and adds the wait that it ends to the thread's
 * open calls. */
void ptk_session_take_switch(struct ptk_session *s,
			     const struct ptk_record *rec);

/* Records were lost on a CPU, so no wait under way has a known start. */
void ptk_session_forget_switches(struct ptk_session *s);

#endif
