/* walk.c - the rules of PT flow, one block or one item at a time. */
#include "x86/pt/walk.h"

static bool bits_left(const struct ptk_walk *w)
{
	return w->bit < w->item->bit;
}

static bool take_bit(struct ptk_walk *w)
{
	for (; w->mark->bit <= w->bit; w->mark++)
		ptk_walk_stamp(w, w->mark->tsc);
	return ptk_packet_queue_peek(w->queue->tnt.bits, w->bit++) >> 63;
}

static const struct ptk_queued_packet *take_item(struct ptk_walk *w)
{
	ptk_walk_stamp(w, w->item->tsc);
	return w->item++;
}

static void go(struct ptk_walk *w, struct ptk_step *step)
{
	ptk_walk_emit(w, step);
	w->block = step->off ? NULL : step->next;
	w->reached = (struct ptk_position){ 0 };
	if (step->off && w->item[-1].end <= w->period->resume)
		w->repeated = w->flow->events.count;
	if (w->block && ptk_setup_is_switch(w->setup, w->block->ip)) {
		ptk_walk_locate(w, w->block->ip, PTK_BY_SWITCH);
		w->block =
			ptk_graph_block(w->graph, w->block->mode, w->block->ip);
	}
}

static void push_return(struct ptk_walk *w, struct ptk_block *call)
{
	if (w->depth >= PTK_RETURNS_ROOM) {
		memmove(w->returns + 1,
			w->returns + 1 + w->depth - PTK_RETURNS_KEPT,
			PTK_RETURNS_KEPT * sizeof(*w->returns));
		w->depth = PTK_RETURNS_KEPT;
	}
	w->returns[++w->depth] = ptk_path_cache_state(
		&w->graph->cache, ptk_graph_after(w->graph, call));
}

static struct ptk_block *target_of(struct ptk_walk *w,
				   const struct ptk_queued_packet *item)
{
	return item->has_target ?
		       ptk_graph_block(w->graph, item->mode, item->target) :
		       NULL;
}

static bool in_filter(const struct ptk_filter *f, const struct ptk_block *b)
{
	uint64_t at = *f->path ? b->offset : b->ip;

	return at >= f->start && at < f->end &&
	       (!*f->path || (b->module && strcmp(ptk_module_path(b->module),
						  f->path) == 0));
}

static bool filtered_out(const struct ptk_setup *setup,
			 const struct ptk_block *b)
{
	bool limited = false, inside = false;

	for (size_t i = 0; i < setup->filters.count; i++) {
		const struct ptk_filter *f = &setup->filters.at[i];

		if (f->stop && in_filter(f, b))
			return true;
		limited |= !f->stop;
		inside |= !f->stop && in_filter(f, b);
	}
	return limited && !inside;
}

struct ptk_step *ptk_walk_stop_step(struct ptk_walk *w, struct ptk_block *b)
{
	const struct ptk_queued_packet *item = w->item;
	struct ptk_step step;

	if (b->exit == PTK_EXIT_FALL)
		return NULL;
	/* Without an IP (SKL014), only the filter tells if it is a direct
	 * branch's. */
	if ((b->exit == PTK_EXIT_JUMP || b->exit == PTK_EXIT_CALL) &&
	    !(item->has_target ?
		      item->target == b->target :
		      filtered_out(w->setup,
				   ptk_graph_direct(w->graph, b, true)->next)))
		return NULL;
	step = ptk_step_through(b, target_of(w, item));
	step.off = true;
	if (!step.next && b->exit <= PTK_EXIT_CONDITIONAL)
		step.next = ptk_graph_direct(w->graph, b, true)->next;
	return ptk_graph_step(w->graph, step);
}

/* Takes a TIP.PGD that belongs to this block's exit. */
static bool take_stop(struct ptk_walk *w, struct ptk_block *b)
{
	struct ptk_step *step = w->item->type == PTK_ITEM_OFF && !bits_left(w) ?
					ptk_walk_stop_step(w, b) :
					NULL;

	if (step) {
		take_item(w);
		go(w, step);
	}
	return step;
}

static bool in_endless_loop(struct ptk_walk *w)
{
	if (w->loop.bit != w->bit || w->loop.item != w->item) {
		w->loop.bit = w->bit;
		w->loop.item = w->item;
		w->loop.length = w->loop.laps = 1;
	} else if (w->loop.block == w->block) {
		return true;
	}
	if (w->loop.laps++ == w->loop.length) {
		w->loop.block = w->block;
		w->loop.length *= 2;
	}
	return false;
}

/* The packet queue has nothing for the present block's exit. */
static void run_dry(struct ptk_walk *w, const char *need)
{
	ptk_walk_fail(w, "desync",
		      w->item->type == PTK_ITEM_INVALID ?
			      "a packet is invalid or out of place" :
			      need);
}

static void follow_direct(struct ptk_walk *w, struct ptk_block *b)
{
	if (in_endless_loop(w)) {
		run_dry(w, "the code loops here without end, but the trace "
			   "goes on");
		return;
	}
	if (b->exit == PTK_EXIT_CALL && !ptk_block_only_reads_ip(b))
		push_return(w, b);
	go(w, ptk_graph_direct(w->graph, b, b->exit != PTK_EXIT_FALL));
}

