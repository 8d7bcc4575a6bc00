/* collector.c - gathers what the tracers report, and dates and stores it. */
#include "capture/software/collector.h"

#include "base/table.h"
#include "capture/hardware/jit-maps.h"
#include "capture/jit-dumps.h"
#include "capture/software/channel.h"
#include "capture/software/examine.h"
#include "capture/software/files.h"
#include "capture/software/thread-ids.h"
#include "capture/software/snapshot-ring.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define DEFAULT_RING_SIZE ((uint64_t)4 << 20)
/* pt, tsc and branch, as the intel_pt event spells them. */
#define PT_CONFIG 0x2401
/* Nanoseconds: several times what it takes to read the clock and to stamp. */
#define STAMP_LAG 250
#define SLOW_CLOCK_STAMP_LAG 2000

struct thread {
	int32_t tid;
	bool on; /* tracing was, at the end of its last piece */
};

struct process {
	struct ptk_tracer_channel channel;
	uint32_t image;
	int32_t pid; /* 0 until it has reported */
	struct ptk_thread_ids ids;
	struct ptk_map threads; /* by tid */
	bool crashed;
	int32_t parent_pid, parent_tid;
	uint64_t fork_time; /* until the child has reported */
};

struct ptk_collector {
	struct ptk_capture *cap;
	struct ptk_tracer_config config;
	struct ptk_output *out;
	struct ptk_snapshot_ring *ring; /* NULL without --snapshot */
	struct ptk_files *files;
	struct ptk_jit_maps jit_maps;
	struct ptk_jit_dumps jit_dumps;

	int epoll;
	PTK_VEC(struct process *) processes;
	uint32_t images;
	struct ptk_table untraced; /* the warnings of that kind so far */
	int32_t given_up; /* the first process whose tracer has, or 0 */
	bool started, any_trace, triggered;
	int failed;
	struct ptk_error error;

	struct ptk_request request;
	struct ptk_reply reply;
	uint8_t payload[PTK_MESSAGE_MAX + 1];
};

static uint64_t now(const struct ptk_collector *c)
{
	return ptk_tracer_clock_read(&c->config.clock);
}

static struct process *add_process(struct ptk_collector *c, int socket)
{
	struct process *p = PTK_NEW(struct process);
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = p };

	ptk_channel_open(&p->channel, socket);
	p->image = c->images++;
	*PTK_PUSH(c->processes) = p;
	if (epoll_ctl(c->epoll, EPOLL_CTL_ADD, socket, &event) < 0)
		c->failed = ptk_error_sys(&c->error,
					  "cannot watch a traced process");
	return p;
}

static void remove_process(struct ptk_collector *c, struct process *p)
{
	size_t i = c->processes.count - 1;

	while (c->processes.at[i] != p)
		i--;
	c->processes.at[i] = c->processes.at[--c->processes.count];
	epoll_ctl(c->epoll, EPOLL_CTL_DEL, p->channel.socket, NULL);
	ptk_channel_close(&p->channel);
	ptk_thread_ids_clear(&p->ids);
	ptk_map_clear(&p->threads, free);
	free(p);
}

/* Tells readers how to understand the packets and the records. */
static int describe_trace(struct ptk_collector *c, struct ptk_error *err)
{
	struct ptk_buf info = { 0 }, event = { 0 };
	struct ptk_chunk chunk;
	int rc;

	ptk_info_put(&info, "tsc-shift", "0");
	ptk_info_put(&info, "tsc-mult", "1");
	ptk_info_put(&info, "tsc-zero", "0");
	ptk_info_put(&info, "tsc-reference", "%" PRIu64, now(c));
	ptk_info_put(&info, "pt-config", "%#x", PT_CONFIG);
	if (c->ring)
		ptk_info_put(&info, "pt-snapshot", "1");
	if (c->config.stamp_lag)
		ptk_info_put(&info, "pt-stamp-lag", "%" PRIu32,
			     c->config.stamp_lag);
	ptk_info_put(&info, "note",
		     "traced in software: user mode only, one thread at a "
		     "time, and times are those of the slowed run");
	chunk = ptk_chunk_of(PTK_CHUNK_INFO, info.data, info.len);
	rc = ptk_writer_put(c->cap->writer, &chunk, err);
	ptk_event_put(&event, ptk_event_synthetic());
	chunk = ptk_chunk_of(PTK_CHUNK_EVENT, event.data, event.len);
	if (rc == 0)
		rc = ptk_writer_put(c->cap->writer, &chunk, err);
	ptk_buf_free(&info);
	ptk_buf_free(&event);
	return rc;
}

