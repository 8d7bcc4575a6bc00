/* reference.c - the engine that follows libipt's block decoder.
 *
 * libipt says which instructions ran and where each event struck. The walk
 * keeps pace through the packet queue, which supplies the times, and any
 * difference between the two ends the period with a gap.
 */
#include "x86/pt/walk.h"

#include <stdlib.h>

#define RET_OPCODE 0xc3
#define MODE_OPCODE 0x99
#define WHOLE_FUP_OPCODE 0xdd
#define PSBEND_OPCODE 0x2302

struct reference {
	struct ptk_walk *w;
	struct pt_block_decoder *decoder;
	bool on; /* by libipt */
	bool aborted;
};

static int read_code(uint8_t *bytes, size_t size, const struct pt_asid *asid,
		     uint64_t ip, void *context)
{
	struct ptk_walk *w = context;
	size_t got;

	(void)asid;
	/* A direct branch has left the address filter, with no IP in its
	 * TIP.PGD. libipt knows at most four filter ranges, fixed in advance,
	 * so we give it a made-up branch instruction to bind the packet to. */
	if (!w->block) {
		*bytes = RET_OPCODE;
		return 1;
	}
	got = ptk_graph_read(w->graph, ip, bytes, size);
	return got ? (int)got : -pte_nomap;
}

static void disagree(struct ptk_walk *w)
{
	ptk_walk_fail(w, "desync",
		      "libipt and the packets disagree on the flow");
}

static void fail(struct ptk_walk *w, int status)
{
	char *detail;

	if (status == -pte_nomap && w->block && !ptk_walk_decode(w))
		return;
	detail = ptk_format("libipt: %s", pt_errstr(pt_errcode(status)));
	ptk_walk_fail(w, status == -pte_nomap ? "no-code" : "desync", detail);
	free(detail);
}

static bool is_at(const struct ptk_walk *w, uint64_t ip)
{
	return w->block && w->block->ip + w->reached.distance == ip;
}

/* Passes over items that only say how far the program had come. */
static void skip_waypoints(struct ptk_walk *w)
{
	while (w->bit == w->item->bit && (w->item->type == PTK_ITEM_AT ||
					  w->item->type == PTK_ITEM_PTWRITE))
		w->item++;
}

static void pass_waypoint(struct ptk_walk *w, enum ptk_item_type type,
			  const struct pt_event *ev)
{
	if (!ev->ip_suppressed && w->bit == w->item->bit &&
	    w->item->type == type)
		w->item++;
}

static bool next_is(struct ptk_walk *w, enum ptk_item_type type)
{
	skip_waypoints(w);
	return w->bit == w->item->bit && w->item->type == type;
}

/* Around an overflow, libipt's workarounds for errata drop packets. Moves to
 * the next overflow, or to the next packet with this target. */
static bool skip_to(struct ptk_walk *w, const uint64_t *target)
{
	for (struct ptk_queued_packet *item = w->item;
	     item->type < PTK_ITEM_END; item++) {
		if (target && item->has_ip && item->ip == *target) {
			w->bit = item->bit;
			w->item = item + (item->type != PTK_ITEM_ASYNC);
			ptk_walk_stamp(w, item->tsc);
			ptk_walk_enter(w, item->mode, *target);
			return true;
		}
		if (target ? item->has_target && item->target == *target &&
				     !item->off :
			     item->type == PTK_ITEM_OVERFLOW) {
			w->bit = item->bit;
			w->item = item;
			if (target)
				ptk_walk_on(w);
			return true;
		}
	}
	return false;
}

static void take_overflow(struct reference *r, const struct pt_event *ev)
{
	struct ptk_walk *w = r->w;

	if (!skip_to(w, NULL)) {
		disagree(w);
		return;
	}
	ptk_walk_overflow(w);
	r->on = !ev->ip_suppressed;
	/* APL12: a false FUP, which only the next PSB gives away. */
	if (w->setup->errata.apl12 && w->item->type == PTK_ITEM_ON &&
	    w->item[1].type == PTK_ITEM_END && w->item[1].bit == w->bit &&
	    w->period->next.valid && !w->period->next.on) {
		w->item++;
		return;
	}
	if (r->on && !skip_to(w, &ev->variant.overflow.ip))
		disagree(w);
}

