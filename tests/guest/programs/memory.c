/* memory PAGE N - load from and store to the page at address PAGE, N times
 * each, from main() through outer(), middle() and touch(). Each use of this
 * program has its own PAGE, by which its PEBS records are found. */
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096

static volatile long *words;

__attribute__((noipa)) static long touch(long i)
{
	long value = words[i * 7 % (PAGE / sizeof(long))];

	words[i % (PAGE / sizeof(long))] = value + i;
	return value;
}

__attribute__((noipa)) static long middle(long i)
{
	return touch(i) + 1;
}

__attribute__((noipa)) static long outer(long i)
{
	return middle(i) + 1;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	words = mmap(
		(void *)strtoul(argv[1], NULL, 0), PAGE, PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0);
	if (words == MAP_FAILED)
		return 1;
	for (long i = 0, n = atol(argv[2]); i < n; i++)
		outer(i);
	return 0;
}
