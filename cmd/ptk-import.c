/* ptk-import - make a container from perf.data, raw PT or raw PEBS. */
#include "cli/output.h"
#include "edit/import/import.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	OPT_FORCE = PTK_LONG_ONLY,
	OPT_EMBED,
	OPT_SYSROOT,
	OPT_DEBUG_DIR,
	OPT_PT,
	OPT_PEBS,
	OPT_DS,
	/* For any raw input. */
	OPT_ELF,
	OPT_RAW,
	OPT_TSC_HZ,
	/* For PT. */
	OPT_MTC_PERIOD,
	OPT_CTC_RATIO,
	OPT_NOMINAL_RATIO,
	OPT_NO_RETURN_COMPRESSION,
	OPT_FILTER,
	OPT_STOP,
	/* For PEBS. */
	OPT_FORMAT,
	OPT_PEBS_MODE,
	OPT_BITS,
	OPT_EVENT,
	OPT_PERIOD,
	OPT_CPU,
};

static const struct ptk_option options[] = {
	{ 'o', "output", "FILE", "write FILE; - is stdout (trace.ptk)" },
	PTK_OPTION_FORCE(OPT_FORCE),
	{ OPT_EMBED, "embed", "all|none", "store code and symbols (all)" },
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ OPT_PT, "pt", "FILE", "read raw Intel PT" },
	{ OPT_PEBS, "pebs", "FILE", "read PEBS records" },
	{ OPT_DS, "ds", "FILE[:ADDRESS]", "read a DS area and its buffers" },
	{ OPT_ELF, "elf", "FILE[:BASE]",
	  "FILE was loaded, BASE above its addresses" },
	{ OPT_RAW, "raw", "FILE:ADDRESS", "all of FILE was at ADDRESS" },
	{ OPT_CPU, "cpu", "F/M[/S]",
	  "family, model and stepping; for PEBS,\nalso a name such as "
	  "skylake" },
	{ OPT_TSC_HZ, "tsc-hz", "N", "the TSC's rate, for times in seconds" },
	{ OPT_MTC_PERIOD, "mtc-period", "N", "PT: MTCFreq, from 0 to 15" },
	{ OPT_CTC_RATIO, "ctc-ratio", "EBX:EAX", "PT: from CPUID leaf 0x15" },
	{ OPT_NOMINAL_RATIO, "nominal-ratio", "N",
	  "PT: the maximum non-turbo ratio" },
	{ OPT_NO_RETURN_COMPRESSION, "no-return-compression", NULL,
	  "PT: DisRETC was set" },
	{ OPT_FILTER, "filter", "START-END", "PT: an address filter was set" },
	{ OPT_STOP, "stop", "START-END", "PT: a TraceStop range was set" },
	{ OPT_FORMAT, "format", "N",
	  "PEBS: 0 to 6, a CPU's name, simple-pebs\nor pebs-grabber" },
	{ OPT_PEBS_MODE, "pebs-mode", "N", "PEBS: SEP's pebs_mode, 1 to 5" },
	{ OPT_EVENT, "event", "NAME",
	  "PEBS: the event; N=NAME for counter N's" },
	{ OPT_PERIOD, "period", "N", "PEBS: the events in each sample" },
	{ OPT_BITS, "bits", "32|64", "PEBS: with 32, all code was 32-bit" },
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-import",
	.usage = "[-o FILE] [PERF.DATA]\n"
		 "[-o FILE] --pt FILE [--elf FILE[:BASE]]... [--cpu F/M[/S]]\n"
		 "[-o FILE] --pebs FILE --format N [--elf FILE[:BASE]]...\n"
		 "[-o FILE] --ds FILE --format N [--elf FILE[:BASE]]...",
	.summary = "Make a container from a perf.data and its binaries, from "
		   "raw Intel PT,\nor from PEBS or BTS records.",
	.options = options,
	.example = "ptk-import -o trace.ptk perf.data\n"
		   "ptk-import -o - --pt app.pt --elf app --cpu 6/85/7 | "
		   "ptk-decode\n"
		   "ptk-import --pebs buffer.bin --cpu skylake --event "
		   "mem-loads",
};

#define PT_CONFIG_MTC (1 << 9 | 1 << 10)
#define PT_CONFIG_NORETCOMP (1 << 11)
#define PT_CONFIG_MTC_PERIOD_SHIFT 14

