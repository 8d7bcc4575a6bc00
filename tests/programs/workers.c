/* workers - the same work in two threads, a child process and main, with system
 * calls between. Or a loop of generated code, with a perf map.
 *
 * Usage: workers ROUNDS [alone]
 *        workers ROUNDS jit
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static long rounds;
static volatile int sink;

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

APART void sort_some(long round)
{
	int values[64];

	for (int i = 0; i < 64; i++)
		values[i] = (int)((i + round) * 7919 % 61);
	qsort(values, 64, sizeof(values[0]), compare);
	sink = values[0];
}

static APART void *work(void *arg)
{
	for (long round = 0; round < rounds; round++) {
		sort_some(round);
		if (round % 4 == 0)
			getppid();
	}
	return arg;
}

static int generate(void)
{
	/* dec %rdi; jnz back; ret */
	static const char loop[] = "\x48\xff\xcf\x75\xfb\xc3";
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (code == MAP_FAILED || !(map = fopen(path, "w")))
		return 1;
	memcpy(code, loop, sizeof(loop));
	fprintf(map, "%lx 6 generated loop\n", (unsigned long)code);
	fclose(map);
	puts(path);
	((void (*)(long))code)(rounds);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	if (argc > 2)
		return strcmp(argv[2], "jit") == 0 ? generate() :
						     work(NULL) != NULL;
	if (fork() == 0)
		_exit(work(NULL) != NULL);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	work(NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	wait(NULL);
	return 0;
}
