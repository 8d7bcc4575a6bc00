/* flow-generate - make up a program, run it, and write the PT that a CPU would.
 *
 * Usage: flow-generate SEED [FLIPS [STEPS]]
 *
 * Writes code.bin (to be loaded at 0x10000), trace.pt, and expected.txt with
 * the address of each instruction that the trace proves. With FLIPS, that many
 * bytes of the trace are then spoilt. The seed also chooses among the things
 * that hardware may or may not do. Prints the flags that ptk-import needs.
 */
#include "base/file.h"
#include "flow-encoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define BASE 0x10000
#define MAX_INSNS 400
#define USUAL_STEPS 6000
#define MOST_STEPS 200000

enum op {
	PLAIN,
	JCC,
	JMP,
	CALL,
	CALL_NEXT,
	JMP_REG,
	CALL_REG,
	RET,
	SYSCALL,
	PTWRITE
};

static const struct form {
	enum op op;
	uint8_t len, weight;
	const char *bytes; /* a displacement follows where they fall short */
} forms[] = {
	{ PLAIN, 1, 8, "\x90" },
	{ PLAIN, 2, 4, "\xf3\xa4" },
	{ PLAIN, 3, 4, "\xf0\xff\x07" },
	{ PLAIN, 5, 4, "\xb8\x02\x82\x02\x82" },
	{ JCC, 6, 16, "\x0f\x85" },
	{ JMP, 5, 3, "\xe9" },
	{ CALL, 5, 6, "\xe8" },
	{ CALL_NEXT, 5, 1, "\xe8" },
	{ JMP_REG, 2, 2, "\xff\xe0" },
	{ CALL_REG, 2, 2, "\xff\xd0" },
	{ RET, 1, 6, "\xc3" },
	{ RET, 2, 1, "\xf3\xc3" },
	{ SYSCALL, 2, 1, "\x0f\x34" },
	{ PTWRITE, 4, 1, "\xf3\x0f\xae\xe0" },
};

struct insn {
	const struct form *form;
	uint64_t ip;
	unsigned target;
};

struct machine {
	struct insn code[MAX_INSNS];
	unsigned count, traced; /* the filter takes in the first traced ones */
	unsigned pc;
	unsigned stack[MOST_STEPS], depth;
	struct encoder pt;
	bool kernel; /* interrupts and system calls are traced */
	struct ptk_buf expected;
	size_t proven; /* of expected */
};

static const struct form *pick_form(void)
{
	for (;;) {
		const struct form *f = &forms[below(PTK_COUNT(forms))];

		if (below(16) < f->weight)
			return f;
	}
}

/* Direct jumps and calls lead only forward, so every loop sends a packet. */
static void make_program(struct machine *m, struct ptk_buf *image)
{
	uint64_t ip = BASE;

	m->count = 20 + below(MAX_INSNS - 20);
	m->traced = below(3) ? m->count : m->count / 2;
	for (unsigned i = 0; i < m->count; ip += m->code[i++].form->len) {
		bool edge = i + 1 == m->count || i + 1 == m->traced;
		struct insn *in = &m->code[i];

		*in = (struct insn){ edge ? &forms[8] : pick_form(), ip,
				     i + 1 };
		if (in->form->op == JCC)
			in->target = below(m->count);
		else if (in->form->op == JMP || in->form->op == CALL)
			in->target += below(m->count - i - 1);
	}
	for (unsigned i = 0; i < m->count; i++) {
		const struct insn *in = &m->code[i];

		ptk_buf_text(image, in->form->bytes);
		if (strlen(in->form->bytes) < in->form->len)
			ptk_buf_le(image,
				   m->code[in->target].ip - in->ip -
					   in->form->len,
				   4);
	}
}

static uint64_t here(const struct machine *m)
{
	return m->code[m->pc].ip;
}

/* Moves to another instruction, and sends what crossing the filter takes.
 * Returns whether the branch is traced from end to end. */
static bool transfer(struct machine *m, unsigned to, bool needs_ip)
{
	bool was_on = m->pc < m->traced, on = to < m->traced;

	m->pc = to;
	if (was_on && !on)
		encode_off(&m->pt, needs_ip || below(2), here(m));
	if (on && !was_on)
		encode_on(&m->pt, here(m));
	return was_on && on;
}

static void run_call(struct machine *m, unsigned to, bool indirect)
{
	unsigned next = m->pc + 1;
	bool real = indirect || to != next;

	if (real)
		m->stack[m->depth++] = next;
	if (!transfer(m, to, indirect))
		return;
	if (real)
		encode_call(&m->pt, m->code[next].ip);
	if (indirect)
		encode_tip(&m->pt, here(m), true);
}

