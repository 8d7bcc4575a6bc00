/* unwind.c - fuzz an ELF file's unwind, exception and symbol tables. */
#include "common.h"

#include "module/landing.h"
#include "module/names.h"
#include "module/function.h"
#include "process/unwind.h"

#include <stdlib.h>

#define BASE 0x7f0000000000
#define STACK 0x7ffff0000000
/* perf's numbers for the x86 registers. */
enum {
	REG_SP = 7,
	REG_IP = 8,
	REG_COUNT = 24
};

/* The stack holds addresses on the stack and in the file, in turn. */
static void unwind_from(const struct ptk_machine *machine, uint64_t offset,
			size_t size)
{
	uint64_t regs[REG_COUNT], stack[64], chain[32];
	struct ptk_user_state state = {
		.pid = 1,
		.abi = fuzz_mode(size, 7) ? PERF_SAMPLE_REGS_ABI_64 :
					    PERF_SAMPLE_REGS_ABI_32,
		.regs_mask = (1 << REG_COUNT) - 1,
		.regs = regs,
		.stack = stack,
		.stack_size = sizeof(stack),
	};
	const char *cut;

	for (size_t i = 0; i < PTK_COUNT(stack); i++)
		stack[i] =
			i % 3 == 2 ? STACK + 8 * i + 16 : BASE + offset + 5 * i;
	for (size_t i = 0; i < REG_COUNT; i++)
		regs[i] = STACK + 8 * i;
	regs[REG_SP] = STACK;
	regs[REG_IP] = BASE + offset;
	ptk_unwind(machine, &state, chain, PTK_COUNT(chain), &cut);
}

static void visit_functions(struct ptk_machine *machine, struct ptk_module *mod,
			    size_t size)
{
	const struct ptk_symtab *tab = ptk_module_own_symtab(mod, 1);
	struct ptk_names *names = ptk_names_new(tab, true);
	struct ptk_landings *landings = ptk_landings_new(mod);
	struct ptk_arena arena = { 0 };
	size_t count;
	const struct ptk_symbol *all = ptk_symtab_all(tab, &count);

	for (size_t i = 0; i < PTK_MIN(count, 48); i++) {
		uint64_t middle =
			all[i].start + (all[i].end - all[i].start) / 2;
		uint32_t ranges;

		ptk_names_get(names, &all[i]);
		ptk_landing_ranges(landings, middle, &arena, &ranges);
		ptk_module_role(mod, 1, middle, true);
		unwind_from(machine, middle, size);
	}
	ptk_arena_clear(&arena);
	ptk_landings_free(landings);
	ptk_names_free(names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *path = realpath(fuzz_file("input", data, size), NULL);
	struct ptk_modules *mods = ptk_modules_new(NULL);
	struct ptk_machine *machine = ptk_machine_new(mods);
	struct ptk_record rec = { .type = PERF_RECORD_MMAP2, .time = 1 };

	rec.mmap = (struct ptk_mmap){ .pid = 1,
				      .tid = 1,
				      .start = BASE,
				      .size = 1 << 24,
				      .executable = true,
				      .path = path };
	ptk_machine_apply(machine, &rec);
	visit_functions(machine, ptk_modules_for_mapping(mods, &rec.mmap),
			size);
	ptk_machine_free(machine);
	ptk_modules_free(mods);
	free(path);
	return 0;
}
