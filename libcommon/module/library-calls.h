/* library-calls.h - the library functions that do not simply call and return.
 */
#ifndef PTK_MODULE_LIBRARY_CALLS_H
#define PTK_MODULE_LIBRARY_CALLS_H

enum ptk_callee_role {
	PTK_CALLEE_PLAIN,
	PTK_CALLEE_LEAF, /* never calls back */
	PTK_CALLEE_ENDS, /* never returns, but may call back: exit */
	PTK_CALLEE_UNWINDS, /* abandons its caller: longjmp, throw */
	PTK_CALLEE_SAVES, /* may return again: setjmp */
	PTK_CALLEE_SWITCHES, /* swapcontext */
};

/* name is raw, or NULL. */
enum ptk_callee_role ptk_callee_role(const char *name);

#endif
