// fibers - two of boost.context's, which yield through one function. probe()
// marks the places at which stacks are compared.
#include <boost/context/fiber.hpp>

using boost::context::fiber;

#define OWN extern "C" __attribute__((noinline))

static volatile int sink;

OWN void probe()
{
	sink = sink + 1;
}

OWN void own_resume(fiber &other)
{
	other = std::move(other).resume();
	sink = sink + 1;
}

OWN void own_body(fiber &home)
{
	for (int i = 0; i < 3; i++) {
		own_resume(home);
		probe();
	}
}

OWN void own_outer(fiber &home)
{
	own_resume(home);
	probe();
	own_resume(home);
	probe();
	sink = sink + 1;
}

int main() // NOLINT(bugprone-exception-escape): a failure may end it
{
	fiber first([](fiber &&home) {
		own_body(home);
		return std::move(home);
	});
	fiber second([](fiber &&home) {
		own_outer(home);
		return std::move(home);
	});

	while (first || second) {
		if (first)
			own_resume(first);
		probe();
		if (second)
			own_resume(second);
	}
}
