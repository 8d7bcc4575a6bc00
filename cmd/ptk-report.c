/* ptk-report - one page on a recording. */
#include "base/alloc.h"
#include "report/page/report.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
	OPT_SYSROOT = PTK_LONG_ONLY,
	OPT_DEBUG_DIR,
};

static const struct ptk_option options[] = {
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-report",
	.usage = "[OPTION]... FILE",
	.summary = "Explain a recording (a .ptk file or a perf.data) on one "
		   "page: how it ended,\n"
		   "where its threads were, and what ran most.",
	.options = options,
	.example = "ptk-report trace.ptk",
};

/* The pipelines are to run the commands that were built with this one. */
static void put_own_directory_first(void)
{
	char *self = realpath("/proc/self/exe", NULL), *path;

	if (!self)
		return;
	path = ptk_format("%s:%s", dirname(self),
			  getenv("PATH") ?: DEFAULT_PATH);
	setenv("PATH", path, 1);
	free(path);
	free(self);
}

static bool is_stream(const char *path)
{
	struct stat st;

	return strcmp(path, "-") == 0 ||
	       (stat(path, &st) == 0 &&
		(S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)));
}

int main(int argc, char **argv)
{
	struct ptk_page_options opt = { .width = ptk_cli_width(STDOUT_FILENO) };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_error err = { 0 };
	int status;

	for (int key; (key = ptk_cli_option(&command, argc, argv));)
		*(key == OPT_SYSROOT ? &opt.sysroot : &opt.debug_dir) =
			ptk_cli_directory();
	opt.path = ptk_cli_input(argc, argv, "a recording");
	if (is_stream(opt.path))
		ptk_cli_usage("name a file: the recording is read several "
			      "times, so save what a pipe gives first");
	put_own_directory_first();
	status = ptk_report_page(&opt, &out, &err);
	return ptk_cli_finish(&out, status < 0 ? ptk_cli_fail(&err) : status);
}
