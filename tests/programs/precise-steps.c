/* precise-steps.c - single-step some calls, and write a perf.data in the pipe
 * layout with a sample and a stack copy for each instruction.
 *
 * With an argument the samples are as PEBS and Linux make them: the address of
 * an instruction, among the registers from after it. Without one they have the
 * registers from before it. Link it statically. */
#include <elf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define TRAP_FLAG "0x100"
#define STACK_COPY 1024
#define STEPS_MAX 400

static struct sample {
	struct perf_event_header header;
	uint64_t ip, pid_and_tid, abi;
	uint64_t bx, bp, sp, regs_ip, size;
	char stack[STACK_COPY];
	uint64_t filled;
} samples[STEPS_MAX];

static size_t steps;
static int precise;
static volatile long sink;

static void on_step(int signal, siginfo_t *info, void *context)
{
	const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	static uint64_t before;
	struct sample *s = &samples[steps];
	uint64_t ip = precise ? before : (uint64_t)regs[REG_RIP];

	(void)signal;
	(void)info;
	before = regs[REG_RIP];
	if (!ip || steps == STEPS_MAX)
		return;
	steps++;
	*s = (struct sample){
		{ PERF_RECORD_SAMPLE,
		  PERF_RECORD_MISC_USER | precise * PERF_RECORD_MISC_EXACT_IP,
		  sizeof(*s) },
		ip,
		0x700000007,
		PERF_SAMPLE_REGS_ABI_64,
		regs[REG_RBX],
		regs[REG_RBP],
		regs[REG_RSP],
		ip,
		STACK_COPY,
		{ 0 },
		STACK_COPY,
	};
	for (size_t i = 0; i < STACK_COPY; i++)
		s->stack[i] = ((const volatile char *)s->sp)[i];
}

static APART long leaf(long x)
{
	return x + sink;
}

static APART long jumps(long x)
{
	return leaf(x + 1);
}

static APART long with_frame_pointer(long x)
{
	volatile char sized[x + 1];

	sized[0] = 1;
	return jumps(x) + sized[0];
}

static APART long with_pushes(long (*callee)(long), long x)
{
	volatile long local[5] = { x };

	for (long i = 0; i < 2; i++)
		x += callee(i);
	return x + local[0];
}

static void write_header(const char *path)
{
	const Elf64_Phdr *code = (const void *)getauxval(AT_PHDR);
	struct {
		char magic[8];
		uint64_t size;
		struct perf_event_header attr_header;
		struct perf_event_attr attr;
		struct perf_event_header map_header;
		uint64_t pid_and_tid, start, length, offset;
		char path[4096];
	} h = { .magic = "PERFILE2", .size = 16, .pid_and_tid = 0x700000007 };

	h.attr_header = (struct perf_event_header){ 64, 0, 8 + sizeof(h.attr) };
	h.attr = (struct perf_event_attr){
		.size = sizeof(h.attr),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.precise_ip = precise * 2,
		.sample_regs_user = 1 << 1 | 1 << 6 | 1 << 7 | 1 << 8,
	};
	while (code->p_type != PT_LOAD || !(code->p_flags & PF_X))
		code++;
	h.map_header = (struct perf_event_header){ PERF_RECORD_MMAP,
						   PERF_RECORD_MISC_USER,
						   40 + sizeof(h.path) };
	h.start = code->p_vaddr;
	h.length = (code->p_filesz + 4095) & -4096;
	h.offset = code->p_offset;
	if (!realpath(path, h.path))
		exit(1);
	fwrite(&h, sizeof(h), 1, stdout);
}

static APART void set_trap_flag(void)
{
	__asm__ volatile("pushf; orw $" TRAP_FLAG ", (%rsp); popf");
}

static APART void clear_trap_flag(void)
{
	__asm__ volatile("pushf; andw $~" TRAP_FLAG ", (%rsp); popf");
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_step,
				    .sa_flags = SA_SIGINFO };

	precise = argc > 1;
	sigaction(SIGTRAP, &action, NULL);
	set_trap_flag();
	sink = with_pushes(with_frame_pointer, 3);
	clear_trap_flag();
	write_header(argv[0]);
	return fwrite(samples, sizeof(*samples), steps, stdout) != steps;
}
