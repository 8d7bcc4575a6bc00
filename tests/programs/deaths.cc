/* deaths - die, or hang, in the way that the argument names.
 *
 * Each first works for longer than a small ring holds, so that a snapshot has
 * none of the outer calls. The tests find lines by their comments. */
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

static volatile int sink;
static int *volatile nowhere;
static void (*volatile no_function)();
static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

#define APART extern "C" __attribute__((noipa))

APART void step(int i)
{
	sink += i;
}

APART void work(int steps)
{
	void (*volatile indirect)(int) = step;

	for (int i = 0; i < steps; i++)
		indirect(i);
}

APART void call_null()
{
	no_function(); /* null */
	sink++;
}

APART void smash()
{
	char buffer[16];
	char *volatile start = buffer;

	memset(start, 'A', 256);
	sink += start[0];
} /* smash */

APART void recurse()
{
	volatile char room[200];

	room[0] = 1;
	if (room[0])
		recurse(); /* overflow */
	sink++;
}

APART void check(int value)
{
	assert(value == 42); /* assert */
}

APART void raise_error()
{
	throw std::runtime_error("nobody catches this"); /* throw */
}

static inline __attribute__((always_inline)) void store(int *at)
{
	sink++;
	*(volatile int *)at = 1; /* thread */
}

APART void *second_thread(void *)
{
	pthread_setname_np(pthread_self(), "second");
	work(200000);
	store(nowhere);
	return nullptr;
}

/* As libffi does, it calls from a frame inside its caller's. */
extern "C" void call_on(char *stack, void (*function)());
asm(".pushsection .text; .type call_on, @function\n"
    "call_on: mov %rdi, %rsp; call *%rsi; ud2\n"
    ".size call_on, . - call_on; .popsection");

APART void work_and_fault()
{
	work(200000);
	store(nowhere);
}

APART void move_frame()
{
	alignas(16) char room[4096];

	call_on(room + sizeof(room) - 16, work_and_fault);
	sink++;
}

APART void on_fault(int)
{
	abort(); /* handler */
}

APART void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(second); /* deadlock */
	sink++;
}

APART void *left_first(void *)
{
	take_both(&left, &right);
	return nullptr;
}

APART void *right_first(void *)
{
	take_both(&right, &left);
	return nullptr;
}

APART void spin()
{
	for (int round = 1;; round++) {
		work(100000);
		if (round % 50 == 0 && write(1, "spun\n", 5) < 0)
			exit(1);
	}
}

APART void choose(const char *way)
{
	pthread_t thread;

	work(200000);
	if (!strcmp(way, "null")) {
		call_null();
	} else if (!strcmp(way, "smash")) {
		smash();
	} else if (!strcmp(way, "overflow")) {
		recurse();
	} else if (!strcmp(way, "assert")) {
		check(41);
	} else if (!strcmp(way, "throw")) {
		raise_error();
	} else if (!strcmp(way, "moved")) {
		move_frame();
	} else if (!strcmp(way, "handler")) {
		signal(SIGSEGV, on_fault);
		store(nowhere);
	} else if (!strcmp(way, "thread")) {
		pthread_create(&thread, nullptr, second_thread, nullptr);
		pthread_join(thread, nullptr);
	} else if (!strcmp(way, "deadlock")) {
		pthread_barrier_init(&both_hold_one, nullptr, 2);
		pthread_create(&thread, nullptr, left_first, nullptr);
		pthread_create(&thread, nullptr, right_first, nullptr);
		spin();
	}
	sink++;
}

/* NOLINTNEXTLINE(bugprone-exception-escape) */
int main(int argc, char **argv)
{
	choose(argc > 1 ? argv[1] : "");
	return 7;
}
