/* What processes do, besides branching. Each case calls functions a number of
 * times that the tests know. Usage: capture-life CASE [ARGUMENT]... */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define PAGE 4096
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)

static volatile long sink;

KEEP static void work(void)
{
	sink++;
}

KEEP static void rare(void)
{
	sink--;
}

static void repeat(long times)
{
	while (times--)
		work();
}

static void *run_thread(void *times)
{
	repeat(*(long *)times);
	return NULL;
}

/* Each runs for several of Valgrind's time slices. */
static void threads(char **args)
{
	static long times[] = { 100001, 100002, 100003 };
	pthread_t thread[3];

	for (int i = 0; i < 3; i++)
		pthread_create(&thread[i], NULL, run_thread, &times[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(thread[i], NULL);
}

static void *wait_for_ever(void *unused)
{
	for (;;)
		pause();
}

static void names(char **args)
{
	pthread_t thread;

	pthread_create(&thread, NULL, wait_for_ever, NULL);
	pthread_setname_np(thread, "other");
	pthread_setname_np(pthread_self(), "self");
}

static void count(char **args)
{
	repeat(atol(args[0]));
}

/* Calls work 3 times in the parent, 5 in a child, 7 after that child's exec,
 * and 11 in a spawned process. */
static void family(char **args)
{
	char *self = args[-2];
	pid_t pid;

	if (fork() == 0) {
		repeat(5);
		execl(self, self, "count", "7", NULL);
		_exit(1);
	}
	execl("/no/such/program", "none", NULL);
	posix_spawn(&pid, self, NULL, NULL,
		    (char *[]){ self, "count", "11", NULL }, environ);
	repeat(3);
	while (wait(NULL) > 0)
		;
}

static void *exec_count(void *self)
{
	execl(self, self, "count", "7", NULL);
	_exit(1);
}

static void exec_in_thread(char **args)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_count, args[-2]);
	pthread_join(thread, NULL);
}

static void load_and_run(const char *path, int times)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(int);

	if (!library)
		errx(1, "%s", dlerror());
	*(void **)&run = dlsym(library, "run");
	printf("%p\n", *(void **)&run);
	run(times);
	dlclose(library);
}

/* Each library in turn, the Nth N times. */
static void plugins(char **args)
{
	for (int i = 0; args[i]; i++)
		load_and_run(args[i], i + 1);
}

/* The same, but each is first copied over one file, which is then removed. */
static void overwrite(char **args)
{
	for (int i = 0; args[i]; i++) {
		int from = open(args[i], O_RDONLY);
		int to = open("same.so", O_WRONLY | O_CREAT | O_TRUNC, 0700);

		copy_file_range(from, NULL, to, NULL, 1 << 20, 0);
		close(from);
		close(to);
		load_and_run("./same.so", i + 1);
	}
	unlink("same.so");
}

/* mov $3,%ecx; 1: OPERATION %eax; loop 1b; ret */
static void generate(unsigned char *code, unsigned char operation)
{
	const unsigned char bytes[] = { 0xb9, 3,	 0,    0,    0,
					0xf7, operation, 0xe2, 0xfc, 0xc3 };

	memcpy(code, bytes, sizeof(bytes));
}

enum {
	NOT = 0xd0,
	NEG = 0xd8
};

/* Runs not, neg and not again, three times each. */
static void rewrite(void *writable, void *executable)
{
	for (int i = 0; i < 3; i++) {
		generate(writable, i == 1 ? NEG : NOT);
		((void (*)(void))executable)();
	}
}

static void jit(char **args)
{
	char *code =
		mmap(NULL, 2 * PAGE, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* One instruction lies across the two pages. */
	rewrite(code + PAGE - 6, code + PAGE - 6);
}

/* Names its code only after that has run, and prints the path of the map. With
 * a second argument, it first makes a /tmp of its own. */
static void jit_named(char **args)
{
	unsigned char *code =
		mmap(NULL, PAGE, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	if (args[1] && mount("none", "/tmp", "tmpfs", 0, NULL) < 0)
		err(1, "mount");
	generate(code, NOT);
	((void (*)(void))code)();
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	dprintf(creat(path, 0600), "%lx a %s\n", (unsigned long)code, args[0]);
	puts(path);
}

static void jit_mapped_twice(char **args)
{
	int fd = memfd_create("code", 0);

	if (ftruncate(fd, PAGE) < 0)
		err(1, "ftruncate");
	rewrite(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0),
		mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0));
}

extern char patched[];
__asm__(".text; .type patched, @function; patched: .fill 16, 1, 0x90; ret\n"
	".size patched, . - patched");

static void patch(char **args)
{
	((void (*)(void))patched)();
	mprotect(patched - (size_t)patched % PAGE, 2 * PAGE, RWX);
	rewrite(patched, patched);
	repeat(2);
}

