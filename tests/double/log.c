/* log.c - list the open events in the words of "perf record -vv". */
#include "double.h"

#include <inttypes.h>

static const char *const sample_types[] = {
	"IP",
	"TID",
	"TIME",
	"ADDR",
	"READ",
	"CALLCHAIN",
	"ID",
	"CPU",
	"PERIOD",
	"STREAM_ID",
	"RAW",
	"BRANCH_STACK",
	"REGS_USER",
	"STACK_USER",
	"WEIGHT",
	"DATA_SRC",
	"IDENTIFIER",
	"TRANSACTION",
	"REGS_INTR",
	"PHYS_ADDR",
	"AUX",
	"CGROUP",
	"DATA_PAGE_SIZE",
	"CODE_PAGE_SIZE",
	"WEIGHT_STRUCT",
};
static const char *const read_formats[] = { "TOTAL_TIME_ENABLED",
					    "TOTAL_TIME_RUNNING", "ID", "GROUP",
					    "LOST" };

static void log_bits(FILE *log, const char *field, uint64_t bits,
		     const char *const *names)
{
	if (bits)
		fprintf(log, "  %s ", field);
	for (; bits; bits >>= 1, names++)
		if (bits & 1)
			fprintf(log, "%s%c", *names, bits > 1 ? '|' : '\n');
}

#define NUMBER(field)                                                          \
	{                                                                      \
#field, attr->field, false                                     \
	}
#define HEX(field)                                                             \
	{                                                                      \
#field, attr->field, true                                      \
	}

static void log_attr(FILE *log, const struct perf_event_attr *attr)
{
	const struct {
		const char *name;
		uint64_t value;
		bool hex;
	} fields[] = {
		NUMBER(type),
		NUMBER(size),
		HEX(config),
		HEX(config1),
		HEX(config2),
		NUMBER(sample_period),
		NUMBER(disabled),
		NUMBER(inherit),
		NUMBER(pinned),
		NUMBER(exclusive),
		NUMBER(exclude_user),
		NUMBER(exclude_kernel),
		NUMBER(exclude_hv),
		NUMBER(exclude_idle),
		NUMBER(mmap),
		NUMBER(comm),
		NUMBER(freq),
		NUMBER(enable_on_exec),
		NUMBER(task),
		NUMBER(watermark),
		NUMBER(precise_ip),
		NUMBER(mmap_data),
		NUMBER(sample_id_all),
		NUMBER(exclude_host),
		NUMBER(exclude_guest),
		NUMBER(exclude_callchain_user),
		NUMBER(exclude_callchain_kernel),
		NUMBER(mmap2),
		NUMBER(comm_exec),
		NUMBER(use_clockid),
		NUMBER(context_switch),
		NUMBER(ksymbol),
		NUMBER(aux_output),
		NUMBER(text_poke),
		NUMBER(build_id),
		NUMBER(wakeup_watermark),
		HEX(branch_sample_type),
		HEX(sample_regs_user),
		NUMBER(sample_stack_user),
		HEX(sample_regs_intr),
		NUMBER(aux_watermark),
	};

	fprintf(log, "perf_event_attr:\n");
	for (size_t i = 0; i < PTK_COUNT(fields); i++)
		if (fields[i].value)
			fprintf(log,
				fields[i].hex ? "  %s 0x%" PRIx64 "\n" :
						"  %s %" PRIu64 "\n",
				fields[i].name, fields[i].value);
	log_bits(log, "sample_type", attr->sample_type, sample_types);
	log_bits(log, "read_format", attr->read_format, read_formats);
}

static void log_calls(FILE *log, const struct event *e)
{
	const struct ring *r = &e->own;

	fprintf(log,
		"sys_perf_event_open: pid %d cpu %d group_fd %d flags 0x8 = "
		"%d\n",
		e->pid, e->cpu, e->leader ? e->leader->fd : -1, e->fd);
	if (e->filter)
		fprintf(log, "STUB fd %d SET_FILTER \"%s\"\n", e->fd,
			e->filter);
	if (r->page)
		fprintf(log, "STUB fd %d mmap len %zu offset 0 rw\n", e->fd,
			PTK_PAGE + r->size);
	if (r->page && r->aux)
		fprintf(log, "STUB fd %d mmap len %zu offset %llu %s\n", e->fd,
			r->aux_size, r->page->aux_offset,
			r->overwrite ? "ro" : "rw");
	if (e->output)
		fprintf(log, "STUB fd %d SET_OUTPUT %d\n", e->fd,
			e->output->fd);
	if (e->enabled_at)
		fprintf(log, "STUB fd %d ENABLE\n", e->fd);
	if (is_large_pebs(&e->attr))
		fprintf(log, "large PEBS on fd %d\n", e->fd);
}

void log_events(void)
{
	FILE *log = root_file("log");

	for (size_t i = 0; i < machine.events.count; i++) {
		log_attr(log, &machine.events.at[i]->attr);
		log_calls(log, machine.events.at[i]);
	}
	fclose(log);
}
