/* switches.c - threads leaving the CPU and coming back. */
#include "decode/switches.h"

#include "decode/call-records.h"
#include "decode/thread-events.h"

#include <stdlib.h>

/* The start of a wait that has not ended. */
struct wait {
	uint64_t time;
	const char *syscall; /* or NULL */
	bool preempted;
};

bool ptk_session_has_switches(const struct ptk_session *s)
{
	const struct ptk_event *event;

	for (size_t i = 0; (event = ptk_events_at(s->events, i)); i++)
		if (event->attr.context_switch)
			return true;
	return ptk_info_text(&s->info, "switches");
}

/* wait is NULL for a switch-in whose switch-out was not seen. */
static void emit(struct ptk_session *s, const struct ptk_stamp *stamp, bool out,
		 const struct wait *wait)
{
	struct ptk_trace_record rec;

	if (!ptk_session_wants_sample(s, stamp))
		return;
	ptk_record_start(&rec, PTK_RECORD_TASK, stamp,
			 out ? "switch-out" : "switch-in");
	if (!wait)
		ptk_tag_text(&rec, "off", NULL);
	else if (!out)
		ptk_tag_dec(&rec, "off", stamp->time - wait->time);
	if (wait && wait->preempted)
		ptk_tag_dec(&rec, "preempted", 1);
	if (wait && wait->syscall)
		ptk_tag_text(&rec, "syscall", wait->syscall);
	ptk_session_emit(s, &rec);
}

void ptk_session_take_switch(struct ptk_session *s,
			     const struct ptk_record *rec)
{
	struct ptk_stamp stamp = { rec->time, rec->cpu, rec->pid, rec->tid };
	struct ptk_thread *thread;
	struct wait *wait;

	/* 0 is every CPU's idle task, and -1 a thread that has exited. */
	if (s->flow_only || rec->tid <= 0)
		return;
	wait = ptk_map_remove(&s->waits, (uint32_t)rec->tid);
	if (rec->context_switch.out) {
		wait = wait ?: PTK_NEW(struct wait);
		*wait = (struct wait){
			rec->time, ptk_session_syscall(s, rec->tid),
			rec->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
		};
		ptk_map_put(&s->waits, (uint32_t)rec->tid, wait);
		emit(s, &stamp, true, wait);
		return;
	}
	if (wait && (wait->time == PTK_NO_TIME || wait->time > rec->time)) {
		free(wait);
		wait = NULL;
	}
	emit(s, &stamp, false, wait);
	thread = ptk_tracker_find(&s->tracker, rec->tid);
	if (wait && thread && s->opt->mode == PTK_DECODE_SPANS)
		ptk_call_records_wait(&thread->stack, wait->time, rec->time);
	free(wait);
}

void ptk_session_forget_switches(struct ptk_session *s)
{
	ptk_map_clear(&s->waits, free);
}
