/* ptk-stat - lines to tables. */
#include "cli/cli.h"
#include "report/stat/stat.h"

#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_TOP 15
#define DEFAULT_MIN_PERCENT 0.5

enum {
	OPT_BY = PTK_LONG_ONLY,
	OPT_CALLCHAIN,
	OPT_INCLUSIVE,
	OPT_MIN_PERCENT,
	OPT_LATENCY,
	OPT_MEM,
	OPT_COUNTERS,
	OPT_MERGE,
	OPT_TSV,
	OPT_WIDTH,
};

static const struct ptk_option option_list[] = {
	{ OPT_BY, "by", "KEYS",
	  "group by a list of symbol, module, place, target,\n"
	  "target-symbol, target-module, caller, what, pid, tid,\n"
	  "cpu or a tag's name" },
	{ OPT_CALLCHAIN, "callchain", NULL,
	  "hot functions, each with its callers" },
	{ OPT_INCLUSIVE, "inclusive", NULL,
	  "the same by inclusive share, with callees" },
	{ OPT_MIN_PERCENT, "min-percent", "P",
	  "leave out chains below P% (default 0.5)" },
	{ OPT_LATENCY, "latency", "[=COST]",
	  "from spans: percentiles for each function, and the\nslowest calls "
	  "by time or by instructions" },
	{ OPT_MEM, "mem", NULL, "latencies, and contended cache lines" },
	{ OPT_COUNTERS, "counters", NULL,
	  "a row for each interval, as it arrives" },
	{ OPT_MERGE, "merge", NULL, "join the inputs into counted lines" },
	{ 'n', "top", "N",
	  "rows in each table; 0 for all\n(default 15, or all with --tsv)" },
	PTK_OPTION_TSV(OPT_TSV),
	{ OPT_WIDTH, "width", "N",
	  "fit N columns; 0 for no limit\n(default: the terminal's width)" },
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-stat",
	.usage = "[OPTION]... [FILE]...",
	.summary = "Sum up lines from ptk-decode, by default in the tables "
		   "that suit them.",
	.options = option_list,
	.example = "ptk-decode trace.ptk | ptk-symbolize | ptk-stat\n"
		   "ptk-decode --profile 1000 trace.ptk | ptk-symbolize | "
		   "ptk-stat --callchain",
};

static void set_mode(struct ptk_stat_options *opt, enum ptk_stat_mode mode)
{
	if (opt->mode != PTK_STAT_SUMMARY && opt->mode != mode)
		ptk_cli_usage(
			"give only one of --by, --callchain, --latency, --mem, "
			"--counters and --merge");
	opt->mode = mode;
}

static void set_keys(struct ptk_stat_options *opt)
{
	if (opt->keys || !ptk_stat_keys_valid(optarg))
		ptk_cli_usage("--by takes one list of names joined by commas, "
			      "such as module,symbol");
	set_mode(opt, PTK_STAT_BY);
	opt->keys = optarg;
}

static double percent_option(void)
{
	char *end;
	double value = strtod(optarg, &end);

	if (end == optarg || end[*end == '%'] || !(value >= 0 && value <= 100))
		ptk_cli_usage("--min-percent takes a number from 0 to 100, "
			      "not '%s'",
			      optarg);
	return value;
}

static enum ptk_latency_lead lead_option(void)
{
	static const char *const costs[] = { "time", "instructions", NULL };

	if (!optarg)
		return PTK_LEAD_SUITED;
	return ptk_cli_choice(costs) ? PTK_LEAD_INSTRUCTIONS : PTK_LEAD_TIME;
}

static void parse_options(int argc, char **argv, struct ptk_stat_options *opt,
			  struct ptk_page *page)
{
	for (int key; (key = ptk_cli_option(&command, argc, argv)) != 0;) {
		switch (key) {
		case OPT_BY:
			set_keys(opt);
			break;
		case OPT_CALLCHAIN:
		case OPT_INCLUSIVE:
			set_mode(opt, PTK_STAT_CALLCHAIN);
			opt->inclusive |= key == OPT_INCLUSIVE;
			break;
		case OPT_MIN_PERCENT:
			opt->min_percent = percent_option();
			break;
		case OPT_LATENCY:
			set_mode(opt, PTK_STAT_LATENCY);
			opt->lead = lead_option();
			break;
		case OPT_MEM:
			set_mode(opt, PTK_STAT_MEM);
			break;
		case OPT_COUNTERS:
			set_mode(opt, PTK_STAT_COUNTERS);
			break;
		case OPT_MERGE:
			set_mode(opt, PTK_STAT_MERGE);
			break;
		case 'n':
			page->top = ptk_cli_number(0, INT32_MAX);
			page->top = page->top ? page->top : SIZE_MAX;
			break;
		case OPT_TSV:
			page->tsv = true;
			break;
		default:
			page->width = (unsigned)ptk_cli_number(0, 100000);
		}
	}
	if (opt->mode == PTK_STAT_MERGE && (page->tsv || page->top))
		ptk_cli_usage("--merge writes every line, in the line format; "
			      "it takes neither --tsv nor --top");
	opt->top_given = page->top;
	if (!page->top)
		page->top = page->tsv ? SIZE_MAX : DEFAULT_TOP;
}

int main(int argc, char **argv)
{
	struct ptk_stat_options opt = { .min_percent = DEFAULT_MIN_PERCENT,
					.warn = ptk_cli_warn,
					.progress = ptk_cli_progress };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_page page = { &out, .width = ptk_cli_width(STDOUT_FILENO) };
	struct ptk_error err = { 0 };
	const char *only;
	int status;

	parse_options(argc, argv, &opt, &page);
	opt.paths = (const char *const *)argv + optind;
	opt.path_count = (size_t)(argc - optind);
	if (opt.path_count <= 1) {
		only = ptk_cli_input(argc, argv, "lines from ptk-decode");
		opt.paths = &only;
		opt.path_count = 1;
	}
	/* Lines are UTF-8 in every locale; this gives their widths. */
	setlocale(LC_CTYPE, "C.UTF-8");
	status = ptk_stat(&opt, &page, &err);
	return ptk_cli_finish(&out, status < 0 ? ptk_cli_fail(&err) : status);
}
