/* launch.c - start the traced command, and watch it and our own signals. */
#include "capture/launch.h"

#include "base/file.h"
#include "base/parse.h"
#include "capture/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

struct ptk_launch {
	int signals; /* a signalfd */
	sigset_t first_mask;
	struct sigaction first_sigchld;

	pid_t pid; /* 0: no command */
	char *path;
	int gate; /* a byte goes in to release it; an errno may come back */
	bool limited, time_is_up;
	bool ended;
	bool killed; /* by a signal, which is status less 128 */
	int status;
};

/* Returns 0, or the errno that exec would give. */
static int why_not_runnable(const char *path)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return errno;
	if (S_ISDIR(st.st_mode))
		return EISDIR;
	return !S_ISREG(st.st_mode) || access(path, X_OK) < 0 ? EACCES : 0;
}

static int cannot_run(const char *name, int code, struct ptk_error *err)
{
	errno = code;
	ptk_error_sys(err, "%s: cannot run", name);
	return code == ENOENT ? PTK_NOT_FOUND : PTK_CANNOT_RUN;
}

static char *search_path(const char *name, int *status, struct ptk_error *err)
{
	const char *list = getenv("PATH");
	struct ptk_str rest = ptk_str_of(list ? list : DEFAULT_PATH), dir;

	*status = PTK_NOT_FOUND;
	ptk_error_set(err, "%s: command not found in PATH", name);
	while (ptk_parse_field(&rest, ':', &dir)) {
		char *path = ptk_format("%.*s/%s", dir.len ? (int)dir.len : 1,
					dir.len ? dir.at : ".", name);
		int code = why_not_runnable(path);

		if (!code)
			return path;
		if (code == EACCES && access(path, F_OK) == 0)
			*status = cannot_run(path, code, err);
		free(path);
	}
	return NULL;
}

char *ptk_launch_find(const char *name, int *status, struct ptk_error *err)
{
	int code;

	if (!strchr(name, '/'))
		return search_path(name, status, err);
	code = why_not_runnable(name);
	if (!code)
		return ptk_strdup(name);
	*status = cannot_run(name, code, err);
	return NULL;
}

/* Those that would end us, and SIGCHLD. A fault of our own ends us all the
 * same. */
static void watched_signals(sigset_t *set)
{
	static const int others[] = { SIGCONT, SIGTSTP,	 SIGTTIN, SIGTTOU,
				      SIGURG,  SIGWINCH, SIGPIPE, SIGXFSZ };

	sigfillset(set);
	for (size_t i = 0; i < PTK_COUNT(others); i++)
		sigdelset(set, others[i]);
}

struct ptk_launch *ptk_launch_new(struct ptk_error *err)
{
	const struct sigaction by_default = { .sa_handler = SIG_DFL };
	struct ptk_launch *l = PTK_NEW(struct ptk_launch);
	sigset_t set;

	watched_signals(&set);
	l->gate = -1;
	l->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (l->signals < 0) {
		ptk_error_sys(err, "cannot watch for signals");
		free(l);
		return NULL;
	}
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &l->first_mask);
	/* While SIGCHLD is ignored, the kernel discards exit statuses. */
	sigaction(SIGCHLD, &by_default, &l->first_sigchld);
	return l;
}

static void reap(struct ptk_launch *l, int flags)
{
	siginfo_t info = { .si_pid = 0 };

	/* A stop under ptrace shows here too, and is left for the tracer. */
	if (!l->pid || l->ended ||
	    waitid(P_PID, (id_t)l->pid, &info, WEXITED | WNOWAIT | flags) < 0 ||
	    !info.si_pid || info.si_code == CLD_TRAPPED)
		return;
	waitpid(l->pid, NULL, 0);
	l->ended = true;
	l->killed = info.si_code != CLD_EXITED;
	l->status = info.si_status + (l->killed ? 128 : 0);
}

/* Ends a command that is still waiting to be released. */
static void cancel(struct ptk_launch *l)
{
	if (l->gate < 0)
		return;
	shutdown(l->gate, SHUT_RDWR);
	close(l->gate);
	l->gate = -1;
	reap(l, 0);
}

void ptk_launch_free(struct ptk_launch *l)
{
	if (!l)
		return;
	cancel(l);
	close(l->signals);
	free(l->path);
	free(l);
}