static void vsyscall(char **args)
{
	long (*get_time)(long *) = (long (*)(long *))0xffffffffff600400;

	for (int i = 0; i < 2; i++)
		if (get_time(NULL) > 0)
			work();
}

static volatile sig_atomic_t ticks;

KEEP static void on_tick(int number)
{
	ticks++;
}

/* Prints how often it called work, and how often a timer broke in. */
static void timer(char **args)
{
	struct itimerval often = { { 0, 500 }, { 0, 500 } };
	sigset_t all;

	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &often, NULL);
	while (ticks < 5)
		work();
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	printf("%ld %d\n", sink, ticks);
}

static void close_all(char **args)
{
	for (int fd = 0; fd < 3000; fd++)
		close(fd);
	closefrom(0);
	repeat(4);
	exec_count(args[-2]);
}

KEEP static void doomed(void)
{
	work();
	__asm__ volatile("nop; movl $1, 0");
}

static void crash(char **args)
{
	count(args);
	doomed();
}

/* Leaves a long history of threads, processes and libraries. */
static void churn(char **args)
{
	static long times = 3000;
	pthread_t thread;

	for (long i = atol(args[0]); i > 0; i--) {
		pthread_create(&thread, NULL, run_thread, &times);
		pthread_join(thread, NULL);
		if (fork() == 0)
			_exit(0);
		wait(NULL);
		load_and_run(args[1], 1);
	}
	doomed();
}

/* The grandchild runs on after its parent has left the snapshot's ring. */
static void orphan(char **args)
{
	int done[2];

	if (pipe(done) == 0 && fork() == 0) {
		if (fork() == 0)
			crash(args);
		_exit(0);
	}
	close(done[1]);
	sink = read(done[0], done, 1);
}

static void rounds(char **args)
{
	for (int i = 0; i < 3; i++) {
		count(args);
		rare();
	}
}

static int baton[2], answers[2];

KEEP static void *overtaken(void *unused)
{
	char byte;

	while (read(baton[0], &byte, 1) == 1)
		sink = write(answers[1], "", 1);
	return NULL;
}

static void wake_overtaken(void)
{
	char byte;

	sink = write(baton[1], "", 1) + read(answers[0], &byte, 1);
}

/* Three snapshots. In the first, one thread runs and ends. Another runs a
 * little each time, and after the first this one then fills the ring. */
static void relay(char **args)
{
	static long once = 1;
	pthread_t thread;

	sink = pipe(baton) + pipe(answers);
	pthread_create(&thread, NULL, run_thread, &once);
	pthread_join(thread, NULL);
	pthread_create(&thread, NULL, overtaken, NULL);
	for (int i = 0; i < 3; i++) {
		wake_overtaken();
		repeat(i ? atol(args[0]) : 0);
		rare();
	}
}

/* Calls work for each line, and answers it. */
static void serve(char **args)
{
	char line[80];

	while (fgets(line, sizeof(line), stdin)) {
		work();
		puts("done");
		fflush(stdout);
	}
}

static void spin(char **args)
{
	puts("ready");
	fflush(stdout);
	for (;;)
		work();
}

static void exec_as(char **args)
{
	execv(args[0], args + 1);
	err(1, "%s", args[0]);
}

static void echo(char **args)
{
	puts(args[-2]);
	for (; *args; args++)
		printf("[%s]\n", *args);
}

static void dispositions(char **args)
{
	struct sigaction action;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int i = 1; i < 32; i++)
		if (sigaction(i, NULL, &action) == 0)
			printf("%d %d %d\n", i, action.sa_handler == SIG_IGN,
			       sigismember(&blocked, i));
}

/* Prints the numbers of so many signals. */
static void signals(char **args)
{
	sigset_t all;
	int number = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	dprintf(STDOUT_FILENO, "ready\n");
	for (long left = atol(args[0]); left > 0; left--)
		if (sigwait(&all, &number) == 0)
			dprintf(STDOUT_FILENO, "%d\n", number);
}

static void descriptors(char **args)
{
	for (int fd = 0; fd < 1000; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("%d\n", fd);
}

static void avx512(char **args)
{
	__asm__ volatile("vpxord %zmm0, %zmm0, %zmm0");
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
		CASE(threads),	      CASE(names),
		CASE(count),	      CASE(family),
		CASE(exec_in_thread), CASE(plugins),
		CASE(overwrite),      CASE(jit),
		CASE(jit_named),      CASE(jit_mapped_twice),
		CASE(patch),	      CASE(vsyscall),
		CASE(timer),	      CASE(close_all),
		CASE(crash),	      CASE(churn),
		CASE(orphan),	      CASE(rounds),
		CASE(relay),	      CASE(serve),
		CASE(spin),	      CASE(exec_as),
		CASE(echo),	      CASE(dispositions),
		CASE(signals),	      CASE(descriptors),
		CASE(avx512),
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
