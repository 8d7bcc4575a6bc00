/* ptk-cut - make a smaller container of another. */
#include "cli/output.h"
#include "edit/cut/cut.h"
#include "file/time-span.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A cut is written once and sent somewhere, so size counts for more here than
 * during capture. */
#define LEVEL 6
#define MINIMAL_LEVEL 12

enum {
	OPT_TIME = PTK_LONG_ONLY,
	OPT_TID,
	OPT_MINIMAL,
	OPT_REDACT,
	OPT_SYSROOT,
	OPT_FORCE,
};

static const struct ptk_option options[] = {
	{ 'o', "output", "FILE", "write there; - is standard output" },
	{ OPT_TIME, "time", "A,B",
	  "keep from A up to B seconds; either may be left out" },
	{ OPT_TID, "tid", "LIST", "keep these threads" },
	{ OPT_MINIMAL, "minimal", NULL,
	  "keep only the code and symbols that the trace needs" },
	{ OPT_REDACT, "redact", NULL,
	  "remove host and user names, directories, arguments,\n"
	  "and stack and register contents" },
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_FORCE(OPT_FORCE),
	{ 0 }
};

static const struct ptk_command command = {
	.name = "ptk-cut",
	.usage = "-o FILE [OPTION]... [INPUT]",
	.summary = "Make a smaller container, or one that is fit to share.",
	.options = options,
	.example = "ptk-cut --minimal --redact -o report.ptk trace.ptk\n"
		   "ptk-cut --time 81.2,81.3 --tid 4211 -o part.ptk trace.ptk",
};

static int cut_to(struct ptk_source *src, const struct ptk_cut_options *opt,
		  const char *input, const char *output, bool force,
		  struct ptk_error *err)
{
	struct ptk_writer *w;
	int fd, status;

	if (!ptk_source_is_container(src))
		return ptk_error_set(err,
				     "%s: is a perf.data; make a container of "
				     "it with ptk-import first",
				     ptk_source_name(src));
	fd = ptk_cli_output_open(output, force, ptk_cli_output_mode(input),
				 err);
	if (fd < 0)
		return -1;
	w = ptk_writer_open(fd, output, opt->minimal ? MINIMAL_LEVEL : LEVEL,
			    err);
	status = w ? ptk_cut(src, opt, w, err) : -1;
	if (status >= 0 && ptk_writer_finish(w, err) < 0)
		status = -1;
	if (status >= 0)
		ptk_writer_warn_of_loss(w, ptk_cli_warn);
	ptk_writer_close(w);
	return status;
}

int main(int argc, char **argv)
{
	/* Static, so that it is still reachable at an exit on wrong usage. */
	static struct ptk_cut_options opt = {
		.search = { .warn = ptk_cli_warn },
		.progress = ptk_cli_progress,
	};
	struct ptk_relative_span time = { .span.end = PTK_END_OF_TIME };
	struct ptk_error err = { 0 };
	const char *input, *output = NULL;
	struct ptk_source *src;
	bool force = false;
	int key, status;

	while ((key = ptk_cli_option(&command, argc, argv))) {
		opt.minimal |= key == OPT_MINIMAL;
		opt.redact |= key == OPT_REDACT;
		force |= key == OPT_FORCE;
		if (key == 'o')
			output = optarg;
		else if (key == OPT_TIME)
			time = ptk_cli_span();
		else if (key == OPT_TID && !ptk_ids_parse(&opt.tids, optarg))
			ptk_cli_usage("--tid takes thread ids joined by "
				      "commas, not '%s'",
				      optarg);
		else if (key == OPT_SYSROOT)
			opt.search.sysroot = ptk_cli_directory();
	}
	if (!output)
		ptk_cli_usage("name the output with -o FILE, or -o -");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	input = ptk_cli_input(argc, argv, "a container");
	src = ptk_source_open(input, &err);
	status = src && ptk_source_resolve(src, &time, &opt.span, &err) == 0 ?
			 cut_to(src, &opt, input, output, force, &err) :
			 -1;
	status = ptk_cli_output_end(status, &err);
	ptk_cli_progress_end();
	if (status < 0)
		status = err.code == EPIPE ? PTK_OK : ptk_cli_fail(&err);
	ptk_source_close(src);
	free(opt.tids.ids.at);
	return status;
}
