/* walk-thread.c - which thread a walk is in, and which code it has.
 *
 * The trace's clock never runs ahead, but it may lag: PT starts, and stamps the
 * time, before the kernel writes a switch-in or an exec record, and with coarse
 * timing no stamp follows. Where the flow proves that such a record has been
 * passed, the clock moves up to it.
 */
#include "x86/pt/walk.h"

#include <elf.h>

static bool is_kernel(uint64_t ip)
{
	return ip >> 63;
}

/* Nothing in the period is later than this. */
static uint64_t period_end(const struct ptk_walk *w)
{
	uint64_t time = ptk_setup_time(w->setup, w->period->next.tsc);

	if (time != PTK_NO_TIME)
		return time;
	return w->period->known_until ?: PTK_END_OF_TIME;
}

static struct ptk_graph *graph_now(const struct ptk_walk *w, int32_t pid)
{
	return ptk_engine_graph(w->engine, pid, w->stamp.time, period_end(w));
}

static struct ptk_switch next_switch(const struct ptk_walk *w)
{
	return ptk_machine_switch(w->engine->opt.machine, w->stream->cpu,
				  w->stamp.time);
}

/* User code runs only once its thread has arrived. */
static int32_t thread_in_user_mode(struct ptk_walk *w, struct ptk_switch s)
{
	if (s.arrived > period_end(w) || s.to < 0)
		return -1;
	ptk_walk_advance(w, s.arrived);
	return s.to;
}

/* A PSB that comes inside a switch does not show on which side it is. Taking it
 * for the next thread's is put right by the switch itself, if that is still to
 * come. So it is the last thread's only if the next is much further away, as
 * when the CPU goes on to threads that are not traced. */
static int32_t thread_at_psb(const struct ptk_walk *w, struct ptk_switch s)
{
	return (s.arrived - w->stamp.time) / 8 > w->stamp.time - s.left ?
		       s.from :
		       s.to;
}

static int32_t find_thread(struct ptk_walk *w, uint64_t ip,
			   enum ptk_arrival how)
{
	struct ptk_switch s;

	if (!ptk_stream_follows_cpu(w->stream))
		return w->stream->tid;
	if (how == PTK_BY_FAR_BRANCH && is_kernel(ip) && w->setup->switch_ip)
		return w->stamp.tid;
	s = next_switch(w);
	if (how == PTK_BY_SWITCH)
		return s.to;
	if (!s.under_way || !ip)
		return ptk_machine_running(w->engine->opt.machine,
					   w->stream->cpu, w->stamp.time);
	if (!is_kernel(ip))
		return thread_in_user_mode(w, s);
	if (how == PTK_BY_SKIPPING &&
	    (w->stamp.tid == s.from || w->stamp.tid == s.to))
		return w->stamp.tid;
	return how == PTK_BY_ENTER ? s.to : thread_at_psb(w, s);
}

static bool is_entry_point(const struct ptk_mapping *map, uint64_t ip)
{
	uint64_t entry = 0;

	if (map->module)
		ptk_module_read(map->module, offsetof(Elf64_Ehdr, e_entry),
				&entry, sizeof(entry));
	return entry == ip || entry == ip - map->start + map->offset;
}

/* Finds code that the process has at the end of the epoch that holds time. */
static bool code_in_epoch(const struct ptk_machine *m, int32_t pid,
			  uint64_t time, uint64_t ip, struct ptk_mapping *map)
{
	return ptk_machine_locate(m, pid,
				  ptk_machine_epoch_end(m, pid, time) - 1, ip,
				  map) &&
	       map->executable;
}

/* Moves the clock up to the process's next exec if ip can only be the new
 * program's: the old one has no code there, or a system call has come back at
 * the new one's entry point. */
static void pass_exec(struct ptk_walk *w, int32_t pid, uint64_t ip)
{
	const struct ptk_machine *m = w->engine->opt.machine;
	uint64_t exec = ptk_machine_epoch_end(m, pid, w->stamp.time);
	struct ptk_mapping old, new;

	if (exec >= period_end(w) || !code_in_epoch(m, pid, exec, ip, &new))
		return;
	if (!code_in_epoch(m, pid, w->stamp.time, ip, &old) ||
	    (w->in_syscall && w->in_syscall == graph_now(w, pid) &&
	     is_entry_point(&new, ip)))
		ptk_walk_advance(w, exec);
}

static uint32_t move_state(const struct ptk_graph *from, struct ptk_graph *to,
			   uint32_t state)
{
	const struct ptk_block *b = from->cache.blocks.at[state];

	return ptk_path_cache_state(&to->cache,
				    ptk_graph_block(to, b->mode, b->ip));
}

void ptk_walk_locate(struct ptk_walk *w, uint64_t ip, enum ptk_arrival how)
{
	const struct ptk_machine *m = w->engine->opt.machine;
	struct ptk_stamp now = *w->stream;
	struct ptk_graph *graph;

	now.tid = find_thread(w, ip, how);
	if (now.pid < 0 && now.tid >= 0)
		now.pid = ptk_machine_pid(m, now.tid, w->stamp.time);
	if (ip && !is_kernel(ip)) {
		pass_exec(w, now.pid, ip);
		w->in_syscall = NULL;
	}
	now.time = w->stamp.time;
	graph = graph_now(w, now.pid);
	if (graph == w->graph && now.tid == w->stamp.tid)
		return;
	/* The hardware's stack for return compression holds addresses and
	 * survives a change of process, so translate it to the new graph. */
	for (size_t i = 1; graph != w->graph && i <= w->depth; i++)
		w->returns[i] = move_state(w->graph, graph, w->returns[i]);
	w->graph = graph;
	w->stamp = now;
	ptk_walk_emit_thread(w);
}
