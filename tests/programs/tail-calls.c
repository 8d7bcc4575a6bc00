/* Tail calls reach leaf() 7 times, and getppid() 5 times through the PLT. */
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile int sink;

KEEP static void leaf(int n)
{
	sink += n;
}

KEEP static void relay(int n)
{
	leaf(n + 1);
}

KEEP static int parent(void)
{
	return getppid();
}

int main(void)
{
	for (int i = 0; i < 7; i++)
		relay(i);
	for (int i = 0; i < 5; i++)
		sink += parent();
	sink += (int)getuid();
	return 0;
}
