/* machine.c - the recorded machine through time. */
#include "process/machine.h"

#include "base/table.h"

#include <stdlib.h>

/* The kernel still samples a task for a while after its EXIT record. */
#define AFTERLIFE (2 * PTK_SECOND)
#define VACANT UINT64_MAX

struct process {
	struct ptk_space space;
	size_t threads; /* that have not been forgotten */
};

struct thread {
	struct ptk_history pid; /* plus 1 */
	struct ptk_history comm; /* an index into comms, plus 1 */
	int32_t owner; /* the process that counts it, or -1 */
	uint64_t exited;
};

struct cpu {
	struct ptk_history running; /* a tid plus 1 */
	struct ptk_history present; /* the same, but VACANT inside a switch */
	bool wide; /* its records are of every task, not only the traced ones */
};

struct ptk_machine {
	struct ptk_modules *modules;
	struct ptk_space kernel;
	struct ptk_map processes, threads, cpus;
	struct ptk_table comms; /* to the index plus 1 */
	uint64_t serial;
	struct ptk_history losing; /* 1 while sideband may have been lost */
};

static void *find(const struct ptk_map *map, int32_t id)
{
	return ptk_map_get(map, (uint32_t)id);
}

static void *find_or_add(struct ptk_map *map, int32_t id, size_t size)
{
	void *value = find(map, id);

	if (!value)
		ptk_map_put(map, (uint32_t)id, value = ptk_alloc(1, size));
	return value;
}

static struct process *process_of(struct ptk_machine *m, int32_t pid)
{
	return find_or_add(&m->processes, pid, sizeof(struct process));
}

static void free_process(void *value)
{
	struct process *p = value;

	ptk_space_clear(&p->space);
	free(p);
}

static void free_thread(void *value)
{
	struct thread *t = value;

	free(t->pid.changes.at);
	free(t->comm.changes.at);
	free(t);
}

static void free_cpu(void *value)
{
	struct cpu *c = value;

	free(c->running.changes.at);
	free(c->present.changes.at);
	free(c);
}

struct ptk_machine *ptk_machine_new(struct ptk_modules *mods)
{
	struct ptk_machine *m = PTK_NEW(struct ptk_machine);

	m->modules = mods;
	return m;
}

void ptk_machine_free(struct ptk_machine *m)
{
	if (!m)
		return;
	ptk_space_clear(&m->kernel);
	ptk_map_clear(&m->processes, free_process);
	ptk_map_clear(&m->threads, free_thread);
	ptk_map_clear(&m->cpus, free_cpu);
	ptk_table_clear(&m->comms);
	free(m->losing.changes.at);
	free(m);
}

static struct thread *see_thread(struct ptk_machine *m, int32_t pid,
				 int32_t tid, uint64_t time)
{
	struct thread *t = find_or_add(&m->threads, tid, sizeof(*t));
	bool known = t->pid.changes.count;

	if (known && (t->owner == pid || pid < 0))
		return t;
	if (known)
		process_of(m, t->owner)->threads--;
	process_of(m, pid)->threads++;
	t->owner = pid;
	ptk_history_set(&t->pid, known ? time : 0, (uint32_t)pid + 1ULL);
	return t;
}

static void add_mapping(struct ptk_machine *m, const struct ptk_mmap *map,
			uint64_t time)
{
	struct ptk_mapping mapping = {
		.start = map->start,
		.end = map->start + PTK_MIN(map->size, UINT64_MAX - map->start),
		.module = ptk_modules_for_mapping(m->modules, map),
		.executable = map->executable || map->kernel,
	};

	if (mapping.start == mapping.end)
		return;
	mapping.offset = ptk_module_place_offset(mapping.module, map);
	ptk_space_map(map->kernel ? &m->kernel :
				    &process_of(m, map->pid)->space,
		      &mapping, time, ++m->serial);
}

