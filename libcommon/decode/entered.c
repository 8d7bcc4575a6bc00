/* entered.c - name the system calls in a hardware trace.
 *
 * An event is dated after its branch, and several calls can share one time
 * stamp of the trace. So they are paired by their order and their address.
 */
#include "decode/entered.h"

#include "decode/branch.h"

#include <stdlib.h>

/* An instruction that makes system calls. */
struct site {
	int32_t number;
	bool varies; /* as the one in syscall(3) does */
};

struct call {
	uint64_t time, ip, whole_from;
	int32_t number;
};

struct thread {
	PTK_VEC(struct call) calls;
	size_t next; /* the first that is neither paired nor past */
	bool in_step; /* no branch or event was left over lately */
	struct ptk_map sites; /* by ip */
};

struct ptk_entered {
	struct ptk_map threads; /* by tid */
};

static void free_thread(void *value)
{
	struct thread *t = value;

	if (!t)
		return;
	ptk_map_clear(&t->sites, free);
	free(t->calls.at);
	free(t);
}

void ptk_entered_forget(struct ptk_entered *e, int32_t tid)
{
	if (e)
		free_thread(ptk_map_remove(&e->threads, (uint32_t)tid));
}

void ptk_entered_free(struct ptk_entered *e)
{
	if (e)
		ptk_map_clear(&e->threads, free_thread);
	free(e);
}

static void add_call(struct thread *t, struct call call)
{
	struct site *site = ptk_map_get(&t->sites, call.ip);

	if (!site) {
		site = PTK_NEW(struct site);
		site->number = call.number;
		ptk_map_put(&t->sites, call.ip, site);
	}
	site->varies |= site->number != call.number;
	if (t->next > t->calls.count / 2) {
		t->calls.count -= t->next;
		memmove(t->calls.at, t->calls.at + t->next,
			t->calls.count * sizeof(call));
		t->next = 0;
	}
	*PTK_PUSH(t->calls) = call;
}

void ptk_entered_expect(struct ptk_session *s, const struct ptk_record *rec)
{
	struct ptk_thread_event event;
	struct thread *t;

	if (s->flow_only || rec->tid < 0 ||
	    !ptk_thread_event_get(rec, &event) ||
	    event.body.kind != PTK_THREAD_ENTERED)
		return;
	if (!s->entered)
		s->entered = PTK_NEW(struct ptk_entered);
	t = ptk_map_get(&s->entered->threads, (uint32_t)rec->tid);
	if (!t) {
		t = PTK_NEW(struct thread);
		ptk_map_put(&s->entered->threads, (uint32_t)rec->tid, t);
	}
	add_call(t, (struct call){ rec->time, event.body.ip, event.body.value,
				   event.body.number });
}

void ptk_entered_pass(struct ptk_entered *e, const struct ptk_stamp *stamp)
{
	struct thread *t = ptk_map_get(&e->threads, (uint32_t)stamp->tid);

	/* Their branches would have come by now. */
	while (t && t->next < t->calls.count &&
	       t->calls.at[t->next].time <= stamp->time) {
		t->next++;
		t->in_step = false;
	}
}

/* ip is the address after the instruction. */
static int32_t pair(struct thread *t, uint64_t time, uint64_t ip)
{
	const struct call *call =
		t->next < t->calls.count ? &t->calls.at[t->next] : NULL;
	const struct site *site = ptk_map_get(&t->sites, ip);

	if (!call || call->ip != ip || time < call->whole_from) {
		t->in_step = false;
		return -1;
	}
	t->next++;
	/* Out of step, the event could be that of a neighbouring call. */
	t->in_step |= !site->varies;
	return t->in_step ? call->number : -1;
}

int32_t ptk_entered_run(struct ptk_entered *e, const struct ptk_stamp *stamp,
			const uint64_t *event, const uint64_t **end)
{
	struct thread *t = ptk_map_get(&e->threads, (uint32_t)stamp->tid);

	for (; t && event < *end && ptk_flow_is_steps(*event); event++) {
		const struct ptk_step *step = ptk_flow_pointer(*event);

		/* A path stops short of a system call. */
		if (ptk_flow_type(*event) != PTK_FLOW_STEP ||
		    step->kind != PTK_BRANCH_SYSCALL)
			continue;
		*end = event + 1;
		return pair(t, stamp->time,
			    ptk_branch_of(step).from.ip + step->len);
	}
	return -1;
}
