// Makes a known tree of calls among the functions named t_*, and leaves them
// in every way that there is. ptk-render-timeline.bats has the tree.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED extern "C" __attribute__((noinline, used))

namespace
{
// Work after a call keeps it from being a tail call.
volatile int work;
std::jmp_buf back;
sigjmp_buf out_of_handler;
} // namespace

TRACED void t_leaf()
{
	work = work + 1;
}

TRACED void t_tail_to()
{
	t_leaf();
	work = work + 2;
}

TRACED void t_tail_from()
{
	work = work + 3;
	t_tail_to();
}

TRACED void t_recurse(int depth)
{
	if (depth > 0)
		t_recurse(depth - 1);
	work = work + 4;
}

TRACED void t_jump_inner()
{
	if (work >= 0)
		std::longjmp(back, 1);
}

TRACED void t_jump_outer()
{
	t_jump_inner();
	work = work + 5;
}

TRACED void t_setjmp()
{
	if (!setjmp(back))
		t_jump_outer();
	t_leaf();
	work = work + 6;
}

TRACED void t_cleanup()
{
	work = work + 7;
}

TRACED void t_throw()
{
	if (work >= 0)
		throw 1;
}

TRACED void t_unwound()
{
	struct guard {
		~guard()
		{
			t_cleanup();
		}
	} on_the_way_out;

	t_throw();
	work = work + 8;
}

TRACED void t_catch()
{
	try {
		t_unwound();
	} catch (int) {
		t_leaf();
	}
	work = work + 9;
}

// Only the outermost call catches.
TRACED void t_nested(int depth)
{
	if (depth == 0) {
		t_throw();
	} else if (depth == 1) {
		t_nested(0);
	} else {
		try {
			t_nested(depth - 1);
		} catch (int) {
			t_leaf();
		}
	}
	work = work + 15;
}

TRACED void t_handler(int number)
{
	t_leaf();
	if (number == SIGUSR2)
		siglongjmp(out_of_handler, 1);
	work = work + 10;
}

TRACED void t_raise(int number)
{
	std::raise(number);
	work = work + 11;
}

TRACED void t_signals()
{
	std::signal(SIGUSR1, t_handler);
	std::signal(SIGUSR2, t_handler);
	t_raise(SIGUSR1);
	if (!sigsetjmp(out_of_handler, 1))
		t_raise(SIGUSR2);
	t_leaf();
	work = work + 12;
}

TRACED int t_compare(const void *a, const void *b)
{
	t_leaf();
	return *static_cast<const int *>(a) - *static_cast<const int *>(b);
}

TRACED void t_sort()
{
	int pair[] = { work, 1 };

	std::qsort(pair, 2, sizeof(*pair), t_compare);
	work = work + pair[0];
}

TRACED void t_fork()
{
	if (fork() == 0) {
		t_leaf();
		_exit(0);
	}
	wait(nullptr);
	work = work + 14;
}

TRACED void *t_thread(void *)
{
	t_leaf();
	return nullptr;
}

TRACED void t_all()
{
	t_tail_from();
	t_recurse(2);
	t_setjmp();
	t_catch();
	t_nested(2);
	t_signals();
	t_sort();
	t_fork();
	work = work + 13;
}

// NOLINTNEXTLINE(bugprone-exception-escape): t_nested catches what it throws
int main()
{
	pthread_t thread;

	t_all();
	if (pthread_create(&thread, nullptr, t_thread, nullptr) != 0)
		return 1;
	return pthread_join(thread, nullptr);
}
