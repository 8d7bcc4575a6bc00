/* messages.c - turn the tracers' messages into trace and sideband. */
#include "capture/software/messages.h"

#include <stdlib.h>

static struct ptk_sideband sideband_of(const struct ptk_traced_process *p,
				       uint32_t type, int32_t tid,
				       uint64_t time)
{
	return (struct ptk_sideband){ .image = p->image,
				      .record = { .type = type,
						  .time = time,
						  .cpu = -1,
						  .pid = p->pid,
						  .tid = tid } };
}

static void put_sideband(struct ptk_collector *c, const struct ptk_sideband *s)
{
	if (c->ring)
		ptk_snapshot_ring_sideband(c->ring, s);
	else
		ptk_output_sideband(c->out, s);
}

void ptk_messages_task(struct ptk_collector *c,
		       const struct ptk_traced_process *p, uint32_t type,
		       int32_t tid, int32_t parent_tid, uint64_t time)
{
	struct ptk_sideband s = sideband_of(p, type, tid, time);
	bool new_thread = type == PERF_RECORD_FORK && tid != p->pid;

	s.record.task.pid = p->pid;
	s.record.task.tid = tid;
	s.record.task.parent_pid = new_thread ? p->pid : p->parent_pid;
	s.record.task.parent_tid = parent_tid;
	put_sideband(c, &s);
}

void ptk_messages_name(struct ptk_collector *c,
		       const struct ptk_traced_process *p, int32_t tid,
		       const char *name, bool exec, uint64_t time)
{
	struct ptk_sideband s = sideband_of(p, PERF_RECORD_COMM, tid, time);

	s.record.comm.pid = p->pid;
	s.record.comm.tid = tid;
	s.record.comm.exec = exec;
	memcpy(s.name, name, strnlen(name, sizeof(s.name) - 1));
	put_sideband(c, &s);
}

void ptk_messages_mapping(struct ptk_collector *c,
			  const struct ptk_traced_process *p,
			  const struct ptk_mmap *map, const uint8_t *code,
			  uint64_t time)
{
	struct ptk_sideband s =
		sideband_of(p, PERF_RECORD_MMAP2, map->tid, time);

	s.record.mmap = *map;
	s.record.mmap.pid = p->pid;
	s.record.mmap.executable = true;
	s.code = code;
	put_sideband(c, &s);
}

static void put_event(struct ptk_collector *c,
		      const struct ptk_traced_process *p,
		      const struct ptk_message *m)
{
	struct ptk_sideband s =
		sideband_of(p, PTK_RECORD_THREAD_EVENT, m->tid, m->time);

	s.event = (struct ptk_str){ (const char *)c->payload, m->size / 8 * 8 };
	if (s.event.len >= sizeof(struct ptk_thread_event_body))
		put_sideband(c, &s);
}

struct ptk_traced_thread *ptk_messages_thread(struct ptk_traced_process *p,
					      int32_t tid)
{
	struct ptk_traced_thread *t = ptk_map_get(&p->threads, (uint32_t)tid);

	if (!t) {
		t = PTK_NEW(struct ptk_traced_thread);
		t->tid = tid;
		ptk_map_put(&p->threads, (uint32_t)tid, t);
	}
	return t;
}

void ptk_messages_resync(struct ptk_collector *c)
{
	for (size_t i = 0; i < c->processes.count; i++)
		ptk_channel_resync(&c->processes.at[i]->channel);
}

static void take_piece(struct ptk_collector *c, struct ptk_traced_process *p,
		       const struct ptk_message *m)
{
	struct ptk_pt_piece piece = { p->image, p->pid, *m, c->payload };

	ptk_messages_thread(p, m->tid)->on = m->flags & PTK_MESSAGE_ON;
	c->any_trace = true;
	if (!c->ring) {
		ptk_output_piece(c->out, &piece);
		return;
	}
	ptk_snapshot_ring_piece(c->ring, &piece);
	if (ptk_snapshot_ring_wants_psbs(c->ring))
		ptk_messages_resync(c);
}

