// Slots of sigc++ and Boost. Each signal is a thread's function, so that the
// call comes from outside the program.
#include <boost/function.hpp>
#include <boost/signals2.hpp>
#include <cstdio>
#include <sigc++/sigc++.h>
#include <thread>

#define KEEP __attribute__((noinline))

KEEP void helper(const char *text)
{
	std::puts(text);
}

KEEP void by_sigc(int)
{
	helper("sigc");
	helper("done");
}

struct Window : sigc::trackable {
	KEEP void by_sigc_member(int)
	{
		helper("member");
		helper("done");
	}
};

KEEP void by_boost_function(int)
{
	helper("function");
	helper("done");
}

KEEP void by_boost_signal(int)
{
	helper("signal");
	helper("done");
}

int main()
{
	Window window;
	sigc::signal<void(int)> clicked;
	boost::signals2::signal<void(int)> changed;

	clicked.connect(sigc::ptr_fun(by_sigc));
	clicked.connect(sigc::mem_fun(window, &Window::by_sigc_member));
	// The analyser cannot follow Boost's reference counts.
	// NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete)
	changed.connect(by_boost_signal);
	std::thread(clicked, 1).join();
	std::thread(boost::function<void(int)>(by_boost_function), 1).join();
	std::thread(std::ref(changed), 1).join();
	return 0;
}
