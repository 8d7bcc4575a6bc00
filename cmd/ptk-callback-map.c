/* ptk-callback-map - tell why control entered a module, and for which action.
 */
#include "cli/cli.h"
#include "report/callbacks/map.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	OPT_MODULE = PTK_LONG_ONLY,
	OPT_DISPATCHER,
	OPT_ALL,
	OPT_KEEP,
	OPT_BASELINE,
	OPT_TREE,
	OPT_TSV,
	OPT_BURST,
	OPT_TRACE,
	OPT_SYSROOT,
	OPT_DEBUG_DIR,
	OPT_NO_DEMANGLE,
};

static const struct ptk_option options[] = {
	{ OPT_MODULE, "module", "NAME",
	  "the module to map (default: those of #only lines)" },
	{ OPT_DISPATCHER, "dispatcher", "RE",
	  "also show what these functions call, as callbacks" },
	{ OPT_ALL, "all", NULL, "write every entry, not only callbacks" },
	{ OPT_KEEP, "keep", NULL, "pass on every input line too" },
	{ OPT_BASELINE, "baseline", "MARK",
	  "hide callbacks that also ran under this mark" },
	{ OPT_TREE, "tree", NULL, "rank the callbacks under each mark" },
	{ OPT_TSV, "tsv", NULL, "the same, as a table for scripts" },
	{ OPT_BURST, "burst-gap", "TIME",
	  "the silence that ends a burst (default 200ms)" },
	{ OPT_TRACE, "trace", "FILE", "take modules from this recording" },
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ OPT_NO_DEMANGLE, "no-demangle", NULL, "leave names mangled" },
	{ 0 }
};

static const struct ptk_command command = {
	.name = "ptk-callback-map",
	.usage = "[OPTION]... [FILE]",
	.summary = "Tell why control entered a module, and which callbacks ran "
		   "under each mark.",
	.options = options,
	.example = "ptk-capture --only app -o t.ptk -- ./app &\n"
		   "ptk-mark idle; sleep 2; ptk-mark \"click Save\"\n"
		   "ptk-decode t.ptk | ptk-callback-map --tree --baseline idle",
};

static void take_option(struct ptk_map_options *opt, int key,
			regex_t *dispatcher)
{
	switch (key) {
	case OPT_MODULE:
		*PTK_PUSH(opt->modules) = optarg;
		break;
	case OPT_DISPATCHER:
		opt->dispatcher = ptk_cli_regex(dispatcher, opt->dispatcher);
		break;
	case OPT_ALL:
		opt->all = true;
		break;
	case OPT_KEEP:
		opt->keep = true;
		break;
	case OPT_BASELINE:
		*PTK_PUSH(opt->baselines) = optarg;
		break;
	case OPT_TREE:
		opt->form = PTK_MAX(opt->form, PTK_MAP_TREE);
		break;
	case OPT_TSV:
		opt->form = PTK_MAP_TSV;
		break;
	case OPT_BURST:
		opt->quiet = ptk_cli_duration();
		break;
	case OPT_TRACE:
		*PTK_PUSH(opt->traces) = optarg;
		break;
	case OPT_SYSROOT:
		opt->search.sysroot = ptk_cli_directory();
		break;
	case OPT_DEBUG_DIR:
		opt->search.debug_dir = ptk_cli_directory();
		break;
	default:
		opt->demangle = false;
	}
}

int main(int argc, char **argv)
{
	struct ptk_map_options opt = { .search.warn = ptk_cli_warn,
				       .demangle = true,
				       .quiet = PTK_SECOND / 5,
				       .width = ptk_cli_width(STDOUT_FILENO) };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_error err = { 0 };
	struct ptk_text_reader *in;
	regex_t dispatcher;
	int key, status;

	while ((key = ptk_cli_option(&command, argc, argv)))
		take_option(&opt, key, &dispatcher);
	if (opt.form != PTK_MAP_LINES && (opt.all || opt.keep))
		ptk_cli_usage("--all and --keep choose lines, and --tree and "
			      "--tsv write none");
	in = ptk_text_open(ptk_cli_input(argc, argv, "lines from ptk-decode"),
			   &out, &err);
	if (in)
		ptk_text_watch(in, ptk_cli_progress);
	status = in ? ptk_map_callbacks(&opt, in, &out) : ptk_cli_fail(&err);
	ptk_text_close(in);
	if (opt.dispatcher)
		regfree(&dispatcher);
	free(opt.modules.at);
	free(opt.baselines.at);
	free(opt.traces.at);
	return ptk_cli_finish(&out, status);
}
