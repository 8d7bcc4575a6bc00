/* ptk-export - a container as a perf.data. */
#include "base/file.h"
#include "cli/output.h"
#include "edit/export/export.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	OPT_TO = PTK_LONG_ONLY,
	OPT_FORCE,
	OPT_BUILDID_DIR,
};

static const struct ptk_option options[] = {
	{ OPT_TO, "to", "FORMAT", "the format to write: perf (the default)" },
	{ 'o', "output", "FILE",
	  "where to write, or - for standard output\n(default: perf.data)" },
	{ OPT_BUILDID_DIR, "buildid-dir", "DIR",
	  "put the embedded binaries and generated code in DIR,\n"
	  "for perf --buildid-dir DIR" },
	PTK_OPTION_FORCE(OPT_FORCE),
	{ 0 }
};

static const struct ptk_command command = {
	.name = "ptk-export",
	.usage = "[--to perf] [-o FILE] [OPTION]... [FILE]",
	.summary = "Write a container's PT and samples as a perf.data.",
	.options = options,
	.example = "ptk-export --to perf -o perf.data trace.ptk && "
		   "perf script --itrace=b\n"
		   "ptk-export --buildid-dir bin trace.ptk && "
		   "perf --buildid-dir bin report",
};

static int export_to(struct ptk_source *src, const char *path, bool force,
		     struct ptk_export_options *opt, struct ptk_error *err)
{
	bool standard = ptk_file_is_standard(path);
	struct stat st;
	int status;

	opt->name = standard ? "standard output" : path;
	opt->fd = ptk_cli_output_open(path, force, PTK_OUTPUT_WHEN_WHOLE, err);
	if (opt->fd < 0)
		return -1;
	opt->pipe_layout =
		standard || fstat(opt->fd, &st) < 0 || !S_ISREG(st.st_mode);
	status = ptk_export_perf(src, opt, err);
	if (close(opt->fd) < 0 && status >= 0)
		status = ptk_error_sys(err, "%s: cannot write", opt->name);
	return status < 0 && err->code == EPIPE ? PTK_OK : status;
}

int main(int argc, char **argv)
{
	static const char *const formats[] = { "perf", NULL };
	struct ptk_export_options opt = { .warn = ptk_cli_warn,
					  .progress = ptk_cli_progress };
	struct ptk_out out = ptk_cli_stdout();
	const char *output = "perf.data";
	struct ptk_error err = { 0 };
	struct ptk_source *src;
	bool force = false;
	int key, status;

	while ((key = ptk_cli_option(&command, argc, argv))) {
		force |= key == OPT_FORCE;
		if (key == OPT_TO)
			ptk_cli_choice(formats);
		else if (key == 'o' && optarg)
			output = optarg;
		else if (key == OPT_BUILDID_DIR)
			opt.buildid_dir = optarg;
	}
	if (opt.buildid_dir && !*opt.buildid_dir)
		ptk_cli_usage("--buildid-dir needs the name of a directory");
	src = ptk_source_open(ptk_cli_input(argc, argv, "a container"), &err);
	status = src ? export_to(src, output, force, &opt, &err) : -1;
	status = ptk_cli_output_end(status, &err);
	ptk_source_close(src);
	return ptk_cli_finish(&out, status < 0 ? ptk_cli_fail(&err) : status);
}
