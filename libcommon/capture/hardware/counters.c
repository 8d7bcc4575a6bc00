#include "capture/hardware/counters.h"

#include <errno.h>
#include <stdlib.h>

#define USUAL_EVENTS                                                           \
	"cycles,instructions,branches,branch-misses,cache-references,"         \
	"cache-misses,task-clock,context-switches,cpu-migrations,page-faults"

struct totals {
	uint64_t value, enabled, running;
};

struct counter {
	char *name;
	char *why; /* NULL if it counts */
	ptk_numbers fds; /* one for each thread, or each CPU */
	struct totals told;
};

struct ptk_counters {
	PTK_VEC(struct counter) all;
	pid_t pid;
	struct ptk_finding first_refusal; /* cause is NULL if there was none */
};

static void close_fds(struct counter *counter)
{
	while (counter->fds.count)
		ptk_kernel_close(counter->fds.at[--counter->fds.count]);
}

void ptk_counters_close(struct ptk_counters *c)
{
	if (!c)
		return;
	for (size_t i = 0; i < c->all.count; i++) {
		close_fds(&c->all.at[i]);
		free(c->all.at[i].fds.at);
		free(c->all.at[i].name);
		free(c->all.at[i].why);
	}
	free(c->all.at);
	free(c);
}

static struct counter *add_counter(struct ptk_counters *c, const char *name)
{
	struct counter *counter = PTK_PUSH(c->all);

	*counter = (struct counter){ .name = ptk_strdup(name) };
	return counter;
}

static void refuse(struct ptk_counters *c, struct counter *counter,
		   const struct ptk_finding *found)
{
	counter->why = ptk_strdup(found->evidence);
	if (!c->first_refusal.cause)
		c->first_refusal = *found;
}

/* Returns 0 or the errno. */
static int open_fds(struct counter *counter, const struct perf_event_attr *attr,
		    pid_t pid, const ptk_numbers *places)
{
	for (size_t i = 0; i < places->count; i++) {
		int fd = pid < 0 ?
				 ptk_kernel_open(attr, -1, places->at[i], -1) :
				 ptk_kernel_open(attr, places->at[i], -1, -1);
		int code = errno;

		if (fd >= 0) {
			*PTK_PUSH(counter->fds) = fd;
		} else if (code != ESRCH) {
			close_fds(counter);
			return code;
		}
	}
	return counter->fds.count ? 0 : ESRCH;
}

static int open_places(struct counter *counter, const struct ptk_spec *spec,
		       struct perf_event_attr *attr, const struct ptk_target *t)
{
	const ptk_numbers *places = t->pid < 0 ? &t->cpus : &t->threads;
	ptk_numbers own = { 0 };
	int code;

	if (t->pid < 0 && spec->pmu) {
		ptk_sysfs_cpus(&own, PTK_PMUS "/%s/cpus", spec->pmu);
		ptk_sysfs_cpus(&own, PTK_PMUS "/%s/cpumask", spec->pmu);
	}
	if (own.count)
		places = &own;
	code = open_fds(counter, attr, t->pid, places);
	/* PMUs outside the cores take no exclusion at all. */
	if (code == EINVAL && attr->exclude_guest) {
		attr->exclude_guest = 0;
		code = open_fds(counter, attr, t->pid, places);
	}
	free(own.at);
	return code;
}

static void open_counter(struct ptk_counters *c, struct ptk_plan *plan,
			 const struct ptk_spec *spec,
			 const struct ptk_target *t)
{
	struct counter *counter = add_counter(c, spec->name);
	struct perf_event_attr attr = spec->attr;
	struct ptk_finding found;
	int code;

	attr.read_format =
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.sample_period = attr.freq = 0;
	attr.precise_ip = 0;
	attr.disabled = attr.inherit = 1;
	attr.enable_on_exec = t->at_exec;
	code = open_places(counter, spec, &attr, t);
	if (code == EACCES && !spec->rings_given &&
	    !ptk_event_is_kernels(&attr)) {
		attr.exclude_kernel = attr.exclude_hv = 1;
		code = open_places(counter, spec, &attr, t);
		if (!code)
			ptk_plan_note(plan,
				      "counting user mode only; the kernel "
				      "needs root, CAP_PERFMON or "
				      "kernel.perf_event_paranoid=1");
	}
	if (!code)
		return;
	if (!spec->core || !ptk_diagnose_absent(PTK_FEATURE_COUNTERS, &found))
		ptk_diagnose_refusal(&attr, t->pid, code, &found);
	refuse(c, counter, &found);
}

