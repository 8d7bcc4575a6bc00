/* callbacks.h - what the callback programs and their library share. */
#ifndef CALLBACKS_H
#define CALLBACKS_H

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void callback(void);

/* The library: callbacks-host.c and callbacks-catch.cc. */
void host_call(callback *f, int times);
void host_nested(callback *f);
void host_tail(callback *f); /* jumps to f */
void host_nothing(void);
void host_quit(callback *f, jmp_buf to); /* calls f, and then never returns */
void host_protect(callback *f, int times); /* setjmp around each call */
extern jmp_buf *host_handler;
void host_try(callback *f, int times); /* catch (...) around each call */
void host_throw(void);

#ifdef __cplusplus
}
#endif

/* A program's own account of its callbacks, and of what each ran under. */
static struct run {
	const char *name, *via;
	int count;
} runs[64];

#define RAN(via) count_run(__COUNTER__, __func__, via)
#define CALLBACK __attribute__((noinline, used))

static inline void count_run(int slot, const char *name, const char *via)
{
	runs[slot].name = name;
	runs[slot].via = via;
	runs[slot].count++;
}

static inline void print_runs(void)
{
	for (int i = 0; i < 64; i++)
		if (runs[i].count)
			printf("%s %s %d\n", runs[i].name, runs[i].via,
			       runs[i].count);
}

#endif
