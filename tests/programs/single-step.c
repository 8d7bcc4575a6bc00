/* single-step - the instructions that a program runs, as the CPU reports them.
 *
 * Usage: single-step OUTPUT PROGRAM [ARGUMENT]...
 * Writes the file offset of each completed instruction of the program's own
 * file, from its entry point on, and returns its status as a shell would.
 */
#include <elf.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_STEPS 1000000

static pid_t child;
static unsigned long code_start, code_end, code_offset;

static FILE *open_proc(const char *name)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", child, name);
	file = fopen(path, "r");
	if (!file)
		err(99, "%s", path);
	return file;
}

static unsigned long find_entry(void)
{
	FILE *file = open_proc("auxv");
	Elf64_auxv_t entry = { 0 };

	while (entry.a_type != AT_ENTRY)
		if (fread(&entry, sizeof(entry), 1, file) != 1)
			errx(99, "no entry point");
	fclose(file);
	return entry.a_un.a_val;
}

static void find_code(unsigned long entry)
{
	FILE *file = open_proc("maps");

	while (entry < code_start || entry >= code_end)
		if (fscanf(file, "%lx-%lx %*s %lx%*[^\n]", &code_start,
			   &code_end, &code_offset) != 3)
			errx(99, "the entry point is not mapped");
	fclose(file);
}

static int resume(enum __ptrace_request how, long signal)
{
	int status;

	if (ptrace(how, child, 0, signal) < 0 || waitpid(child, &status, 0) < 0)
		err(99, "ptrace");
	return status;
}

/* Stepping is slow, and the loader's instructions are not compared. */
static void run_to(unsigned long address)
{
	long word = ptrace(PTRACE_PEEKTEXT, child, address, 0);
	struct user_regs_struct regs;

	ptrace(PTRACE_POKETEXT, child, address, (word & ~0xffL) | 0xcc);
	resume(PTRACE_CONT, 0);
	ptrace(PTRACE_POKETEXT, child, address, word);
	ptrace(PTRACE_GETREGS, child, 0, &regs);
	regs.rip = address;
	ptrace(PTRACE_SETREGS, child, 0, &regs);
}

static unsigned long get_ip(void)
{
	struct user_regs_struct regs;

	ptrace(PTRACE_GETREGS, child, 0, &regs);
	return regs.rip;
}

static bool has_rep_prefix(unsigned long ip)
{
	return (ptrace(PTRACE_PEEKTEXT, child, ip, 0) & 0xfe) == 0xf2;
}

static int step_to_end(FILE *out)
{
	unsigned long ip = get_ip(), next;
	int signal = 0;

	for (long steps = 0; steps < MOST_STEPS; steps++, ip = next) {
		int status = resume(PTRACE_SINGLESTEP, signal);
		/* Delivering a signal stops at the handler's start. */
		bool completed = !signal;

		if (WIFSIGNALED(status))
			return 128 + WTERMSIG(status);
		next = WIFSTOPPED(status) ? get_ip() : 0;
		signal = WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP ?
				 WSTOPSIG(status) :
				 0;
		if (signal || (next == ip && has_rep_prefix(ip)))
			completed = false;
		if (completed && ip >= code_start && ip < code_end)
			fprintf(out, "0x%lx\n", ip - code_start + code_offset);
		if (WIFEXITED(status))
			return WEXITSTATUS(status);
	}
	kill(child, SIGKILL);
	errx(99, "too many steps");
}

int main(int argc, char **argv)
{
	unsigned long entry;
	FILE *out;
	int status;

	if (argc < 3 || !(out = fopen(argv[1], "we")))
		errx(99, "usage: single-step OUTPUT PROGRAM [ARGUMENT]...");
	child = fork();
	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
			execv(argv[2], argv + 2);
		err(99, "%s", argv[2]);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(99, "cannot trace %s", argv[2]);
	entry = find_entry();
	find_code(entry);
	if (get_ip() != entry)
		run_to(entry);
	status = step_to_end(out);
	return fclose(out) ? 99 : status;
}
