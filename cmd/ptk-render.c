/* ptk-render - lines to pictures. */
#include "report/render/render.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_EDGES 100
#define DEFAULT_FUNCTIONS 10

enum {
	OPT_TO = PTK_LONG_ONLY,
	OPT_EVENT,
	OPT_TITLE,
	OPT_MIN_DURATION,
	OPT_LAST,
	OPT_DEPTH,
	OPT_FUNCTION,
	OPT_MODULE,
	OPT_SOURCE_DIR,
	OPT_SYSROOT,
	OPT_DEBUG_DIR,
};

/* In the order of enum ptk_render_format. */
static const char *const formats[] = { "folded",    "flamegraph", "timeline",
				       "dot",	    "annotate",	  "lcov",
				       "callgrind", "pprof",	  "bolt",
				       "tree",	    "backtrace",  NULL };

static const struct ptk_option option_list[] = {
	{ OPT_TO, "to", "FORMAT",
	  "folded      stacks for FlameGraph, inferno, speedscope\n"
	  "flamegraph  an SVG with zoom and search\n"
	  "timeline    Trace Event JSON for Perfetto\n"
	  "dot         the call graph or callback map\n"
	  "annotate    source and disassembly, with counts\n"
	  "lcov        line, function and branch coverage\n"
	  "callgrind   a profile for KCachegrind\n"
	  "pprof       a profile for pprof\n"
	  "bolt        a profile for llvm-bolt\n"
	  "tree        the calls in order, as indented text\n"
	  "backtrace   signals and stacks, as in a debugger" },
	{ OPT_EVENT, "event", "NAME",
	  "draw this event's samples, or 'branch' or 'entry'" },
	{ OPT_TITLE, "title", "TEXT", "flamegraph, dot: the heading" },
	{ OPT_MIN_DURATION, "min-duration", "TIME",
	  "timeline: leave out shorter calls; 50us, say" },
	{ OPT_DEPTH, "depth", "N",
	  "timeline, tree: only the outermost N levels of calls" },
	{ OPT_LAST, "last", "N",
	  "tree: only the calls that are open at the end, each\n"
	  "with its last N finished ones" },
	{ 'n', "top", "N",
	  "dot: the most edges (default 100); annotate: the most\n"
	  "functions (default 10); 0 for all" },
	{ OPT_FUNCTION, "function", "RE",
	  "annotate: only functions whose MODULE!SYMBOL matches" },
	{ OPT_MODULE, "module", "NAME",
	  "annotate, lcov, bolt: only this module" },
	{ OPT_SOURCE_DIR, "source-dir", "DIR",
	  "annotate, lcov: take the source files from here" },
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-render",
	.usage = "--to FORMAT [OPTION]... [FILE]",
	.summary = "Draw lines from ptk-decode, on standard output.",
	.options = option_list,
	.example = "ptk-decode --profile 1000 trace.ptk | ptk-symbolize |\n"
		   "    ptk-render --to flamegraph >flame.svg",
};

static bool wants_colour(void)
{
	return isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static void refuse(bool wrong, const char *option, int format)
{
	if (wrong)
		ptk_cli_usage("%s has no meaning with --to %s", option,
			      formats[format]);
}

/* For the formats that read the modules. */
static void check_profile_options(const struct ptk_render_options *opt, int to)
{
	bool has_source = to == PTK_RENDER_ANNOTATE || to == PTK_RENDER_LCOV;
	bool reads_modules = to >= PTK_RENDER_ANNOTATE && to <= PTK_RENDER_BOLT;

	refuse(opt->event && (to == PTK_RENDER_LCOV || to == PTK_RENDER_BOLT),
	       "--event", to);
	refuse(opt->function && to != PTK_RENDER_ANNOTATE, "--function", to);
	refuse(opt->module && !has_source && to != PTK_RENDER_BOLT, "--module",
	       to);
	refuse(opt->source_dir && !has_source, "--source-dir", to);
	refuse(opt->sysroot && !reads_modules, "--sysroot", to);
	refuse(opt->debug_dir && !reads_modules, "--debug-dir", to);
	if (to == PTK_RENDER_PPROF && isatty(STDOUT_FILENO))
		ptk_cli_usage("pprof's format is not text; send it to a file, "
			      "as with >profile.pb.gz");
}

static void parse_options(int argc, char **argv, struct ptk_render_options *opt,
			  regex_t *function)
{
	int key, to = -1;

	while ((key = ptk_cli_option(&command, argc, argv)) != 0) {
		switch (key) {
		case OPT_TO:
			to = ptk_cli_choice(formats);
			break;
		case OPT_EVENT:
			opt->event = optarg;
			break;
		case OPT_TITLE:
			opt->title = optarg;
			break;
		case OPT_LAST:
			opt->last = ptk_cli_number(1, 1000);
			break;
		case OPT_MIN_DURATION:
			opt->min_duration = ptk_cli_duration();
			break;
		case OPT_DEPTH:
			opt->depth = ptk_cli_number(1, INT32_MAX);
			break;
		case OPT_FUNCTION:
			opt->function = ptk_cli_regex(function, opt->function);
			break;
		case OPT_MODULE:
			opt->module = optarg;
			break;
		case OPT_SOURCE_DIR:
			opt->source_dir = ptk_cli_directory();
			break;
		case OPT_SYSROOT:
			opt->sysroot = ptk_cli_directory();
			break;
		case OPT_DEBUG_DIR:
			opt->debug_dir = ptk_cli_directory();
			break;
		default:
			opt->top = ptk_cli_number(0, INT32_MAX);
			opt->top = opt->top ? opt->top : SIZE_MAX;
		}
	}
	if (to < 0)
		ptk_cli_usage(
			"choose a format: --to folded, flamegraph, "
			"timeline, dot, annotate, lcov, callgrind, pprof, "
			"bolt, tree or backtrace");
	refuse(opt->event && to == PTK_RENDER_TIMELINE, "--event", to);
	refuse(opt->title && to != PTK_RENDER_FLAMEGRAPH &&
		       to != PTK_RENDER_DOT,
	       "--title", to);
	refuse(opt->min_duration && to != PTK_RENDER_TIMELINE, "--min-duration",
	       to);
	refuse(opt->depth && to != PTK_RENDER_TIMELINE && to != PTK_RENDER_TREE,
	       "--depth", to);
	refuse(opt->top && to != PTK_RENDER_DOT && to != PTK_RENDER_ANNOTATE,
	       "--top", to);
	check_profile_options(opt, to);
	refuse(opt->last && to != PTK_RENDER_TREE, "--last", to);
	refuse(opt->event && to >= PTK_RENDER_TREE, "--event", to);
	opt->colour = wants_colour();
	opt->format = (enum ptk_render_format)to;
	if (!opt->top)
		opt->top = to == PTK_RENDER_DOT ? DEFAULT_EDGES :
						  DEFAULT_FUNCTIONS;
	opt->path = ptk_cli_input(argc, argv, "lines from ptk-decode");
}

int main(int argc, char **argv)
{
	struct ptk_render_options opt = { .warn = ptk_cli_warn,
					  .progress = ptk_cli_progress };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_error err = { 0 };
	regex_t function;
	int status;

	parse_options(argc, argv, &opt, &function);
	status = ptk_render(&opt, &out, &err);
	if (opt.function)
		regfree(&function);
	return ptk_cli_finish(&out, status < 0 ? ptk_cli_fail(&err) : status);
}
