/* library-calls.c - the C and C++ run times' special functions, by name. */
#include "module/library-calls.h"

#include "base/parse.h"

#include <fnmatch.h>
#include <stdio.h>

/* Patterns, with spaces between them, for names less leading underscores. */
static const char *const patterns[] = {
	[PTK_CALLEE_LEAF] =
		"memchr memcmp memcpy memmove memset strcasecmp "
		"strchr strcmp strcpy strlen strncasecmp strncmp "
		"strncpy strrchr strstr "
		"calloc close cxa_atexit fclose fflush fprintf fprintf_chk "
		"fputc fputs free fwrite g_free malloc printf printf_chk "
		"pthread_mutex_lock pthread_mutex_unlock putc putchar puts "
		"read realloc snprintf snprintf_chk write ZdaPv* ZdlPv*",
	[PTK_CALLEE_ENDS] = "abort assert_fail exit Exit libc_start_main "
			    "pthread_exit quick_exit setcontext stack_chk_fail "
			    "thrd_exit ZSt9terminatev",
	[PTK_CALLEE_UNWINDS] = "cxa_bad_cast cxa_bad_typeid cxa_rethrow "
			       "cxa_throw cxa_throw_* longjmp longjmp_chk "
			       "siglongjmp Unwind_Resume ZSt*__throw_* "
			       "ZSt17rethrow_exception*",
	[PTK_CALLEE_SAVES] = "getcontext setjmp sigsetjmp vfork",
	[PTK_CALLEE_SWITCHES] = "swapcontext",
};

static bool matches(const char *list, const char *name)
{
	struct ptk_str rest = ptk_str_of(list), word;
	char pattern[32];

	while (ptk_parse_field(&rest, ' ', &word)) {
		snprintf(pattern, sizeof(pattern), "%.*s", (int)word.len,
			 word.at);
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

enum ptk_callee_role ptk_callee_role(const char *name)
{
	for (size_t role = 1; name && role < PTK_COUNT(patterns); role++)
		if (matches(patterns[role], name + strspn(name, "_")))
			return (enum ptk_callee_role)role;
	return PTK_CALLEE_PLAIN;
}
