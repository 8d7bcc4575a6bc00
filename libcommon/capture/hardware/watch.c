/* watch.c - turn the kernel's tracepoints into thread events. */
#include "capture/hardware/watch.h"

#include "base/table.h"
#include "capture/hardware/system.h"
#include "capture/hardware/tracefs.h"

#include <signal.h>
#include <stdlib.h>

#define RING_SIZE ((size_t)1 << 20)
#define MOST_HELD ((size_t)32 << 10) /* events between snapshots */

/* A sample starts as ptk_plan_event says. Its registers are its last bytes. */
#define SAMPLE_PID 24
#define SAMPLE_TID 28
#define SAMPLE_TIME 32
#define SAMPLE_CPU 40
#define SAMPLE_RAW 52
#define REGISTERS (1 << 2 | 1 << 6 | 1 << 7 | 1 << 8) /* CX, BP, SP and IP */
#define REGISTER_BYTES 40 /* with the ABI's number */

#define X86_64_EXIT 60
#define X86_64_EXIT_GROUP 231
#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

/* The first three are tracepoints. */
enum source {
	SIGNAL,
	FAULT,
	SYSCALL,
	FORK,
	EXIT
};

#define MOST_FIELDS 3

static const struct tracepoint {
	const char *name;
	struct {
		const char *name;
		size_t size;
	} fields[MOST_FIELDS];
} tracepoints[] = {
	[SIGNAL] = { "signal:signal_deliver",
		     { { "sig", 4 }, { "code", 4 }, { "sa_handler", 8 } } },
	[FAULT] = { "exceptions:page_fault_user", { { "address", 8 } } },
	[SYSCALL] = { "raw_syscalls:sys_enter",
		      { { "id", 8 }, { "args[6]", 8 } } },
};

/* What the kernel has said of a thread. */
struct notice {
	enum source source;
	int32_t pid, tid, cpu;
	bool is_64_bit;
	uint64_t time, cx, bp, sp, ip, fields[MOST_FIELDS];
};

struct event {
	struct ptk_stamp stamp;
	struct ptk_thread_event_body body;
};

struct thread {
	uint64_t fault_time, fault_ip, fault_address; /* the latest */
	uint64_t call_time, call_ip, call_sp, call_bp; /* the latest */
	struct ptk_thread_event_body ending; /* if it has called exit() */
};

struct ptk_watch {
	struct ptk_channel channels[PTK_COUNT(tracepoints)];
	size_t offsets[PTK_COUNT(tracepoints)][MOST_FIELDS];
	bool snapshots;

	/* A thread moves between the CPUs' rings, so these wait to be sorted.
	 */
	PTK_VEC(struct notice) notices;
	PTK_VEC(struct event) due, held;
	struct ptk_map threads; /* by tid */
	struct ptk_map endings; /* of processes, by pid */
	uint64_t whole_from; /* no notice is missing since */
	uint64_t held_from; /* no held event was dropped since */
};

static int open_tracepoint(struct ptk_watch *w, size_t index,
			   struct ptk_buffers *b,
			   const struct ptk_target *target,
			   struct ptk_error *err)
{
	const struct tracepoint *point = &tracepoints[index];
	struct ptk_channel *channel = &w->channels[index];
	struct perf_event_attr attr = { .size = sizeof(attr),
					.sample_period = 1,
					.sample_regs_user = REGISTERS };
	struct ptk_finding found;

	if (ptk_tracefs_find(point->name, &attr, err))
		return -1;
	for (size_t i = 0; i < MOST_FIELDS && point->fields[i].name; i++)
		if (ptk_tracefs_offset(point->name, point->fields[i].name,
				       &w->offsets[index][i], err))
			return -1;
	*channel = (struct ptk_channel){ .attr = ptk_plan_event(b->plan, &attr),
					 .name = ptk_strdup(point->name),
					 .asked = "",
					 .ring = PTK_RING_WATCH };
	channel->attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
	if (ptk_buffers_add_channel(b, channel, target, &found))
		return ptk_finding_error(&found, point->name, err);
	return 0;
}

