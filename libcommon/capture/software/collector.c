/* collector.c - follow the traced processes, and answer their requests. */
#include "capture/software/collector.h"

#include "capture/launch.h"
#include "capture/software/examine.h"
#include "capture/software/messages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define DEFAULT_RING_SIZE ((uint64_t)4 << 20)
/* pt, tsc and branch, as the intel_pt event spells them. */
#define PT_CONFIG 0x2401
#define PT_CONFIG_CYC 0x2
/* Nanoseconds: several times what it takes to read the clock and to stamp. */
#define STAMP_LAG 250
#define SLOW_CLOCK_STAMP_LAG 2000

static struct ptk_traced_process *add_process(struct ptk_collector *c,
					      int socket)
{
	struct ptk_traced_process *p = PTK_NEW(struct ptk_traced_process);
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = p };

	ptk_channel_open(&p->channel, socket);
	p->image = c->images++;
	*PTK_PUSH(c->processes) = p;
	if (epoll_ctl(c->epoll, EPOLL_CTL_ADD, socket, &event) < 0)
		c->failed = ptk_error_sys(&c->error,
					  "cannot watch a traced process");
	return p;
}

static void remove_process(struct ptk_collector *c,
			   struct ptk_traced_process *p)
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
	ptk_info_put(&info, "tsc-reference", "%" PRIu64, ptk_collector_now(c));
	ptk_info_put(&info, "pt-config", "%#x",
		     PT_CONFIG | (c->config.stamp_lag ? PT_CONFIG_CYC : 0));
	if (c->ring)
		ptk_info_put(&info, "pt-snapshot", "1");
	if (c->config.stamp_lag) {
		ptk_info_put(&info, "pt-nominal-ratio", "%d",
			     PTK_TRACER_BUS_RATIO);
		ptk_info_put(&info, "pt-stamp-lag", "%" PRIu32,
			     c->config.stamp_lag);
	}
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

const struct ptk_tracer_clock *ptk_collector_clock(
	const struct ptk_collector *c)
{
	return &c->config.clock;
}

bool ptk_collector_started(const struct ptk_collector *c)
{
	return c->started;
}

static void embed_jit_names(struct ptk_collector *c)
{
	if (!c->failed)
		c->failed = ptk_jit_maps_embed(&c->jit_maps, c->cap->embedder,
					       &c->error);
	if (!c->failed)
		c->failed = ptk_jit_dumps_embed(
			&c->jit_dumps, c->cap,
			ptk_jit_dumps_ahead(ptk_collector_now(c)), &c->error);
}

void ptk_collector_flush(struct ptk_collector *c)
{
	uint64_t until = ptk_messages_drain_all(c);

	embed_jit_names(c);
	if (!c->ring)
		ptk_output_flush(c->out, until);
}

void ptk_collector_mark(struct ptk_collector *c, const char *text)
{
	ptk_output_mark(c->out, ptk_collector_now(c), false, text);
}

void ptk_collector_warning(struct ptk_collector *c, const char *text)
{
	ptk_output_warning(c->out, text);
}

void ptk_collector_snapshot(struct ptk_collector *c, const char *text)
{
	uint64_t until, time;

	ptk_messages_resync(c);
	/* The mark is to follow the trace, and the watermark the mark. */
	ptk_messages_drain_all(c);
	time = ptk_collector_now(c);
	until = ptk_messages_drain_all(c);
	embed_jit_names(c);
	ptk_snapshot_ring_save(c->ring, c->out);
	ptk_output_mark(c->out, time, true, text);
	ptk_output_flush(c->out, until);
	c->cap->snapshots++;
}

static void end_process(struct ptk_collector *c, struct ptk_traced_process *p)
{
	char text[64];
	bool crashed;

	ptk_messages_end_image(c, p, 0);
	crashed = p->crashed;
	snprintf(text, sizeof(text), "fatal signal in process %d", p->pid);
	remove_process(c, p);
	if (crashed && c->ring)
		ptk_collector_snapshot(c, text);
}

static void start_image(struct ptk_collector *c, struct ptk_traced_process *p)
{
	const struct ptk_request *r = &c->request;
	struct ptk_tracer_config config = c->config;

	if (p->pid) {
		ptk_messages_end_image(c, p, p->pid);
		p->image = c->images++;
	}
	if (!c->started)
		p->parent_pid = getpid();
	c->started = true;
	p->pid = p->channel.sender;
	ptk_thread_ids_clear(&p->ids);
	p->ids = (struct ptk_thread_ids){ .pid = p->pid, .inner_pid = r->pid };
	config.nested = p->pid != r->pid;
	ptk_messages_thread(p, p->pid);
	if (r->type == PTK_REQUEST_EXEC)
		ptk_messages_name(c, p, p->pid, r->text, true,
				  ptk_collector_now(c));
	else
		ptk_messages_task(c, p, PERF_RECORD_FORK, p->pid, p->parent_tid,
				  p->fork_time);
	if (ptk_channel_give_ring(&p->channel, &config, &c->error) < 0)
		c->failed = -1;
}

