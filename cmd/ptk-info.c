/* ptk-info - what a container holds, and whether it is whole. */
#include "edit/info/summary.h"

#include <unistd.h>

enum {
	OPT_VERIFY = PTK_LONG_ONLY,
	OPT_TSV,
	OPT_SYSROOT,
	OPT_DEBUG_DIR,
};

static const struct ptk_option options[] = {
	{ OPT_VERIFY, "verify", NULL,
	  "check every byte, and name the damaged ranges" },
	PTK_OPTION_TSV(OPT_TSV),
	PTK_OPTION_SYSROOT(OPT_SYSROOT),
	PTK_OPTION_DEBUG_DIR(OPT_DEBUG_DIR),
	{ 0 }
};

static const struct ptk_command command = {
	.name = "ptk-info",
	.usage = "[OPTION]... [FILE]",
	.summary = "Say what a container or a perf.data holds, and whether it "
		   "is whole.",
	.options = options,
	.example = "ptk-info --verify trace.ptk\n"
		   "ptk-info --tsv trace.ptk | awk '$1 == \"module\" && $3 == "
		   "\"missing\"'",
};

static int status_of(const struct ptk_summary *s)
{
	const char *name = ptk_source_name(s->src);

	if (s->unlisted)
		ptk_cli_warn("%s: too many threads, counters, marks or losses "
			     "to list them all",
			     name);
	if (s->damaged || s->truncated)
		ptk_cli_warn("%s: is %s", name,
			     s->damaged ? "damaged" : "cut short");
	else if (s->was_damaged)
		ptk_cli_warn("%s: was made from a damaged file", name);
	else
		return PTK_OK;
	return PTK_DAMAGED;
}

int main(int argc, char **argv)
{
	struct ptk_search search = { 0 };
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_summary summary = { 0 };
	struct ptk_error err = { 0 };
	bool verify = false, tsv = false;
	struct ptk_source *src;
	int key, status;

	while ((key = ptk_cli_option(&command, argc, argv))) {
		verify |= key == OPT_VERIFY;
		tsv |= key == OPT_TSV;
		if (key == OPT_SYSROOT)
			search.sysroot = ptk_cli_directory();
		else if (key == OPT_DEBUG_DIR)
			search.debug_dir = ptk_cli_directory();
	}
	src = ptk_source_open(
		ptk_cli_input(argc, argv, "a container or a perf.data"), &err);
	if (src && ptk_summary_gather(&summary, src, &search, verify,
				      ptk_cli_progress, &err) == 0) {
		ptk_cli_progress_end();
		ptk_summary_report(&summary, tsv, ptk_cli_width(STDOUT_FILENO),
				   &out);
		ptk_out_flush(&out);
		status = status_of(&summary);
	} else {
		status = ptk_cli_fail(&err);
	}
	ptk_summary_clear(&summary);
	ptk_source_close(src);
	return ptk_cli_finish(&out, status);
}
