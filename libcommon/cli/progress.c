/* progress.c - a progress line for long work, at a terminal only. */
#include "base/file.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static atomic_bool on_screen;

uint64_t ptk_cli_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * PTK_SECOND + (uint64_t)now.tv_nsec;
}

void ptk_cli_put_size(struct ptk_buf *buf, uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double value = (double)bytes / 1000;

	for (; value >= 999.95; unit++)
		value /= 1000;
	if (bytes < 1000)
		ptk_buf_printf(buf, "%u B", (unsigned)bytes);
	else
		ptk_buf_printf(buf, "%.1f %cB", value, *unit);
}

static void draw(uint64_t done, uint64_t total, double seconds)
{
	double rate = (double)done / seconds;
	struct ptk_buf line = { 0 };

	ptk_buf_printf(&line, ERASE_LINE "%s: ", program_invocation_short_name);
	ptk_cli_put_size(&line, done);
	ptk_buf_text(&line, " read, ");
	ptk_cli_put_size(&line, (uint64_t)rate);
	ptk_buf_text(&line, "/s");
	if (done && done <= total)
		ptk_buf_printf(&line, ", %.0f%%, %.0f s left",
			       100 * (double)done / (double)total,
			       (double)(total - done) / rate);
	ptk_file_write(STDERR_FILENO, line.data, line.len);
	ptk_buf_free(&line);
	on_screen = true;
}

void ptk_cli_progress(uint64_t done_bytes, uint64_t total_bytes)
{
	static uint64_t start, due;
	uint64_t now;

	if (due == PTK_END_OF_TIME)
		return;
	now = ptk_cli_now();
	if (!start) {
		bool wanted = isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO);

		start = now;
		due = wanted ? now + PTK_SECOND : PTK_END_OF_TIME;
	}
	if (now < due)
		return;
	due = now + PTK_SECOND / 5;
	draw(done_bytes, total_bytes, (double)(now - start) / 1e9);
}

void ptk_cli_progress_end(void)
{
	if (atomic_exchange(&on_screen, false))
		ptk_file_write(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
}
