/* ptk-capture - run or attach to a program, and record what it does. */
#include "base/escape.h"
#include "base/file.h"
#include "capture/facts.h"
#include "capture/launch.h"
#include "cli/cli.h"
#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "trace.ptk"

enum {
	OPT_FORCE = PTK_LONG_ONLY,
	OPT_EMBED,
	OPT_DURATION,
	OPT_SWITCHES,
	OPT_FLOW,
	OPT_BACKEND,
	OPT_ONLY,
	OPT_SNAPSHOT,
	OPT_TRIGGER,
	OPT_BUFFER,
	OPT_TIMING,
	OPT_KERNEL,
	OPT_PER_THREAD,
	OPT_SAMPLE,
	OPT_CHAIN,
	OPT_STACK_SIZE,
	OPT_REGISTERS,
	OPT_LBR,
	OPT_MIN_LATENCY,
	OPT_RAW_PEBS,
	OPT_COUNT,
	OPT_INTERVAL,
};

static const struct ptk_option option_list[] = {
	{ 'o', "output", "FILE",
	  "write FILE (default: " DEFAULT_OUTPUT "); with -, standard\n"
	  "output, and the command's goes to stderr" },
	PTK_OPTION_FORCE(OPT_FORCE),
	{ OPT_EMBED, "embed", "all|none",
	  "store code and symbols (default: all)" },
	{ 'p', "pid", "PID", "attach to a running process" },
	{ 'a', "all-cpus", NULL, "record the whole machine" },
	{ OPT_DURATION, "duration", "TIME",
	  "stop after that long, as in 10s; a command that\nstill runs then "
	  "gets SIGTERM" },
	{ OPT_SWITCHES, "switches", NULL,
	  "record when threads leave the CPU and come back" },
	{ OPT_FLOW, "flow", NULL,
	  "trace every branch (the default, without --sample\nor --count)" },
	{ OPT_BACKEND, "backend", "NAME",
	  "auto, hardware (Intel PT) or software (Valgrind)" },
	{ OPT_ONLY, "only", "MODULE[:SYMBOL]",
	  "trace only this code; repeatable" },
	{ OPT_SNAPSHOT, "snapshot", NULL,
	  "keep only the newest trace; save it on SIGUSR2,\n"
	  "ptk-mark --snapshot, a crash and exit" },
	{ OPT_TRIGGER, "trigger", "SYMBOL",
	  "also save one when SYMBOL is reached" },
	{ OPT_BUFFER, "buffer", "SIZE",
	  "size of a PT buffer or the snapshot ring" },
	{ OPT_TIMING, "timing", "DETAIL",
	  "coarse, or fine to time calls and returns" },
	{ OPT_KERNEL, "kernel", NULL, "trace the kernel's branches too" },
	{ OPT_PER_THREAD, "per-thread", NULL,
	  "a PT buffer for each thread, not each CPU" },
	{ OPT_SAMPLE, "sample", "EVENT",
	  "sample cycles, mem-loads, sched:sched_switch...;\nrepeatable" },
	{ 'F', "frequency", "HZ", "take this many samples a second" },
	{ 'c', "period", "N", "take a sample every N events" },
	{ OPT_CHAIN, "chain", "HOW", "call chains from fp, dwarf or lbr" },
	{ OPT_STACK_SIZE, "stack-size", "SIZE",
	  "stack to copy for --chain dwarf" },
	{ OPT_REGISTERS, "registers", NULL,
	  "store the registers with each sample" },
	{ OPT_LBR, "lbr", NULL, "store the last branches with each sample" },
	{ OPT_MIN_LATENCY, "min-latency", "N",
	  "sample only loads of more than N cycles" },
	{ OPT_RAW_PEBS, "raw-pebs", NULL,
	  "store raw PEBS records, through PT" },
	{ OPT_COUNT, "count", "[=EVENTS]", "read counters at an interval" },
	{ OPT_INTERVAL, "interval", "TIME",
	  "that interval, as in 100ms (default: 1s)" },
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-capture",
	.usage = "[OPTION]... [--] COMMAND [ARGUMENT]...\n"
		 "[OPTION]... -p PID\n"
		 "[OPTION]... -a [[--] COMMAND [ARGUMENT]...]",
	.summary = "Record a program's control flow, samples or counters into "
		   "one file.",
	.options = option_list,
	.example = "ptk-capture -o t.ptk -- sqlite3 :memory: 'select 1'\n"
		   "ptk-decode t.ptk | ptk-symbolize | ptk-stat",
	.runs_command = true,
};

