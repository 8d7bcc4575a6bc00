/* nmi.c - NMI frames go by position: whatever is inside the outermost entry.
 *
 * The handlers in between differ from kernel to kernel, and some of them, such
 * as notifier_call_chain, run outside NMIs too.
 */
#include "report/callchain/nmi.h"

static const struct {
	const char *name;
	enum ptk_nmi_role role;
} roles[] = {
	{ "nmi", PTK_NMI_ENTRY },
	{ "end_repeat_nmi", PTK_NMI_ENTRY },
	{ "nmi_stack_correct", PTK_NMI_ENTRY },
	{ "asm_exc_nmi", PTK_NMI_ENTRY },
	{ "fred_exc_nmi", PTK_NMI_FRED_ENTRY },
	{ "fred_entry_from_kernel", PTK_NMI_FRED_DISPATCH },
	{ "fred_entry_from_user", PTK_NMI_FRED_DISPATCH },
	{ "__fred_entry_from_kvm", PTK_NMI_FRED_DISPATCH },
	{ "asm_fred_entrypoint_kernel", PTK_NMI_FRED_STUB },
	{ "asm_fred_entrypoint_user", PTK_NMI_FRED_STUB },
	{ "asm_fred_entry_from_kvm", PTK_NMI_FRED_STUB },
	{ "perf_callchain", PTK_NMI_WALKER },
};

enum ptk_nmi_role ptk_nmi_role(struct ptk_str symbol)
{
	struct ptk_str stem = { symbol.at, 0 };

	/* ".isra.0", ".cold", "#HEX" and "[inlined]" do not matter. */
	while (stem.len < symbol.len && !strchr(".#[", symbol.at[stem.len]))
		stem.len++;
	for (size_t i = 0; i < PTK_COUNT(roles); i++)
		if (ptk_str_is(stem, roles[i].name))
			return roles[i].role;
	return PTK_NMI_NONE;
}

/* The index of the first frame from i on that is not inlined, or count. */
static size_t real_frame(const struct ptk_chain_frame *frames, size_t count,
			 size_t i)
{
	while (i < count && frames[i].function->inlined)
		i++;
	return PTK_MIN(i, count);
}

/* Steps over the next real frame, and what is inlined in it, if it has the
 * role. */
static size_t skip_role(const struct ptk_chain_frame *frames, size_t count,
			size_t i, enum ptk_nmi_role role)
{
	size_t next = real_frame(frames, count, i);

	return next < count && frames[next].function->role == role ? next + 1 :
								     i;
}

/* The index of the interrupted frame, or 0 if there is no NMI. */
static size_t end_of_nmi(const struct ptk_chain_frame *frames, size_t count)
{
	for (size_t end = count; end; end--) {
		enum ptk_nmi_role role = frames[end - 1].function->role;

		if (role == PTK_NMI_ENTRY)
			return end;
		/* One of each: the NMI may have interrupted another stub. */
		if (role == PTK_NMI_FRED_ENTRY) {
			end = skip_role(frames, count, end,
					PTK_NMI_FRED_DISPATCH);
			return skip_role(frames, count, end, PTK_NMI_FRED_STUB);
		}
	}
	return 0;
}

size_t ptk_nmi_strip(struct ptk_chain_frame *frames, size_t count)
{
	size_t end = end_of_nmi(frames, count), keep = 0, leaf, second;

	if (!end)
		return count;
	leaf = real_frame(frames, count, 0);
	second = real_frame(frames, count, leaf + 1);
	/* Old kernels put the true ip first, and then walk their own stack,
	 * which may show the interrupted function again. */
	if (second < end && frames[second].function->role == PTK_NMI_WALKER) {
		size_t again = real_frame(frames, count, end);

		keep = leaf + 1;
		if (again < count &&
		    frames[again].function == frames[leaf].function &&
		    (frames[leaf].function->named ||
		     ptk_str_equal(frames[again].text, frames[leaf].text)))
			end = again + 1;
	}
	memmove(frames + keep, frames + end, (count - end) * sizeof(*frames));
	return keep + count - end;
}
