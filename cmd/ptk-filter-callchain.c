/* ptk-filter-callchain - clean and select call chains. */
#include "cli/cli.h"
#include "report/callchain/filter.h"

#include <unistd.h>

enum {
	OPT_KEEP_NMI = PTK_LONG_ONLY,
	OPT_THROUGH,
	OPT_ROOT,
	OPT_USER,
	OPT_KERNEL,
	OPT_DROP,
	OPT_FOLD,
	OPT_DEPTH,
	OPT_KEEP_EMPTY,
};

static const struct ptk_option options[] = {
	{ OPT_KEEP_NMI, "keep-nmi", NULL, "keep the profiler's NMI frames" },
	{ OPT_THROUGH, "through", "RE",
	  "keep only samples with a frame that matches" },
	{ OPT_ROOT, "root", "RE", "drop the callers of the outermost match" },
	{ OPT_USER, "user", NULL, "drop kernel frames" },
	{ OPT_KERNEL, "kernel", NULL, "drop user frames" },
	{ OPT_DROP, "drop", "RE", "drop the frames that match" },
	{ OPT_FOLD, "fold-recursion", NULL,
	  "keep one of a function's adjacent frames" },
	{ OPT_DEPTH, "depth", "N", "keep the N frames nearest the leaf" },
	{ OPT_KEEP_EMPTY, "keep-empty", NULL,
	  "keep samples that have no frame left" },
	{ 0 }
};

static const struct ptk_command command = {
	.name = "ptk-filter-callchain",
	.usage = "[OPTION]... [FILE]",
	.summary =
		"Clean and select call chains; by default, drop NMI frames.\n"
		"RE is a POSIX extended expression, matched against "
		"MODULE!SYMBOL.",
	.options = options,
	.example = "ptk-decode perf.data | ptk-symbolize | "
		   "ptk-filter-callchain --through '!vfs_read$' | "
		   "ptk-stat --callchain",
};

static void add_pattern(struct ptk_chain_filter *filter,
			enum ptk_chain_rule rule)
{
	struct ptk_error err = { 0 };

	if (ptk_chain_filter_add(filter, rule, optarg, &err) < 0)
		ptk_cli_usage("%s", err.text);
}

static struct ptk_chain_options parse_options(int argc, char **argv,
					      struct ptk_chain_filter *filter)
{
	struct ptk_chain_options opt = { 0 };
	int key;

	while ((key = ptk_cli_option(&command, argc, argv))) {
		opt.keep_nmi |= key == OPT_KEEP_NMI;
		opt.user_only |= key == OPT_USER;
		opt.kernel_only |= key == OPT_KERNEL;
		opt.fold_recursion |= key == OPT_FOLD;
		opt.keep_empty |= key == OPT_KEEP_EMPTY;
		if (key == OPT_THROUGH)
			add_pattern(filter, PTK_RULE_THROUGH);
		else if (key == OPT_ROOT)
			add_pattern(filter, PTK_RULE_ROOT);
		else if (key == OPT_DROP)
			add_pattern(filter, PTK_RULE_DROP);
		else if (key == OPT_DEPTH)
			opt.depth = ptk_cli_number(1, UINT32_MAX);
	}
	if (opt.user_only && opt.kernel_only)
		ptk_cli_usage("--user and --kernel together leave no frame");
	return opt;
}

int main(int argc, char **argv)
{
	/* Static, so that it is still reachable at an exit on wrong usage. */
	static struct ptk_chain_filter *filter;
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_error err = { 0 };
	struct ptk_chain_options opt;
	struct ptk_text_reader *in;
	int status;

	filter = ptk_chain_filter_new();
	opt = parse_options(argc, argv, filter);
	in = ptk_text_open(
		ptk_cli_input(argc, argv, "lines from ptk-symbolize"), &out,
		&err);
	if (in) {
		int rc;

		ptk_text_watch(in, ptk_cli_progress);
		rc = ptk_chain_filter_run(filter, &opt, in, &out, &err);
		if (rc == 0 && ptk_out_flush(&out))
			ptk_chain_filter_report(filter, ptk_cli_warn);
		status = ptk_text_filter_end(in, rc, &err, ptk_cli_warn);
	} else {
		status = ptk_cli_fail(&err);
	}
	ptk_text_close(in);
	ptk_chain_filter_free(filter);
	return ptk_cli_finish(&out, status);
}