static void take_async(struct reference *r, uint64_t from)
{
	struct ptk_walk *w = r->w;

	/* BDM64: the last branch before an abort may have a false target. */
	if (r->aborted && w->setup->errata.bdm64 && w->block &&
	    !is_at(w, from)) {
		struct ptk_block *true_target =
			ptk_graph_block(w->graph, w->block->mode, from);

		ptk_walk_retarget(w, true_target);
		w->block = true_target;
	}
	if (is_at(w, from) && next_is(w, PTK_ITEM_ASYNC))
		ptk_walk_async(w);
	else
		disagree(w);
}

static void take_event(struct reference *r, const struct pt_event *ev)
{
	struct ptk_walk *w = r->w;

	/* From 2.1, libipt also restates at a PSB whether tracing is on. */
	if (ev->status_update &&
	    (ev->type == ptev_enabled || ev->type == ptev_disabled))
		return;
	switch (ev->type) {
	case ptev_enabled:
		r->on = true;
		if (w->block || !skip_to(w, &ev->variant.enabled.ip))
			disagree(w);
		break;
	case ptev_disabled:
		r->on = false;
		if (w->block && next_is(w, PTK_ITEM_OFF))
			ptk_walk_async(w); /* no branch stopped the trace */
		else if (w->block)
			disagree(w);
		break;
	case ptev_async_disabled:
		r->on = false;
		take_async(r, ev->variant.async_disabled.at);
		break;
	case ptev_async_branch:
		take_async(r, ev->variant.async_branch.from);
		break;
	case ptev_overflow:
		take_overflow(r, ev);
		break;
	case ptev_tsx:
		r->aborted = ev->variant.tsx.aborted;
		if (!ev->status_update && !r->aborted)
			pass_waypoint(w, PTK_ITEM_AT, ev);
		break;
	case ptev_exstop:
		pass_waypoint(w, PTK_ITEM_AT, ev);
		break;
	case ptev_ptwrite:
		pass_waypoint(w, PTK_ITEM_PTWRITE, ev);
		break;
	default:
		break;
	}
}

/* After an error libipt counts the instruction that it could not get past. */
static void take_block(struct ptk_walk *w, const struct pt_block *block,
		       bool failed)
{
	unsigned left = block->ninsn;

	if (left && w->block && !is_at(w, block->ip))
		disagree(w);
	while (left && w->block && w->state == PTK_WALK_GOING &&
	       ptk_walk_decode(w)) {
		const struct ptk_block *b = w->block;
		unsigned rest = b->count - w->reached.count;

		if (left < rest ||
		    (left == rest && failed && b->exit > PTK_EXIT_CALL)) {
			while (left--)
				ptk_graph_advance(w->graph, b, &w->reached);
			return;
		}
		left -= rest;
		if (!left && b->ip + b->last != block->end_ip) {
			disagree(w);
			return;
		}
		if (b->exit > PTK_EXIT_CALL)
			skip_waypoints(w);
		ptk_walk_branch(w);
	}
}

static void follow(struct reference *r)
{
	struct ptk_walk *w = r->w;
	int status = pt_blk_sync_set(r->decoder, 0);

	while (w->state == PTK_WALK_GOING) {
		struct pt_block block;
		struct pt_event ev;

		/* libipt sees only this period, not where the next begins. */
		if (w->bit == w->item->bit && w->item->type == PTK_ITEM_END) {
			ptk_walk_step(w);
		} else if (status == -pte_eos && !w->block && !r->on) {
			w->state = PTK_WALK_DONE;
		} else if (status < 0) {
			fail(w, status);
		} else if (status & pts_event_pending) {
			status = pt_blk_event(r->decoder, &ev, sizeof(ev));
			if (status >= 0 || status == -pte_eos)
				take_event(r, &ev);
		} else {
			block.ninsn = 0;
			status = pt_blk_next(r->decoder, &block, sizeof(block));
			/* The walk itself says why a return has no call. */
			take_block(w, &block,
				   status < 0 &&
					   !(w->resumed &&
					     status == -pte_retstack_empty));
		}
	}
}

