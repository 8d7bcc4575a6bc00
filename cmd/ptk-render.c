/* ptk-render - lines to pictures. */
#include "report/render/render.h"

#include <unistd.h>

#define DEFAULT_TOP 100

enum {
	OPT_TO = PTK_LONG_ONLY,
	OPT_EVENT,
	OPT_TITLE,
	OPT_MIN_DURATION,
};

/* In the order of enum ptk_render_format. */
static const char *const formats[] = { "folded", "flamegraph", "timeline",
				       "dot", NULL };

static const struct ptk_option option_list[] = {
	{ OPT_TO, "to", "FORMAT",
	  "folded      stacks for FlameGraph, inferno, speedscope\n"
	  "flamegraph  an SVG with zoom and search\n"
	  "timeline    Trace Event JSON for Perfetto\n"
	  "dot         the call graph or callback map" },
	{ OPT_EVENT, "event", "NAME",
	  "draw this event's samples, or 'branch' or 'entry'" },
	{ OPT_TITLE, "title", "TEXT", "flamegraph, dot: the heading" },
	{ OPT_MIN_DURATION, "min-duration", "TIME",
	  "timeline: leave out shorter calls; 50us, say" },
	{ 'n', "top", "N", "dot: the most edges; 0 for all (default 100)" },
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

static void refuse(bool wrong, const char *option, int format)
{
	if (wrong)
		ptk_cli_usage("%s has no meaning with --to %s", option,
			      formats[format]);
}

static void parse_options(int argc, char **argv, struct ptk_render_options *opt)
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
		case OPT_MIN_DURATION:
			opt->min_duration = ptk_cli_duration();
			break;
		default:
			opt->top = ptk_cli_number(0, INT32_MAX);
			opt->top = opt->top ? opt->top : SIZE_MAX;
		}
	}
	if (to < 0)
		ptk_cli_usage("choose a format: --to folded, flamegraph, "
			      "timeline or dot");
	refuse(opt->event && to == PTK_RENDER_TIMELINE, "--event", to);
	refuse(opt->title && to != PTK_RENDER_FLAMEGRAPH &&
		       to != PTK_RENDER_DOT,
	       "--title", to);
	refuse(opt->min_duration && to != PTK_RENDER_TIMELINE, "--min-duration",
	       to);
	refuse(opt->top && to != PTK_RENDER_DOT, "--top", to);
	opt->format = (enum ptk_render_format)to;
	opt->top = opt->top ? opt->top : DEFAULT_TOP;
	opt->path = ptk_cli_input(argc, argv, "lines from ptk-decode");
}

int main(int argc, char **argv)
{
	struct ptk_render_options opt = { .warn = ptk_cli_warn,
					  .progress = ptk_cli_progress };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_error err = { 0 };
	int status;

	parse_options(argc, argv, &opt);
	status = ptk_render(&opt, &out, &err);
	return ptk_cli_finish(&out, status < 0 ? ptk_cli_fail(&err) : status);
}
