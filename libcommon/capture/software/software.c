/* software.c - run a command under the tracer, until it ends. */
#include "capture/capture.h"

#include "base/file.h"
#include "capture/facts.h"
#include "capture/launch.h"
#include "capture/mark.h"
#include "capture/software/collector.h"
#include "capture/software/examine.h"
#include "capture/software/switch-rings.h"
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACER "/ptk-tracer"
#define IN_BUILD_TREE "/libcommon/capture/software/tracer"
#define FLUSH_PERIOD (PTK_SECOND / 4)

static char *tracer_in(const char *prefix, const char *directory)
{
	char *path = ptk_format("%s%s" TRACER, prefix, directory);

	if (access(path, X_OK) == 0)
		return path;
	free(path);
	return NULL;
}

/* The directory above the one that holds this program, or NULL. */
static char *own_prefix(void)
{
	char *path = realpath("/proc/self/exe", NULL), *slash;

	for (int i = 0; i < 2; i++)
		if (path && (slash = strrchr(path, '/')))
			*slash = '\0';
	return path;
}

char *ptk_software_find_tracer(struct ptk_error *err)
{
	char *prefix = own_prefix();
	char *path = prefix ? tracer_in(prefix, IN_BUILD_TREE) : NULL;

	/* An installed tree may have been moved, so any tail of the configured
	 * directory will do. */
	for (const char *tail = PKGLIBEXECDIR; prefix && !path && tail && *tail;
	     tail = strchr(tail + 1, '/'))
		path = tracer_in(prefix, tail);
	free(prefix);
	if (!path)
		path = tracer_in("", PKGLIBEXECDIR);
	if (!path)
		ptk_error_set(err,
			      "the software tracer is not installed (no "
			      "%s); build ptkit on x86-64 with Valgrind's "
			      "libraries there (Debian: valgrind)",
			      PKGLIBEXECDIR TRACER);
	return path;
}

static int check_program(const char *path, struct ptk_error *err)
{
	enum ptk_obstacle obstacle;
	int fd = ptk_file_open_regular(path);
	struct stat st;

	if (fd < 0)
		return ptk_error_sys(err,
				     "%s: the software back end has to "
				     "read the program",
				     path);
	obstacle = ptk_examine_program(fd);
	close(fd);
	if (obstacle == PTK_OBSTACLE_SANITIZER)
		return ptk_error_set(
			err,
			"%s: the software back end cannot trace a "
			"program with ASan, MSan or TSan; build it "
			"without -fsanitize",
			path);
	if (obstacle == PTK_OBSTACLE_FOREIGN)
		return ptk_error_set(err,
				     "%s: the software back end traces "
				     "only x86-64 programs",
				     path);
	if (stat(path, &st) == 0 && st.st_mode & (S_ISUID | S_ISGID))
		return ptk_error_set(err,
				     "%s: the software back end cannot trace a "
				     "set-user-ID or set-group-ID program; "
				     "trace a copy of it",
				     path);
	return 0;
}

int ptk_software_check(const char *command_path, struct ptk_error *err)
{
	char *tracer = ptk_software_find_tracer(err);
	int rc = tracer ? check_program(command_path, err) : -1;

	free(tracer);
	return rc;
}

/* What Valgrind has to say goes to a file in memory, since the program's
 * stderr is the program's. */
struct log {
	int fd;
	uint64_t read;
};

/* Most of it repeats the exit status, or is advice on memory errors. */
static bool is_news(const char *line)
{
	static const char *const signs[] = {
		"unhandled instruction",
		"unhandled amd64-linux syscall",
		"Assertion",
		"'impossible'",
		"INTERNAL ERROR",
		"out of memory",
		"is too low",
		"EXEC FAILED",
		"FATAL",
	};

	for (size_t i = 0; i < PTK_COUNT(signs); i++)
		if (strstr(line, signs[i]))
			return true;
	return false;
}

static const char *explanation(const char *line)
{
	if (strstr(line, "unhandled instruction bytes: 0xCD 0x80"))
		return "(it has no int 0x80; the program gets SIGILL)";
	if (strstr(line, "unhandled instruction"))
		return "(it has no AVX-512 or SHA; the program gets SIGILL)";
	if (strstr(line, "unhandled amd64-linux syscall"))
		return " (the program gets ENOSYS)";
	return "";
}

