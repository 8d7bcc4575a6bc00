/* crash - work for longer than a small ring holds, then store through NULL. */
#define APART __attribute__((noinline))

static int *volatile nowhere;
static volatile int sink;

static APART void work(int i)
{
	sink += i;
}

static APART void fatal_store(void)
{
	*nowhere = 1;
}

static APART void last_step(void)
{
	fatal_store();
	sink++; /* keeps the call from becoming a jump */
}

int main(void)
{
	void (*volatile indirect)(int) = work;

	for (int i = 0; i < 600000; i++)
		indirect(i);
	last_step();
	return 0;
}
