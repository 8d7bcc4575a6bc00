/* A library that calls back in every way that it can. */
#include "callbacks.h"

jmp_buf *host_handler;

void host_call(callback *f, int times)
{
	while (times--)
		f();
}

void host_nested(callback *f)
{
	f();
	/* Through the library's own PLT; and so f is not a tail call. */
	host_nothing();
}

__asm__(".globl host_tail\n"
	".type host_tail, @function\n"
	"host_tail: jmp *%rdi\n"
	".size host_tail, . - host_tail");

void host_nothing(void)
{
}

void host_quit(callback *f, jmp_buf to)
{
	f();
	longjmp(to, 1);
}

void host_protect(callback *f, int times)
{
	static jmp_buf handler;

	host_handler = &handler;
	for (volatile int i = 0; i < times; i++)
		if (!setjmp(handler))
			f();
}
