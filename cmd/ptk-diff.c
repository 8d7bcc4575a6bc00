/* ptk-diff - compare two runs. */
#include "base/file.h"
#include "report/diff/diff.h"
#include "report/stat/options.h"

#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_ROWS 15
#define DEFAULT_PARTINGS 5

enum {
	OPT_BY = PTK_LONG_ONLY,
	OPT_EVENT,
	OPT_FAIL_ABOVE,
	OPT_TO,
	OPT_SAME,
	/* Those above are for totals, and the next three for --first. */
	OPT_MODULE,
	OPT_ALL,
	OPT_IGNORE,
	OPT_FIRST,
	OPT_TSV,
	OPT_SYSROOT,
	OPT_DEBUG_DIR,
};

/* In the order of their keys. */
static const struct ptk_option option_list[] = {
	{ OPT_BY, "by", "KEYS",
	  "function (the default), line, call, or keys as\nptk-stat takes "
	  "them" },
	{ OPT_EVENT, "event", "NAME",
	  "compare instructions, calls, or this event's samples" },
	{ OPT_FAIL_ABOVE, "fail-above", "PERCENT",
	  "end with status 4 if the total has grown by more" },
	{ OPT_TO, "to", "FORMAT", "flamegraph: draw the change as an SVG" },
	{ OPT_SAME, "same", "OLD=NEW", "these modules are two builds of one" },
	{ OPT_MODULE, "module", "NAME",
	  "--first: compare this module, in place of the\nprogram's own code" },
	{ OPT_ALL, "all", NULL, "--first: compare the libraries too" },
	{ OPT_IGNORE, "ignore", "RE",
	  "--first: pass over these functions and their callees" },
	{ OPT_FIRST, "first", NULL, "show where the runs' control flow parts" },
	{ 'n', "top", "N",
	  "rows; 0 for all (default 15, or all with --tsv;\n5 with --first)" },
	PTK_OPTION_TSV(OPT_TSV),
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-diff",
	.usage = "[OPTION]... OLD NEW\n"
		 "--first [OPTION]... GOOD BAD",
	.summary = "Compare two recordings, or two files of lines: what has "
		   "changed, or where the\nruns part.",
	.options = option_list,
	.example = "ptk-diff --fail-above 2 main.ptk branch.ptk\n"
		   "ptk-diff --first good.ptk bad.ptk",
};

static double percent_option(void)
{
	char *end;
	double value = strtod(optarg, &end);

	if (end == optarg || end[*end == '%'] || !(value >= 0))
		ptk_cli_usage("--fail-above takes a percentage such as 2 or "
			      "0.5, not '%s'",
			      optarg);
	return value;
}

static void set_keys(struct ptk_diff_options *opt)
{
	if (opt->keys || !ptk_stat_keys_valid(optarg))
		ptk_cli_usage("--by takes one list of names joined by commas, "
			      "such as symbol,line");
	opt->keys = optarg;
}

static void take_option(int key, struct ptk_diff_options *opt,
			struct ptk_page *page, regex_t *ignore)
{
	static const char *const formats[] = { "flamegraph", NULL };

	switch (key) {
	case OPT_BY:
		set_keys(opt);
		break;
	case OPT_EVENT:
		opt->event = optarg;
		break;
	case OPT_FAIL_ABOVE:
		opt->fail_above = percent_option();
		break;
	case OPT_TO:
		opt->flamegraph = ptk_cli_choice(formats) == 0;
		break;
	case OPT_SAME:
		if (!strchr(optarg, '='))
			ptk_cli_usage("--same takes two modules' names as "
				      "OLD=NEW, not '%s'",
				      optarg);
		*PTK_PUSH(opt->same) = optarg;
		break;
	case OPT_MODULE:
		*PTK_PUSH(opt->modules) = optarg;
		break;
	case OPT_ALL:
		opt->all = true;
		break;
	case OPT_IGNORE:
		opt->ignore = ptk_cli_regex(ignore, opt->ignore);
		break;
	case 'n':
		page->top = ptk_cli_number(0, INT32_MAX);
		page->top = page->top ? page->top : SIZE_MAX;
		break;
	case OPT_TSV:
		page->tsv = true;
		break;
	case OPT_SYSROOT:
		opt->sysroot = ptk_cli_directory();
		break;
	case OPT_DEBUG_DIR:
		opt->debug_dir = ptk_cli_directory();
		break;
	default:
		break;
	}
}

static void expand_keys(struct ptk_diff_options *opt)
{
	if (!opt->keys || strcmp(opt->keys, "function") == 0)
		opt->keys = "symbol";
	if (strcmp(opt->keys, "call") != 0)
		return;
	opt->keys = "caller,symbol";
	opt->event = opt->event ? opt->event : "calls";
}

/* Returns whether --first was given. */
static bool parse_options(int argc, char **argv, struct ptk_diff_options *opt,
			  struct ptk_page *page, regex_t *ignore)
{
	const char *for_totals = NULL, *for_first = NULL;
	bool first = false;

	for (int key; (key = ptk_cli_option(&command, argc, argv)) != 0;) {
		take_option(key, opt, page, ignore);
		first |= key == OPT_FIRST;
		if (key >= OPT_BY && key < OPT_FIRST)
			*(key < OPT_MODULE ? &for_totals : &for_first) =
				option_list[key - OPT_BY].name;
	}
	if (first ? for_totals : for_first)
		ptk_cli_usage("--%s has no meaning %s --first",
			      first ? for_totals : for_first,
			      first ? "with" : "without");
	if (opt->all && opt->modules.count)
		ptk_cli_usage("give --all or --module, not both");
	if (opt->flamegraph && (opt->keys || page->tsv || page->top ||
				(opt->event && !strcmp(opt->event, "calls"))))
		ptk_cli_usage(
			"a flame graph shows whole stacks, and takes none "
			"of --by, --top, --tsv and --event calls");
	if (argc - optind != PTK_RUNS)
		ptk_cli_usage("give two recordings, or two files of lines: the "
			      "old one first");
	memcpy(opt->paths, argv + optind, sizeof(opt->paths));
	if (ptk_file_is_standard(opt->paths[0]) &&
	    ptk_file_is_standard(opt->paths[1]))
		ptk_cli_usage("only one of the two can be standard input");
	expand_keys(opt);
	if (!page->top)
		page->top = first     ? DEFAULT_PARTINGS :
			    page->tsv ? SIZE_MAX :
					DEFAULT_ROWS;
	return first;
}

int main(int argc, char **argv)
{
	struct ptk_diff_options opt = { .fail_above = -1,
					.warn = ptk_cli_warn };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_page page = { &out, .width = ptk_cli_width(STDOUT_FILENO) };
	struct ptk_error err = { 0 };
	regex_t ignore;
	bool first = parse_options(argc, argv, &opt, &page, &ignore);
	int status;

	/* Lines are UTF-8 in every locale; this gives their widths. */
	setlocale(LC_CTYPE, "C.UTF-8");
	status = (first ? ptk_diff_first : ptk_diff_totals)(&opt, &page, &err);
	if (opt.ignore)
		regfree(&ignore);
	free(opt.same.at);
	free(opt.modules.at);
	return ptk_cli_finish(&out, status < 0 ? ptk_cli_fail(&err) : status);
}