static void end_thread(struct ptk_collector *c, struct ptk_traced_process *p,
		       int32_t tid, uint64_t time)
{
	ptk_output_end(c->out, p->image, tid);
	ptk_messages_task(c, p, PERF_RECORD_EXIT, tid, p->parent_pid, time);
}

static void report_untraced(struct ptk_collector *c,
			    const struct ptk_traced_process *p,
			    const struct ptk_message *m, const char *text)
{
	bool added;

	ptk_table_put(&c->untraced, text, strlen(text), 1, &added);
	if (added)
		c->cap->warn("%s", text);
	ptk_output_loss(c->out, m->time, p->pid, m->tid, text);
}

static void take_message(struct ptk_collector *c, struct ptk_traced_process *p,
			 struct ptk_message *m)
{
	const char *text = (const char *)c->payload;
	int32_t inner_tid = m->tid;

	m->tid = ptk_thread_ids_outer(&p->ids, inner_tid);
	switch (m->type) {
	case PTK_MESSAGE_PT:
		take_piece(c, p, m);
		break;
	case PTK_MESSAGE_CODE:
		ptk_jit_maps_watch(&c->jit_maps, p->pid);
		ptk_messages_mapping(c, p,
				     &(struct ptk_mmap){ .tid = m->tid,
							 .start = m->value,
							 .size = m->size,
							 .path = "[jit]" },
				     c->payload, m->time);
		break;
	case PTK_MESSAGE_THREAD:
		ptk_messages_thread(p, m->tid);
		ptk_messages_task(
			c, p, PERF_RECORD_FORK, m->tid,
			ptk_thread_ids_outer(&p->ids, (int32_t)m->value),
			m->time);
		break;
	case PTK_MESSAGE_NAME:
		ptk_messages_name(c, p, m->tid, text, false, m->time);
		break;
	case PTK_MESSAGE_EXIT:
		end_thread(c, p, m->tid, m->time);
		free(ptk_map_remove(&p->threads, (uint32_t)m->tid));
		ptk_thread_ids_forget(&p->ids, inner_tid);
		break;
	case PTK_MESSAGE_EVENT:
		put_event(c, p, m);
		break;
	case PTK_MESSAGE_CRASH:
		p->crashed = true;
		break;
	case PTK_MESSAGE_UNTRACED:
		report_untraced(c, p, m, text);
		break;
	case PTK_MESSAGE_WARNING:
		ptk_output_warning(c->out, text);
		break;
	}
}

void ptk_messages_drain(struct ptk_collector *c, struct ptk_traced_process *p)
{
	uint64_t head = ptk_channel_head(&p->channel);
	struct ptk_message m;
	int rc;

	while ((rc = ptk_channel_message(&p->channel, head, &m, c->payload)) >
	       0)
		take_message(c, p, &m);
	if (rc < 0)
		c->failed = ptk_error_set(&c->error,
					  "process %d has overwritten the "
					  "tracer's memory",
					  p->pid);
}

uint64_t ptk_messages_drain_all(struct ptk_collector *c)
{
	uint64_t until = ptk_collector_now(c);

	for (size_t i = 0; i < c->processes.count; i++) {
		struct ptk_traced_process *p = c->processes.at[i];
		uint64_t hold =
			p->pid ? ptk_channel_hold(&p->channel) : p->fork_time;

		if (hold)
			until = PTK_MIN(until, hold);
		ptk_messages_drain(c, p);
	}
	return until;
}

void ptk_messages_end_image(struct ptk_collector *c,
			    struct ptk_traced_process *p, int32_t survivor)
{
	for (size_t i = 0; i < p->threads.room; i++) {
		const struct ptk_traced_thread *t = p->threads.slots[i].value;

		if (!t)
			continue;
		if (t->on) {
			ptk_output_loss(c->out, ptk_collector_now(c), p->pid,
					t->tid,
					"killed while running; its last "
					"branches are missing");
			p->crashed = true;
		}
		if (t->tid == survivor)
			ptk_output_end(c->out, p->image, t->tid);
		else
			end_thread(c, p, t->tid, ptk_collector_now(c));
	}
	ptk_map_clear(&p->threads, free);
	if (c->ring)
		ptk_snapshot_ring_end_image(c->ring, p->image);
}
