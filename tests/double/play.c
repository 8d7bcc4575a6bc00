/* play.c - run the program's steps on the CPUs, and write what Linux and the
 * processor would. */
#include "double.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MICROSECOND 1000
/* Above pid_max, so that no recorded thread has it. */
#define WHOLE_MACHINE_PID 5000000
/* The recorder can wake between any two pieces of a step's trace. */
#define PIECE 1000
#define STEPS_ON_A_CPU 3

static struct {
	struct program program;
	bool started, signalled, hit, stormed;
	int running; /* locked until the end, for a command to wait on */
	size_t next; /* the step */
	struct place cpus[CPUS]; /* tid 0: idle */
	unsigned runs;
	uint64_t code, samples; /* where samples are taken, and how many were */

	struct place at; /* of the trace that is being written */
	struct ptk_buf trace;
	size_t written;
} state;

#define FOR_EVENTS(e)                                                          \
	for (struct event **each = machine.events.at, *e;                      \
	     each && each < machine.events.at + machine.events.count &&        \
	     (e = *each);                                                      \
	     each++)

static struct event *pt_event(struct place at)
{
	FOR_EVENTS(e)
	if (is_pt(&e->attr) && sees(e, at))
		return e;
	return NULL;
}

static void tell_switch(struct place at, bool out)
{
	machine.now += MICROSECOND;
	FOR_EVENTS(e)
	if (e->attr.context_switch && sees(e, at))
		ring_put_sideband(
			e, at,
			(struct ptk_record){
				.type = PERF_RECORD_SWITCH,
				.context_switch = { out, e->pid < 0 ? 0 : -1,
						    e->pid < 0 ? 0 : -1 } });
}

/* Events that follow a thread stop with it. */
static void stop_events(struct place at)
{
	struct event *pt = pt_event(at);

	if (pt && pt->pid >= 0)
		aux_show(pt, at, 0);
	FOR_EVENTS(e)
	if (sees(e, at))
		pebs_drain(e);
}

static void switch_out(int cpu, bool told)
{
	if (!state.cpus[cpu].tid)
		return;
	if (told)
		tell_switch(state.cpus[cpu], true);
	stop_events(state.cpus[cpu]);
	state.cpus[cpu].tid = 0;
}

void preempt(int cpu)
{
	if (state.cpus[cpu].tid)
		stop_events(state.cpus[cpu]);
}

/* Gives the thread a CPU: every few times, another one. */
static struct place schedule(const struct ptk_record *rec)
{
	struct place at = { rec->pid, rec->tid, (int)(state.runs % CPUS) };
	bool moves = !setting("PIN", 0) && state.runs++ % STEPS_ON_A_CPU == 0;

	for (int cpu = 0; cpu < CPUS; cpu++) {
		if (state.cpus[cpu].tid != at.tid)
			continue;
		if (!moves)
			return state.cpus[cpu];
		switch_out(cpu, true);
		at.cpu = (cpu + 1) % CPUS;
		break;
	}
	switch_out(at.cpu, true);
	tell_switch(at, false);
	return state.cpus[at.cpu] = at;
}

static void put_packet(struct pt_packet packet)
{
	uint8_t bytes[32];
	struct pt_encoder *encoder;
	struct pt_config config;
	int size;

	pt_config_init(&config);
	config.begin = bytes;
	config.end = bytes + sizeof(bytes);
	encoder = pt_alloc_encoder(&config);
	size = pt_enc_next(encoder, &packet);
	if (size < 0)
		abort();
	ptk_buf_add(&state.trace, bytes, (size_t)size);
	pt_free_encoder(encoder);
}

static void put_time(void)
{
	machine.now += MICROSECOND;
	put_packet((struct pt_packet){ .type = ppt_tsc,
				       .payload.tsc.tsc = ptk_kernel_tsc() &
							  (UINT64_MAX >> 8) });
}

static void put_mode(void)
{
	put_packet((struct pt_packet){
		.type = ppt_mode,
		.payload.mode = { .leaf = pt_mol_exec, .bits.exec.csl = 1 } });
}