static _Noreturn void run_child(const struct ptk_launch *l, int gate,
				char **argv, bool stdout_to_stderr)
{
	char go;
	int code;

	if (ptk_file_read(gate, &go, 1) != 1)
		_exit(PTK_CAPTURE_FAILED);
	if (stdout_to_stderr && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		close(STDOUT_FILENO);
	sigaction(SIGCHLD, &l->first_sigchld, NULL);
	sigprocmask(SIG_SETMASK, &l->first_mask, NULL);
	/* Unlike execv, this gives a script with no "#!" line to the shell. */
	execvp(l->path, argv);
	code = errno;
	ptk_file_write(gate, &code, sizeof(code));
	_exit(code == ENOENT ? PTK_NOT_FOUND : PTK_CANNOT_RUN);
}

pid_t ptk_launch_fork(struct ptk_launch *l, const char *path, char **argv,
		      bool stdout_to_stderr, struct ptk_error *err)
{
	int gate[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return ptk_error_sys(err, "%s: cannot start", path);
	l->path = ptk_strdup(path);
	pid = fork();
	if (pid == 0) {
		close(gate[0]);
		run_child(l, gate[1], argv, stdout_to_stderr);
	}
	if (pid < 0) {
		ptk_error_sys(err, "%s: cannot start", path);
		close(gate[0]);
	} else {
		l->pid = pid;
		l->gate = gate[0];
	}
	close(gate[1]);
	return pid;
}

int ptk_launch_release(struct ptk_launch *l, struct ptk_error *err)
{
	int code = 0;

	if (ptk_file_write(l->gate, "", 1) == 0)
		ptk_file_read(l->gate, &code, sizeof(code));
	close(l->gate);
	l->gate = -1;
	if (!code)
		return 0;
	reap(l, 0);
	cannot_run(l->path, code, err);
	return -1;
}

void ptk_launch_limit(struct ptk_launch *l, uint64_t duration)
{
	const struct itimerval timer = {
		.it_value = { (time_t)(duration / PTK_SECOND),
			      (suseconds_t)(duration % PTK_SECOND / 1000) }
	};

	l->limited = duration && setitimer(ITIMER_REAL, &timer, NULL) == 0;
}

int ptk_launch_fd(const struct ptk_launch *l)
{
	return l->signals;
}

static bool goes_to_whole_group(const struct signalfd_siginfo *info)
{
	/* A hang-up goes to the session's leader alone. */
	return info->ssi_code == SI_KERNEL &&
	       (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
		(info->ssi_signo == SIGHUP && getsid(0) != getpid()));
}

static void pass_on(struct ptk_launch *l, const struct signalfd_siginfo *info)
{
	bool to_both = goes_to_whole_group(info);

	if (!l->pid)
		l->ended = true;
	else if (!l->ended && !(to_both && getpgid(l->pid) == getpgrp()))
		kill(l->pid, (int)info->ssi_signo);
}

unsigned ptk_launch_events(struct ptk_launch *l)
{
	struct signalfd_siginfo info;
	unsigned events = 0;

	while (read(l->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGUSR2)
			events |= PTK_LAUNCH_SNAPSHOT;
		else if (info.ssi_signo == SIGCHLD)
			reap(l, WNOHANG);
		else if (info.ssi_signo == SIGALRM && l->limited &&
			 info.ssi_code == SI_KERNEL)
			l->time_is_up = true;
		else
			pass_on(l, &info);
	}
	return events | (l->ended || l->time_is_up ? PTK_LAUNCH_ENDED : 0);
}

static void await_command(struct ptk_launch *l)
{
	struct pollfd news = { .fd = l->signals, .events = POLLIN };

	while (!l->ended) {
		poll(&news, 1, -1);
		ptk_launch_events(l);
	}
}

bool ptk_launch_is_overdue(const struct ptk_launch *l)
{
	return l->pid && !l->ended && l->time_is_up;
}

void ptk_launch_end_overdue(struct ptk_launch *l)
{
	if (!ptk_launch_is_overdue(l))
		return;
	kill(l->pid, SIGTERM);
	await_command(l);
}

void ptk_launch_abandon(struct ptk_launch *l, const struct ptk_error *cause,
			ptk_warn_fn *warn)
{
	cancel(l);
	ptk_launch_events(l);
	if (!l->pid || l->ended)
		return;
	if (cause->code == EPIPE || l->time_is_up)
		kill(l->pid, SIGTERM);
	else
		warn("the capture has failed; the command runs on untraced");
	await_command(l);
}

int ptk_launch_status(const struct ptk_launch *l)
{
	return l->status;
}

int ptk_launch_ending(const struct ptk_launch *l, bool *killed)
{
	*killed = l->killed;
	return l->pid && l->ended ? l->status - (l->killed ? 128 : 0) : -1;
}

int ptk_launch_write_ending(const struct ptk_launch *l, struct ptk_writer *w,
			    struct ptk_error *err)
{
	bool killed;
	int ending = ptk_launch_ending(l, &killed), rc = 0;
	char *number = ptk_format("%d", ending);

	if (ending >= 0)
		rc = ptk_fact_write(w, killed ? "exit-signal" : "exit-status",
				    number, err);
	free(number);
	return rc;
}

void ptk_launch_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}
