#include "capture/hardware/hold.h"

#include "base/table.h"
#include "capture/hardware/sysfs.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS                                                                \
	(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |       \
	 PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD)
#define SYSCALL_STOP (SIGTRAP | 0x80)
/* System calls of the processes that PT can trace, whatever we are built for.
 */
#define X86_64_MMAP 9
#define X86_64_MPROTECT 10
#define I386_MPROTECT 125
#define I386_MMAP2 192

struct thread {
	pid_t pid;
	bool watched; /* it stops at each system call */
	bool mapping; /* it is in one that maps code */
};

struct tracer {
	pid_t child;
	int fd;
	struct ptk_map threads;
};

static struct thread *thread_of(struct tracer *t, pid_t tid)
{
	struct thread *thread = ptk_map_get(&t->threads, (uint64_t)tid);

	if (!thread) {
		thread = PTK_NEW(struct thread);
		thread->pid = (pid_t)ptk_sysfs_status(tid, "Tgid", 10, tid);
		ptk_map_put(&t->threads, (uint64_t)tid, thread);
	}
	return thread;
}

/* Waits for the recorder. Returns false if it has finished. */
static bool ask(struct tracer *t, pid_t tid)
{
	struct ptk_hold hold = { thread_of(t, tid)->pid, tid };
	enum ptk_hold_answer answer;

	if (send(t->fd, &hold, sizeof(hold), MSG_NOSIGNAL) < 0 ||
	    recv(t->fd, &answer, sizeof(answer), 0) != sizeof(answer))
		return false;
	for (size_t i = 0; i < t->threads.room; i++) {
		struct thread *thread = t->threads.slots[i].value;

		if (thread && (thread->pid == hold.pid ||
			       answer == PTK_HOLD_IGNORE_ALL_MAPPINGS))
			thread->watched = answer == PTK_HOLD_WATCH_MAPPINGS;
	}
	return true;
}

/* Whether the thread is coming out of a system call that has mapped code. */
static bool has_mapped_code(struct thread *thread, pid_t tid)
{
	struct __ptrace_syscall_info call = { 0 };
	bool was_mapping = thread->mapping;
	uint64_t number;

	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
	number = call.entry.nr;
	thread->mapping = call.op == PTRACE_SYSCALL_INFO_ENTRY &&
			  (number == X86_64_MMAP || number == X86_64_MPROTECT ||
			   number == I386_MMAP2 || number == I386_MPROTECT) &&
			  call.entry.args[2] & PROT_EXEC;
	return was_mapping;
}

/* Lets a stopped thread go on. Returns false if the recorder has finished. */
static bool take_stop(struct tracer *t, pid_t tid, int status)
{
	struct thread *thread = thread_of(t, tid);
	int event = status >> 16, signal = WSTOPSIG(status);
	bool waits = event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_STOP;

	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* Job control has stopped it, and SIGCONT will end that. */
		ptrace(PTRACE_LISTEN, tid, 0L, 0L);
		return true;
	}
	if (signal == SYSCALL_STOP)
		waits = has_mapped_code(thread, tid);
	if (waits && !ask(t, tid))
		return false;
	ptrace(thread->watched ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0L,
	       event || signal == SYSCALL_STOP ? 0L : (long)signal);
	return true;
}

static void follow(struct tracer *t)
{
	siginfo_t next;
	int status;

	while (waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | __WALL) == 0) {
		pid_t tid = next.si_pid;

		if (next.si_code == CLD_TRAPPED) {
			/* Unlike waitpid, this cannot collect an exit. */
			next.si_pid = 0;
			waitid(P_PID, (id_t)tid, &next,
			       WSTOPPED | WNOHANG | __WALL);
			if (next.si_pid &&
			    !take_stop(t, tid, W_STOPCODE(next.si_status)))
				return;
		} else if (tid == t->child) {
			return;
		} else {
			waitpid(tid, &status, __WALL);
			free(ptk_map_remove(&t->threads, (uint64_t)tid));
		}
	}
}

/* When this thread ends, the kernel lets every traced thread go. */
static void *trace(void *arg)
{
	struct tracer *t = arg;
	int code =
		ptrace(PTRACE_SEIZE, t->child, 0L, (long)OPTIONS) ? errno : 0;

	if (send(t->fd, &code, sizeof(code), MSG_NOSIGNAL) > 0 && !code)
		follow(t);
	close(t->fd);
	ptk_map_clear(&t->threads, free);
	free(t);
	return NULL;
}

int ptk_hold_open(pid_t child)
{
	struct tracer *t;
	pthread_t thread;
	int fds[2], code;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
		return -1;
	t = PTK_NEW(struct tracer);
	t->child = child;
	t->fd = fds[1];
	code = pthread_create(&thread, NULL, trace, t);
	if (code) {
		close(t->fd);
		free(t);
	} else {
		pthread_detach(thread);
		recv(fds[0], &code, sizeof(code), 0);
	}
	if (!code)
		return fds[0];
	close(fds[0]);
	errno = code;
	return -1;
}

bool ptk_hold_next(int fd, struct ptk_hold *hold)
{
	return recv(fd, hold, sizeof(*hold), MSG_DONTWAIT) == sizeof(*hold);
}

void ptk_hold_answer(int fd, enum ptk_hold_answer answer)
{
	send(fd, &answer, sizeof(answer), MSG_NOSIGNAL);
}
