/* greet - welcome the reader to a place. A long name smashes the stack.
 *
 * Usage: greet PLACE...
 */
#include <stdio.h>
#include <string.h>

static void welcome(const char *place)
{
	char name[16];

	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.strcpy) */
	strcpy(name, place);
	printf("Welcome to %s\n", name);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		welcome(argv[i]);
	return 0;
}