/* ip is NULL while tracing is off. */
static void put_psb(struct ring *r, const struct pt_packet *ip)
{
	r->psb_at = r->written + state.trace.len + 1;
	put_packet((struct pt_packet){ .type = ppt_psb });
	put_packet((struct pt_packet){ .type = ppt_pad });
	put_packet(
		(struct pt_packet){ .type = ppt_cbr, .payload.cbr.ratio = 36 });
	put_time();
	if (ip) {
		put_mode();
		put_packet((struct pt_packet){ .type = ppt_fup,
					       .payload = ip->payload });
	}
	put_packet((struct pt_packet){ .type = ppt_psbend });
}

/* Returns the event that will take the trace, or NULL. */
static struct event *begin_trace(struct place at)
{
	struct event *pt = pt_event(at);

	state.trace.len = state.written = 0;
	state.at = at;
	if (!pt)
		return NULL;
	if (!pt->started)
		ring_put_sideband(pt, at,
				  (struct ptk_record){
					  .type = PERF_RECORD_ITRACE_START,
					  .itrace_start = { at.pid, at.tid } });
	pt->started = true;
	if (!pt->ring->psb_at || pt->ring->written - pt->ring->psb_at > 2048)
		put_psb(pt->ring, NULL);
	put_time();
	return pt;
}

static void run_flow(const struct step *step)
{
	struct event *pt = begin_trace(schedule(&step->rec));

	if (!pt || !(pt->attr.config & 1 << 13))
		return;
	put_mode();
	for (size_t i = 0; i < step->packets.count; i++) {
		if (step->packets.at[i].type == ppt_psb)
			put_psb(pt->ring, &step->packets.at[i]);
		else
			put_packet(step->packets.at[i]);
	}
}

/* What does not fit, or finds the event off, is lost. */
static void write_piece(void)
{
	size_t size = PTK_MIN(state.trace.len - state.written, PIECE);
	struct event *pt = pt_event(state.at);

	machine.now += MICROSECOND;
	if (pt &&
	    aux_write(pt, state.at, state.trace.data + state.written, size))
		state.written += size;
	else
		state.written = state.trace.len;
}

static bool is_sampling(const struct perf_event_attr *attr)
{
	return attr->sample_period && !is_pt(attr) &&
	       attr->type != PERF_TYPE_BREAKPOINT &&
	       (attr->type != PERF_TYPE_SOFTWARE ||
		attr->config != PERF_COUNT_SW_DUMMY);
}

static void run_sample(const struct step *step)
{
	struct place at = schedule(&step->rec);
	uint64_t n = state.samples++;
	uint64_t ip = state.code + (setting("AT", 0) ? 0 : n % 64);

	FOR_EVENTS(e)
	{
		if (!is_sampling(&e->attr) || !sees(e, at))
			continue;
		machine.now += MICROSECOND;
		if (!e->attr.aux_output)
			sample_take(e, at, ip, n);
		else if (begin_trace(at))
			sample_encode(e, at, ip, n, &state.trace);
	}
}

/* Keeps /proc/PID as far as the recorder reads it. */
static void update_proc(const struct ptk_mmap *map, uint64_t inode)
{
	static const char *const levels[] = { "", "/task", "/task/" };
	char *name = ptk_format("proc/%d/maps", map->pid);
	FILE *maps;

	for (size_t i = 0; i < PTK_COUNT(levels); i++) {
		char *path = ptk_kernel_path(ptk_format("/proc/%d%s%.0d",
							map->pid, levels[i],
							i == 2 ? map->pid : 0));

		mkdir(path, 0700);
		free(path);
	}
	maps = root_file(name);
	fprintf(maps,
		"%" PRIx64 "-%" PRIx64 " r-xp %08" PRIx64 " 00:01 %" PRIu64
		"   %s\n",
		map->start, map->start + map->size, map->offset, inode,
		map->path);
	fclose(maps);
	free(name);
}

static void take_mapping(struct ptk_mmap *map)
{
	uint64_t at = setting("AT", 0);
	struct stat st = { 0 };

	stat(map->path, &st);
	map->inode = st.st_ino;
	if (!map->executable)
		return;
	update_proc(map, st.st_ino);
	if (!state.code)
		state.code = map->start + (at ? at - map->offset : 0);
}

