/* counted.h - functions whose calls the tests count. */
#ifndef PTK_TESTS_GUEST_COUNTED_H
#define PTK_TESTS_GUEST_COUNTED_H

/* Defines an empty function that is never inlined, merged or left uncalled. */
#define COUNTED(name)                                                          \
	__attribute__((noipa)) static void name(void)                          \
	{                                                                      \
		__asm__ volatile("");                                          \
	}

#endif
