/* blocked.c - unwind a thread that is blocked in a system call. */
#include "config.h"

#include "capture/hardware/blocked.h"

#include "capture/hardware/process.h"
#include "perf/thread-event.h"
#include "process/unwind.h"

#include <stdlib.h>
#include <sys/uio.h>

#define STACK_BYTES ((size_t)256 << 10)
#define MOST_FRAMES 1024
/* The words of /proc/PID/syscall: the number, six arguments, SP and IP. */
#define SYSCALL_WORDS 9
/* perf's bits for these registers. */
#define REGISTER_BP (1 << 6)
#define REGISTERS_SP_IP (1 << 7 | 1 << 8)

/* Returns how many bytes there are, up to the first page that is unreadable. */
static size_t read_memory(pid_t tid, uint64_t address, void *data, size_t size)
{
	struct iovec ours = { data, size };
	struct iovec theirs = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

int ptk_blocked_find(struct ptk_blocked *at)
{
	static const uint8_t syscall_insn[] = { 0x0f, 0x05 };
	char *text =
		ptk_sysfs_text("/proc/%d/task/%d/syscall", at->pid, at->tid);
	uint8_t insn[sizeof(syscall_insn)];
	uint64_t words[SYSCALL_WORDS];
	size_t count = 0;

	if (!text)
		return -1;
	for (char *rest = text; rest && count < SYSCALL_WORDS;)
		words[count++] = strtoull(strsep(&rest, " "), NULL, 0);
	free(text);
	if (count < SYSCALL_WORDS)
		return 0;
	at->syscall = (int32_t)words[0];
	at->sp = words[SYSCALL_WORDS - 2];
	at->ip = words[SYSCALL_WORDS - 1];
	return read_memory(at->tid, at->ip - sizeof(insn), insn,
			   sizeof(insn)) == sizeof(insn) &&
	       memcmp(insn, syscall_insn, sizeof(insn)) == 0;
}

void ptk_blocked_reader_clear(struct ptk_blocked_reader *r)
{
	ptk_machine_free(r->machine);
	ptk_modules_free(r->modules);
	free(r->root);
	*r = (struct ptk_blocked_reader){ 0 };
}

#ifndef CAPTURE_ONLY
static int take_mapping(void *machine, const struct ptk_record *rec)
{
	ptk_machine_apply(machine, rec);
	return 0;
}

static void read_process(struct ptk_blocked_reader *r,
			 const struct ptk_blocked *at)
{
	ptk_blocked_reader_clear(r);
	r->pid = at->pid;
	r->root = ptk_format("/proc/%d/root", at->pid);
	r->modules = ptk_modules_new(
		&(struct ptk_search){ .sysroot = r->root, .offline = true });
	r->machine = ptk_machine_new(r->modules);
	ptk_process_describe(at->pid, PTK_NO_TIME, false, take_mapping,
			     r->machine);
}

/* As ptk_unwind, but returns whether the chain is whole. */
static bool unwind(struct ptk_blocked_reader *r, const struct ptk_blocked *at,
		   uint64_t *chain, size_t *count)
{
	const uint64_t regs[] = { at->bp, at->sp, at->ip };
	void *stack = ptk_realloc(NULL, 1, STACK_BYTES);
	struct ptk_user_state state = {
		.pid = at->pid,
		.time = PTK_NO_TIME,
		.abi = PERF_SAMPLE_REGS_ABI_64,
		.regs_mask = REGISTERS_SP_IP | (at->has_bp ? REGISTER_BP : 0),
		.regs = regs + !at->has_bp,
		.stack = stack,
		.stack_size = read_memory(at->tid, at->sp, stack, STACK_BYTES),
	};
	struct ptk_mapping map;
	const char *cut;

	if (r->pid != at->pid)
		read_process(r, at);
	*count = ptk_unwind(r->machine, &state, chain, MOST_FRAMES, &cut);
	free(stack);
	/* A stack that was overwritten ends in what is no return address. */
	if (cut && *count &&
	    !ptk_machine_locate(r->machine, at->pid, PTK_NO_TIME,
				chain[*count - 1], &map))
		--*count;
	return !cut;
}
#else
/* This build has no unwinder. */
static bool unwind(struct ptk_blocked_reader *r, const struct ptk_blocked *at,
		   uint64_t *chain, size_t *count)
{
	(void)r;
	chain[0] = at->ip;
	*count = 1;
	return false;
}
#endif

void ptk_blocked_stack(struct ptk_blocked_reader *r,
		       const struct ptk_blocked *at, struct ptk_buf *event)
{
	const uint64_t marker = (uint64_t)PERF_CONTEXT_USER;
	struct ptk_thread_event_body body = { .kind = PTK_THREAD_STACK,
					      .number = at->syscall,
					      .ip = at->ip };
	uint64_t chain[MOST_FRAMES];
	size_t count;

	if (!unwind(r, at, chain, &count))
		body.flags = PTK_THREAD_PARTIAL;
	ptk_buf_add(event, &body, sizeof(body));
	/* A signal leaves two marked addresses: its trampoline, which is no
	 * frame in a trace, and then the place that it interrupted. */
	for (size_t i = count; i-- > 1;) {
		bool marked = chain[i - 1] == marker;
		bool interrupted = marked && i >= 3 && chain[i - 3] == marker;

		if (chain[i] != marker && marked == interrupted)
			ptk_buf_le(event,
				   chain[i] |
					   (marked ? PTK_FRAME_INTERRUPTED : 0),
				   8);
		i -= interrupted ? 3 : 0;
	}
}