/* The child is dated now, while the parent waits and cannot change the
 * mappings that the child is to inherit. */
static void expect_child(struct ptk_collector *c, struct ptk_traced_process *p,
			 int socket)
{
	struct ptk_traced_process *child = add_process(c, socket);

	child->parent_pid = p->pid;
	child->parent_tid = ptk_thread_ids_outer(&p->ids, c->request.tid);
	child->fork_time = ptk_collector_now(c);
	if (c->ring)
		ptk_snapshot_ring_fork(c->ring, p->image, child->image,
				       child->fork_time);
}

static void map_file(struct ptk_collector *c, struct ptk_traced_process *p,
		     int fd)
{
	const struct ptk_request *r = &c->request;
	struct ptk_mmap map = { .tid = ptk_thread_ids_outer(&p->ids, r->tid),
				.start = r->start,
				.size = r->size,
				.offset = r->offset };

	if (ptk_files_map(c->files, r, fd, &c->reply, &map, &c->error) < 0)
		c->failed = -1;
	else if (c->reply.is_module)
		ptk_messages_mapping(c, p, &map, NULL, ptk_collector_now(c));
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

static void take_end(struct ptk_collector *c, struct ptk_traced_process *p)
{
	p->exiting = true;
	embed_jit_names(c); /* while its own /tmp can be reached */
}

/* The first program's failure to start is told by its exit status. */
static void take_failure(struct ptk_collector *c, struct ptk_traced_process *p)
{
	if (!c->started)
		return;
	ptk_output_loss(c->out, ptk_collector_now(c), p->channel.sender,
			p->channel.sender,
			"the software tracer failed, and ended this process");
	for (size_t i = 0; i < p->threads.room; i++)
		if (p->threads.slots[i].value)
			((struct ptk_traced_thread *)p->threads.slots[i].value)
				->on = false;
	if (!c->given_up)
		c->given_up = p->channel.sender;
}

/* Takes over fd. */
static void answer(struct ptk_collector *c, struct ptk_traced_process *p,
		   int fd)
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
	else if (type == PTK_REQUEST_FUNCTION)
		ptk_files_function(c->files, &c->request, &c->reply);
	else if (type == PTK_REQUEST_EXAMINE)
		examine_file(c, fd);
	else if (type == PTK_REQUEST_END)
		take_end(c, p);
	else if (type == PTK_REQUEST_FAILED)
		take_failure(c, p);
	else if (type == PTK_REQUEST_TRIGGER && c->ring)
		take_trigger(c);
	if (type != PTK_REQUEST_WAKE && type != PTK_REQUEST_EXEC &&
	    type != PTK_REQUEST_CHILD)
		ptk_channel_reply(&p->channel, &c->reply);
}

static void serve_process(struct ptk_collector *c, struct ptk_traced_process *p)
{
	int fd, rc = ptk_channel_request(&p->channel, &c->request, &fd);

	ptk_messages_drain(c, p);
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

/* Ends the processes that are gone, and counts the others. A child that has not
 * run yet still holds its parent's socket open. */
static size_t count_survivors(struct ptk_collector *c)
{
	for (size_t i = c->processes.count; i-- > 0;) {
		struct ptk_traced_process *p = c->processes.at[i];

		if (!p->exiting && !ptk_channel_has_closed(&p->channel))
			continue;
		ptk_messages_drain(c, p);
		end_process(c, p);
	}
	return c->processes.count;
}

void ptk_collector_finish(struct ptk_collector *c)
{
	size_t left = count_survivors(c);

	ptk_messages_drain_all(c);
	if (c->ring &&
	    (!c->cap->snapshots || ptk_snapshot_ring_has_trace(c->ring)))
		ptk_collector_snapshot(c, "exit");
	embed_jit_names(c);
	ptk_output_end_all(c->out);
	if (left && !ptk_launch_is_overdue(c->cap->launch))
		c->cap->warn("the trace ends with the command, which has left "
			     "%zu process%s running",
			     left, left == 1 ? "" : "es");
	if (c->started)
		ptk_files_report(c->files, c->any_trace, c->triggered);
	if (!c->given_up)
		return;
	/* The file gets no end, so that no reader takes it for whole. */
	ptk_output_flush(c->out, ptk_collector_now(c));
	c->failed = ptk_error_set(&c->error,
				  "the software tracer failed, and ended "
				  "process %d; what was recorded can be read",
				  c->given_up);
}
