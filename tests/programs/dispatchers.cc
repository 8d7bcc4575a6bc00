// Callbacks behind std::function and std::thread, behind a libuv that is linked
// in, and behind a dispatcher of the program's own.
#include <cstdio>
#include <functional>
#include <thread>
#include <uv.h>

#define KEEP __attribute__((noinline))

KEEP void helper(const char *text)
{
	std::puts(text);
}

KEEP void in_thread()
{
	helper("thread");
	helper("done");
}

KEEP void on_timer(uv_timer_t *timer)
{
	helper("timer");
	uv_timer_stop(timer);
}

KEEP void on_key()
{
	helper("key");
}

KEEP void route(int event)
{
	if (event)
		on_key();
}

int main(int argc, char **)
{
	uv_timer_t timer;

	std::thread(std::function<void()>(in_thread)).join();
	uv_timer_init(uv_default_loop(), &timer);
	uv_timer_start(&timer, on_timer, 1, 1);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	route(argc);
	return 0;
}