/* The plan does not try these events first, as it does its own: the kernel
 * takes tens of milliseconds to close a tracepoint. */
struct ptk_watch *ptk_watch_open(struct ptk_buffers *b,
				 const struct ptk_target *target,
				 struct ptk_error *err)
{
	struct ptk_watch *w = PTK_NEW(struct ptk_watch);
	size_t others = b->all.count;
	int rc = 0;

	w->snapshots = b->snapshot;
	b->size[PTK_RING_WATCH] = PTK_MIN(RING_SIZE, b->aux_size * 4);
	for (size_t i = 0; i < PTK_COUNT(tracepoints) && !rc; i++)
		rc = open_tracepoint(w, i, b, target, err);
	if (!rc)
		return w;
	while (b->all.count > others)
		ptk_buffers_remove(b, b->all.count - 1);
	ptk_watch_free(w);
	return NULL;
}

void ptk_watch_free(struct ptk_watch *w)
{
	if (!w)
		return;
	for (size_t i = 0; i < PTK_COUNT(tracepoints); i++)
		free(w->channels[i].name);
	ptk_map_clear(&w->threads, free);
	ptk_map_clear(&w->endings, free);
	free(w->notices.at);
	free(w->due.at);
	free(w->held.at);
	free(w);
}

void ptk_watch_take(struct ptk_watch *w, const struct perf_event_header *header)
{
	const char *at = (const char *)header, *raw = at + SAMPLE_RAW, *regs;
	struct notice n = { 0 };

	/* A kernel thread has no user registers. */
	if (header->type != PERF_RECORD_SAMPLE ||
	    header->size != SAMPLE_RAW + ptk_le(raw - 4, 4) + REGISTER_BYTES)
		return;
	/* The data starts with the tracepoint's number. */
	while (w->channels[n.source].attr.config != ptk_le(raw, 2))
		if (++n.source == PTK_COUNT(tracepoints))
			return;
	for (size_t i = 0; i < MOST_FIELDS; i++)
		n.fields[i] = ptk_le(raw + w->offsets[n.source][i],
				     tracepoints[n.source].fields[i].size);
	regs = at + header->size - REGISTER_BYTES;
	n.is_64_bit = ptk_le(regs, 8) == PERF_SAMPLE_REGS_ABI_64;
	n.cx = ptk_le(regs + 8, 8);
	n.bp = ptk_le(regs + 16, 8);
	n.sp = ptk_le(regs + 24, 8);
	n.ip = ptk_le(regs + 32, 8);
	n.pid = (int32_t)ptk_le(at + SAMPLE_PID, 4);
	n.tid = (int32_t)ptk_le(at + SAMPLE_TID, 4);
	n.time = ptk_le(at + SAMPLE_TIME, 8);
	n.cpu = (int32_t)ptk_le(at + SAMPLE_CPU, 4);
	/* Those of other pid namespaces are all 0. */
	if (n.tid > 0)
		*PTK_PUSH(w->notices) = n;
}

void ptk_watch_take_task(struct ptk_watch *w, const struct ptk_record *rec)
{
	if (!w ||
	    (rec->type != PERF_RECORD_FORK && rec->type != PERF_RECORD_EXIT))
		return;
	/* An ending goes just before its EXIT record. */
	*PTK_PUSH(w->notices) = (struct notice){
		.source = rec->type == PERF_RECORD_FORK ? FORK : EXIT,
		.pid = rec->task.pid,
		.tid = rec->task.tid,
		.cpu = rec->cpu,
		.time = rec->time - 1,
	};
}

void ptk_watch_lost(struct ptk_watch *w, uint64_t time)
{
	w->whole_from = time;
}

static struct thread *thread_of(struct ptk_watch *w, int32_t tid)
{
	struct thread *t = ptk_map_get(&w->threads, (uint32_t)tid);