static int open_named(struct ptk_counters *c, struct ptk_plan *plan,
		      const char *name, const struct ptk_target *t,
		      struct ptk_error *err)
{
	ptk_specs specs = { 0 };
	struct ptk_finding found;
	int rc = ptk_specs_parse(&specs, name, err);

	if (rc && err->code == ENOENT &&
	    ptk_diagnose_absent(PTK_FEATURE_COUNTERS, &found)) {
		refuse(c, add_counter(c, name), &found);
		rc = 0;
	}
	for (size_t i = 0; i < specs.count; i++)
		open_counter(c, plan, &specs.at[i], t);
	ptk_specs_free(&specs);
	return rc;
}

/* One note for each reason. Returns how many counters do count. */
static size_t note_refusals(const struct ptk_counters *c, struct ptk_plan *plan)
{
	struct ptk_buf names = { 0 };
	size_t counting = 0;

	for (size_t i = 0; i < c->all.count; i++) {
		const char *why = c->all.at[i].why;

		counting += !why;
		names.len = 0;
		for (size_t j = 0; why && j < c->all.count; j++)
			if (c->all.at[j].why &&
			    strcmp(c->all.at[j].why, why) == 0)
				ptk_buf_printf(&names, "%s%s",
					       names.len ? ", " : "",
					       c->all.at[j].name);
		if (why)
			ptk_plan_note(plan, "not counting %s: %s",
				      ptk_buf_cstr(&names), why);
	}
	ptk_buf_free(&names);
	return counting;
}

struct ptk_counters *ptk_counters_open(struct ptk_plan *plan, const char *list,
				       const struct ptk_target *target,
				       struct ptk_error *err)
{
	struct ptk_counters *c = PTK_NEW(struct ptk_counters);
	ptk_words names = { 0 };
	int rc = 0;

	c->pid = target->pid;
	ptk_names_split(&names, list ? list : USUAL_EVENTS);
	for (size_t i = 0; i < names.count && !rc; i++)
		rc = open_named(c, plan, names.at[i], target, err);
	if (!rc && !note_refusals(c, plan)) {
		char *what = ptk_format("cannot count %s", names.at[0]);

		rc = ptk_finding_error(&c->first_refusal, what, err);
		free(what);
	}
	ptk_words_free(&names);
	if (!rc)
		return c;
	ptk_counters_close(c);
	return NULL;
}

void ptk_counters_enable(struct ptk_counters *c)
{
	for (size_t i = 0; i < c->all.count; i++)
		for (size_t j = 0; j < c->all.at[i].fds.count; j++)
			ptk_kernel_control(c->all.at[i].fds.at[j],
					   PERF_EVENT_IOC_ENABLE, 0);
}

static void read_counter(struct counter *counter, struct ptk_reading *reading)
{
	struct totals sum = { 0 }, part;

	for (size_t i = 0; i < counter->fds.count; i++) {
		if (ptk_kernel_read(counter->fds.at[i], &part, sizeof(part)) !=
		    sizeof(part)) {
			reading->why =
				"it is pinned, and found no free counter";
			return;
		}
		sum.value += part.value;
		sum.enabled += part.enabled;
		sum.running += part.running;
	}
	/* While a thread exits, the kernel's sum may briefly lack its part. */
	sum.value = PTK_MAX(sum.value, counter->told.value);
	sum.enabled = PTK_MAX(sum.enabled, counter->told.enabled);
	sum.running = PTK_MAX(sum.running, counter->told.running);
	reading->value = sum.value - counter->told.value;
	reading->enabled = sum.enabled - counter->told.enabled;
	reading->running = sum.running - counter->told.running;
	counter->told = sum;
}

int ptk_counters_write(struct ptk_counters *c, struct ptk_writer *w,
		       uint64_t time, struct ptk_error *err)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	int rc;

	for (size_t i = 0; i < c->all.count; i++) {
		struct counter *counter = &c->all.at[i];
		struct ptk_reading reading = { .time = time,
					       .cpu = -1,
					       .pid = c->pid,
					       .tid = -1,
					       .event = counter->name,
					       .why = counter->why ?
							      counter->why :
							      "" };

		read_counter(counter, &reading);
		ptk_reading_put(&payload, &reading);
	}
	chunk = ptk_chunk_of(PTK_CHUNK_COUNTERS, payload.data, payload.len);
	chunk.time_first = chunk.time_last = time;
	rc = ptk_writer_put(w, &chunk, err);
	ptk_buf_free(&payload);
	return rc;
}
