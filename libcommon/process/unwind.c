/* unwind.c - call chains from a copy of a thread's registers and stack. */
#include "process/unwind.h"

#include "module/tables.h"

#define RECENT_MAPPINGS 4

/* One chain goes back and forth among a few mappings. */
struct walk {
	const struct ptk_machine *machine;
	const struct ptk_user_state *state;
	struct {
		struct ptk_mapping map;
		struct ptk_cfi *cfi;
	} recent[RECENT_MAPPINGS];
	size_t located;
};

static bool first_frame(const struct ptk_user_state *state,
			struct ptk_unwind_frame *frame)
{
	/* DWARF's number for each of perf's register bits. */
	static const int8_t wide[] = { 0,  3,  2,  1,  4,  5,  6,  7,
				       16, -1, -1, -1, -1, -1, -1, -1,
				       8,  9,  10, 11, 12, 13, 14, 15 };
	static const int8_t narrow[] = { 0, 3, 1, 2, 6, 7, 5, 4, 8 };
	const uint8_t *value = state->regs;

	*frame = (struct ptk_unwind_frame){
		.wide = state->abi == PERF_SAMPLE_REGS_ABI_64,
		.stack = { state->stack, state->stack_size },
	};
	if (!frame->wide && state->abi != PERF_SAMPLE_REGS_ABI_32)
		return false;
	for (uint64_t mask = state->regs_mask; mask;
	     mask &= mask - 1, value += 8) {
		size_t bit = (size_t)__builtin_ctzll(mask);
		const int8_t *number = frame->wide ? wide : narrow;

		if (bit >= (frame->wide ? sizeof(wide) : sizeof(narrow)))
			break;
		if (number[bit] >= 0) {
			frame->regs[number[bit]] =
				ptk_le(value, frame->wide ? 8 : 4);
			frame->known |= 1U << number[bit];
		}
	}
	frame->stack_address = frame->regs[ptk_frame_sp(frame)];
	return frame->known >> ptk_frame_sp(frame) & 1 &&
	       frame->known >> ptk_frame_ip(frame) & 1;
}

static const struct ptk_cfi_rule *rule_at(struct walk *w, uint64_t address)
{
	size_t count = PTK_MIN(w->located, RECENT_MAPPINGS), i = 0;
	struct ptk_mapping map;

	while (i < count && (address < w->recent[i].map.start ||
			     address >= w->recent[i].map.end))
		i++;
	if (i == count) {
		if (!ptk_machine_locate(w->machine, w->state->pid,
					w->state->time, address, &map) ||
		    !map.executable)
			return NULL;
		i = w->located++ % RECENT_MAPPINGS;
		w->recent[i].map = map;
		w->recent[i].cfi = ptk_module_cfi(map.module);
	}
	map = w->recent[i].map;
	return ptk_cfi_rule(w->recent[i].cfi, address - map.start + map.offset);
}

/* Makes the registers agree with an instruction that has completed, and returns
 * the address whose rule then applies. */
static uint64_t rewind_completed(const struct ptk_user_state *state,
				 struct ptk_unwind_frame *frame)
{
	uint64_t ip = frame->regs[ptk_frame_ip(frame)];
	uint64_t next = ip + state->completed;
	size_t word = frame->wide ? 8 : 4;

	if (state->completed_kind == PTK_COMPLETED_PLAIN)
		return next;
	if (state->completed_kind == PTK_COMPLETED_CALL &&
	    frame->stack.len >= word && ptk_le(frame->stack.at, word) == next)
		frame->regs[ptk_frame_sp(frame)] += word;
	return ip;
}

size_t ptk_unwind(const struct ptk_machine *machine,
		  const struct ptk_user_state *state, uint64_t *chain,
		  size_t room, const char **cut)
{
	static const char *const causes[] = {
		[PTK_STEP_NO_TABLES] = "no-tables",
		[PTK_STEP_STACK_ENDED] = "stack",
		[PTK_STEP_BAD_FRAME] = "bad-frame",
	};
	struct walk w = { .machine = machine, .state = state };
	enum ptk_unwind_step step = PTK_STEP_DONE;
	struct ptk_unwind_frame frame;
	bool exact = true; /* the ip is not a return address */
	size_t count = 0;
	uint64_t leaf;

	*cut = "no-registers";
	if (!first_frame(state, &frame))
		return 0;
	leaf = rewind_completed(state, &frame);
	while (step == PTK_STEP_DONE) {
		uint64_t ip = frame.regs[ptk_frame_ip(&frame)];
		const struct ptk_cfi_rule *rule =
			rule_at(&w, count ? ip - !exact : leaf);
		bool signal = rule && ptk_cfi_is_signal(rule);
		bool marked = count && (exact || signal);

		/* Runtimes end a stack of their own making with a zero. */
		if (!ip && !exact && (count > 1 || !state->completed))
			break;
		/* The interrupt may have come later still. */
		*cut = "skid";
		if (count == 1 && state->completed && !rule)
			return count;
		*cut = "depth";
		if (room - count <= marked)
			return count;
		/* A stack may hold anything, such as what looks like a marker.
		 */
		*cut = "bad-frame";
		if (ip >= (uint64_t)PERF_CONTEXT_MAX)
			return count;
		if (marked)
			chain[count++] = PERF_CONTEXT_USER;
		chain[count++] = ip;
		step = rule ? ptk_cfi_step(rule, &frame) : PTK_STEP_NO_TABLES;
		exact = signal;
	}
	*cut = causes[step];
	return count;
}