	if (!t) {
		t = PTK_NEW(struct thread);
		ptk_map_put(&w->threads, (uint32_t)tid, t);
	}
	return t;
}

static void add_event(struct ptk_watch *w, const struct notice *n,
		      const struct ptk_thread_event_body *body)
{
	struct event event = { { n->time, n->cpu, n->pid, n->tid }, *body };

	if (!w->snapshots || body->kind == PTK_THREAD_ENDING ||
	    body->flags & PTK_THREAD_FATAL) {
		*PTK_PUSH(w->due) = event;
		return;
	}
	if (w->held.count == MOST_HELD) {
		w->held.count /= 2;
		memcpy(w->held.at, w->held.at + w->held.count,
		       w->held.count * sizeof(event));
		w->held_from = w->held.at[0].stamp.time;
	}
	*PTK_PUSH(w->held) = event;
}

/* Returns false if the process is ending already. */
static bool end_process(struct ptk_watch *w, int32_t pid, uint32_t flags,
			int32_t number)
{
	struct ptk_thread_event_body *ending;

	if (ptk_map_get(&w->endings, (uint32_t)pid))
		return false;
	ending = PTK_NEW(struct ptk_thread_event_body);
	*ending = (struct ptk_thread_event_body){ .kind = PTK_THREAD_ENDING,
						  .flags = flags,
						  .number = number };
	ptk_map_put(&w->endings, (uint32_t)pid, ending);
	return true;
}

bool ptk_watch_has_ending(const struct ptk_watch *w, pid_t pid)
{
	return w && ptk_map_get(&w->endings, (uint32_t)pid);
}

static bool kills_by_default(int32_t number)
{
	return number != SIGCHLD && number != SIGCONT && number != SIGURG &&
	       number != SIGWINCH && number != SIGSTOP && number != SIGTSTP &&
	       number != SIGTTIN && number != SIGTTOU;
}

/* The tracepoint lacks si_addr. Returns false if nothing else tells it. */
static bool find_address(struct ptk_watch *w, const struct notice *n,
			 struct ptk_thread_event_body *signal)
{
	const struct thread *t = thread_of(w, n->tid);
	int32_t number = signal->number, code = signal->code;
	bool paging = (number == SIGSEGV &&
		       (code == SEGV_MAPERR || code == SEGV_ACCERR ||
			code == SEGV_PKUERR)) ||
		      (number == SIGBUS && code == BUS_ADRERR);

	if (paging && t->fault_ip == n->ip && t->fault_time > w->whole_from)
		signal->value = t->fault_address;
	else if ((number == SIGILL || number == SIGFPE) && code > 0 &&
		 code < SI_KERNEL)
		signal->value = n->ip;
	else
		return false;
	return true;
}

static void take_signal(struct ptk_watch *w, const struct notice *n)
{
	struct ptk_thread_event_body body = { .kind = PTK_THREAD_SIGNAL,
					      .number = (int32_t)n->fields[0],
					      .code = (int32_t)n->fields[1],
					      .ip = n->ip };
	uint64_t handler = n->fields[2];

	/* The kernel says SIGKILL for every thread that it ends: at another's
	 * exit or exec, and for any fatal signal that dumps no core. */
	if (body.number == SIGKILL || handler == HANDLER_IGNORE)
		return;
	if (handler == HANDLER_DEFAULT) {
		if (!kills_by_default(body.number) ||
		    !end_process(w, n->pid, PTK_THREAD_FATAL, body.number))
			return;
		body.flags = PTK_THREAD_FATAL;
	}
	/* A reader lists a fault's instruction as 64-bit code. */
	if (n->is_64_bit && find_address(w, n, &body))
		body.flags |= PTK_THREAD_FAULT;
	add_event(w, n, &body);
}

