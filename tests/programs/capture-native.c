/* What Valgrind on its own does otherwise than the kernel and the CPU. Each
 * case prints what it finds. Usage: capture-native CASE [ARGUMENT]... */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/sched.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile long sink;

KEEP static void work(void)
{
	sink++;
}

static void report(const char *what, long result)
{
	printf("%s: %s\n", what, result < 0 ? strerror(errno) : "done");
	fflush(stdout);
}

static void hello(char **args)
{
	int open_files = 0;

	work();
	for (int fd = 0; fd < 500; fd++)
		open_files += fcntl(fd, F_GETFD) >= 0;
	printf("%.10s (%zu) has %d files\n", args[-2], strlen(args[-2]),
	       open_files);
}

static void heap(char **args)
{
	const long step = 10 << 20;
	char *start = sbrk(0);

	for (long i = 0; i < atol(args[0]); i++) {
		if ((intptr_t)sbrk(step) == -1)
			err(1, "sbrk");
		start[i * step + step - 1] = 1;
	}
	report("shrink", brk(start));
}

static void set_files(rlim_t soft, rlim_t hard)
{
	struct rlimit limit = { soft, hard };

	report("set", setrlimit(RLIMIT_NOFILE, &limit));
	getrlimit(RLIMIT_NOFILE, &limit);
	printf("%lu %lu\n", limit.rlim_cur, limit.rlim_max);
}

static void fill_files(void)
{
	int last = -1, fd;

	while ((fd = open("/dev/null", O_RDONLY)) >= 0)
		last = fd;
	printf("the last is %d: %s\n", last, strerror(errno));
	fflush(stdout);
	if (fork() == 0)
		_exit(0);
	wait(NULL);
	while (last > 2)
		close(last--);
}

/* It starts with limits of 100 and 1000. */
static void files(char **args)
{
	fill_files();
	set_files(105, 1000);
	fill_files();
	set_files(900, 1000);
	fill_files();
	set_files(1001, 1000);
	set_files(50, 50);
	fill_files();
	set_files(50, 60);
	fflush(stdout);
	execl("/bin/sh", "sh", "-c", "ulimit -Sn; ulimit -Hn", NULL);
}

/* Runs a copy of itself that is only in memory, and that one does the same by
 * its own name. */
static void from_memory(char **args)
{
	int fd = memfd_create("copy", MFD_CLOEXEC);
	int self = open(args[-2], O_RDONLY | O_CLOEXEC);
	char *argv[] = { "copy", "again", NULL }, path[32];

	sendfile(fd, self, NULL, 1 << 30);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	report("exec",
	       args[0] ? execv(path, argv) : fexecve(fd, argv, environ));
}

static void again(char **args)
{
	work();
	report("exec", execl("/proc/self/exe", "third", "hello", NULL));
}

static void try_exec(char **args)
{
	for (; *args; args++)
		report(*args,
		       syscall(SYS_execveat, AT_FDCWD, *args,
			       (char *[]){ "x", "hello", NULL }, environ, 0));
}

/* Runs itself with a name of that length, and so many arguments of 1000 bytes.
 */
static void long_arguments(char **args)
{
	size_t length = strtoul(args[0], NULL, 0),
	       count = strtoul(args[1], NULL, 0);
	static char *argv[10000], text[200001], word[1000];

	argv[0] = memset(text, 'n', length);
	argv[1] = "hello";
	for (size_t i = 0; i < count; i++)
		argv[2 + i] = memset(word, 'w', sizeof(word) - 1);
	report("exec", execve(args[-2], argv, (char *[]){ NULL }));
}

/* Finds the longest list that exec takes, to the byte. */
static void longest_arguments(char **args)
{
	static char text[128 << 10];
	char *argv[] = { "x", "hello", text, NULL };
	size_t length = sizeof(text) - 1;

	setrlimit(RLIMIT_STACK, &(struct rlimit){ 512 << 10, 8 << 20 });
	memset(text, 'n', length);
	while (execve(args[-2], argv, (char *[]){ NULL }) < 0 && errno == E2BIG)
		text[--length] = '\0';
}

static void confined(char **args)
{
	if (chroot(args[0]) < 0 || chdir("/") < 0)
		err(1, "chroot");
	report("exec", execl(args[1], "inside", "hello", NULL));
}

KEEP static long descend(long depth)
{
	volatile char frame[4096] = { 1 };

	return depth ? descend(depth - 1) + frame[0] : 0;
}

static void deep(char **args)
{
	printf("%ld\n", descend(atol(args[0])));
}

