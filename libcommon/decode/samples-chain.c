/* samples-chain.c - join the kernel's chain with unwound or LBR frames. */
#include "decode/samples-chain.h"

#include <stdlib.h>

#define USER_MARKER ((uint64_t)PERF_CONTEXT_USER)
/* Linux 6.19: a cookie follows, and the user frames come in another record. */
#define DEFERRED_MARKER ((uint64_t)-640)
#define MOST_UNWOUND ((size_t)1024)
#define USER_STATE (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* By the number of markers that end a chain, less two: the kernel itself can
 * leave one there. Files hold these numbers, so the list only grows. */
static const char *const causes[] = {
	"unknown", "stack",	   "no-tables", "bad-frame", "no-registers",
	"depth",   "architecture", "deferred",	"skid",
};

static bool has_user_state(const struct perf_event_attr *attr)
{
	return (attr->sample_type & USER_STATE) == USER_STATE;
}

static bool has_call_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

bool ptk_chain_is_recorded(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN ||
	       has_user_state(attr) || has_call_stack(attr);
}

const char *ptk_chain_cut(struct ptk_words chain)
{
	size_t markers = 0;

	while (markers < chain.count &&
	       ptk_word(chain, chain.count - 1 - markers) == USER_MARKER)
		markers++;
	if (markers < 2)
		return NULL;
	return causes[markers - 2 < PTK_COUNT(causes) ? markers - 2 : 0];
}

static void push(struct ptk_chain_builder *b, uint64_t word)
{
	*PTK_PUSH(b->words) = word;
}

static void mark_cut(struct ptk_chain_builder *b, const char *cause)
{
	size_t index = PTK_COUNT(causes) - 1;

	while (index && strcmp(causes[index], cause) != 0)
		index--;
	while (b->words.count && b->words.at[b->words.count - 1] == USER_MARKER)
		b->words.count--;
	for (size_t i = 0; i < index + 2; i++)
		push(b, USER_MARKER);
}

static size_t most_frames(const struct perf_event_attr *attr)
{
	return attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
}

/* Copies the kernel's chain, with at most user_room of its user frames.
 * Returns why it stops short, or NULL. */
static const char *copy_chain(struct ptk_chain_builder *b,
			      struct ptk_words chain, size_t user_room,
			      const struct perf_event_attr *attr)
{
	size_t frames = 0;
	bool user = false;

	PTK_RESERVE(b->words, chain.count);
	for (size_t i = 0; i < chain.count; i++) {
		uint64_t word = ptk_word(chain, i);

		if (word == DEFERRED_MARKER)
			return "deferred";
		user |= word == USER_MARKER;
		if (user && !user_room)
			return NULL;
		b->words.at[b->words.count++] = word;
		if (!ptk_chain_is_marker(word)) {
			frames++;
			user_room -= user;
		}
	}
	if (ptk_chain_cut(chain))
		return NULL;
	return frames == most_frames(attr) ? "depth" : NULL;
}

/* True only if copy_chain() would have nothing to say of it. */
static bool is_whole(struct ptk_words chain, const struct perf_event_attr *attr)
{
	bool deferred = false;

	for (size_t i = 0; i < chain.count; i++)
		deferred |= ptk_word(chain, i) == DEFERRED_MARKER;
	return !deferred && chain.count < most_frames(attr);
}

/* With PEBS, the kernel puts the sampled instruction's address among registers
 * that are from after that instruction. */
static bool has_later_registers(const struct ptk_sample *sample,
				const struct perf_event_attr *attr)
{
	const struct ptk_sample_regs *regs = &sample->user_regs;
	uint64_t ip_bit = 1 << 8;

	return attr->precise_ip && sample->misc & PERF_RECORD_MISC_EXACT_IP &&
	       regs->mask & ip_bit &&
	       ptk_word(regs->values, (size_t)__builtin_popcountll(
					      regs->mask & (ip_bit - 1))) ==
		       sample->ip;
}

/* Describes the sampled instruction in state. Returns false if the callers
 * cannot be known: it cannot be read, or it is a return, which has left its
 * return address below the copy of the stack. */
