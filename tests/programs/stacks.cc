/* Calls probe_N() from a known stack after each way of leaving a function
 * that is not a plain return. */
#include <csetjmp>
#include <csignal>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))

static volatile int sink;
static jmp_buf back;

#define PROBE(name)                                                            \
	FUNCTION void probe_##name()                                           \
	{                                                                      \
		sink = __LINE__;                                               \
	}

PROBE(tail)
PROBE(longjmp)
PROBE(exception)
PROBE(signal)
PROBE(after_signal)
PROBE(thread)
PROBE(child)

FUNCTION void tail_called()
{
	probe_tail();
	sink++;
}

FUNCTION void tail_caller()
{
	sink++;
	tail_called();
}

/* Each of these two leaves three levels of itself for the one at depth 3. */
FUNCTION void jumper(int depth)
{
	if (depth == 3 && setjmp(back))
		probe_longjmp();
	else if (depth)
		jumper(depth - 1);
	else
		longjmp(back, 1);
	sink++;
}

FUNCTION void thrower(int depth)
{
	if (!depth)
		throw 1;
	if (depth != 3) {
		thrower(depth - 1);
		sink++;
		return;
	}
	try {
		thrower(2);
	} catch (int) {
		probe_exception();
	}
	sink++;
}

FUNCTION void handler(int)
{
	probe_signal();
	sink++;
}

FUNCTION void signalled()
{
	signal(SIGUSR1, handler);
	kill(getpid(), SIGUSR1);
	probe_after_signal();
	sink++;
}

FUNCTION void *worker(void *)
{
	probe_thread();
	return nullptr;
}

FUNCTION void forker()
{
	if (!fork()) {
		probe_child();
		_exit(0);
	}
	wait(nullptr);
	sink++;
}

/* NOLINTNEXTLINE(bugprone-exception-escape): thrower(3) catches it */
int main()
{
	pthread_t thread;

	tail_caller();
	jumper(4);
	thrower(4);
	signalled();
	forker();
	pthread_create(&thread, nullptr, worker, nullptr);
	return pthread_join(thread, nullptr);
}
