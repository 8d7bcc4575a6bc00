/* ptk-mark - label this moment in a running capture. */
#include "base/file.h"
#include "capture/mark.h"
#include "cli/cli.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	OPT_SNAPSHOT = PTK_LONG_ONLY,
	OPT_TIMEOUT
};

static const struct ptk_command command = {
	.name = "ptk-mark",
	.usage = "[-p PID] TEXT\n[-p PID] --snapshot [TEXT]",
	.summary = "Label this moment in a running capture of yours.",
	.options =
		(const struct ptk_option[]){
			{ 'p', "pid", "PID",
			  "which capture: its own pid, or the traced one" },
			{ OPT_SNAPSHOT, "snapshot", NULL,
			  "make a ptk-capture --snapshot save its ring" },
			{ OPT_TIMEOUT, "timeout", "TIME",
			  "how long to wait for the capture (default 60s)" },
			{ 0 } },
	.example = "ptk-mark \"click Save\"",
};

struct options {
	pid_t pid;
	bool snapshot;
	uint64_t timeout;
	const char *text;
};

static struct options parse_options(int argc, char **argv)
{
	struct options opt = { .timeout = 60 * PTK_SECOND, .text = "" };
	int key;

	while ((key = ptk_cli_option(&command, argc, argv))) {
		if (key == 'p')
			opt.pid = (pid_t)ptk_cli_number(1, INT_MAX);
		else if (key == OPT_SNAPSHOT)
			opt.snapshot = true;
		else
			opt.timeout = ptk_cli_duration();
	}
	if (argc - optind > 1)
		ptk_cli_usage("a mark has one text; put quotes around it");
	if (optind < argc)
		opt.text = argv[optind];
	if (!*opt.text && !opt.snapshot)
		ptk_cli_usage("give the mark a text");
	if (strlen(opt.text) > PTK_MARK_MAX)
		ptk_cli_usage("a mark's text is at most %d bytes",
			      PTK_MARK_MAX);
	return opt;
}

static void list_capture(const struct ptk_mark_capture *capture)
{
	struct ptk_buf words = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", capture->pid);
	ptk_file_slurp(path, 1 << 20, &words);
	for (size_t i = 0; i + 1 < words.len; i++)
		if (!words.data[i])
			words.data[i] = ' ';
	ptk_cli_warn("  -p %d  %.200s", capture->pid, ptk_buf_cstr(&words));
	ptk_buf_free(&words);
}

/* Says why, and returns NULL, unless exactly one capture fits. */
static const struct ptk_mark_capture *choose(
	const struct ptk_mark_captures *found, pid_t pid)
{
	const struct ptk_mark_capture *chosen = NULL;
	size_t fits = 0;

	for (size_t i = 0; i < found->list.count; i++) {
		const struct ptk_mark_capture *capture = &found->list.at[i];

		if (capture->pid == pid)
			return capture;
		if (!pid || capture->target == pid) {
			chosen = capture;
			fits++;
		}
	}
	if (fits == 1)
		return chosen;
	if (!found->list.count)
		ptk_cli_warn("no capture of yours is running (looked in %s); "
			     "start one with ptk-capture, as the same user",
			     found->directory);
	else if (fits)
		ptk_cli_warn("%zu captures are running; choose one:", fits);
	else
		ptk_cli_warn("%d is neither a capture of yours nor the process "
			     "that one traces; choose one:",
			     pid);
	for (size_t i = 0; i < found->list.count; i++)
		list_capture(&found->list.at[i]);
	return NULL;
}

int main(int argc, char **argv)
{
	struct options opt = parse_options(argc, argv);
	struct ptk_mark_captures found = { 0 };
	const struct ptk_mark_capture *capture;
	struct ptk_error err = { 0 };
	int status = PTK_OK;

	if (ptk_mark_find(&found, &err) < 0) {
		ptk_mark_captures_free(&found);
		return ptk_cli_fail(&err);
	}
	capture = choose(&found, opt.pid);
	if (!capture)
		status = PTK_FAILED;
	else if (ptk_mark_send(capture, opt.snapshot, opt.text, opt.timeout,
			       &err) < 0)
		status = ptk_cli_fail(&err);
	ptk_mark_captures_free(&found);
	return status;
}