static void new_clone(char **args)
{
	int pidfd = -1, status;
	struct clone_args wish = { .flags = CLONE_PIDFD,
				   .pidfd = (uintptr_t)&pidfd,
				   .exit_signal = SIGCHLD };
	long pid = syscall(SYS_clone3, &wish, sizeof(wish));

	if (pid == 0) {
		work();
		_exit(7);
	}
	report("clone3", pid);
	wait(&status);
	printf("status %d, pidfd %d\n", WEXITSTATUS(status), pidfd);
	report("short", syscall(SYS_clone3, &wish, 8));
}

static void newer_clone(char **args)
{
	struct clone_args wish = { .flags = CLONE_CLEAR_SIGHAND };

	if (syscall(SYS_clone3, &wish, sizeof(wish)) == 0)
		_exit(0);
}

static void odd_clone(char **args)
{
	if (syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0) == 0)
		_exit(0);
}

static void old_syscall(char **args)
{
	__asm__ volatile("mov $20, %%eax; int $0x80" : : : "eax");
}

static void unknown_syscall(char **args)
{
	syscall(999);
}

static volatile long double extended = 1;
static volatile double one = 1;

static void print_long(char **args)
{
	printf("%.0Lf\n", strtold(args[0], NULL));
}

static void widen(char **args)
{
	extended = atol(args[0]);
}

static void divide_long(char **args)
{
	extended /= 3;
}

static void flags(char **args)
{
	one /= one - one;
	sink = fetestexcept(FE_DIVBYZERO);
}

static void round_up(char **args)
{
	fesetround(FE_UPWARD);
}

static void traps(char **args)
{
	feenableexcept(FE_DIVBYZERO);
}

static void doubles(char **args)
{
	printf("%.17g %g %g %ld\n", sin(one) + exp(one) + pow(one / 3, 2.5),
	       fmod(one * 7, 3), strtod("0.1", NULL), lround(one));
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *wait_at_gate(void *unused)
{
	pthread_mutex_lock(&gate);
	work();
	pthread_mutex_unlock(&gate);
	return NULL;
}

/* Prints how many it could have at once, and how much memory each took, in KB.
 */
static void crowd(char **args)
{
	static pthread_t threads[20000];
	struct rusage before, after;
	pthread_attr_t small;
	long n = 0;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_attr_setguardsize(&small, 0);
	pthread_mutex_lock(&gate);
	getrusage(RUSAGE_SELF, &before);
	while (n < atol(args[0]) &&
	       !(errno = pthread_create(&threads[n], &small, wait_at_gate,
					NULL)))
		n++;
	report("create", n < atol(args[0]) ? -1 : 0);
	pthread_mutex_unlock(&gate);
	for (long i = 0; i < n; i++)
		pthread_join(threads[i], NULL);
	getrusage(RUSAGE_SELF, &after);
	printf("%ld %ld\n", n,
	       (after.ru_maxrss - before.ru_maxrss) / (n ? n : 1));
}

/* Calls so many versions of "mov $N, %eax; ret", and then work. Last it checks
 * that the code no longer runs when it may not. */
static void rewrite(char **args)
{
	unsigned char *code =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	code[0] = 0xb8;
	code[5] = 0xc3;
	for (int i = 0; i < atol(args[0]); i++) {
		memcpy(code + 1, &i, sizeof(i));
		if (((int (*)(void))code)() != i)
			errx(1, "an old version ran");
	}
	work();
	signal(SIGSEGV, _exit);
	mprotect(code, 4096, PROT_READ);
	((int (*)(void))code)();
}

/* A client request of Valgrind's that has it call a function as its own. */
static void kill_tracer(char **args)
{
	volatile unsigned long request[6] = { 0x1101, 8 };

	work();
	__asm__ volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi;"
			 "rol $51, %%rdi; xchg %%rbx, %%rbx"
			 :
			 : "a"(request)
			 : "rdx", "cc", "memory");
}

int main(int argc, char **argv)
{
#define CASE(name)                                                             \
	{                                                                      \
#name, name                                                    \
	}
	static const struct {
		const char *name;
		void (*run)(char **args);
	} cases[] = {
		CASE(hello),	       CASE(heap),
		CASE(files),	       CASE(from_memory),
		CASE(again),	       CASE(try_exec),
		CASE(long_arguments),  CASE(longest_arguments),
		CASE(confined),	       CASE(deep),
		CASE(new_clone),       CASE(newer_clone),
		CASE(odd_clone),       CASE(old_syscall),
		CASE(unknown_syscall), CASE(print_long),
		CASE(widen),	       CASE(divide_long),
		CASE(flags),	       CASE(round_up),
		CASE(traps),	       CASE(doubles),
		CASE(crowd),	       CASE(rewrite),
		CASE(kill_tracer),
	};

	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases);
	     i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run(argv + 2);
			return 0;
		}
	}
	errx(2, "no such case");
}
