// calls - throws through recursion and destructors, and prints how often it has
// called each function. probe() marks the places at which stacks are compared.
#include <cstdio>

#ifdef __clang__
#define OWN extern "C" __attribute__((noinline))
#else
#define OWN extern "C" __attribute__((noipa))
#endif

static volatile int sink, descents, cleanups, throws;

OWN void probe()
{
	sink = sink + 1;
}

OWN void own_cleanup()
{
	cleanups = cleanups + 1;
	probe();
	sink = sink + 1;
}

struct Guard {
	__attribute__((always_inline)) ~Guard()
	{
		own_cleanup();
	}
};

OWN void own_throw(int level)
{
	throws = throws + 1;
	if (level >= 0)
		throw level;
}

// Odd levels catch, and pass on what is meant for another.
OWN void own_descend(int level, int catcher)
{
	descents = descents + 1;
	if (level == 6) {
		own_throw(catcher);
	} else if (level == 4) {
		Guard guard;
		own_descend(level + 1, catcher);
	} else if (level % 2 == 0) {
		own_descend(level + 1, catcher);
	} else {
		try {
			own_descend(level + 1, catcher);
		} catch (int wanted) {
			if (wanted != level)
				throw;
			probe();
		}
	}
	sink = sink + 1;
}

int main() // NOLINT(bugprone-exception-escape): each throw is caught
{
	for (int catcher = -1; catcher <= 5; catcher += 2)
		own_descend(0, catcher);
	probe();
	std::printf("own_descend %d\nown_cleanup %d\nown_throw %d\n", descents,
		    cleanups, throws);
}
