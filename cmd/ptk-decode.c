/* ptk-decode - a container or a perf.data to lines. */
#include "decode/decode.h"

#include <getopt.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>

#define JOBS_MAX 1024

enum {
	OPT_CALLS = PTK_LONG_ONLY + PTK_DECODE_CALLS,
	OPT_INSNS = PTK_LONG_ONLY + PTK_DECODE_INSNS,
	OPT_EDGES = PTK_LONG_ONLY + PTK_DECODE_EDGES,
	OPT_PROFILE = PTK_LONG_ONLY + PTK_DECODE_PROFILE,
	OPT_PACKETS = PTK_LONG_ONLY + PTK_DECODE_PACKETS,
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
	{ OPT_INSNS, "insns", NULL, "every instruction, disassembled" },
	{ OPT_EDGES, "edges", NULL,
	  "each distinct branch once, with its count" },
	{ OPT_PROFILE, "profile", "N",
	  "a sample with its call chain every N instructions" },
	{ OPT_PACKETS, "packets", NULL, "the PT packets" },
	{ OPT_TIME, "time", "A,B",
	  "only from time A up to B; either may be left out" },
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
		ptk_cli_usage("choose one of --calls, --insns, --edges, "
			      "--profile and --packets");
	opt->mode = mode;
	if (mode == PTK_DECODE_PROFILE)
		opt->period = ptk_cli_number(1, INT64_MAX);
}

static void parse_options(int argc, char **argv, struct ptk_decode_options *opt,
			  struct ptk_search *search)
{
	for (int key; (key = ptk_cli_option(&command, argc, argv));) {
		switch (key) {
		case OPT_TIME:
			opt->span = ptk_cli_span();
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
}

int main(int argc, char **argv)
{
	struct ptk_decode_options opt = { .jobs = available_cpus(),
					  .warn = ptk_cli_warn,
					  .progress = ptk_cli_progress };
	struct ptk_search search = { .warn = ptk_cli_warn };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_modules *mods;
	struct ptk_source *src;
	struct ptk_error err;
	int status = PTK_FAILED;

	/* Jobs come and go by the thousand; their memory should stay. */
	mallopt(M_MMAP_THRESHOLD, 2 << 20);
	mallopt(M_TRIM_THRESHOLD, 32 << 20);
	parse_options(argc, argv, &opt, &search);
	src = ptk_source_open(ptk_cli_input(argc, argv, "a recording"), &err);
	mods = ptk_modules_new(&search);
	if (src)
		status = ptk_decode(src, mods, &opt, &out, &err);
	if (status == PTK_FAILED)
		ptk_cli_fail(&err);
	ptk_modules_free(mods);
	ptk_source_close(src);
	free(opt.pids.ids.at);
	free(opt.tids.ids.at);
	return ptk_cli_finish(&out, status);
}