static void tell_sideband(struct place at, const struct ptk_record *rec)
{
	FOR_EVENTS(e)
	{
		struct ptk_record copy = *rec;

		if (copy.type == PERF_RECORD_MMAP2 && !e->attr.build_id)
			copy.mmap.build_id.size = 0;
		if (e->attr.mmap2 && e->attr.comm && e->attr.task &&
		    sees(e, at))
			ring_put_sideband(e, at, copy);
	}
}

static void run_sideband(struct ptk_record rec)
{
	struct place at = schedule(&rec);

	if (rec.type == PERF_RECORD_MMAP2)
		take_mapping(&rec.mmap);
	machine.now += MICROSECOND;
	tell_sideband(at, &rec);
	if (rec.type != PERF_RECORD_EXIT)
		return;
	switch_out(at.cpu, false);
	FOR_EVENTS(e)
	e->gone |= e->cpu < 0 && e->pid == at.tid;
}

static bool reached(const char *name)
{
	return state.next * 100 / state.program.steps.count >=
	       setting(name, 101);
}

static void storm(const struct step *step)
{
	struct place at = schedule(&step->rec);
	struct ptk_record rec = { .type = PERF_RECORD_COMM,
				  .comm = { at.pid, at.tid, "storm", false } };

	state.stormed = true;
	for (uint64_t i = setting("STORM", 0); i--;)
		tell_sideband(at, &rec);
}

static void fire_breakpoints(const struct step *step)
{
	struct place at = schedule(&step->rec);
	FILE *log = root_file("log");

	state.hit = true;
	FOR_EVENTS(e)
	{
		if (e->attr.type == PERF_TYPE_BREAKPOINT && sees(e, at)) {
			fprintf(log, "breakpoint 0x%llx\n", e->attr.bp_addr);
			sample_take(e, at, e->attr.bp_addr, 0);
		}
	}
	fclose(log);
}

static void run_step(void)
{
	const struct step *step = &state.program.steps.at[state.next];

	if (!state.stormed && reached("STALL"))
		storm(step);
	if (!state.hit && reached("HIT")) {
		fire_breakpoints(step);
		return;
	}
	state.next++;
	machine.now += setting("STEP", PTK_SECOND / 1000);
	if (step->kind == SIDEBAND)
		run_sideband(step->rec);
	else if (step->kind == FLOW)
		run_flow(step);
	else if (step->kind == SAMPLE)
		run_sample(step);
}

/* Before the command can start. */
__attribute__((constructor)) static void lock_running(void)
{
	char *path = ptk_kernel_path(ptk_strdup("/proc"));

	state.running = open(path, O_RDONLY | O_CLOEXEC);
	if (setting("SIGNAL", 0))
		flock(state.running, LOCK_EX);
	free(path);
}

static void start(void)
{
	pid_t pid = WHOLE_MACHINE_PID;

	log_events();
	FOR_EVENTS(e)
	{
		if (e->pid > 0)
			pid = e->pid;
		if (e->attr.enable_on_exec) {
			e->enabled = true;
			e->enabled_at = machine.now;
		}
	}
	program_load(&state.program, pid);
	state.started = true;
}

static bool wakes(uint64_t until)
{
	if (reached("STALL") && !reached("WAKE"))
		return false;
	FOR_EVENTS(e)
	if (e->ring && e->ring->woken)
		return true;
	return machine.now >= until;
}

bool play(uint64_t until)
{
	if (!state.started)
		start();
	for (;;) {
		if (state.written < state.trace.len) {
			write_piece();
		} else if (state.next == state.program.steps.count) {
			flock(state.running, LOCK_UN);
			return false;
		} else if (!state.signalled && reached("SIGNAL")) {
			/* Real descriptors are looked at for one round. */
			state.signalled = true;
			kill(getpid(), SIGUSR2);
			return false;
		} else {
			run_step();
		}
		if (wakes(until))
			return true;
	}
}