struct ptk_collector *ptk_collector_new(struct ptk_capture *cap, int socket,
					struct ptk_error *err)
{
	struct ptk_collector *c = PTK_NEW(struct ptk_collector);
	const struct ptk_capture_options *opt = cap->opt;

	c->cap = cap;
	c->config.clock = ptk_tracer_clock_start();
	if (opt->timing == PTK_TIMING_FINE)
		c->config.stamp_lag =
			c->config.clock.mult ? STAMP_LAG : SLOW_CLOCK_STAMP_LAG;
	c->config.filtered = opt->only.count > 0;
	c->config.keeps_stacks = opt->snapshot && !c->config.filtered;
	c->out = ptk_output_new(cap);
	c->files = ptk_files_new(cap);
	if (opt->snapshot)
		c->ring = ptk_snapshot_ring_new(opt->buffer_size ?
							opt->buffer_size :
							DEFAULT_RING_SIZE);
	c->epoll = epoll_create1(EPOLL_CLOEXEC);
	add_process(c, socket);
	if (ptk_collector_check(c, err) == 0 && describe_trace(c, err) == 0)
		return c;
	ptk_collector_free(c);
	return NULL;
}

void ptk_collector_free(struct ptk_collector *c)
{
	if (!c)
		return;
	while (c->processes.count)
		remove_process(c, c->processes.at[c->processes.count - 1]);
	free(c->processes.at);
	if (c->epoll >= 0)
		close(c->epoll);
	ptk_table_clear(&c->untraced);
	ptk_snapshot_ring_free(c->ring);
	ptk_files_free(c->files);
	ptk_jit_maps_clear(&c->jit_maps);
	ptk_jit_dumps_clear(&c->jit_dumps);
	ptk_output_free(c->out);
	free(c);
}

int ptk_collector_check(const struct ptk_collector *c, struct ptk_error *err)
{
	if (!c->failed)
		return ptk_output_check(c->out, err);
	*err = c->error;
	return -1;
}

int ptk_collector_fd(const struct ptk_collector *c)
{
	return c->epoll;
}

bool ptk_collector_started(const struct ptk_collector *c)
{
	return c->started;
}

static struct ptk_sideband sideband_of(const struct process *p, uint32_t type,
				       int32_t tid, uint64_t time)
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

static void put_task(struct ptk_collector *c, const struct process *p,
		     uint32_t type, int32_t tid, int32_t parent_tid,
		     uint64_t time)
{
	struct ptk_sideband s = sideband_of(p, type, tid, time);
	bool new_thread = type == PERF_RECORD_FORK && tid != p->pid;

	s.record.task.pid = p->pid;
	s.record.task.tid = tid;
	s.record.task.parent_pid = new_thread ? p->pid : p->parent_pid;
	s.record.task.parent_tid = parent_tid;
	put_sideband(c, &s);
}

static void put_name(struct ptk_collector *c, const struct process *p,
		     int32_t tid, const char *name, bool exec, uint64_t time)
{
	struct ptk_sideband s = sideband_of(p, PERF_RECORD_COMM, tid, time);

	s.record.comm.pid = p->pid;
	s.record.comm.tid = tid;
	s.record.comm.exec = exec;
	memcpy(s.name, name, strnlen(name, sizeof(s.name) - 1));
	put_sideband(c, &s);
}