/* A copy of the period for libipt. It needs a mode from the start, and a PSB
 * has none while tracing is off. */
static struct ptk_buf copy_period(const struct ptk_period *period)
{
	static const uint8_t mode_64[] = { MODE_OPCODE, PTK_MODE_64 };
	struct ptk_buf copy = { 0 };

	ptk_buf_add(&copy, period->data, PTK_PSB_SIZE);
	if (!period->psb.has_mode)
		ptk_buf_add(&copy, mode_64, sizeof(mode_64));
	ptk_buf_add(&copy, period->data + PTK_PSB_SIZE,
		    period->size - PTK_PSB_SIZE);
	return copy;
}

/* APL12 needs the ranges to tell whether tracing really resumed. */
static void set_filters(const struct ptk_walk *w,
			struct pt_conf_addr_filter *to)
{
	uint64_t *bounds[][2] = {
		{ &to->addr0_a, &to->addr0_b },
		{ &to->addr1_a, &to->addr1_b },
		{ &to->addr2_a, &to->addr2_b },
		{ &to->addr3_a, &to->addr3_b },
	};
	size_t count = w->setup->filters.count;

	for (size_t i = 0; i < count && count <= PTK_COUNT(bounds); i++) {
		const struct ptk_filter *f = &w->setup->filters.at[i];
		struct ptk_mapping map = { 0 };

		if (*f->path && !ptk_machine_find_file(
					w->engine->opt.machine, w->stamp.pid,
					w->stamp.time, f->path, f->start, &map))
			continue;
		*bounds[i][0] = f->start - map.offset + map.start;
		*bounds[i][1] = f->end - map.offset + map.start - 1;
		to->config.addr_cfg |= (f->stop ? 2ULL : 1ULL) << 4 * i;
	}
}

/* libipt can start only at a PSB. This makes one up for where the walk has
 * resumed, and adds the packets after the one that it resumed at. */
static struct ptk_buf copy_rest(const struct ptk_walk *w)
{
	const struct ptk_period *period = w->period;
	size_t start = w->item[-1].end;
	struct ptk_buf copy = { 0 };

	ptk_buf_add(&copy, period->data, PTK_PSB_SIZE);
	ptk_buf_le(&copy, MODE_OPCODE, 1);
	ptk_buf_le(&copy, w->block->mode, 1);
	ptk_buf_le(&copy, WHOLE_FUP_OPCODE, 1);
	ptk_buf_le(&copy, w->block->ip, 8);
	ptk_buf_le(&copy, PSBEND_OPCODE, 2);
	ptk_buf_add(&copy, period->data + start, period->size - start);
	return copy;
}

/* Frees copy. */
static void follow_copy(struct ptk_walk *w, struct ptk_buf copy)
{
	struct reference r = { .w = w, .on = w->block };
	struct pt_config config;

	pt_config_init(&config);
	config.begin = (uint8_t *)copy.data;
	config.end = config.begin + copy.len;
	config.cpu = w->setup->cpu;
	config.errata = w->setup->errata;
	config.errata.skl014 = 0; /* see read_code() */
	config.flags.variant.block.end_on_call = 1;
	config.flags.variant.block.end_on_jump = 1;
	if (config.errata.apl12)
		set_filters(w, &config.addr_filter);
	r.decoder = pt_blk_alloc_decoder(&config);
	if (r.decoder) {
		pt_image_set_callback(pt_blk_get_image(r.decoder), read_code,
				      w);
		follow(&r);
		pt_blk_free_decoder(r.decoder);
	} else {
		fail(w, -pte_nomem);
	}
	ptk_buf_free(&copy);
}

void ptk_walk_reference(struct ptk_walk *w)
{
	follow_copy(w, copy_period(w->period));
	while (ptk_walk_resume(w))
		follow_copy(w, copy_rest(w));
}
