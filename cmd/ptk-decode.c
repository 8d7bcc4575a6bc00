/* ptk-decode - a container or a perf.data to lines. */
#include "file/time-span.h"
#include "print/print.h"

#include <getopt.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>

#define JOBS_MAX 1024

enum {
	OPT_CALLS = PTK_LONG_ONLY + PTK_DECODE_CALLS,
	OPT_INSNS = PTK_LONG_ONLY + PTK_DECODE_INSNS,
	OPT_EDGES = PTK_LONG_ONLY + PTK_DECODE_EDGES,
	OPT_COUNTS = PTK_LONG_ONLY + PTK_DECODE_COUNTS,
	OPT_PROFILE = PTK_LONG_ONLY + PTK_DECODE_PROFILE,
	OPT_PACKETS = PTK_LONG_ONLY + PTK_DECODE_PACKETS,
	OPT_SPANS = PTK_LONG_ONLY + PTK_DECODE_SPANS,
	OPT_STACKS = PTK_LONG_ONLY + PTK_DECODE_STACKS,
	OPT_FUNCTION,
	OPT_WITHIN,
	OPT_NTH,
	OPT_TIME,
	OPT_PID,
	OPT_TID,
	OPT_SHARD,
	OPT_REFERENCE,
	OPT_SYSROOT,
	OPT_DEBUG_DIR,
};

static const struct ptk_option options[] = {
	{ OPT_CALLS, "calls", NULL,
	  "only calls, returns, jumps that leave a function,\n"
	  "and where tracing starts and stops" },
	{ OPT_SPANS, "spans", NULL,
	  "each call when it ends, with its duration and\n"
	  "instruction counts" },
	{ OPT_STACKS, "stacks", NULL,
	  "every thread's call stack at a crash, a snapshot,\n"
	  "a mark and the end" },
	{ OPT_INSNS, "insns", NULL, "every instruction, disassembled" },
	{ OPT_EDGES, "edges", NULL,
	  "each distinct branch once, with its count" },
	{ OPT_COUNTS, "counts", NULL,
	  "each distinct instruction once, with its count" },
	{ OPT_PROFILE, "profile", "N",
	  "a sample with its call chain every N instructions" },
	{ OPT_PACKETS, "packets", NULL, "the PT packets" },
	{ OPT_FUNCTION, "function", "RE",
	  "with --spans: only the calls of functions whose\n"
	  "MODULE!SYMBOL matches this extended expression" },
	{ OPT_WITHIN, "within", "RE",
	  "only what runs inside the calls of such functions" },
	{ OPT_NTH, "nth", "N", "with --within: only inside the Nth such call" },
	{ OPT_TIME, "time", "A,B",
	  "only from time A up to B; either may be left out.\n"
	  "+A counts from the recording's start, -A from its end" },
	{ OPT_PID, "pid", "LIST", "only these processes" },
	{ OPT_TID, "tid", "LIST", "only these threads" },
	{ 'j', "jobs", "N",
	  "use up to N threads (default: the CPUs available)" },
	{ OPT_SHARD, "shard", "K/N",
	  "only part K of N; ptk-stat --merge joins the parts" },
	{ OPT_REFERENCE, "reference", NULL,
	  "follow the flow with libipt, which is slower" },
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-decode",
	.usage = "[OPTION]... [FILE]",
	.summary = "Write a recording (a .ptk file or a perf.data) as lines: "
		   "by default its\n"
		   "taken branches, samples and counters.",
	.options = options,
	.example = "ptk-decode trace.ptk | ptk-symbolize | ptk-stat",
};

static unsigned available_cpus(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof(set), &set) < 0 ?
		       1 :
		       (unsigned)CPU_COUNT(&set);
}

static void parse_shard(struct ptk_decode_options *opt)
{
	struct ptk_str rest = ptk_str_of(optarg), part;

	if (!ptk_parse_field(&rest, '/', &part) ||
	    !ptk_parse_number(part, &opt->shard) ||
	    !ptk_parse_number(rest, &opt->shards) || !opt->shard ||
	    opt->shard > opt->shards || opt->shards > INT32_MAX)
		ptk_cli_usage("--shard takes K/N with K from 1 to N, not '%s'",
			      optarg);
}

