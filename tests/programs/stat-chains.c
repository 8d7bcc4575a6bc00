/* Spends its time in two functions, under several callers. The argument is the
 * CPU time to take, in milliseconds. Build it with frame pointers. */
#include <stdlib.h>
#include <time.h>

#define FRAME static __attribute__((noinline))

static volatile unsigned long work;

FRAME void spin(int rounds)
{
	for (volatile int i = 0; i < rounds; i++)
		work++;
}

FRAME void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		spin(10000);
	for (volatile int i = 0; i < 1000; i++)
		work++;
}

FRAME void parse(int round)
{
	spin(30000);
	descend(round % 12);
	work++;
}

FRAME void print(void)
{
	spin(20000);
	work++;
}

int main(int argc, char **argv)
{
	long limit = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	for (int round = 0; clock() / (CLOCKS_PER_SEC / 1000) < limit;
	     round++) {
		parse(round);
		print();
	}
	return 0;
}
