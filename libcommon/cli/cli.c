/* cli.c - diagnostics and exit. */
#include "cli/cli.h"

#include "base/escape.h"
#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void PTK_PRINTF(1, 0) say(const char *fmt, va_list args)
{
	struct ptk_buf line = { 0 };
	char text[8192];

	vsnprintf(text, sizeof(text), fmt, args);
	ptk_buf_printf(&line, "%s: ", program_invocation_short_name);
	ptk_escape_controls(&line, ptk_str_of(text));
	ptk_buf_char(&line, '\n');
	ptk_cli_progress_end();
	ptk_file_write(STDERR_FILENO, line.data, line.len);
	ptk_buf_free(&line);
}

void ptk_cli_warn(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	say(fmt, args);
	va_end(args);
}

int ptk_cli_fail(const struct ptk_error *err)
{
	ptk_cli_warn("%s", err->text);
	return PTK_FAILED;
}

void ptk_cli_usage(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	say(fmt, args);
	va_end(args);
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	exit(PTK_USAGE);
}

struct ptk_out ptk_cli_stdout(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return (struct ptk_out){ .fd = STDOUT_FILENO };
}

int ptk_cli_finish(struct ptk_out *out, int status)
{
	ptk_cli_progress_end();
	/* Some file systems report a full disk only at close. */
	if (ptk_out_finish(out) && close(out->fd) < 0)
		out->error = errno;
	if (!out->error || out->error == EPIPE)
		return status;
	ptk_cli_warn("cannot write the output, so it is incomplete: %s",
		     strerror(out->error));
	return PTK_FAILED;
}

unsigned ptk_cli_width(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_col ? size.ws_col : 80;
}