static void relay_line(const char *line, struct ptk_collector *collector)
{
	char *text;

	/* Off with the "==PID== ". */
	line += strspn(line, "=-0123456789 ");
	if (!is_news(line))
		return;
	text = ptk_format("Valgrind: %s%s", line, explanation(line));
	ptk_collector_warning(collector, text);
	free(text);
}

static void relay_log(struct log *log, struct ptk_collector *collector)
{
	char text[1024];
	ssize_t got;

	while ((got = ptk_file_pread(log->fd, text, sizeof(text) - 1,
				     log->read)) > 0) {
		char *end = memchr(text, '\n', (size_t)got);

		if (!end && got < (ssize_t)sizeof(text) - 1)
			return;
		end = end ? end : text + got - 1;
		*end = '\0';
		log->read += (uint64_t)(end + 1 - text);
		relay_line(text, collector);
	}
}

struct run {
	struct ptk_capture *cap;
	struct ptk_collector *collector;
	struct ptk_mark_listener *marks;
	struct log log;
};

/* The strings belong to the vector. */
struct arguments {
	PTK_VEC(char *) list;
};

static void add_arguments(struct arguments *args, const char *const *words)
{
	for (; *words; words++)
		*PTK_PUSH(args->list) = ptk_strdup(*words);
}

static void add_limits(struct arguments *args)
{
	struct rlimit stack = { 0 }, files = { 0 };

	getrlimit(RLIMIT_STACK, &stack);
	getrlimit(RLIMIT_NOFILE, &files);
	*PTK_PUSH(args->list) =
		ptk_format("--main-stacksize=%" PRIu64,
			   ptk_tracer_stack_size(stack.rlim_cur));
	*PTK_PUSH(args->list) =
		ptk_format("--files=%" PRIu64 ",%" PRIu64,
			   (uint64_t)files.rlim_cur, (uint64_t)files.rlim_max);
}

static pid_t fork_tracer(struct run *r, char *tracer, int socket,
			 struct ptk_error *err)
{
	static const char *const fixed[] = {
		"--tool=ptk",
		"--command-line-only=yes",
		"--quiet",
		"--vgdb=no",
		"--fair-sched=yes",
		"--sigill-diagnostics=yes",
		"--sanity-level=0",
		"--max-threads=16", /* the tracer raises it */
		"--close=-1",
		NULL,
	};
	const struct ptk_capture_options *opt = r->cap->opt;
	const char *path = r->cap->command_path;
	struct arguments args = { 0 };
	pid_t pid;

	*PTK_PUSH(args.list) = ptk_strdup(tracer);
	add_arguments(&args, fixed);
	add_limits(&args);
	*PTK_PUSH(args.list) = ptk_format("--socket=%d", socket);
	*PTK_PUSH(args.list) = ptk_format("--log-fd=%d", r->log.fd);
	*PTK_PUSH(args.list) = ptk_format("--argv0=%s", opt->command[0]);
	*PTK_PUSH(args.list) =
		ptk_format("%s%s", *path == '-' ? "./" : "", path);
	add_arguments(&args, (const char *const *)opt->command + 1);
	*PTK_PUSH(args.list) = NULL;
	pid = ptk_launch_fork(r->cap->launch, tracer, args.list.at,
			      opt->stdout_to_stderr, err);
	for (size_t i = 0; i < args.list.count; i++)
		free(args.list.at[i]);
	free(args.list.at);
	return pid;
}

static int watch_switches(struct run *r, pid_t pid, struct ptk_error *err)
{
	r->cap->switch_rings = ptk_switch_rings_open(
		pid, ptk_collector_clock(r->collector), err);
	return r->cap->switch_rings ?
		       ptk_fact_write(r->cap->writer, "switches", "1", err) :
		       -1;
}

