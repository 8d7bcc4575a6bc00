// thrower.cc - a program with a PLT, landing pads and mangled names.
#include <cstdio>

namespace shapes
{
struct guard {
	~guard()
	{
		std::puts("left");
	}
};

int divide(int a, int b)
{
	guard g;

	if (!b)
		throw a;
	return a / b;
}
} // namespace shapes

int main(int argc, char **)
{
	try {
		return shapes::divide(1, argc - 1);
	} catch (int) {
		std::puts("caught");
	}
	return 0;
}