static bool find_completed(struct ptk_chain_builder *b, uint64_t ip,
			   struct ptk_user_state *state)
{
	uint8_t bytes[PTK_INSN_MAX];
	struct ptk_mapping map;
	struct ptk_insn insn;
	size_t size;

	if (!ptk_machine_locate(b->machine, state->pid, state->time, ip,
				&map) ||
	    !ptk_module_elf(map.module))
		return true; /* the chain ends for want of tables */
	size = ptk_module_read(map.module, ip - map.start + map.offset, bytes,
			       sizeof(bytes));
	if (!b->insns)
		b->insns = ptk_insn_decoder_new();
	if (ptk_insn_decode(b->insns,
			    state->abi == PERF_SAMPLE_REGS_ABI_64 ?
				    PTK_MODE_64 :
				    PTK_MODE_32,
			    bytes, size, ip, &insn) <= 0)
		return false;
	if (b->opt && b->opt->touch)
		b->opt->touch(b->opt->user, map.module,
			      ip - map.start + map.offset, insn.len);
	state->completed = insn.len;
	if (insn.exit == PTK_EXIT_CALL || insn.exit == PTK_EXIT_INDIRECT_CALL)
		state->completed_kind = PTK_COMPLETED_CALL;
	else if (insn.exit != PTK_EXIT_FALL)
		state->completed_kind = PTK_COMPLETED_JUMP;
	return insn.exit != PTK_EXIT_RETURN;
}

static const char *unwind(struct ptk_chain_builder *b,
			  const struct ptk_sample *sample,
			  const struct perf_event_attr *attr)
{
	struct ptk_user_state state = {
		.pid = sample->pid,
		.time = sample->time,
		.abi = sample->user_regs.abi,
		.regs_mask = sample->user_regs.mask,
		.regs = sample->user_regs.values.at,
		.stack = sample->stack.at,
		.stack_size = sample->stack.len,
	};
	const char *cut;

	push(b, USER_MARKER);
	if (has_later_registers(sample, attr) &&
	    !find_completed(b, sample->ip, &state)) {
		push(b, sample->ip);
		return "skid";
	}
	PTK_RESERVE(b->words, b->words.count + MOST_UNWOUND);
	b->words.count +=
		ptk_unwind(b->machine, &state, b->words.at + b->words.count,
			   MOST_UNWOUND, &cut);
	return cut;
}

/* Each entry's source is a call that has not returned. */
static void add_call_stack(struct ptk_chain_builder *b,
			   const struct ptk_sample *sample)
{
	if (!b->words.count && (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
				       PERF_RECORD_MISC_USER) {
		push(b, USER_MARKER);
		push(b, sample->ip);
	}
	for (size_t i = 0; i < sample->branches.count; i += 3) {
		uint64_t call = ptk_word(sample->branches, i);

		if (!call)
			break;
		push(b, USER_MARKER);
		push(b, call);
	}
}

struct ptk_words ptk_chain_build(struct ptk_chain_builder *b,
				 const struct ptk_sample *sample,
				 const struct perf_event_attr *attr,
				 enum ptk_arch arch)
{
	/* A kernel thread has no user registers. */
	bool stack = has_user_state(attr) && sample->user_regs.abi;
	bool unwinds = stack && arch == PTK_ARCH_X86;
	bool calls = !unwinds && has_call_stack(attr) && sample->branches.count;
	size_t user_room = calls ? 1 : SIZE_MAX;
	const char *cut;

	if (!stack && !calls && is_whole(sample->chain, attr))
		return sample->chain;
	b->words.count = 0;
	cut = copy_chain(b, sample->chain, unwinds ? 0 : user_room, attr);
	if (unwinds)
		cut = unwind(b, sample, attr);
	else if (calls)
		add_call_stack(b, sample);
	else if (stack && attr->exclude_callchain_user)
		cut = "architecture";
	if (cut)
		mark_cut(b, cut);
	return (struct ptk_words){ (const uint8_t *)b->words.at,
				   b->words.count };
}

void ptk_chain_builder_clear(struct ptk_chain_builder *b)
{
	free(b->words.at);
	ptk_insn_decoder_free(b->insns);
}