static void parse_mode(struct ptk_decode_options *opt, int key)
{
	enum ptk_decode_mode mode = (enum ptk_decode_mode)(key - PTK_LONG_ONLY);

	if (opt->mode != PTK_DECODE_BRANCHES && opt->mode != mode)
		ptk_cli_usage("choose one of --calls, --spans, --stacks, "
			      "--insns, --edges, "
			      "--counts, --profile and --packets");
	opt->mode = mode;
	if (mode == PTK_DECODE_PROFILE)
		opt->period = ptk_cli_number(1, INT64_MAX);
}

/* What the options point to, or are worked out from. */
struct arguments {
	regex_t function, within;
	struct ptk_relative_span time;
};

static void check_options(const struct ptk_decode_options *opt)
{
	if (opt->function && opt->mode != PTK_DECODE_SPANS)
		ptk_cli_usage("--function chooses among --spans; add that, or "
			      "use --within for what runs inside the calls");
	if (opt->nth && !opt->within)
		ptk_cli_usage(
			"--nth counts the calls of --within RE; add that");
	if (opt->within && opt->mode == PTK_DECODE_PACKETS)
		ptk_cli_usage("packets belong to no call, so --within cannot "
			      "choose among them; use --time");
}

static void parse_options(int argc, char **argv, struct ptk_decode_options *opt,
			  struct arguments *args, struct ptk_search *search)
{
	for (int key; (key = ptk_cli_option(&command, argc, argv));) {
		switch (key) {
		case OPT_TIME:
			args->time = ptk_cli_span();
			break;
		case OPT_FUNCTION:
			opt->function =
				ptk_cli_regex(&args->function, opt->function);
			break;
		case OPT_WITHIN:
			opt->within = ptk_cli_regex(&args->within, opt->within);
			break;
		case OPT_NTH:
			opt->nth = ptk_cli_number(1, INT64_MAX);
			break;
		case OPT_PID:
		case OPT_TID:
			if (!ptk_ids_parse(key == OPT_PID ? &opt->pids :
							    &opt->tids,
					   optarg))
				ptk_cli_usage("--%cid takes numbers joined by "
					      "commas, not '%s'",
					      key == OPT_PID ? 'p' : 't',
					      optarg);
			break;
		case 'j':
			opt->jobs = (unsigned)ptk_cli_number(1, JOBS_MAX);
			break;
		case OPT_SHARD:
			parse_shard(opt);
			break;
		case OPT_REFERENCE:
			opt->reference = true;
			break;
		case OPT_SYSROOT:
			search->sysroot = ptk_cli_directory();
			break;
		case OPT_DEBUG_DIR:
			search->debug_dir = ptk_cli_directory();
			break;
		default:
			parse_mode(opt, key);
			break;
		}
	}
	check_options(opt);
}

int main(int argc, char **argv)
{
	struct ptk_decode_options opt = { .jobs = available_cpus(),
					  .warn = ptk_cli_warn,
					  .progress = ptk_cli_progress };
	struct ptk_search search = { .warn = ptk_cli_warn };
	struct ptk_out out = ptk_cli_stdout();
	struct arguments args = { 0 };
	struct ptk_modules *mods;
	struct ptk_source *src;
	struct ptk_error err;
	int status = PTK_FAILED;

	/* Jobs come and go by the thousand; their memory should stay. */
	mallopt(M_MMAP_THRESHOLD, 2 << 20);
	mallopt(M_TRIM_THRESHOLD, 32 << 20);
	parse_options(argc, argv, &opt, &args, &search);
	src = ptk_source_open(ptk_cli_input(argc, argv, "a recording"), &err);
	mods = ptk_modules_new(&search);
	if (src && ptk_source_resolve(src, &args.time, &opt.span, &err) == 0)
		status = ptk_print(src, mods, &opt, &out, &err);
	if (status == PTK_FAILED)
		ptk_cli_fail(&err);
	ptk_modules_free(mods);
	ptk_source_close(src);
	if (opt.function)
		regfree(&args.function);
	if (opt.within)
		regfree(&args.within);
	free(opt.pids.ids.at);
	free(opt.tids.ids.at);
	return ptk_cli_finish(&out, status);
}