static void run_system_call(struct machine *m)
{
	if (m->kernel) {
		if (transfer(m, below(m->count), true))
			encode_tip(&m->pt, here(m), false);
	} else if (m->pc++ < m->traced) {
		encode_off(&m->pt, false, 0);
		encode_on(&m->pt, here(m));
	}
}

static void run_insn(struct machine *m)
{
	const struct insn *in = &m->code[m->pc];
	bool taken = below(3) < in->ip % 4;

	if (m->pc < m->traced)
		ptk_buf_printf(&m->expected, "0x%" PRIx64 "\n", in->ip);
	switch (in->form->op) {
	case JCC:
		if (transfer(m, taken ? in->target : m->pc + 1, false))
			encode_bit(&m->pt, taken);
		break;
	case CALL:
	case CALL_NEXT:
		run_call(m, in->target, false);
		break;
	case CALL_REG:
		run_call(m, below(m->count), true);
		break;
	case JMP_REG:
		if (transfer(m, below(m->count), true))
			encode_tip(&m->pt, here(m), true);
		break;
	case RET:
		if (transfer(m,
			     m->depth && below(20) ? m->stack[--m->depth] :
						     below(m->count),
			     false))
			encode_return(&m->pt, here(m));
		break;
	case SYSCALL:
		run_system_call(m);
		break;
	case PTWRITE:
		if (m->pc++ < m->traced)
			encode_ptwrite(&m->pt, in->ip);
		break;
	default:
		transfer(m, in->target, false);
		break;
	}
}

/* What may happen between two traced instructions. */
static void disturb(struct machine *m)
{
	unsigned roll = below(600);
	uint64_t ip = here(m);

	if (roll < 4 && !m->kernel) {
		encode_async(&m->pt, ip, 0, false);
		m->pc = below(4) ? m->pc : below(m->traced);
		encode_on(&m->pt, here(m));
	} else if (roll < 6) {
		m->pc = below(m->traced);
		encode_async(&m->pt, ip, here(m), roll == 5);
	} else if (roll < 9) {
		encode_transaction(&m->pt, ip);
	} else if (roll < 11) {
		encode_psb(&m->pt, ip);
	} else if (roll < 12) {
		m->expected.len = m->proven;
		m->pc = below(m->traced);
		encode_overflow(&m->pt, here(m));
	}
}

static void run(struct machine *m, long steps)
{
	bool on_at_start = below(2);

	encode_psb(&m->pt, on_at_start ? here(m) : 0);
	if (!on_at_start)
		encode_on(&m->pt, here(m));
	for (long step = 0; step < PTK_MIN(steps, MOST_STEPS); step++) {
		uint64_t proofs = m->pt.proofs;

		if (step % 2 && m->pc < m->traced)
			disturb(m);
		else if (step % 2 && !below(300))
			encode_psb(&m->pt, 0);
		else
			run_insn(m);
		if (proofs != m->pt.proofs)
			m->proven = m->expected.len;
	}
	if (m->pc < m->traced)
		encode_async(&m->pt, here(m), 0, false);
}

static void save(const char *path, struct ptk_buf *data)
{
	FILE *file = fopen(path, "we");

	if (!file ||
	    fwrite(ptk_buf_cstr(data), 1, data->len, file) != data->len ||
	    fclose(file)) {
		perror(path);
		exit(1);
	}
	ptk_buf_free(data);
}

int main(int argc, char **argv)
{
	static struct machine m;
	struct ptk_buf image = { 0 };

	if (argc < 2)
		return 2;
	srand48(strtol(argv[1], NULL, 10));
	make_program(&m, &image);
	m.kernel = !below(3);
	encoder_start(&m.pt);
	run(&m, argc > 3 ? strtol(argv[3], NULL, 10) : USUAL_STEPS);
	for (long flips = argc > 2 ? strtol(argv[2], NULL, 10) : 0; flips > 0;
	     flips--)
		m.pt.out.data[below((unsigned)m.pt.out.len)] ^=
			(char)(1 << below(8));
	printf("--pt trace.pt --raw code.bin:0x%x --tsc-hz 2000000000 "
	       "--mtc-period 3 "
	       "--ctc-ratio 100:1 --nominal-ratio 20",
	       BASE);
	if (m.traced < m.count)
		printf(" --filter 0x%x-0x%" PRIx64, BASE, m.code[m.traced].ip);
	save("code.bin", &image);
	save("trace.pt", &m.pt.out);
	save("expected.txt", &m.expected);
	return 0;
}
