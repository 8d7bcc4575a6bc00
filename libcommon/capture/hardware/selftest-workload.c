#include "capture/hardware/selftest-workload.h"

#include "base/error.h"

#include <link.h>
#include <stddef.h>

#ifdef __x86_64__
/* The jumps are spelt as bytes, because clang -O0 would widen them. */
__asm__(".pushsection .text\n"
	".globl ptk_workload_run\n"
	".type ptk_workload_run, @function\n"
	".p2align 6\n"
	"ptk_workload_run:\n"
	".cfi_startproc\n"
	"0:	test $1, %dil\n" /* 0x00 */
	"	.byte 0x74, 1f - . - 1\n" /* 0x04: jz */
	"	call 3f\n" /* 0x06 */
	"	.byte 0xeb, 2f - . - 1\n" /* 0x0b: jmp */
	"1:	lea 4f(%rip), %rcx\n" /* 0x0d */
	"	call *%rcx\n" /* 0x14 */
	"2:	sub $1, %rdi\n" /* 0x16 */
	"	.byte 0x75, 0b - . - 1\n" /* 0x1a: jnz */
	"	ret\n" /* 0x1c */
	"3:	ret\n" /* 0x1d */
	".org ptk_workload_run + 0x20, 0xcc\n"
	"4:	rep ret\n" /* 0x20 */
	".cfi_endproc\n"
	".size ptk_workload_run, . - ptk_workload_run\n"
	".popsection\n");

static int find_offset(struct dl_phdr_info *object, size_t size, void *offset)
{
	uint64_t address = (uintptr_t)ptk_workload_run - object->dlpi_addr;

	(void)size;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz)
			*(uint64_t *)offset = segment->p_offset + into;
	}
	return 1; /* the program itself comes first */
}

uint64_t ptk_workload_offset(void)
{
	uint64_t offset = 0;

	dl_iterate_phdr(find_offset, &offset);
	return offset;
}
#else
void ptk_workload_run(uint64_t rounds)
{
	(void)rounds;
}

uint64_t ptk_workload_offset(void)
{
	return 0;
}
#endif

#define STEPS 4

static const uint8_t instructions[] = { 0x00, 0x04, 0x06, 0x0b, 0x0d, 0x14,
					0x16, 0x1a, 0x1c, 0x1d, 0x20 };

/* With an even and with an odd number of rounds to go. */
static const struct ptk_workload_branch branches[2][STEPS] = {
	{ { "jcc", 0x04, 0x0d },
	  { "call", 0x14, 0x20 },
	  { "ret", 0x20, 0x16 },
	  { "jcc", 0x1a, 0x00 } },
	{ { "call", 0x06, 0x1d },
	  { "ret", 0x1d, 0x0b },
	  { "jmp", 0x0b, 0x16 },
	  { "jcc", 0x1a, 0x00 } },
};

const struct ptk_workload_branch *ptk_workload_next(
	struct ptk_workload_walk *walk)
{
	const struct ptk_workload_branch *next =
		&branches[walk->rounds & 1][walk->step];

	if (walk->rounds == 1 && walk->step == STEPS - 1)
		return NULL;
	walk->step = (walk->step + 1) % STEPS;
	walk->rounds -= !walk->step;
	return next;
}

bool ptk_workload_has_instruction(uint64_t at)
{
	for (size_t i = 0; i < PTK_COUNT(instructions); i++)
		if (instructions[i] == at)
			return true;
	return false;
}

bool ptk_workload_has_branch(uint64_t from, uint64_t to)
{
	for (size_t odd = 0; odd < 2; odd++)
		for (size_t i = 0; i < STEPS; i++)
			if (branches[odd][i].from == from &&
			    branches[odd][i].to == to)
				return true;
	return false;
}
