/* ptk-symbolize - turn the offsets in lines into names. */
#include "base/file.h"
#include "cli/cli.h"
#include "report/symbolize/symbolize.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	TRACE = PTK_LONG_ONLY,
	SYSROOT,
	DEBUG_DIR,
	LINES,
	NO_DEMANGLE
};

static const struct ptk_option options[] = {
	{ TRACE, "trace", "FILE",
	  "the recording that the lines came from, for when\n"
	  "their # lines are gone; repeatable" },
	PTK_OPTION_SYSROOT(SYSROOT),
	PTK_OPTION_DEBUG_DIR(DEBUG_DIR),
	{ LINES, "lines", NULL, "add line=FILE:N, and inlined frames" },
	{ NO_DEMANGLE, "no-demangle", NULL,
	  "leave C++ and Rust names mangled" },
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-symbolize",
	.usage = "[OPTION]... [FILE]",
	.summary = "Turn the offsets in ptk-decode's lines into names.",
	.options = options,
	.example = "ptk-decode trace.ptk | ptk-symbolize | ptk-stat\n"
		   "ptk-decode trace.ptk | grep libc | "
		   "ptk-symbolize --trace trace.ptk --lines",
};

static void parse_options(int argc, char **argv,
			  struct ptk_symbolize_options *opt)
{
	for (int key; (key = ptk_cli_option(&command, argc, argv));) {
		if (key == TRACE && ptk_file_is_standard(optarg))
			ptk_cli_usage(
				"--trace needs a file, not standard input");
		else if (key == TRACE)
			opt->traces[opt->trace_count++] = optarg;
		else if (key == SYSROOT)
			opt->search.sysroot = ptk_cli_directory();
		else if (key == DEBUG_DIR)
			opt->search.debug_dir = ptk_cli_directory();
		else if (key == LINES)
			opt->lines = true;
		else if (key == NO_DEMANGLE)
			opt->demangle = false;
	}
}

int main(int argc, char **argv)
{
	struct ptk_symbolize_options opt = {
		.search.warn = ptk_cli_warn,
		.traces = ptk_alloc((size_t)argc, sizeof(char *)),
		.demangle = true,
	};
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_text_reader *in;
	struct ptk_error err = { 0 };
	const char *input;
	int status;

	parse_options(argc, argv, &opt);
	input = ptk_cli_input(argc, argv, "lines from ptk-decode");
	in = ptk_text_open(input, &out, &err);
	if (in)
		ptk_text_watch(in, ptk_cli_progress);
	status = in ? ptk_symbolize(in, &out, &opt) : ptk_cli_fail(&err);
	ptk_text_close(in);
	free(opt.traces);
	return ptk_cli_finish(&out, status);
}