/* Finds the thread and the code after a far branch. Returns the branch's block
 * in the graph that the walk has then, since a graph may outlive any other. */
static struct ptk_block *cross(struct ptk_walk *w, struct ptk_block *b,
			       uint64_t target)
{
	struct ptk_block *same;

	ptk_walk_locate(w, target, PTK_BY_FAR_BRANCH);
	same = ptk_graph_block(w->graph, b->mode, b->ip);
	if (same->module == b->module && same->offset == b->offset &&
	    ptk_graph_decode(w->graph, same))
		return same;
	same = ptk_arena_dup(&w->graph->arena, b, sizeof(*b));
	same->steps[0] = same->steps[1] = NULL;
	same->after = NULL;
	return same;
}

static void follow_indirect(struct ptk_walk *w, struct ptk_block *b)
{
	const struct ptk_queued_packet *item = w->item;

	if (item->type > PTK_ITEM_TIP_MODE ||
	    (bits_left(w) &&
	     (item->type != PTK_ITEM_TIP ||
	      !ptk_packet_queue_defers(w->queue, item, w->bit)))) {
		run_dry(w, "the trace has no target for an indirect branch");
		return;
	}
	take_item(w);
	if (b->exit == PTK_EXIT_INDIRECT_CALL)
		push_return(w, b);
	/* The SDM pops for every near return, compressed or not. */
	if (b->exit == PTK_EXIT_RETURN && w->depth)
		w->depth--;
	if (b->exit == PTK_EXIT_FAR)
		b = cross(w, b, item->target);
	go(w, ptk_graph_edge(w->graph, b, target_of(w, item)));
}

static void return_to_caller(struct ptk_walk *w, struct ptk_block *b)
{
	struct ptk_path_cache *m = &w->graph->cache;

	m->compresses = true;
	go(w,
	   ptk_graph_edge(w->graph, b, m->blocks.at[w->returns[w->depth--]]));
}

static void follow_compressed_return(struct ptk_walk *w, struct ptk_block *b)
{
	if (!take_bit(w))
		ptk_walk_fail(w, "desync",
			      "the trace says that a return was not taken");
	else if (!w->depth && w->resumed)
		ptk_walk_lose_sight(w, "this return's call was before or in "
				       "code that is not available");
	else if (!w->depth || w->stackless)
		ptk_walk_fail(w, "desync", "a compressed return has no call");
	else
		return_to_caller(w, b);
}

/* SKD022: a VM entry that stops tracing may send a FUP of its own first. */
static void mend_skd022(struct ptk_walk *w, const struct ptk_block *b)
{
	struct ptk_queued_packet *item = w->item;

	if (b->traits & PTK_INSN_VM_ENTRY && w->setup->errata.skd022 &&
	    item->type == PTK_ITEM_ASYNC && item->off &&
	    item->ip == b->ip + b->last)
		item->type = PTK_ITEM_OFF;
}

void ptk_walk_branch(struct ptk_walk *w)
{
	struct ptk_block *b = w->block;

	mend_skd022(w, b);
	if (b->kind == PTK_BRANCH_SYSCALL)
		w->in_syscall = w->graph;
	if (w->flow->events.count > PTK_EVENTS_MAX)
		ptk_walk_fail(w, "desync",
			      "this stretch expands past the decoder's limit");
	else if (take_stop(w, b))
		return;
	else if (b->exit < PTK_EXIT_CONDITIONAL)
		follow_direct(w, b);
	else if (b->exit == PTK_EXIT_CONDITIONAL && bits_left(w))
		go(w, ptk_graph_direct(w->graph, b, take_bit(w)));
	else if (b->exit == PTK_EXIT_CONDITIONAL)
		run_dry(w, "the trace has no outcome for a conditional branch");
	else if (b->exit == PTK_EXIT_RETURN && bits_left(w))
		follow_compressed_return(w, b);
	else
		follow_indirect(w, b);
}

void ptk_walk_on(struct ptk_walk *w)
{
	const struct ptk_queued_packet *item = take_item(w);

	ptk_walk_enter(w, item->mode, item->target);
}

void ptk_walk_async(struct ptk_walk *w)
{
	const struct ptk_queued_packet *item = take_item(w);
	struct ptk_step step = {
		.block = w->block,
		.count = (uint16_t)w->reached.count,
		.from = (uint16_t)w->reached.distance,
		.kind = item->abort ? PTK_BRANCH_ABORT : PTK_BRANCH_INT,
		.off = item->off,
	};

	/* The step is the interrupted thread's; the handler's code is the
	 * same for all. */
	step.next = target_of(w, item);
	go(w, ptk_graph_step(w->graph, step));
}

void ptk_walk_overflow(struct ptk_walk *w)
{
	take_item(w);
	ptk_walk_gap(w, "overflow", "the CPU's trace buffer overflowed");
}