struct request {
	struct ptk_import imp;
	int source; /* OPT_PT, OPT_PEBS, OPT_DS, or 0 for perf.data */
	uint32_t given; /* a bit for each long option */
	const struct ptk_cpu *cpu;
	bool cpu_named;
	uint64_t mtc_period;
};

static bool given(const struct request *r, int key)
{
	return r->given >> (key - PTK_LONG_ONLY) & 1;
}

/* Cuts ":NUMBER" off optarg, unless there is a file of the whole name. */
static bool take_address(uint64_t *address)
{
	char *colon = strrchr(optarg, ':');

	if (!colon || access(optarg, F_OK) == 0)
		return false;
	if (!ptk_parse_number(ptk_str_of(colon + 1), address))
		ptk_cli_usage("%s: no such file, and \"%s\" is not an address "
			      "such as 0x400000",
			      optarg, colon + 1);
	*colon = '\0';
	return true;
}

static void take_image(struct ptk_import *imp, bool raw)
{
	struct ptk_import_image image = { .path = optarg, .raw = raw };

	if (!take_address(&image.address) && raw)
		ptk_cli_usage(
			"--raw needs FILE:ADDRESS, such as code:0x400000");
	*PTK_PUSH(imp->images) = image;
}

static bool parse_pair(const char *separators, uint64_t pair[2])
{
	size_t len = strcspn(optarg, separators);

	return optarg[len] &&
	       ptk_parse_number((struct ptk_str){ optarg, len }, &pair[0]) &&
	       ptk_parse_number(ptk_str_of(optarg + len + 1), &pair[1]);
}

static void take_range(struct ptk_import *imp, const char *key)
{
	uint64_t range[2];

	if (!parse_pair("-", range) || range[0] >= range[1])
		ptk_cli_usage("\"%s\" is not a range such as 0x1000-0x2000",
			      optarg);
	ptk_info_put(&imp->facts, key, "0x%" PRIx64 " 0x%" PRIx64, range[0],
		     range[1]);
}

static void take_ratio(struct ptk_import *imp)
{
	uint64_t ratio[2];

	if (!parse_pair(":/", ratio) || !ratio[0] || !ratio[1] ||
	    (ratio[0] | ratio[1]) > UINT32_MAX)
		ptk_cli_usage("--ctc-ratio needs EBX:EAX, such as 168:2");
	ptk_info_put(&imp->facts, "pt-ctc-ratio", "%" PRIu64 ":%" PRIu64,
		     ratio[0], ratio[1]);
}

/* The largest shift that leaves the multiplier 32 bits, as in the kernel. */
static void take_tsc_rate(struct ptk_import *imp)
{
	uint64_t hz = ptk_cli_number(1000, 1000 * PTK_SECOND);
	unsigned shift = 31;

	while (((PTK_SECOND << shift) + hz / 2) / hz > UINT32_MAX)
		shift--;
	ptk_info_put(&imp->facts, "tsc-shift", "%u", shift);
	ptk_info_put(&imp->facts, "tsc-mult", "%" PRIu64,
		     ((PTK_SECOND << shift) + hz / 2) / hz);
	ptk_info_put(&imp->facts, "tsc-zero", "0");
}

static void take_cpu(struct request *r)
{
	uint64_t id[3];

	r->cpu_named = !ptk_cpu_parse(optarg, id);
	r->cpu = r->cpu_named ? ptk_cpu_by_name(optarg) :
				ptk_cpu_by_model(id[0], id[1]);
	if (r->cpu_named && !r->cpu)
		ptk_cli_usage(
			"--cpu: \"%s\" is neither FAMILY/MODEL[/STEPPING] "
			"nor a name that man ptk-import lists",
			optarg);
	if (r->cpu_named) {
		ptk_info_put(&r->imp.facts, "cpu-name", "%s", r->cpu->name);
		return;
	}
	ptk_info_put(&r->imp.facts, "cpu-vendor", "GenuineIntel");
	ptk_info_put(&r->imp.facts, "cpu", "%" PRIu64 "/%" PRIu64 "/%" PRIu64,
		     id[0], id[1], id[2]);
}