static void apply_comm(struct ptk_machine *m, const struct ptk_record *rec)
{
	struct thread *t =
		see_thread(m, rec->comm.pid, rec->comm.tid, rec->time);
	uint64_t *number =
		ptk_table_put(&m->comms, rec->comm.name, strlen(rec->comm.name),
			      sizeof(*number), NULL);

	if (!*number)
		*number = m->comms.values.count;
	ptk_history_set(&t->comm, rec->time, *number);
	t->exited = PTK_NO_TIME;
	if (rec->comm.exec)
		ptk_space_reset(&process_of(m, rec->comm.pid)->space, NULL,
				rec->time, ++m->serial);
}

static void apply_fork(struct ptk_machine *m, const struct ptk_record *rec)
{
	const struct thread *parent = find(&m->threads, rec->task.parent_tid);
	struct thread *t =
		see_thread(m, rec->task.pid, rec->task.tid, rec->time);
	const struct process *from = find(&m->processes, rec->task.parent_pid);

	t->exited = PTK_NO_TIME;
	/* perf makes up FORK records for tasks that were running already. */
	if (rec->misc & PERF_RECORD_MISC_FORK_EXEC)
		return;
	if (parent)
		ptk_history_set(
			&t->comm, rec->time,
			ptk_history_get(&parent->comm, PTK_END_OF_TIME));
	if (rec->task.pid != rec->task.parent_pid &&
	    rec->task.pid == rec->task.tid)
		ptk_space_reset(&process_of(m, rec->task.pid)->space,
				from ? &from->space : NULL, rec->time,
				++m->serial);
}

static struct cpu *cpu_of(struct ptk_machine *m, const struct ptk_record *rec)
{
	return find_or_add(&m->cpus, rec->cpu, sizeof(struct cpu));
}

static void set_running(struct ptk_machine *m, const struct ptk_record *rec,
			int32_t pid, int32_t tid)
{
	if (rec->cpu < 0 || tid < 0)
		return;
	see_thread(m, pid, tid, rec->time);
	ptk_history_set(&cpu_of(m, rec)->running, rec->time, (uint64_t)tid + 1);
}

static void arrive(struct ptk_machine *m, const struct ptk_record *rec,
		   int32_t pid, int32_t tid)
{
	set_running(m, rec, pid, tid);
	if (rec->cpu >= 0 && tid >= 0)
		ptk_history_set(&cpu_of(m, rec)->present, rec->time,
				(uint64_t)tid + 1);
}

static void switch_out(struct ptk_machine *m, const struct ptk_record *rec)
{
	if (rec->cpu < 0)
		return;
	/* A per-task record does not name the next task. */
	set_running(m, rec, rec->context_switch.other_pid,
		    rec->context_switch.other_tid);
	cpu_of(m, rec)->wide = rec->context_switch.other_tid >= 0;
	ptk_history_set(&cpu_of(m, rec)->present, rec->time, VACANT);
}

static void apply_exit(struct ptk_machine *m, const struct ptk_record *rec)
{
	struct cpu *c = find(&m->cpus, rec->cpu);

	see_thread(m, rec->task.pid, rec->task.tid, rec->time)->exited =
		rec->time;
	/* A task's own events end before its last switch. */
	if (c && !c->wide &&
	    ptk_history_get(&c->present, rec->time) ==
		    (uint64_t)rec->task.tid + 1)
		ptk_history_set(&c->present, rec->time, VACANT);
}

void ptk_machine_apply(struct ptk_machine *m, const struct ptk_record *rec)
{
	struct ptk_mmap map;

	switch (rec->type) {
	case PERF_RECORD_MMAP2:
		map = rec->mmap;
		ptk_mmap_mend(&map);
		add_mapping(m, &map, rec->time);
		break;
	case PERF_RECORD_COMM:
		apply_comm(m, rec);
		break;
	case PERF_RECORD_FORK:
		apply_fork(m, rec);
		break;
	case PERF_RECORD_EXIT:
		apply_exit(m, rec);
		break;
	case PERF_RECORD_ITRACE_START:
		arrive(m, rec, rec->itrace_start.pid, rec->itrace_start.tid);
		break;
	case PERF_RECORD_SWITCH:
		if (rec->context_switch.out)
			switch_out(m, rec);
		else
			arrive(m, rec, rec->pid, rec->tid);
		break;
	default:
		break;
	}
}