enum backend {
	AUTO,
	HARDWARE,
	SOFTWARE
};

static const char *const backends[] = { "auto", "hardware", "software", NULL };

struct options {
	struct ptk_capture_options capture;
	const char *output;
	bool force, identity_only;
	enum backend backend;
};

static const char *selector(const char *flag, const char *form)
{
	if (!*optarg || *optarg == ':' || optarg[strlen(optarg) - 1] == ':')
		ptk_cli_usage("%s takes %s, not '%s'", flag, form, optarg);
	return optarg;
}

static void take_flow_option(struct ptk_capture_options *opt, int key)
{
	static const char *const timings[] = { "coarse", "fine", NULL };

	switch (key) {
	case OPT_FLOW:
		opt->flow = true;
		break;
	case OPT_ONLY:
		*PTK_PUSH(opt->only) = selector("--only", "MODULE[:SYMBOL]");
		break;
	case OPT_TRIGGER:
		if (opt->trigger)
			ptk_cli_usage("--trigger can be given once");
		opt->trigger = selector("--trigger", "[MODULE:]SYMBOL");
		opt->snapshot = true;
		break;
	case OPT_SNAPSHOT:
		opt->snapshot = true;
		break;
	case OPT_BUFFER:
		opt->buffer_size = ptk_cli_size(32 << 10, (uint64_t)1 << 40);
		break;
	case OPT_TIMING:
		opt->timing =
			PTK_TIMING_COARSE + (unsigned)ptk_cli_choice(timings);
		break;
	case OPT_KERNEL:
		opt->kernel = true;
		break;
	case OPT_PER_THREAD:
		opt->per_thread = true;
		break;
	}
}

static void take_event_option(struct ptk_capture_options *opt, int key)
{
	static const char *const chains[] = { "fp", "dwarf", "lbr", NULL };

	switch (key) {
	case OPT_SAMPLE:
		*PTK_PUSH(opt->samples) = optarg;
		break;
	case 'F':
		opt->frequency = ptk_cli_number(1, INT32_MAX);
		break;
	case 'c':
		opt->period = ptk_cli_number(1, INT64_MAX);
		break;
	case OPT_CHAIN:
		opt->chain = PTK_CHAIN_FP + (unsigned)ptk_cli_choice(chains);
		break;
	case OPT_STACK_SIZE:
		opt->stack_size = ptk_cli_size(8, 65528);
		break;
	case OPT_REGISTERS:
		opt->registers = true;
		break;
	case OPT_LBR:
		opt->lbr = true;
		break;
	case OPT_MIN_LATENCY:
		opt->min_latency = ptk_cli_number(1, UINT16_MAX);
		break;
	case OPT_RAW_PEBS:
		opt->raw_pebs = true;
		break;
	case OPT_COUNT:
		opt->count = true;
		opt->count_events = optarg;
		break;
	case OPT_INTERVAL:
		opt->interval = ptk_cli_duration();
		if (opt->interval < PTK_SECOND / 1000)
			ptk_cli_usage("--interval takes 1ms or more, not '%s'",
				      optarg);
		break;
	}
}

static void take_option(struct options *opt, int key)
{
	static const char *const embeds[] = { "all", "none", NULL };

	switch (key) {
	case 'o':
		opt->output = optarg;
		break;
	case OPT_FORCE:
		opt->force = true;
		break;
	case OPT_EMBED:
		opt->identity_only = ptk_cli_choice(embeds);
		break;
	case 'p':
		opt->capture.pid = (pid_t)ptk_cli_number(1, INT32_MAX);
		break;
	case 'a':
		opt->capture.all_cpus = true;
		break;
	case OPT_DURATION:
		opt->capture.duration = ptk_cli_duration();
		if (opt->capture.duration < PTK_SECOND / 1000)
			ptk_cli_usage("--duration takes 1ms or more, not '%s'",
				      optarg);
		break;
	case OPT_SWITCHES:
		opt->capture.switches = true;
		break;
	case OPT_BACKEND:
		opt->backend = (enum backend)ptk_cli_choice(backends);
		break;
	default:
		take_flow_option(&opt->capture, key);
		take_event_option(&opt->capture, key);
	}
}

