/* overflow N - call before(), lost() and after() N times each. PT's packets are
 * dropped while lost() is called. */
#include <stdlib.h>

#include "../cpu/requests.h"
#include "counted.h"

#define TEXT(...) #__VA_ARGS__
#define REQUEST(bytes) __asm__ volatile(".byte " TEXT(bytes))

COUNTED(before)
COUNTED(lost)
COUNTED(after)

/* An indirect call sends the TNT bits that wait, which would be lost too. */
static void (*volatile flush)(void) = before;

int main(int argc, char **argv)
{
	long n = argc == 2 ? atol(argv[1]) : 0;

	for (long i = 1; i < n; i++)
		before();
	flush();
	REQUEST(OVERFLOW_BEGINS);
	for (long i = 0; i < n; i++)
		lost();
	REQUEST(OVERFLOW_ENDS);
	lost(); /* the CPU resumes after the next branch */
	for (long i = 0; i < n; i++)
		after();
	return 0;
}