void ptk_machine_distrust(struct ptk_machine *m, uint64_t time, uint64_t until)
{
	for (size_t i = 0; i < m->processes.room; i++) {
		struct process *p = m->processes.slots[i].value;

		if (p)
			ptk_space_reset(&p->space, NULL, time, ++m->serial);
	}
	for (size_t i = 0; i < m->threads.room; i++) {
		struct thread *t = m->threads.slots[i].value;

		if (t)
			ptk_history_set(&t->comm, time, 0);
	}
	for (size_t i = 0; i < m->cpus.room; i++) {
		struct cpu *c = m->cpus.slots[i].value;

		if (!c)
			continue;
		ptk_history_set(&c->running, time, 0);
		ptk_history_set(&c->present, time, 0);
	}
	ptk_space_reset(&m->kernel, NULL, time, ++m->serial);
	ptk_history_set(&m->losing, time, 1);
	ptk_history_set(&m->losing, until, 0);
}

bool ptk_machine_has_lost(const struct ptk_machine *m)
{
	return m->losing.changes.count;
}

bool ptk_machine_is_losing(const struct ptk_machine *m, uint64_t time)
{
	return ptk_history_get(&m->losing, time);
}

static void forget_threads(struct ptk_machine *m, uint64_t time)
{
	PTK_VEC(uint64_t) gone = { 0 };

	for (size_t i = 0; i < m->threads.room; i++) {
		struct thread *t = m->threads.slots[i].value;

		if (!t)
			continue;
		ptk_history_forget(&t->pid, time);
		ptk_history_forget(&t->comm, time);
		if (t->exited && t->exited < time &&
		    time - t->exited > AFTERLIFE)
			*PTK_PUSH(gone) = m->threads.slots[i].key;
	}
	for (size_t i = 0; i < gone.count; i++) {
		struct thread *t = ptk_map_remove(&m->threads, gone.at[i]);

		if (!--process_of(m, t->owner)->threads)
			free_process(ptk_map_remove(&m->processes,
						    (uint32_t)t->owner));
		free_thread(t);
	}
	free(gone.at);
}

void ptk_machine_forget(struct ptk_machine *m, uint64_t time)
{
	forget_threads(m, time);
	for (size_t i = 0; i < m->processes.room; i++) {
		struct process *p = m->processes.slots[i].value;

		if (p)
			ptk_space_forget(&p->space, time);
	}
	for (size_t i = 0; i < m->cpus.room; i++) {
		struct cpu *c = m->cpus.slots[i].value;

		if (!c)
			continue;
		ptk_history_forget(&c->running, time);
		/* A switch that is under way needs the thread before it. */
		if (ptk_history_get(&c->present, time) != VACANT)
			ptk_history_forget(&c->present, time);
	}
	ptk_space_forget(&m->kernel, time);
}

static uint64_t or_latest(uint64_t time)
{
	return time == PTK_NO_TIME ? PTK_END_OF_TIME : time;
}

static bool give(const struct ptk_mapping *map, struct ptk_mapping *found)
{
	if (map)
		*found = *map;
	return map;
}

bool ptk_machine_locate(const struct ptk_machine *m, int32_t pid, uint64_t time,
			uint64_t address, struct ptk_mapping *found)
{
	const struct process *p = find(&m->processes, pid);

	time = or_latest(time);
	return (p && give(ptk_space_locate(&p->space, time, address), found)) ||
	       give(ptk_space_locate(&m->kernel, time, address), found);
}