static void check_combination(const struct ptk_capture_options *o)
{
	bool samples = o->samples.count > 0;
	const struct {
		bool given, has_need;
		const char *flag, *need;
	} needs[] = {
		{ o->only.count, o->flow, "--only", "--flow" },
		{ o->trigger, o->flow, "--trigger", "--flow" },
		{ o->snapshot, o->flow, "--snapshot", "--flow" },
		{ o->timing, o->flow, "--timing", "--flow" },
		{ o->kernel, o->flow, "--kernel", "--flow" },
		{ o->switches, o->flow || samples, "--switches",
		  "--flow or --sample" },
		{ o->frequency, samples, "-F", "--sample" },
		{ o->period, samples, "-c", "--sample" },
		{ o->chain, samples, "--chain", "--sample" },
		{ o->registers, samples, "--registers", "--sample" },
		{ o->lbr, samples, "--lbr", "--sample" },
		{ o->min_latency, samples, "--min-latency", "--sample" },
		{ o->raw_pebs, samples, "--raw-pebs", "--sample" },
		{ o->stack_size, o->chain == PTK_CHAIN_DWARF, "--stack-size",
		  "--chain dwarf" },
		{ o->interval, o->count, "--interval", "--count" },
	};

	for (size_t i = 0; i < PTK_COUNT(needs); i++)
		if (needs[i].given && !needs[i].has_need)
			ptk_cli_usage("%s needs %s", needs[i].flag,
				      needs[i].need);
	if (o->frequency && o->period)
		ptk_cli_usage("give -F or -c, not both");
	if (o->pid && (o->all_cpus || o->command))
		ptk_cli_usage("give -p or %s, not both",
			      o->all_cpus ? "-a" : "a command");
	if (!o->command && !o->pid && !o->all_cpus)
		ptk_cli_usage(
			"nothing to record: give a command, -p PID or -a");
}

/* Under any name: the command's output must not end up in the trace. */
static bool is_standard_output(const char *path)
{
	struct stat named, ours;

	return ptk_file_is_standard(path) ||
	       (stat(path, &named) == 0 && !S_ISCHR(named.st_mode) &&
		fstat(STDOUT_FILENO, &ours) == 0 &&
		named.st_dev == ours.st_dev && named.st_ino == ours.st_ino);
}

static void parse_options(struct options *opt, int argc, char **argv)
{
	struct ptk_capture_options *o = &opt->capture;
	int key;

	while ((key = ptk_cli_option(&command, argc, argv)))
		take_option(opt, key);
	o->command = optind < argc ? argv + optind : NULL;
	o->flow |= !o->samples.count && !o->count;
	o->stdout_to_stderr = is_standard_output(opt->output);
	check_combination(o);
}

/* What in the options the software back end cannot do, or NULL. */
static const char *beyond_software(const struct ptk_capture_options *o)
{
	if (o->samples.count || o->count)
		return "samples and counters would measure the tracer, not the "
		       "program; record them in a run of their own";
	if (o->pid || o->all_cpus)
		return "it cannot attach to what is running, so -p and -a are "
		       "out; give it a command, or use --sample";
	if (o->kernel)
		return "it sees only user mode; drop --kernel";
	if (o->switches && o->snapshot)
		return "its snapshots cannot hold switches; drop --switches";
	return NULL;
}

/* Settles opt->backend, and fills notice if that is the software one. */
static int choose_backend(struct options *opt, const char *command_path,
			  struct ptk_error *notice, struct ptk_error *err)
{
	const struct ptk_capture_options *o = &opt->capture;
	const char *obstacle = beyond_software(o);
	struct ptk_error why, cause;

	if (opt->backend == SOFTWARE)
		ptk_error_set(&why, "--backend software was given");
	else if (opt->backend == AUTO && o->flow &&
		 ptk_hardware_has_pt(&why) < 0)
		opt->backend = SOFTWARE;
	else
		opt->backend = HARDWARE;
	if (opt->backend == HARDWARE)
		return ptk_hardware_check(o, err);

	ptk_error_set(notice,
		      "using the software back end, which slows the "
		      "program: %s",
		      why.text);
	if (!obstacle && ptk_software_check(command_path, &cause) == 0)
		return 0;
	return ptk_error_set(err,
			     "this needs the software back end (%s), but %s",
			     why.text, obstacle ? obstacle : cause.text);
}

