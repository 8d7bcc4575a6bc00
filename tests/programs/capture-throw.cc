// Exceptions through destructors, with a rethrow.
static volatile int sink;

struct guard {
	~guard()
	{
		sink = sink + 1;
	}
};

__attribute__((noinline)) static void dive(int depth)
{
	guard g;

	if (!depth)
		throw 1;
	dive(depth - 1);
}

__attribute__((noinline)) static void pass_on()
{
	try {
		dive(2);
	} catch (...) {
		sink = sink + 10;
		throw;
	}
}

int main()
{
	try {
		pass_on();
	} catch (int) {
		return sink == 13 ? 0 : 1;
	}
	return 2;
}
