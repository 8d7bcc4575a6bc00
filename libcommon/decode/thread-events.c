/* thread-events.c - system calls, signals and endings, as the sideband tells of
 * them. */
#include "decode/thread-events.h"

#include "decode/entered.h"

#include <stdlib.h>

struct thread {
	/* A system call is dated before the run of steps that makes it. */
	enum {
		NO_SYSCALL,
		ANNOUNCED,
		MADE
	} progress;
	uint64_t announced_at;
	const char *syscall;

	struct ptk_thread_event_body ending; /* its kind is 0 until then */
	struct ptk_short_name signal; /* of the ending */
};

static struct thread *find_thread(const struct ptk_session *s, int32_t tid)
{
	return ptk_map_get(&s->thread_states, (uint32_t)tid);
}

static struct thread *thread_of(struct ptk_session *s, int32_t tid)
{
	struct thread *t = find_thread(s, tid);

	if (!t) {
		t = PTK_NEW(struct thread);
		ptk_map_put(&s->thread_states, (uint32_t)tid, t);
	}
	return t;
}

static const char *syscall_name(struct ptk_session *s, int32_t number)
{
	bool added;
	struct ptk_short_name *name =
		ptk_table_put(&s->syscall_names, &number, sizeof(number),
			      sizeof(*name), &added);

	if (added)
		*name = ptk_syscall_name(number);
	return name->text;
}

struct ptk_place ptk_session_place(const struct ptk_session *s,
				   const struct ptk_stamp *stamp,
				   uint64_t address)
{
	struct ptk_mapping map;

	if (!ptk_machine_locate(s->machine, stamp->pid, stamp->time, address,
				&map))
		return (struct ptk_place){ address, address, NULL, true };
	return (struct ptk_place){ address, address - map.start + map.offset,
				   map.module, true };
}

/* Faults have their address only in 64-bit code. */
static bool list_insn(const struct ptk_place *at, struct ptk_listing *listing)
{
	struct ptk_insn_decoder *decoder = ptk_insn_decoder_new();
	uint8_t bytes[PTK_INSN_MAX];
	bool listed = ptk_insn_list(
		decoder, PTK_MODE_64, bytes,
		ptk_module_read(at->module, at->offset, bytes, sizeof(bytes)),
		at->ip, listing);

	ptk_insn_decoder_free(decoder);
	return listed;
}

static void emit_signal(struct ptk_session *s, const struct ptk_stamp *stamp,
			const struct ptk_thread_event_body *body)
{
	const char *comm =
		ptk_machine_comm(s->machine, stamp->tid, stamp->time);
	struct ptk_short_name name = ptk_signal_name(body->number);
	struct ptk_short_name code =
		ptk_signal_code_name(body->number, body->code);
	struct ptk_listing listing;
	struct ptk_trace_record rec;

	ptk_record_start(&rec, PTK_RECORD_TASK, stamp, "signal");
	rec.ip = ptk_session_place(s, stamp, body->ip);
	if (body->flags & PTK_THREAD_FAULT)
		rec.target = ptk_session_place(s, stamp, body->value);
	if (comm)
		ptk_tag_text(&rec, "comm", comm);
	ptk_tag_text(&rec, "signal", name.text);
	ptk_tag_text(&rec, "code", code.text);
	ptk_tag_nonzero(&rec, "fatal", !!(body->flags & PTK_THREAD_FATAL));
	if (rec.target.known && rec.ip.module && list_insn(&rec.ip, &listing))
		ptk_tag_text(&rec, "asm", listing.text);
	if (ptk_selection_has(&s->selection, stamp))
		ptk_session_emit(s, &rec);
}

void ptk_session_thread_event(struct ptk_session *s,
			      const struct ptk_stamp *stamp,
			      const struct ptk_thread_event_body *body)
{
	struct thread *t = thread_of(s, stamp->tid);

	switch (body->kind) {
	case PTK_THREAD_SYSCALL:
		t->progress = ANNOUNCED;
		t->announced_at = stamp->time;
		t->syscall = syscall_name(s, body->number);
		break;
	case PTK_THREAD_ENTERED:
		if (s->entered)
			ptk_entered_pass(s->entered, stamp);
		break;
	case PTK_THREAD_SIGNAL:
		emit_signal(s, stamp, body);
		break;
	case PTK_THREAD_ENDING:
		t->ending = *body;
		t->signal = ptk_signal_name(body->number);
		break;
	case PTK_THREAD_STACK:
		t->progress = body->number < 0 ? NO_SYSCALL : MADE;
		t->syscall = syscall_name(s, body->number);
		break;
	default:
		break;
	}
}

const char *ptk_session_run_syscall(struct ptk_session *s,
				    const struct ptk_stamp *stamp,
				    const uint64_t *event, const uint64_t **end)
{
	struct thread *t = find_thread(s, stamp->tid);
	int32_t entered =
		s->entered ? ptk_entered_run(s->entered, stamp, event, end) :
			     -1;

	if (entered >= 0) {
		t = thread_of(s, stamp->tid);
		t->progress = MADE;
		t->syscall = syscall_name(s, entered);
		return t->syscall;
	}
	if (!t || !t->progress || stamp->time < t->announced_at)
		return NULL;
	t->progress = t->progress == ANNOUNCED ? MADE : NO_SYSCALL;
	return t->progress ? t->syscall : NULL;
}

const char *ptk_session_syscall(const struct ptk_session *s, int32_t tid)
{
	const struct thread *t = find_thread(s, tid);

	return t && t->progress == MADE ? t->syscall : NULL;
}

bool ptk_session_exit_is_explained(const struct ptk_session *s, int32_t tid)
{
	const struct thread *t = find_thread(s, tid);

	return t && t->ending.flags & (PTK_THREAD_ALONE | PTK_THREAD_FATAL) &&
	       !(t->ending.flags & PTK_THREAD_WAITED);
}

void ptk_session_tag_exit(const struct ptk_session *s,
			  struct ptk_trace_record *rec)
{
	const struct thread *t = find_thread(s, rec->stamp.tid);

	if (t && t->ending.flags & PTK_THREAD_FATAL)
		ptk_tag_text(rec, "signal", t->signal.text);
	else if (t && t->ending.kind)
		ptk_tag_dec(rec, "status", (uint32_t)t->ending.number);
}

void ptk_session_forget_thread(struct ptk_session *s, int32_t tid)
{
	free(ptk_map_remove(&s->thread_states, (uint32_t)tid));
	ptk_entered_forget(s->entered, tid);
}
