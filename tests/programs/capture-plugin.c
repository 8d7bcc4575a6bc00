/* A library for dlopen. -DWORK names its function and -DSTEP varies its code.
 */
#ifndef STEP
#define STEP 1
#endif

void WORK(void);
void run(int times);

__attribute__((noinline)) void WORK(void)
{
	for (volatile int i = 0; i < 10; i += STEP)
		;
}

void run(int times)
{
	while (times--)
		WORK();
}
