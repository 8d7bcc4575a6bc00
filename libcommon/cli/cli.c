/* cli.c - diagnostics and exit. */
#include "cli/cli.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/table.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* How many warnings are shown that differ only in a name or a number. */
#define SIMILAR_SHOWN 20
/* A format as short as "%s: %s" says nothing of what kind its text is. */
#define BARE_FORMAT 16
/* How much of a warning the line with its count quotes. */
#define QUOTED 48

/* By a warning's text, how often it came; by its format, a struct similar. */
static struct ptk_table by_text, by_format;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t counting_pid;

struct similar {
	uint64_t count;
	const char *last_shown;
};

static void say(const char *text)
{
	struct ptk_buf line = { 0 };

	ptk_buf_printf(&line, "%s: ", program_invocation_short_name);
	ptk_escape_message(&line, ptk_str_of(text));
	ptk_buf_char(&line, '\n');
	ptk_cli_progress_end();
	ptk_file_write(STDERR_FILENO, line.data, line.len);
	ptk_buf_free(&line);
}

static void say_count(const char *text, uint64_t count, const char *what)
{
	size_t len = strnlen(text, QUOTED);
	char *line;

	while (len && (text[len] & 0xc0) == 0x80)
		len--;
	line = ptk_format("\"%.*s%s\" %s %" PRIu64 " %s", (int)len, text,
			  text[len] ? "..." : "",
			  what ? "was followed by" : "came", count,
			  what ? what : "times");
	say(line);
	free(line);
}

static void say_counts(void)
{
	if (getpid() != counting_pid)
		return;
	for (size_t i = 0; i < by_text.values.count; i++) {
		const uint64_t *count = by_text.values.at[i];

		if (*count > 1)
			say_count(ptk_table_key(count, NULL), *count, NULL);
	}
	for (size_t i = 0; i < by_format.values.count; i++) {
		const struct similar *s = by_format.values.at[i];

		if (s->count > SIMILAR_SHOWN)
			say_count(s->last_shown, s->count - SIMILAR_SHOWN,
				  "more of its kind, not shown");
	}
}

/* Counts a warning, and returns whether to show it. */
static bool is_news(const char *fmt, const char *text)
{
	uint64_t *count = ptk_table_get(&by_text, text, strlen(text));
	struct similar *s;

	if (!counting_pid) {
		counting_pid = getpid();
		atexit(say_counts);
	}
	if (count) {
		++*count;
		return false;
	}
	s = ptk_table_put(&by_format, fmt, strlen(fmt), sizeof(*s), NULL);
	if (strlen(fmt) > BARE_FORMAT && ++s->count > SIMILAR_SHOWN)
		return false;
	count = ptk_table_put(&by_text, text, strlen(text), sizeof(*count),
			      NULL);
	*count = 1;
	s->last_shown = ptk_table_key(count, NULL);
	return true;
}

void ptk_cli_warn(const char *fmt, ...)
{
	char text[8192];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	pthread_mutex_lock(&lock);
	if (is_news(fmt, text))
		say(text);
	pthread_mutex_unlock(&lock);
}

int ptk_cli_fail(const struct ptk_error *err)
{
	say(err->text);
	return PTK_FAILED;
}

void ptk_cli_usage(const char *fmt, ...)
{
	char text[8192];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	say(text);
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
