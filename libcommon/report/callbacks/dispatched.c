/* dispatched.c - follow a dispatcher's calls to the callback that it runs. */
#include "report/callbacks/dispatched.h"

static enum ptk_dispatch running(const struct ptk_dispatch_step *d)
{
	const struct ptk_call *top = ptk_stack_top(d->stack);

	return top ? ptk_frame_of(top)->dispatch : PTK_DISPATCH_NONE;
}

/* If the outside called an adapter, that was counted as a callback. */
static void withdraw_adapter(struct ptk_dispatch_step *d)
{
	struct ptk_call *first = ptk_stack_top(d->stack);
	struct ptk_callback_frame *frame;

	while (!first->watched && first > d->stack->calls.at &&
	       ptk_frame_of(first - 1)->dispatch)
		first--;
	frame = ptk_frame_of(first);
	if (!first->watched || frame->dispatch != PTK_DISPATCH_ADAPTER ||
	    frame->withdrawn)
		return;
	ptk_tally_withdraw(frame->tally, frame->doubt);
	frame->withdrawn = true;
}

/* The top call, which a dispatcher has reached, counts in its stead. */
static void begin_callback(struct ptk_dispatch_step *d, const char *name)
{
	struct ptk_call *top = ptk_stack_top(d->stack);
	struct ptk_callback_frame *frame = ptk_frame_of(top);
	struct ptk_entry *entry = d->entry;

	withdraw_adapter(d);
	*entry = (struct ptk_entry){
		PTK_ENTRY_CALLBACK, "dispatch",
		.via = frame->tally ? frame->tally->via : NULL,
		.depth = frame->depth, .uncertain = ptk_doubt_name(frame->doubt)
	};
	frame->tally = entry->tally = ptk_ranking_count(
		d->ranking, name, entry->via, entry->uncertain);
	frame->dispatch = PTK_DISPATCH_NONE;
	frame->withdrawn = false;
	top->watched = d->found = true;
}

static void look_for_inlined(struct ptk_dispatch_step *d, struct ptk_site *site)
{
	const char *name = running(d) == PTK_DISPATCH_ADAPTER ?
				   ptk_inlined_callback(d->dispatchers, site) :
				   NULL;

	if (!name)
		return;
	begin_callback(d, name);
	d->entry->inlined = name;
}

void ptk_dispatched_before(struct ptk_dispatch_step *d, struct ptk_site *from)
{
	look_for_inlined(d, from);
	d->caller = running(d);
}

void ptk_dispatched_after(struct ptk_dispatch_step *d, struct ptk_site *from,
			  struct ptk_site *to, const struct ptk_transfer *t)
{
	enum ptk_dispatch callee;

	if (t->off || t->kind > PTK_BRANCH_CALL || !d->stack->calls.count)
		return;
	if (t->to_function != t->to.ip || ptk_site_is_cold(d->sites, to)) {
		if (t->kind != PTK_BRANCH_CALL)
			look_for_inlined(d, to);
		return;
	}
	callee = ptk_dispatch_to(d->dispatchers, d->caller, from, to);
	if (d->caller && !callee)
		begin_callback(d, ptk_site_name(d->sites, to));
	ptk_frame_of(ptk_stack_top(d->stack))->dispatch = callee & 3;
}