static void take_syscall(struct ptk_watch *w, const struct notice *n)
{
	struct ptk_thread_event_body body = { .kind = PTK_THREAD_ENTERED,
					      .number = (int32_t)n->fields[0],
					      .ip = n->ip,
					      .value = w->whole_from };
	int32_t status = (int32_t)(n->fields[1] & 0xff);
	struct thread *t;

	/* SYSCALL leaves its return address in CX. The other ways in have the
	 * numbers of i386. */
	if (!n->is_64_bit || n->cx != n->ip)
		return;
	add_event(w, n, &body);
	t = thread_of(w, n->tid);
	t->call_time = n->time;
	t->call_ip = n->ip;
	t->call_sp = n->sp;
	t->call_bp = n->bp;
	if (body.number == X86_64_EXIT_GROUP)
		end_process(w, n->pid, 0, status);
	else if (body.number == X86_64_EXIT)
		t->ending = (struct ptk_thread_event_body){
			.kind = PTK_THREAD_ENDING,
			.flags = PTK_THREAD_ALONE,
			.number = status
		};
}

bool ptk_watch_frame_pointer(const struct ptk_watch *w, pid_t tid, uint64_t ip,
			     uint64_t sp, uint64_t *bp)
{
	const struct thread *t =
		w ? ptk_map_get(&w->threads, (uint32_t)tid) : NULL;

	if (!t || t->call_time <= w->whole_from || t->call_ip != ip ||
	    t->call_sp != sp)
		return false;
	*bp = t->call_bp;
	return true;
}

static void take_exit(struct ptk_watch *w, const struct notice *n)
{
	struct thread *t = ptk_map_remove(&w->threads, (uint32_t)n->tid);
	const struct ptk_thread_event_body *ending =
		t && t->ending.kind ?
			&t->ending :
			ptk_map_get(&w->endings, (uint32_t)n->pid);

	if (ending)
		add_event(w, n, ending);
	free(t);
}

static void take_notice(struct ptk_watch *w, const struct notice *n)
{
	struct thread *t;

	switch (n->source) {
	case SIGNAL:
		take_signal(w, n);
		break;
	case FAULT:
		t = thread_of(w, n->tid);
		t->fault_time = n->time;
		t->fault_ip = n->ip;
		t->fault_address = n->fields[0];
		break;
	case SYSCALL:
		take_syscall(w, n);
		break;
	case FORK: /* A pid can be used again. */
		free(ptk_map_remove(&w->endings, (uint32_t)n->tid));
		break;
	case EXIT:
		take_exit(w, n);
		break;
	}
}

static int by_time(const void *left, const void *right)
{
	const struct notice *a = left, *b = right;

	return PTK_ORDER(a->time, b->time);
}

static void take_notices(struct ptk_watch *w, uint64_t before)
{
	size_t kept = 0;

	PTK_SORT(w->notices, by_time);
	for (size_t i = 0; i < w->notices.count; i++)
		if (w->notices.at[i].time < before)
			take_notice(w, &w->notices.at[i]);
		else
			w->notices.at[kept++] = w->notices.at[i];
	w->notices.count = kept;
}

static void release_held(struct ptk_watch *w)
{
	for (size_t i = 0; i < w->held.count; i++) {
		struct event *e = &w->held.at[i];

		if (e->body.kind == PTK_THREAD_ENTERED)
			e->body.value = PTK_MAX(e->body.value, w->held_from);
		*PTK_PUSH(w->due) = *e;
	}
	w->held.count = 0;
}

ssize_t ptk_watch_write(struct ptk_watch *w, uint64_t before, bool snapshot,
			struct ptk_writer *writer, struct ptk_error *err)
{
	size_t written;
	int rc = 0;

	if (!w)
		return 0;
	take_notices(w, before);
	if (snapshot)
		release_held(w);
	for (size_t i = 0; i < w->due.count && !rc; i++)
		rc = ptk_system_write_event(writer, &w->due.at[i].stamp,
					    &w->due.at[i].body,
					    sizeof(w->due.at[i].body), err);
	written = w->due.count * sizeof(struct event);
	w->due.count = 0;
	return rc ? -1 : (ssize_t)written;
}