static void set_format(struct ptk_import *imp, uint64_t format)
{
	imp->form = PTK_FORM_RECORDS;
	imp->setup.format = (uint8_t)format;
}

static void take_format(struct ptk_import *imp)
{
	const struct ptk_cpu *cpu = ptk_cpu_by_name(optarg);
	uint64_t format;

	if (strcmp(optarg, "simple-pebs") == 0) {
		imp->form = PTK_FORM_SIMPLE_PEBS;
	} else if (strcmp(optarg, "pebs-grabber") == 0) {
		imp->form = PTK_FORM_GRABBER;
	} else if (cpu) {
		set_format(imp, cpu->format);
		imp->setup.cores = cpu->cores;
	} else if (ptk_parse_number(ptk_str_of(optarg), &format) &&
		   format <= PTK_PEBS_LAST_FORMAT) {
		set_format(imp, format);
	} else {
		ptk_cli_usage("--format: \"%s\" is not 0 to 6, simple-pebs, "
			      "pebs-grabber or a CPU that man ptk-import lists",
			      optarg);
	}
}

static void take_event(struct ptk_pebs_setup *setup)
{
	struct ptk_str key = { optarg, strcspn(optarg, "=") };
	uint64_t first = 0, room = PTK_PEBS_FIRST_FIXED, counter;
	const size_t prefix = strlen("fixed");

	if (strncmp(optarg, "fixed", prefix) == 0) {
		key = (struct ptk_str){ key.at + prefix, key.len - prefix };
		first = PTK_PEBS_FIRST_FIXED;
		room = PTK_PEBS_COUNTERS - first;
	}
	if (!key.at[key.len] || !ptk_parse_number(key, &counter))
		setup->any.name = optarg;
	else if (counter < room && key.at[key.len + 1])
		setup->counters[first + counter].name = key.at + key.len + 1;
	else
		ptk_cli_usage("--event: \"%s\" needs a counter from 0 to 31 or "
			      "fixed0 to fixed15, and a name",
			      optarg);
}

static void take_raw_option(struct request *r, int key)
{
	static const char *const widths[] = { "32", "64", NULL };
	static const uint8_t format_of_mode[] = { 0, 0, 1, 0, 2, 3 };
	struct ptk_import *imp = &r->imp;

	if (key == OPT_ELF || key == OPT_RAW)
		take_image(imp, key == OPT_RAW);
	else if (key == OPT_CPU)
		take_cpu(r);
	else if (key == OPT_TSC_HZ)
		take_tsc_rate(imp);
	else if (key == OPT_MTC_PERIOD)
		r->mtc_period = ptk_cli_number(0, 15);
	else if (key == OPT_CTC_RATIO)
		take_ratio(imp);
	else if (key == OPT_NOMINAL_RATIO)
		ptk_info_put(&imp->facts, "pt-nominal-ratio", "%" PRIu64,
			     ptk_cli_number(1, UINT8_MAX));
	else if (key == OPT_FILTER || key == OPT_STOP)
		take_range(imp, key == OPT_FILTER ? "only" : "stop");
	else if (key == OPT_FORMAT)
		take_format(imp);
	else if (key == OPT_PEBS_MODE)
		set_format(imp, format_of_mode[ptk_cli_number(1, 5)]);
	else if (key == OPT_EVENT)
		take_event(&imp->setup);
	else if (key == OPT_PERIOD)
		imp->setup.any.period = ptk_cli_number(1, INT64_MAX);
	else if (key == OPT_BITS && ptk_cli_choice(widths) == 0)
		imp->setup.flags |= PTK_PEBS_32_BIT;
}

static void take_source(struct request *r, int key)
{
	if (r->source)
		ptk_cli_usage("give only one of --pt, --pebs and --ds");
	r->source = key;
	r->imp.input = optarg;
	r->imp.has_ds_address =
		key == OPT_DS && take_address(&r->imp.ds_address);
}