/* The tracer inherits the log and one end of the socket. */
static int start(struct run *r, char *tracer, struct ptk_error *err)
{
	int pair[2];
	pid_t pid;

	r->log.fd = memfd_create("ptk-log", 0);
	if (r->log.fd < 0 || fcntl(r->log.fd, F_SETFL, O_APPEND) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return ptk_error_sys(err, "cannot start the software tracer");
	fcntl(pair[1], F_SETFD, 0);
	pid = fork_tracer(r, tracer, pair[1], err);
	close(pair[1]);
	if (pid < 0) {
		close(pair[0]);
		return -1;
	}
	ptk_mark_set_target(r->marks, pid);
	ptk_launch_raise_file_limit();
	r->collector = ptk_collector_new(r->cap, pair[0], err);
	if (!r->collector ||
	    (r->cap->opt->switches && watch_switches(r, pid, err) < 0))
		return -1;
	return ptk_launch_release(r->cap->launch, err);
}

static void take_marks(struct run *r)
{
	struct ptk_mark_request request;
	struct ptk_error err;

	while (ptk_mark_next(r->marks, &request)) {
		const char *refusal = NULL;

		if (!request.snapshot)
			ptk_collector_mark(r->collector, request.text);
		else if (r->cap->opt->snapshot)
			ptk_collector_snapshot(r->collector, request.text);
		else
			refusal = "it was not started with --snapshot";
		if (ptk_collector_check(r->collector, &err) < 0)
			refusal = "it cannot write its file";
		ptk_mark_answer(r->marks, refusal);
	}
}

/* Returns whether the command has ended. */
static bool take_signals(struct run *r)
{
	unsigned events = ptk_launch_events(r->cap->launch);

	if (events & PTK_LAUNCH_SNAPSHOT && r->cap->opt->snapshot)
		ptk_collector_snapshot(r->collector, "SIGUSR2");
	else if (events & PTK_LAUNCH_SNAPSHOT)
		r->cap->warn("SIGUSR2 saves a snapshot only with --snapshot");
	return events & PTK_LAUNCH_ENDED;
}

static int collect(struct run *r, struct ptk_error *err)
{
	enum {
		TRACERS,
		MARKS,
		SIGNALS,
		SWITCHES
	};
	struct pollfd fds[] = {
		[TRACERS] = { ptk_collector_fd(r->collector), POLLIN, 0 },
		[MARKS] = { ptk_mark_fd(r->marks), POLLIN, 0 },
		[SIGNALS] = { ptk_launch_fd(r->cap->launch), POLLIN, 0 },
		[SWITCHES] = { ptk_switch_rings_fd(r->cap->switch_rings),
			       POLLIN, 0 },
	};
	uint64_t flush_at = ptk_cli_now() + FLUSH_PERIOD;

	ptk_launch_limit(r->cap->launch, r->cap->opt->duration);
	while (ptk_collector_check(r->collector, err) == 0) {
		uint64_t now = ptk_cli_now();

		if (now >= flush_at) {
			ptk_collector_flush(r->collector);
			relay_log(&r->log, r->collector);
			flush_at = now + FLUSH_PERIOD;
			continue;
		}
		if (poll(fds, PTK_COUNT(fds),
			 (int)((flush_at - now) / 1000000 + 1)) <= 0)
			continue;
		if (fds[TRACERS].revents)
			ptk_collector_serve(r->collector);
		if (fds[SWITCHES].revents &&
		    ptk_switch_rings_drain(r->cap->switch_rings, r->cap, err) <
			    0)
			return -1;
		if (fds[MARKS].revents)
			take_marks(r);
		if (fds[SIGNALS].revents && take_signals(r))
			return 0;
	}
	return -1;
}

static int finish(struct run *r, struct ptk_error *err)
{
	int status = ptk_launch_status(r->cap->launch);

	relay_log(&r->log, r->collector);
	if (ptk_switch_rings_drain(r->cap->switch_rings, r->cap, err) < 0)
		return -1;
	ptk_collector_finish(r->collector);
	r->cap->exit_status = status;
	/* Valgrind reports a bad "#!" line as a shell does. */
	if (!ptk_collector_started(r->collector) && status < PTK_CANNOT_RUN &&
	    !ptk_launch_is_overdue(r->cap->launch))
		return ptk_error_set(
			err,
			"%s: Valgrind could not start it; it needs "
			"/proc, and room within ulimit -v",
			r->cap->command_path);
	return ptk_collector_check(r->collector, err);
}

int ptk_software_capture(struct ptk_capture *cap, struct ptk_error *err)
{
	struct run r = { .cap = cap, .log.fd = -1 };
	char *tracer = ptk_software_find_tracer(err);
	struct ptk_error no_marks;
	int rc;

	if (!tracer)
		return -1;
	r.marks = ptk_mark_listen(&no_marks);
	if (!r.marks)
		cap->warn("%s", no_marks.text);
	rc = start(&r, tracer, err) < 0 || collect(&r, err) < 0 ?
		     -1 :
		     finish(&r, err);
	ptk_switch_rings_close(cap->switch_rings);
	cap->switch_rings = NULL;
	ptk_collector_free(r.collector);
	ptk_mark_close(r.marks);
	if (r.log.fd >= 0)
		close(r.log.fd);
	free(tracer);
	return rc;
}
