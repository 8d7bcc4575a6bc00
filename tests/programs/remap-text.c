/* remap-text.c - put a copy of the program's code over the original, as is
 * done to get it onto huge pages, and then call hot().
 *
 * Usage: remap-text move|refill|patch CALLS. With CALLS of 0 it goes on until
 * its input has something to read. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Alone in its page, so that the code that replaces the page stays mapped. */
int hot(void);
__asm__(".text\n"
	".balign 4096\n"
	".type hot, @function\n"
	"hot: mov $1, %eax\n"
	"mov $100, %ecx\n"
	"1: loop 1b\n"
	"ret\n"
	".size hot, . - hot\n"
	".balign 4096\n");

int main(int argc, char **argv)
{
	char *text = (char *)hot;
	char *copy = mmap(NULL, PAGE, RW, ANONYMOUS, -1, 0);
	struct pollfd input = { .events = POLLIN };
	long calls = argc == 3 ? strtol(argv[2], NULL, 10) : -1;

	if (calls < 0 || copy == MAP_FAILED)
		return 2;
	memcpy(copy, text, PAGE);
	if (strcmp(argv[1], "patch") == 0)
		copy[1] = 2;
	if (strcmp(argv[1], "move") == 0) {
		if (mprotect(copy, PAGE, PROT_READ | PROT_EXEC) ||
		    mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			   text) != text)
			return 1;
	} else {
		if (mmap(text, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0) != text)
			return 1;
		memcpy(text, copy, PAGE);
		if (mprotect(text, PAGE, PROT_READ | PROT_EXEC))
			return 1;
	}
	do
		for (long i = 0; i < (calls ? calls : 10000); i++)
			hot();
	while (!calls && poll(&input, 1, 0) == 0);
	return 0;
}
