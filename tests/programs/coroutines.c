/* coroutines - several that wait at one address, and switch in the way that the
 * argument names. probe() marks the places at which stacks are compared. */
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#ifdef __clang__
#define OWN __attribute__((noinline))
#else
#define OWN __attribute__((noipa))
#endif

#define COROUTINES 5 /* with main */
#define ROUNDS 3

/* Both save the stack pointer in *from, and go on with the stack at to. */
void switch_by_return(void **from, void *to);
void switch_by_jump(void **from, void *to);

__asm__(".macro switcher name, leave\n"
	".type \\name, @function\n"
	"\\name:\n"
	"	push %rbp; push %rbx; push %r12; push %r13; push %r14; push "
	"%r15\n"
	"	mov %rsp, (%rdi)\n"
	"	mov %rsi, %rsp\n"
	"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
	"	.if \\leave\n"
	"	pop %r8; jmp *%r8\n"
	"	.else\n"
	"	ret\n"
	"	.endif\n"
	".size \\name, . - \\name\n"
	".endm\n"
	".text\n"
	"switcher switch_by_return, 0\n"
	"switcher switch_by_jump, 1\n");

static const char *way;
static ucontext_t contexts[COROUTINES];
static void *pointers[COROUTINES];
static _Alignas(16) uintptr_t stacks[COROUTINES][8192];
static int running;
static volatile int sink;

OWN void probe(void)
{
	sink++;
}

OWN void own_yield(void)
{
	int from = running, to = running = (running + 1) % COROUTINES;

	if (strcmp(way, "ucontext") == 0)
		swapcontext(&contexts[from], &contexts[to]);
	else if (strcmp(way, "return") == 0)
		switch_by_return(&pointers[from], pointers[to]);
	else
		switch_by_jump(&pointers[from], pointers[to]);
	probe(); /* no return has shown yet whose stack this is */
	sink++;
}

OWN void own_step(void)
{
	own_yield();
	sink++;
}

OWN void own_first(void)
{
	for (;;) {
		own_step();
		probe();
	}
}

OWN void own_second(void)
{
	for (;;) {
		own_yield();
		probe();
	}
}

/* Two run this, so nothing tells them apart. */
OWN void own_twin(void)
{
	for (;;) {
		own_step();
		probe();
		sink++;
	}
}

int main(int argc, char **argv)
{
	void (*const bodies[])(void) = { NULL, own_first, own_second, own_twin,
					 own_twin };

	way = argv[argc - 1];
	for (int i = 1; i < COROUTINES; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack.ss_sp = stacks[i];
		contexts[i].uc_stack.ss_size = sizeof(stacks[i]) / 2;
		makecontext(&contexts[i], bodies[i], 0);
		stacks[i][8190] = (uintptr_t)bodies[i];
		pointers[i] = &stacks[i][8190 - 6];
	}
	for (int i = 0; i < ROUNDS; i++) {
		own_yield();
		probe();
	}
	return 0;
}