/* Moves to ip if it is an instruction in the rest of the block. */
static bool reach(struct ptk_walk *w, uint64_t ip)
{
	struct ptk_position at = w->reached;
	struct ptk_block *b = w->block;

	if (ip - b->ip == at.distance)
		return true;
	if (!ptk_graph_decode(w->graph, b) || ip - b->ip > b->last)
		return false;
	while (at.distance < ip - b->ip)
		ptk_graph_advance(w->graph, b, &at);
	if (at.distance != ip - b->ip)
		return false;
	w->reached = at;
	return true;
}

/* Moves past the PTWRITE that an item stands for, if it is in this block. */
static bool reach_ptwrite(struct ptk_walk *w,
			  const struct ptk_queued_packet *item)
{
	struct ptk_position at;

	if ((item->has_ip && !reach(w, item->ip)) ||
	    !ptk_graph_decode(w->graph, w->block))
		return false;
	for (at = w->reached; at.count < w->block->count;) {
		if (ptk_graph_advance(w->graph, w->block, &at) &
		    PTK_INSN_PTWRITE) {
			w->reached = at;
			return true;
		}
	}
	return false;
}

static void lose_end(struct ptk_walk *w)
{
	ptk_walk_gap(w, "lost",
		     "tracing stopped without a packet that says where");
}

/* Takes the end of the period, if the walk has come to the next PSB's IP.
 * Without one, nothing proves that the program went any further. */
static bool take_end(struct ptk_walk *w)
{
	const struct ptk_psb *next = &w->period->next;

	if (next->valid && next->on && !reach(w, next->ip))
		return false;
	if (next->valid && !next->on && !next->overflow)
		lose_end(w);
	ptk_walk_settle(w);
	w->state = PTK_WALK_DONE;
	return true;
}

/* The same for the end of a period that is joined to the next. */
static bool take_psb(struct ptk_walk *w)
{
	const struct ptk_queued_packet *item = w->item;

	if (w->block && !item->has_ip) {
		lose_end(w);
		return true;
	}
	if (w->block && !reach(w, item->ip))
		return false;
	ptk_walk_settle(w);
	if (!w->block && item->has_ip)
		ptk_walk_enter(w, item->mode, item->ip);
	ptk_walk_start_after(w, w->item);
	return true;
}

void ptk_walk_start_after(struct ptk_walk *w, struct ptk_queued_packet *psb)
{
	w->item = psb + 1;
	w->bit = psb->bit;
	w->depth = 0;
	w->block = psb->has_ip ? ptk_graph_block(w->graph, psb->mode, psb->ip) :
				 NULL;
}

/* Takes an item that comes before the block's exit. */
static bool take_event(struct ptk_walk *w)
{
	struct ptk_queued_packet *item = w->item;

	switch (item->type) {
	case PTK_ITEM_ASYNC:
		if (item->off && w->setup->errata.skd022 &&
		    ptk_graph_decode(w->graph, w->block))
			mend_skd022(w, w->block);
		if (item->type != PTK_ITEM_ASYNC || !reach(w, item->ip))
			return false;
		ptk_walk_async(w);
		return true;
	case PTK_ITEM_AT:
	case PTK_ITEM_PTWRITE:
		if (item->type == PTK_ITEM_AT ? !reach(w, item->ip) :
						!reach_ptwrite(w, item))
			return false;
		w->item++;
		return true;
	case PTK_ITEM_OFF:
		/* It may be a MOV CR3 that stops tracing, or the code may run
		 * out of the range without a branch. */
		if (!ptk_graph_decode(w->graph, w->block) ||
		    !(item->has_target ? reach(w, item->target) :
					 w->block->traits & PTK_INSN_MOV_CR3))
			return false;
		while (!item->has_target &&
		       w->reached.count < w->block->count &&
		       !(ptk_graph_advance(w->graph, w->block, &w->reached) &
			 PTK_INSN_MOV_CR3))
			;
		ptk_walk_async(w);
		return true;
	case PTK_ITEM_OVERFLOW:
		ptk_walk_overflow(w);
		return true;
	case PTK_ITEM_PSB:
		return take_psb(w);
	case PTK_ITEM_END:
		return take_end(w);
	default:
		return false;
	}
}

static void step_while_off(struct ptk_walk *w)
{
	enum ptk_item_type type = bits_left(w) ? PTK_ITEM_TIP : w->item->type;

	if (type == PTK_ITEM_ON)
		ptk_walk_on(w);
	else if (type == PTK_ITEM_OVERFLOW)
		ptk_walk_overflow(w);
	else if (type == PTK_ITEM_AT || type == PTK_ITEM_PTWRITE)
		w->item++;
	else if (type == PTK_ITEM_PSB)
		take_psb(w);
	else if (type == PTK_ITEM_END)
		w->state = PTK_WALK_DONE;
	else
		ptk_walk_fail(w, "desync",
			      "a packet is invalid, or out of place "
			      "while tracing is off");
}

void ptk_walk_step(struct ptk_walk *w)
{
	if (!w->block)
		step_while_off(w);
	else if ((bits_left(w) || !take_event(w)) && ptk_walk_decode(w))
		ptk_walk_branch(w);
}
