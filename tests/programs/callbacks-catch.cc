// The part of the callback library that throws and catches.
#include "callbacks.h"

void host_try(callback *f, int times)
{
	while (times--) {
		try {
			f();
		} catch (...) {
		}
	}
}

void host_throw(void)
{
	throw 1;
}