/* map has all but the process. code is NULL for a file. */
static void put_mapping(struct ptk_collector *c, const struct process *p,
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

static void put_event(struct ptk_collector *c, const struct process *p,
		      const struct ptk_message *m)
{
	struct ptk_sideband s =
		sideband_of(p, PTK_RECORD_THREAD_EVENT, m->tid, m->time);

	s.event = (struct ptk_str){ (const char *)c->payload, m->size / 8 * 8 };
	if (s.event.len >= sizeof(struct ptk_thread_event_body))
		put_sideband(c, &s);
}

static struct thread *thread_of(struct process *p, int32_t tid)
{
	struct thread *t = ptk_map_get(&p->threads, (uint32_t)tid);

	if (!t) {
		t = PTK_NEW(struct thread);
		t->tid = tid;
		ptk_map_put(&p->threads, (uint32_t)tid, t);
	}
	return t;
}

static void resync_all(struct ptk_collector *c)
{
	for (size_t i = 0; i < c->processes.count; i++)
		ptk_channel_resync(&c->processes.at[i]->channel);
}

static void take_piece(struct ptk_collector *c, struct process *p,
		       const struct ptk_message *m)
{
	struct ptk_pt_piece piece = { p->image, p->pid, *m, c->payload };

	thread_of(p, m->tid)->on = m->flags & PTK_MESSAGE_ON;
	c->any_trace = true;
	if (!c->ring) {
		ptk_output_piece(c->out, &piece);
		return;
	}
	ptk_snapshot_ring_piece(c->ring, &piece);
	if (ptk_snapshot_ring_wants_psbs(c->ring))
		resync_all(c);
}

static void end_thread(struct ptk_collector *c, struct process *p, int32_t tid,
		       uint64_t time)
{
	ptk_output_end(c->out, p->image, tid);
	put_task(c, p, PERF_RECORD_EXIT, tid, p->parent_pid, time);
}

static void report_untraced(struct ptk_collector *c, const struct process *p,
			    const struct ptk_message *m, const char *text)
{
	bool added;

	ptk_table_put(&c->untraced, text, strlen(text), 1, &added);
	if (added)
		c->cap->warn("%s", text);
	ptk_output_loss(c->out, m->time, p->pid, m->tid, text);
}

static void take_message(struct ptk_collector *c, struct process *p,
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
		put_mapping(c, p,
			    &(struct ptk_mmap){ .tid = m->tid,
						.start = m->value,
						.size = m->size,
						.path = "[jit]" },
			    c->payload, m->time);
		break;
	case PTK_MESSAGE_THREAD:
		thread_of(p, m->tid);
		put_task(c, p, PERF_RECORD_FORK, m->tid,
			 ptk_thread_ids_outer(&p->ids, (int32_t)m->value),
			 m->time);
		break;
	case PTK_MESSAGE_NAME:
		put_name(c, p, m->tid, text, false, m->time);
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

static void drain(struct ptk_collector *c, struct process *p)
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

/* Returns a time before which nothing more will come. */
static uint64_t drain_all(struct ptk_collector *c)
{
	uint64_t until = now(c);

	for (size_t i = 0; i < c->processes.count; i++) {
		struct process *p = c->processes.at[i];
		uint64_t hold =
			p->pid ? ptk_channel_hold(&p->channel) : p->fork_time;

		if (hold)
			until = PTK_MIN(until, hold);
		drain(c, p);
	}
	return until;
}

static void embed_jit_names(struct ptk_collector *c)
{
	if (!c->failed)
		c->failed = ptk_jit_maps_embed(&c->jit_maps, c->cap->embedder,
					       &c->error);
	if (!c->failed)
		c->failed = ptk_jit_dumps_embed(&c->jit_dumps, c->cap,
						ptk_jit_dumps_ahead(now(c)),
						&c->error);
}

void ptk_collector_flush(struct ptk_collector *c)
{
	uint64_t until = drain_all(c);

	embed_jit_names(c);
	if (!c->ring)
		ptk_output_flush(c->out, until);
}

void ptk_collector_mark(struct ptk_collector *c, const char *text)
{
	ptk_output_mark(c->out, now(c), false, text);
}

void ptk_collector_warning(struct ptk_collector *c, const char *text)
{
	ptk_output_warning(c->out, text);
}

void ptk_collector_snapshot(struct ptk_collector *c, const char *text)
{
	uint64_t until, time;

	resync_all(c);
	/* The mark is to follow the trace, and the watermark the mark. */
	drain_all(c);
	time = now(c);
	until = drain_all(c);
	embed_jit_names(c);
	ptk_snapshot_ring_save(c->ring, c->out);
	ptk_output_mark(c->out, time, true, text);
	ptk_output_flush(c->out, until);
	c->cap->snapshots++;
}

/* Ends what the tracer had no chance to. The thread numbered survivor goes on
 * in another program. */
static void end_image(struct ptk_collector *c, struct process *p,
		      int32_t survivor)
{
	for (size_t i = 0; i < p->threads.room; i++) {
		const struct thread *t = p->threads.slots[i].value;

		if (!t)
			continue;
		if (t->on) {
			ptk_output_loss(c->out, now(c), p->pid, t->tid,
					"killed while running; its last "
					"branches are missing");
			p->crashed = true;
		}
		if (t->tid == survivor)
			ptk_output_end(c->out, p->image, t->tid);
		else
			end_thread(c, p, t->tid, now(c));
	}
	ptk_map_clear(&p->threads, free);
	if (c->ring)
		ptk_snapshot_ring_end_image(c->ring, p->image);
}

static void end_process(struct ptk_collector *c, struct process *p)
{
	char text[64];
	bool crashed;

	end_image(c, p, 0);
	crashed = p->crashed;
	snprintf(text, sizeof(text), "fatal signal in process %d", p->pid);
	remove_process(c, p);
	if (crashed && c->ring)
		ptk_collector_snapshot(c, text);
}

static void start_image(struct ptk_collector *c, struct process *p)
{
	const struct ptk_request *r = &c->request;
	struct ptk_tracer_config config = c->config;

	if (p->pid) {
		end_image(c, p, p->pid);
		p->image = c->images++;
	}
	if (!c->started)
		p->parent_pid = getpid();
	c->started = true;
	p->pid = p->channel.sender;
	ptk_thread_ids_clear(&p->ids);
	p->ids = (struct ptk_thread_ids){ .pid = p->pid, .inner_pid = r->pid };
	config.nested = p->pid != r->pid;
	thread_of(p, p->pid);
	if (r->type == PTK_REQUEST_EXEC)
		put_name(c, p, p->pid, r->text, true, now(c));
	else
		put_task(c, p, PERF_RECORD_FORK, p->pid, p->parent_tid,
			 p->fork_time);
	if (ptk_channel_give_ring(&p->channel, &config, &c->error) < 0)
		c->failed = -1;
}

/* The child is dated now, while the parent waits and cannot change the
 * mappings that the child is to inherit. */
static void expect_child(struct ptk_collector *c, struct process *p, int socket)
{
	struct process *child = add_process(c, socket);

	child->parent_pid = p->pid;
	child->parent_tid = ptk_thread_ids_outer(&p->ids, c->request.tid);
	child->fork_time = now(c);
	if (c->ring)
		ptk_snapshot_ring_fork(c->ring, p->image, child->image,
				       child->fork_time);
}

static void map_file(struct ptk_collector *c, struct process *p, int fd)
{
	const struct ptk_request *r = &c->request;
	struct ptk_mmap map = { .tid = ptk_thread_ids_outer(&p->ids, r->tid),
				.start = r->start,
				.size = r->size,
				.offset = r->offset };

	if (ptk_files_map(c->files, r, fd, &c->reply, &map, &c->error) < 0)
		c->failed = -1;
	else if (c->reply.is_module)
		put_mapping(c, p, &map, NULL, now(c));
	else if (ptk_path_is_jitdump(r->text))
		ptk_jit_dumps_add(&c->jit_dumps, fd, r->text, p->pid);
	close(fd);
}

static void take_trigger(struct ptk_collector *c)
{
	char *text = ptk_format("trigger %s", c->cap->opt->trigger);

	c->triggered = true;
	ptk_collector_snapshot(c, text);
	free(text);
}

static void examine_file(struct ptk_collector *c, int fd)
{
	c->reply.obstacle = ptk_examine_program(fd);
	close(fd);
}

/* The first program's failure to start is told by its exit status. */
static void take_failure(struct ptk_collector *c, struct process *p)
{
	if (!c->started)
		return;
	ptk_output_loss(c->out, now(c), p->channel.sender, p->channel.sender,
			"the software tracer failed, and ended this process");
	for (size_t i = 0; i < p->threads.room; i++)
		if (p->threads.slots[i].value)
			((struct thread *)p->threads.slots[i].value)->on =
				false;
	if (!c->given_up)
		c->given_up = p->channel.sender;
}

/* Takes over fd. */
static void answer(struct ptk_collector *c, struct process *p, int fd)
{
	uint32_t type = c->request.type;

	c->reply.obstacle = c->reply.is_module = c->reply.count = 0;
	if (c->request.protocol != PTK_TRACER_PROTOCOL)
		c->failed = ptk_error_set(&c->error,
					  "the software tracer is of another "
					  "version; install ptkit again");
	else if (type == PTK_REQUEST_EXEC || type == PTK_REQUEST_CHILD)
		start_image(c, p);
	else if ((type == PTK_REQUEST_FORK || type == PTK_REQUEST_MAP ||
		  type == PTK_REQUEST_EXAMINE) &&
		 fd < 0)
		c->failed = ptk_error_set(&c->error,
					  "too many processes to trace at "
					  "once; raise ulimit -Hn");
	else if (type == PTK_REQUEST_FORK)
		expect_child(c, p, fd);
	else if (type == PTK_REQUEST_MAP)
		map_file(c, p, fd);
	else if (type == PTK_REQUEST_EXAMINE)
		examine_file(c, fd);
	else if (type == PTK_REQUEST_END)
		embed_jit_names(c); /* while its own /tmp can be reached */
	else if (type == PTK_REQUEST_FAILED)
		take_failure(c, p);
	else if (type == PTK_REQUEST_TRIGGER && c->ring)
		take_trigger(c);
	if (type != PTK_REQUEST_WAKE && type != PTK_REQUEST_EXEC &&
	    type != PTK_REQUEST_CHILD)
		ptk_channel_reply(&p->channel, &c->reply);
}

static void serve_process(struct ptk_collector *c, struct process *p)
{
	int fd, rc = ptk_channel_request(&p->channel, &c->request, &fd);

	drain(c, p);
	if (rc > 0)
		answer(c, p, fd);
	else if (rc < 0)
		end_process(c, p);
}

void ptk_collector_serve(struct ptk_collector *c)
{
	struct epoll_event events[64];
	int count = epoll_wait(c->epoll, events, PTK_COUNT(events), 0);

	for (int i = 0; i < count && !c->failed; i++)
		serve_process(c, events[i].data.ptr);
	if (ptk_output_is_due(c->out))
		ptk_collector_flush(c);
}

/* Ends the processes whose socket has closed, and counts the others. */
static size_t count_survivors(struct ptk_collector *c)
{
	for (size_t i = c->processes.count; i-- > 0;) {
		struct process *p = c->processes.at[i];

		if (!ptk_channel_has_closed(&p->channel))
			continue;
		drain(c, p);
		end_process(c, p);
	}
	return c->processes.count;
}

void ptk_collector_finish(struct ptk_collector *c)
{
	size_t left = count_survivors(c);

	drain_all(c);
	if (c->ring &&
	    (!c->cap->snapshots || ptk_snapshot_ring_has_trace(c->ring)))
		ptk_collector_snapshot(c, "exit");
	embed_jit_names(c);
	ptk_output_end_all(c->out);
	if (left)
		c->cap->warn("the trace ends with the command, which has left "
			     "%zu process%s running",
			     left, left == 1 ? "" : "es");
	if (c->started)
		ptk_files_report(c->files, c->any_trace, c->triggered);
	if (!c->given_up)
		return;
	/* The file gets no end, so that no reader takes it for whole. */
	ptk_output_flush(c->out, now(c));
	c->failed = ptk_error_set(&c->error,
				  "the software tracer failed, and ended "
				  "process %d; what was recorded can be read",
				  c->given_up);
}
