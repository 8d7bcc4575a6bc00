/* input.c - one of the two inputs, as lines. */
#include "report/diff/input.h"

#include "base/file.h"
#include "file/container/frame.h"
#include "file/source.h"
#include "perf/format.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS_MAX 10

static bool is_recording(const char *path)
{
	char bytes[4096] = { 0 };
	struct ptk_str head = { bytes, sizeof(bytes) };
	int fd = ptk_file_is_standard(path) ? -1 : ptk_file_open_regular(path);

	/* Whatever is wrong with the file, the reader of lines will say. */
	if (fd < 0)
		return false;
	ptk_file_read(fd, bytes, sizeof(bytes));
	close(fd);
	return ptk_str_starts(head, PTK_PERF_MAGIC) ||
	       ptk_str_starts(head, "2ELIFREP") ||
	       ptk_frame_version((const uint8_t *)bytes, sizeof(bytes));
}

static int look_for_flow(struct ptk_diff_input *in, struct ptk_error *err)
{
	struct ptk_source *src = ptk_source_open(in->path, err);
	struct ptk_chunk chunk;
	int rc = -1;

	while (src && !in->has_flow &&
	       (rc = ptk_source_next(src, &chunk, err)) > 0)
		in->has_flow = chunk.type == PTK_CHUNK_PT;
	ptk_source_close(src);
	return PTK_MIN(rc, 0);
}

int ptk_diff_input_open(struct ptk_diff_input *in,
			const struct ptk_diff_options *options,
			enum ptk_diff_run run, struct ptk_out *out,
			struct ptk_error *err)
{
	const char *path = options->paths[run];

	*in = (struct ptk_diff_input){
		.options = options,
		.path = path,
		.name = ptk_file_input_name(path),
		.is_recording = is_recording(path),
		.scan = { .out = out, .warn = options->warn, .err = err },
	};
	return in->is_recording ? look_for_flow(in, err) : 0;
}

void ptk_diff_input_close(struct ptk_diff_input *in)
{
	ptk_scan_clear(&in->scan);
	ptk_table_clear(&in->modules);
}

struct stage {
	const char *words[WORDS_MAX];
	size_t count;
	pid_t pid; /* 0 if it has not started */
};

static struct stage stage_of(const char *name,
			     const struct ptk_diff_options *opt)
{
	struct stage s = { { name }, 1, 0 };

	if (opt->sysroot) {
		s.words[s.count++] = "--sysroot";
		s.words[s.count++] = opt->sysroot;
	}
	if (opt->debug_dir) {
		s.words[s.count++] = "--debug-dir";
		s.words[s.count++] = opt->debug_dir;
	}
	return s;
}

/* Starts the command that is installed beside this one. It reads *fd unless
 * that is -1, and *fd becomes its output. Returns 0 or -1. */
static int start(struct stage *s, int *fd, struct ptk_error *err)
{
	char *self = realpath("/proc/self/exe", NULL), *path;
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (!self || pipe2(ends, O_CLOEXEC) < 0) {
		free(self);
		return ptk_error_sys(err, "cannot run %s", s->words[0]);
	}
	*strrchr(self, '/') = '\0';
	path = ptk_format("%s/%s", self, s->words[0]);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	if (*fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, *fd, STDIN_FILENO);
	errno = posix_spawn(&s->pid, path, &actions, NULL, (char **)s->words,
			    environ);
	if (errno) {
		s->pid = 0;
		ptk_error_sys(err, "%s: cannot run it", path);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (*fd >= 0)
		close(*fd);
	*fd = ends[0];
	free(path);
	free(self);
	return s->pid ? 0 : -1;
}

/* Returns whether it wrote all that could be saved. */
static bool finish(const struct stage *s)
{
	int status;

	return !s->pid ||
	       (waitpid(s->pid, &status, 0) > 0 && WIFEXITED(status) &&
		(WEXITSTATUS(status) == PTK_OK ||
		 WEXITSTATUS(status) == PTK_DAMAGED));
}

/* The decoder has told of any damage, and under the recording's name. */
static void keep_quiet(const char *fmt, ...)
{
	(void)fmt;
}

static int read_recording(struct ptk_diff_input *in, const char *view,
			  bool source_lines)
{
	struct stage decode = stage_of("ptk-decode", in->options);
	struct stage symbolize = stage_of("ptk-symbolize", in->options);
	struct ptk_scan *scan = &in->scan;
	int fd = -1, rc = -1;
	char pipe_path[32];
	bool whole;

	if (view)
		decode.words[decode.count++] = view;
	decode.words[decode.count++] = "--";
	decode.words[decode.count++] = in->path;
	if (source_lines)
		symbolize.words[symbolize.count++] = "--lines";
	/* If it were ignored, no stage's status could be had. */
	signal(SIGCHLD, SIG_DFL);
	if (start(&decode, &fd, scan->err) == 0 &&
	    start(&symbolize, &fd, scan->err) == 0) {
		snprintf(pipe_path, sizeof(pipe_path), "/proc/self/fd/%d", fd);
		scan->warn = keep_quiet;
		rc = ptk_scan_read(scan, pipe_path);
		scan->warn = in->options->warn;
		scan->name = in->name;
	}
	if (fd >= 0)
		close(fd);
	whole = finish(&decode);
	if (!finish(&symbolize) || !whole)
		return ptk_error_set(scan->err, "%s: it could not be decoded",
				     in->name);
	return rc;
}

int ptk_diff_input_read(struct ptk_diff_input *in, const char *view,
			bool source_lines, const struct ptk_report *report,
			void *context)
{
	in->scan.report = report;
	in->scan.context = context;
	return in->is_recording ? read_recording(in, view, source_lines) :
				  ptk_scan_read(&in->scan, in->path);
}

void ptk_diff_input_note(struct ptk_scan *scan, const struct ptk_line *line)
{
	struct ptk_diff_input *in =
		(void *)((char *)scan - offsetof(struct ptk_diff_input, scan));
	struct ptk_arena *arena = &in->modules.arena;
	const struct ptk_str *col = line->col;
	struct ptk_diff_module *module;

	if (!ptk_str_is(col[0], "#module") || !col[3].len)
		return;
	module = ptk_table_put(&in->modules, col[1].at, col[1].len,
			       sizeof(*module), NULL);
	module->id = ptk_arena_dup(arena, col[2].at, col[2].len);
	module->path = ptk_arena_dup(arena, col[3].at, col[3].len);
}

const struct ptk_diff_module *ptk_diff_input_module(
	const struct ptk_diff_input *in, struct ptk_str name)
{
	return ptk_table_get(&in->modules, name.at, name.len);
}

bool ptk_is_executable_name(struct ptk_str module)
{
	const char *end = module.at + module.len, *at = module.at;

	if (!module.len || strchr("[?", *at) || ptk_str_is(module, "-"))
		return false;
	while ((at = memmem(at, (size_t)(end - at), ".so", 3))) {
		at += 3;
		if (at == end || *at == '.' || *at == '#')
			return false;
	}
	return true;
}
