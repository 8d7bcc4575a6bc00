/* program.c - turn a software recording into steps that any CPU can run.
 *
 * libipt takes its packets apart. Each thread's flow is cut where tracing
 * stops, and at every other PSB, which becomes an interrupt.
 */
#include "double.h"

#include "file/source.h"

#include <stdlib.h>

struct thread {
	pid_t pid, tid;
	struct ptk_buf bytes;
};

struct cutter {
	struct program *p;
	const struct thread *thread;
	uint64_t ip, time;
	unsigned psbs;
	bool on, in_psb;
};

static struct step *add_step(struct program *p, uint64_t time)
{
	struct step *step = PTK_PUSH(p->steps);

	*step = (struct step){ .time = time, .order = p->steps.count };
	return step;
}

static void add_packet(struct cutter *c, struct pt_packet packet)
{
	struct step *step = &c->p->steps.at[c->p->steps.count - 1];

	*PTK_PUSH(step->packets) = packet;
}

static struct pt_packet with_ip(enum pt_packet_type type, uint64_t ip)
{
	return (struct pt_packet){ .type = type,
				   .payload.ip = { pt_ipc_full, ip } };
}

static void start_flow(struct cutter *c)
{
	struct step *step = add_step(c->p, c->time);

	step->kind = FLOW;
	step->rec.pid = c->thread->pid;
	step->rec.tid = c->thread->tid;
	add_packet(c, with_ip(ppt_tip_pge, c->ip));
	c->on = true;
}

static void take_psb_ip(struct cutter *c)
{
	if (c->on && c->psbs++ % 2) {
		add_packet(c, with_ip(ppt_psb, c->ip));
		return;
	}
	if (c->on) {
		add_packet(c, with_ip(ppt_fup, c->ip));
		add_packet(c, (struct pt_packet){ .type = ppt_tip_pgd });
	}
	start_flow(c);
}

static void take_ip_packet(struct cutter *c, struct pt_packet packet)
{
	static const uint64_t kept[] = { [pt_ipc_update_16] = ~0xffffULL,
					 [pt_ipc_update_32] = ~0xffffffffULL,
					 [pt_ipc_update_48] = 0xffffULL << 48,
					 [pt_ipc_full] = 0 };
	const struct pt_packet_ip *ip = &packet.payload.ip;

	if (ip->ipc != pt_ipc_suppressed) {
		c->ip = (c->ip & kept[ip->ipc]) | ip->ip;
		packet = with_ip(packet.type, c->ip);
	}
	if (c->in_psb)
		take_psb_ip(c);
	else if (packet.type == ppt_tip_pge)
		start_flow(c);
	else
		add_packet(c, packet);
	c->on &= packet.type != ppt_tip_pgd;
}

static void take_packet(struct cutter *c, struct pt_packet packet)
{
	switch (packet.type) {
	case ppt_psb:
		c->ip = 0;
		c->in_psb = true;
		break;
	case ppt_psbend:
		c->in_psb = false;
		break;
	case ppt_tsc:
		c->time = packet.payload.tsc.tsc;
		break;
	case ppt_tnt_8:
	case ppt_tnt_64:
		add_packet(c, packet);
		break;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		take_ip_packet(c, packet);
		break;
	default:
		break;
	}
}

static void cut_thread(struct program *p, const struct thread *thread)
{
	struct cutter c = { .p = p, .thread = thread };
	struct pt_packet_decoder *decoder;
	struct pt_packet packet;
	struct pt_config config;

	pt_config_init(&config);
	config.begin = (uint8_t *)thread->bytes.data;
	config.end = config.begin + thread->bytes.len;
	decoder = pt_pkt_alloc_decoder(&config);
	if (!decoder || pt_pkt_sync_set(decoder, 0) < 0)
		abort();
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0)
		take_packet(&c, packet);
	pt_pkt_free_decoder(decoder);
}

static void take_sideband(struct program *p, const struct ptk_chunk *chunk)
{
	struct ptk_cursor bytes = { ptk_arena_dup(&p->bytes, chunk->data,
						  chunk->size),
				    chunk->size, false };
	struct ptk_error err;
	struct ptk_record rec;

	while (ptk_record_next(p->events, &bytes, &rec, &err) > 0)
		add_step(p, rec.time)->rec = rec;
}

static void take_pt(struct ptk_table *threads, const struct ptk_chunk *chunk)
{
	struct thread *thread =
		ptk_table_put(threads, &chunk->stream, sizeof(chunk->stream),
			      sizeof(*thread), NULL);

	thread->pid = chunk->pid;
	thread->tid = chunk->tid;
	ptk_buf_add(&thread->bytes, chunk->data, chunk->size);
}

static void read_recording(struct program *p, const char *path)
{
	struct ptk_table threads = { 0 };
	struct ptk_chunk chunk;
	struct ptk_error err;
	struct ptk_source *src = ptk_source_open(path, &err);

	if (!src)
		abort();
	p->events = ptk_events_new();
	while (ptk_source_next(src, &chunk, &err) > 0 &&
	       !ptk_source_load(src, &chunk, &err)) {
		if (chunk.type == PTK_CHUNK_EVENT)
			ptk_events_add(p->events, &chunk, &err);
		else if (chunk.type == PTK_CHUNK_SIDEBAND)
			take_sideband(p, &chunk);
		else if (chunk.type == PTK_CHUNK_PT && chunk.size)
			take_pt(&threads, &chunk);
	}
	for (size_t i = 0; i < threads.values.count; i++) {
		struct thread *thread = threads.values.at[i];

		cut_thread(p, thread);
		ptk_buf_free(&thread->bytes);
	}
	ptk_table_clear(&threads);
	ptk_source_close(src);
}

static int by_time(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return a->time != b->time ? PTK_ORDER(a->time, b->time) :
				    PTK_ORDER(a->order, b->order);
}

static void swap_pid(int32_t *id, pid_t old, pid_t new)
{
	if (*id == old)
		*id = new;
}

static void renumber(struct ptk_record *rec, pid_t old, pid_t new)
{
	swap_pid(&rec->pid, old, new);
	swap_pid(&rec->tid, old, new);
	if (rec->type == PERF_RECORD_MMAP2) {
		swap_pid(&rec->mmap.pid, old, new);
		swap_pid(&rec->mmap.tid, old, new);
	} else if (rec->type == PERF_RECORD_COMM) {
		swap_pid(&rec->comm.pid, old, new);
		swap_pid(&rec->comm.tid, old, new);
	} else if (rec->type == PERF_RECORD_FORK ||
		   rec->type == PERF_RECORD_EXIT) {
		swap_pid(&rec->task.pid, old, new);
		swap_pid(&rec->task.tid, old, new);
		swap_pid(&rec->task.parent_pid, old, new);
		swap_pid(&rec->task.parent_tid, old, new);
	}
}

void program_load(struct program *p, pid_t pid)
{
	const char *path = getenv("DOUBLE_PLAY");
	uint64_t samples = setting("SAMPLES", 0), idle = setting("IDLE", 0);
	uint64_t end = 0;

	if (path && *path)
		read_recording(p, path);
	PTK_SORT(p->steps, by_time);
	for (size_t i = p->steps.count; i--;) {
		end = PTK_MAX(end, p->steps.at[i].time);
		renumber(&p->steps.at[i].rec, p->steps.at[0].rec.pid, pid);
	}
	for (uint64_t i = 0; i < samples + idle; i++) {
		struct step *step = add_step(p, end - 1);

		step->kind = i < samples ? SAMPLE : IDLE;
		step->rec.pid = step->rec.tid = pid;
	}
	PTK_SORT(p->steps, by_time);
}