static void put_count(struct ptk_buf *line, uint64_t count, const char *one,
		      const char *many)
{
	if (count)
		ptk_buf_printf(line, ", %" PRIu64 " %s", count,
			       count == 1 ? one : many);
}

static void print_closing_line(const struct options *opt,
			       const struct ptk_capture *cap)
{
	const struct ptk_capture_options *o = cap->opt;
	struct ptk_buf line = { 0 };

	ptk_cli_put_size(&line, ptk_writer_size(cap->writer));
	put_count(&line, cap->samples, "sample", "samples");
	put_count(&line, cap->snapshots, "snapshot", "snapshots");
	put_count(&line, cap->losses, "loss", "losses");
	if (!cap->losses)
		ptk_buf_text(&line, ", nothing lost");
	if (!o->stdout_to_stderr) {
		ptk_buf_text(&line, "; next: ptk-report ");
		ptk_put_shell_word(&line, opt->output);
	}
	ptk_cli_warn("wrote %s", ptk_buf_cstr(&line));
	ptk_buf_free(&line);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat one, other;

	return a && b && stat(a, &one) == 0 && stat(b, &other) == 0 &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static int open_output(const struct options *opt, struct ptk_capture *cap,
		       struct ptk_error *err)
{
	int fd;

	if (!ptk_file_is_standard(opt->output) &&
	    is_same_file(opt->output, cap->command_path))
		return ptk_error_set(err,
				     "%s: is the program to run; give -o the "
				     "name of the recording",
				     opt->output);
	fd = ptk_cli_output_open(opt->output, opt->force, PTK_OUTPUT_LIVE, err);
	if (fd < 0)
		return -1;
	cap->writer = ptk_writer_open(
		fd,
		cap->opt->stdout_to_stderr ? "standard output" : opt->output, 0,
		err);
	if (!cap->writer)
		return -1;
	cap->embedder =
		ptk_embedder_new(cap->writer, opt->identity_only, ptk_cli_warn);
	return ptk_facts_write(cap->writer, backends[opt->backend],
			       cap->opt->command, err);
}

static int record(struct options *opt, struct ptk_capture *cap,
		  struct ptk_error *err)
{
	struct ptk_error notice;

	if (choose_backend(opt, cap->command_path, &notice, err) < 0 ||
	    !(cap->launch = ptk_launch_new(err)) ||
	    open_output(opt, cap, err) < 0)
		return -1;
	if (opt->backend == SOFTWARE)
		ptk_cli_warn("%s", notice.text);
	if ((opt->backend == SOFTWARE ? ptk_software_capture(cap, err) :
					ptk_hardware_capture(cap, err)) < 0 ||
	    ptk_launch_write_ending(cap->launch, cap->writer, err) < 0)
		return -1;
	return ptk_writer_finish(cap->writer, err);
}

static int fail(struct ptk_capture *cap, const struct ptk_error *err)
{
	if (err->code != EPIPE)
		ptk_cli_fail(err);
	if (cap->launch)
		ptk_launch_abandon(cap->launch, err, ptk_cli_warn);
	/* A back end that could not run the command says so here. */
	return cap->exit_status == PTK_CANNOT_RUN ||
			       cap->exit_status == PTK_NOT_FOUND ?
		       cap->exit_status :
		       PTK_CAPTURE_FAILED;
}

int main(int argc, char **argv)
{
	static struct options opt = { .output = DEFAULT_OUTPUT };
	struct ptk_capture cap = { .opt = &opt.capture, .warn = ptk_cli_warn };
	struct ptk_error err = { 0 };
	char *path = NULL;
	int status;

	parse_options(&opt, argc, argv);
	if (opt.capture.command &&
	    !(path = ptk_launch_find(*opt.capture.command, &status, &err))) {
		ptk_cli_fail(&err);
		return status;
	}
	cap.command_path = path;
	if (ptk_cli_output_end(record(&opt, &cap, &err), &err) < 0) {
		status = fail(&cap, &err);
	} else {
		status = cap.exit_status;
		cap.losses += ptk_writer_warn_of_loss(cap.writer, ptk_cli_warn);
		if (isatty(STDERR_FILENO))
			print_closing_line(&opt, &cap);
		ptk_launch_end_overdue(cap.launch);
	}
	ptk_embedder_free(cap.embedder);
	ptk_writer_close(cap.writer);
	ptk_launch_free(cap.launch);
	free(path);
	free(opt.capture.only.at);
	free(opt.capture.samples.at);
	return status;
}