bool ptk_machine_find_file(const struct ptk_machine *m, int32_t pid,
			   uint64_t time, const char *path, uint64_t offset,
			   struct ptk_mapping *found)
{
	const struct process *p = find(&m->processes, pid);

	return p && give(ptk_space_find_file(&p->space, or_latest(time), path,
					     offset, ptk_module_path),
			 found);
}

const char *ptk_machine_comm(const struct ptk_machine *m, int32_t tid,
			     uint64_t time)
{
	const struct thread *t = find(&m->threads, tid);
	uint64_t number = t ? ptk_history_get(&t->comm, or_latest(time)) : 0;

	return number ? ptk_table_key(m->comms.values.at[number - 1], NULL) :
			NULL;
}

int32_t ptk_machine_pid(const struct ptk_machine *m, int32_t tid, uint64_t time)
{
	const struct thread *t = find(&m->threads, tid);

	return t ? (int32_t)(ptk_history_get(&t->pid, or_latest(time)) - 1) :
		   -1;
}

int32_t ptk_machine_running(const struct ptk_machine *m, int32_t cpu,
			    uint64_t time)
{
	const struct cpu *c = find(&m->cpus, cpu);

	/* Without a time, any thread that ran there would be a guess. */
	return c && time != PTK_NO_TIME ?
		       (int32_t)(ptk_history_get(&c->running, time) - 1) :
		       -1;
}

static int32_t tid_of(const struct ptk_change *change)
{
	return change->value == VACANT ? -1 : (int32_t)(change->value - 1);
}

struct ptk_switch ptk_machine_switch(const struct ptk_machine *m, int32_t cpu,
				     uint64_t time)
{
	struct ptk_switch s = { .from = -1,
				.to = -1,
				.arrived = PTK_END_OF_TIME };
	const struct cpu *c = find(&m->cpus, cpu);
	const struct ptk_change *changes;
	size_t next, last;

	if (!c || time == PTK_NO_TIME)
		return s;
	changes = c->present.changes.at;
	last = next = ptk_history_count(&c->present, time);
	s.under_way = last && changes[last - 1].value == VACANT;
	if (s.under_way)
		s.left = changes[--last].time;
	if (last)
		s.from = tid_of(&changes[last - 1]);
	while (next < c->present.changes.count && changes[next].value == VACANT)
		next++;
	if (next < c->present.changes.count) {
		s.to = tid_of(&changes[next]);
		s.arrived = changes[next].time;
	}
	return s;
}

void ptk_machine_fill_stamp(const struct ptk_machine *m,
			    struct ptk_stamp *stamp)
{
	if (stamp->tid < 0 && stamp->cpu >= 0)
		stamp->tid = ptk_machine_running(m, stamp->cpu, stamp->time);
	if (stamp->pid < 0 && stamp->tid >= 0)
		stamp->pid = ptk_machine_pid(m, stamp->tid, stamp->time);
}

struct ptk_revision ptk_machine_revision(const struct ptk_machine *m,
					 int32_t pid, uint64_t time)
{
	const struct process *p = find(&m->processes, pid);
	struct ptk_revision r;

	/* Serials only grow, so the sums change when either term does. */
	time = or_latest(time);
	r.epoch = ptk_history_get(&m->kernel.epoch, time);
	r.version = ptk_history_get(&m->kernel.version, time);
	if (p) {
		r.epoch += ptk_history_get(&p->space.epoch, time);
		r.version += ptk_history_get(&p->space.version, time);
	}
	return r;
}

uint64_t ptk_machine_epoch_end(const struct ptk_machine *m, int32_t pid,
			       uint64_t time)
{
	const struct process *p = find(&m->processes, pid);
	size_t next =
		p ? ptk_history_count(&p->space.epoch, or_latest(time)) : 0;

	return p && next < p->space.epoch.changes.count ?
		       p->space.epoch.changes.at[next].time :
		       PTK_END_OF_TIME;
}