static void take_option(struct request *r, int key)
{
	static const char *const embeds[] = { "all", "none", NULL };

	if (key >= PTK_LONG_ONLY)
		r->given |= 1U << (key - PTK_LONG_ONLY);
	if (key == 'o')
		r->imp.output = optarg;
	else if (key == OPT_FORCE)
		r->imp.force = true;
	else if (key == OPT_EMBED)
		r->imp.embed = ptk_cli_choice(embeds) == 0;
	else if (key == OPT_SYSROOT)
		r->imp.search.sysroot = ptk_cli_directory();
	else if (key == OPT_DEBUG_DIR)
		r->imp.search.debug_dir = ptk_cli_directory();
	else if (key <= OPT_DS)
		take_source(r, key);
	else
		take_raw_option(r, key);
}

static void refuse(const struct request *r, int first, int last,
		   const char *needs)
{
	for (const struct ptk_option *o = options; o->key; o++)
		if (o->key >= first && o->key <= last && given(r, o->key))
			ptk_cli_usage("--%s goes with %s", o->name, needs);
}

/* A perf.data may hold pebs-grabber's records, so it takes their event. */
static void check_options(const struct request *r)
{
	bool records = r->source == OPT_PEBS || r->source == OPT_DS;

	if (!r->source)
		refuse(r, OPT_ELF, OPT_TSC_HZ, "--pt, --pebs or --ds");
	if (r->source != OPT_PT)
		refuse(r, OPT_MTC_PERIOD, OPT_STOP, "--pt");
	if (!records)
		refuse(r, OPT_FORMAT, r->source ? OPT_PERIOD : OPT_BITS,
		       "--pebs or --ds");
	if (given(r, OPT_FORMAT) && given(r, OPT_PEBS_MODE))
		ptk_cli_usage("give only one of --format and --pebs-mode");
	if (r->source == OPT_DS && r->imp.form > PTK_FORM_RECORDS)
		ptk_cli_usage("with --ds, --format is 0 to 6 or a CPU's name");
	if (r->source == OPT_PT && r->cpu_named)
		ptk_cli_usage("with --pt, --cpu needs FAMILY/MODEL[/STEPPING]: "
			      "errata go by those");
}

/* --format decides the layout, and --cpu what the data sources mean. */
static void apply_cpu(struct request *r)
{
	struct ptk_import *imp = &r->imp;

	if (!r->cpu && given(r, OPT_CPU) && r->source != OPT_PT)
		ptk_cli_warn("--cpu: there is no PEBS table for this model; "
			     "only what all cores agree on will be decoded");
	if (!r->cpu)
		return;
	imp->setup.cores = r->cpu->cores;
	if (imp->form == PTK_FORM_UNKNOWN)
		imp->form = PTK_FORM_RECORDS;
	else if (imp->form == PTK_FORM_RECORDS)
		return;
	imp->setup.format = r->cpu->format;
}

static void put_pt_config(struct request *r)
{
	uint64_t config = 0;

	if (given(r, OPT_MTC_PERIOD))
		config = PT_CONFIG_MTC | r->mtc_period
						 << PT_CONFIG_MTC_PERIOD_SHIFT;
	if (given(r, OPT_NO_RETURN_COMPRESSION))
		config |= PT_CONFIG_NORETCOMP;
	if (config)
		ptk_info_put(&r->imp.facts, "pt-config", "0x%" PRIx64, config);
}

int main(int argc, char **argv)
{
	static struct request r = { .imp = { .output = "trace.ptk",
					     .embed = true,
					     .search.warn = ptk_cli_warn,
					     .progress = ptk_cli_progress } };
	struct ptk_error err = { 0 };
	int key, status;

	while ((key = ptk_cli_option(&command, argc, argv)))
		take_option(&r, key);
	check_options(&r);
	if (!r.source)
		r.imp.input = ptk_cli_input(argc, argv, "a perf.data");
	else if (optind < argc)
		ptk_cli_usage("unexpected operand \"%s\"", argv[optind]);
	apply_cpu(&r);
	put_pt_config(&r);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	status = r.source == OPT_PT   ? ptk_import_pt(&r.imp, &err) :
		 r.source == OPT_PEBS ? ptk_import_pebs(&r.imp, &err) :
		 r.source == OPT_DS   ? ptk_import_ds(&r.imp, &err) :
					ptk_import_perf(&r.imp, &err);
	ptk_cli_progress_end();
	ptk_import_clear(&r.imp);
	status = ptk_cli_output_end(status, &err);
	if (status >= 0)
		return status;
	return err.code == EPIPE ? PTK_OK : ptk_cli_fail(&err);
}
