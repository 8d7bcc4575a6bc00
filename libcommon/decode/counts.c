/* counts.c - count how often each instruction ran.
 *
 * The engine counts steps, each of which runs the first instructions of a
 * block. Blocks overlap where a branch leads into the middle of another, so
 * they are split into instructions once, at the end.
 */
#include "decode/counts.h"

#include "base/sort.h"

#include <pthread.h>
#include <stdlib.h>

/* The first instructions of a block, and how often they ran. */
struct stretch {
	uint64_t ip; /* first, for ptk_sort_by_word() */
	uint64_t offset;
	struct ptk_module *module;
	uint16_t insns, last; /* last: the distance of the block's last one */
	uint8_t last_len, mode;
	uint16_t conditional; /* it ends with a conditional jump */
	uint64_t count, taken; /* all before these is its identity */
};

struct process {
	PTK_VEC(struct stretch) stretches;
	size_t distinct; /* how many there were after the last join_equal() */
	int32_t pid;
};

/* A stretch that is counted one hit at a time. */
struct counted {
	struct stretch stretch;
	int32_t pid;
};

struct ptk_counts {
	pthread_mutex_t lock;
	struct ptk_table processes; /* by pid */
	struct ptk_table counted; /* by itself with no counts */
};

struct insn_count {
	struct ptk_place place;
	const char *mnemonic;
	uint64_t count, taken;
	bool conditional;
};

struct emitter {
	struct ptk_consumer *consumer;
	struct ptk_insn_cache *cache;
	struct ptk_insn_decoder *decoder;
	struct ptk_table mnemonics[PTK_MODES]; /* by an instruction's key */
	/* Those that a later stretch may add to, in the order of output. */
	PTK_VEC(struct insn_count) pending;
	struct ptk_trace_record rec;
};

struct ptk_counts *ptk_counts_new(void)
{
	struct ptk_counts *c = PTK_NEW(struct ptk_counts);

	pthread_mutex_init(&c->lock, NULL);
	return c;
}

void ptk_counts_free(struct ptk_counts *c)
{
	if (!c)
		return;
	for (size_t i = 0; i < c->processes.values.count; i++)
		free(((struct process *)c->processes.values.at[i])
			     ->stretches.at);
	ptk_table_clear(&c->processes);
	ptk_table_clear(&c->counted);
	pthread_mutex_destroy(&c->lock);
	free(c);
}

static struct process *process_of(struct ptk_counts *c, int32_t pid)
{
	struct process *p = ptk_table_put(&c->processes, &pid, sizeof(pid),
					  sizeof(*p), NULL);

	p->pid = pid;
	return p;
}

static struct stretch stretch_of(const struct ptk_step *step, uint64_t hits)
{
	const struct ptk_block *b = step->block;
	bool conditional =
		b->exit == PTK_EXIT_CONDITIONAL && step->count == b->count;

	return (struct stretch){
		.ip = b->ip,
		.offset = b->offset,
		.module = b->module,
		.insns = step->count,
		.last = b->last,
		.last_len = b->last_len,
		.mode = b->mode,
		.conditional = conditional,
		.count = hits,
		.taken = conditional && step->kind == PTK_BRANCH_JCC ? hits : 0,
	};
}

/* Sorts by address, and adds up the stretches that are the same. */
static void join_equal(struct process *p)
{
	struct stretch *all = p->stretches.at;
	size_t kept = 0, group = 0;

	ptk_sort_by_word(all, p->stretches.count, sizeof(*all));
	for (size_t i = 0; i < p->stretches.count; i++) {
		size_t same;

		if (kept && all[group].ip != all[i].ip)
			group = kept;
		for (same = group; same < kept; same++)
			if (!memcmp(&all[same], &all[i],
				    offsetof(struct stretch, count)))
				break;
		if (same == kept) {
			all[kept++] = all[i];
		} else {
			all[same].count += all[i].count;
			all[same].taken += all[i].taken;
		}
	}
	p->distinct = p->stretches.count = kept;
}

void ptk_counts_collect(struct ptk_counts *c, const struct ptk_graph *graph)
{
	struct process *p;

	pthread_mutex_lock(&c->lock);
	p = process_of(c, graph->pid);
	if (p->stretches.count > 4 * p->distinct)
		join_equal(p);
	PTK_RESERVE(p->stretches, p->stretches.count + graph->steps.count);
	for (size_t i = 0; i < graph->steps.count; i++) {
		const struct ptk_step *step = graph->steps.at[i];

		if (step->hits && step->count)
			*PTK_PUSH(p->stretches) = stretch_of(step, step->hits);
	}
	p->distinct = p->distinct ?: p->stretches.count;
	pthread_mutex_unlock(&c->lock);
}

void ptk_counts_count(struct ptk_counts *c, int32_t pid, struct ptk_step *step)
{
	struct counted *known = step->user;

	if (!step->count)
		return;
	if (!known) {
		struct counted key = { stretch_of(step, 0), pid };

		step->user = known = ptk_table_put(
			&c->counted, &key,
			offsetof(struct counted, pid) + sizeof(pid),
			sizeof(key), NULL);
		if (!known->stretch.insns)
			*known = key;
	}
	known->stretch.count++;
	known->stretch.taken +=
		known->stretch.conditional && step->kind == PTK_BRANCH_JCC;
}

/* Returns the instruction's length, or 0 if the module does not hold all of
 * it, as when it runs on into another mapping. */
static unsigned read_insn(struct emitter *e, enum ptk_mode mode,
			  const uint8_t *bytes, size_t size,
			  const char **mnemonic)
{
	struct ptk_listing listing;
	struct ptk_insn insn;
	const char **known;

	if (ptk_insn_cache_decode(e->cache, mode, bytes, size, 0, &insn) <= 0)
		return 0;
	known = ptk_table_put(&e->mnemonics[mode], bytes,
			      insn.key_len ?: insn.len, sizeof(*known), NULL);
	if (!*known &&
	    ptk_insn_list(e->decoder, mode, bytes, size, 0, &listing))
		*known = listing.mnemonic;
	*mnemonic = *known;
	return insn.len;
}

static int compare_places(const struct ptk_place *a, const struct ptk_place *b)
{
	struct ptk_str x, y;

	if (a->ip != b->ip)
		return PTK_ORDER(a->ip, b->ip);
	if (a->module == b->module)
		return PTK_ORDER(a->offset, b->offset);
	x = ptk_module_name(a->module);
	y = ptk_module_name(b->module);
	return memcmp(x.at, y.at, PTK_MIN(x.len, y.len)) ?:
		       PTK_ORDER(x.len, y.len);
}

/* The pending entry of a place, which is at or after *at; added if absent. */
static struct insn_count *find_pending(struct emitter *e, size_t *at,
				       const struct ptk_place *place)
{
	struct insn_count *found;
	int order = 1;

	while (*at < e->pending.count &&
	       (order = compare_places(place, &e->pending.at[*at].place)) > 0)
		++*at;
	if (!order)
		return &e->pending.at[*at];
	PTK_RESERVE(e->pending, e->pending.count + 1);
	found = &e->pending.at[*at];
	memmove(found + 1, found, (e->pending.count++ - *at) * sizeof(*found));
	*found = (struct insn_count){ .place = *place };
	return found;
}

static void add_stretch(struct emitter *e, const struct stretch *s)
{
	uint8_t bytes[PTK_BLOCK_BYTES + PTK_INSN_MAX];
	size_t size = ptk_module_read(s->module, s->offset, bytes,
				      (size_t)s->last + s->last_len);
	size_t at = 0;

	for (unsigned i = 1, distance = 0; i <= s->insns; i++) {
		struct ptk_place place = { s->ip + distance,
					   s->offset + distance, s->module,
					   true };
		struct insn_count *insn = find_pending(e, &at, &place);

		distance += read_insn(e, s->mode, bytes + distance,
				      size - distance, &insn->mnemonic);
		insn->count += s->count;
		if (i == s->insns && s->conditional) {
			insn->conditional = true;
			insn->taken += s->taken;
		}
	}
}

/* Emits the pending instructions below an address. */
static void emit_below(struct emitter *e, int32_t pid, uint64_t ip)
{
	const struct ptk_stamp stamp = { PTK_NO_TIME, -1, pid, -1 };
	size_t done = 0;

	for (; done < e->pending.count && e->pending.at[done].place.ip < ip;
	     done++) {
		const struct insn_count *insn = &e->pending.at[done];

		ptk_record_start(&e->rec, PTK_RECORD_INSN, &stamp,
				 insn->mnemonic);
		e->rec.ip = insn->place;
		ptk_tag_dec(&e->rec, "count", insn->count);
		if (insn->conditional)
			ptk_tag_dec(&e->rec, "taken", insn->taken);
		e->consumer->record(e->consumer, &e->rec);
	}
	e->pending.count -= done;
	if (done)
		memmove(e->pending.at, e->pending.at + done,
			e->pending.count * sizeof(*e->pending.at));
}

static void emit_modules(struct emitter *e, const struct process *p)
{
	ptk_record_start(&e->rec, PTK_RECORD_MODULE, &PTK_NO_STAMP, NULL);
	for (size_t i = 0; i < p->stretches.count; i++) {
		if (p->stretches.at[i].module == e->rec.ip.module)
			continue;
		e->rec.ip.module = p->stretches.at[i].module;
		e->consumer->record(e->consumer, &e->rec);
	}
}

static void emit_process(struct emitter *e, const struct process *p)
{
	for (size_t i = 0; i < p->stretches.count && !e->consumer->stopped;
	     i++) {
		emit_below(e, p->pid, p->stretches.at[i].ip);
		add_stretch(e, &p->stretches.at[i]);
	}
	emit_below(e, p->pid, UINT64_MAX);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process *a = *(void *const *)left;
	const struct process *b = *(void *const *)right;

	return PTK_ORDER(a->pid, b->pid);
}

void ptk_counts_emit(struct ptk_counts *c, struct ptk_consumer *consumer)
{
	struct emitter e = { .consumer = consumer,
			     .cache = ptk_insn_cache_new(),
			     .decoder = ptk_insn_decoder_new() };

	for (size_t i = 0; i < c->counted.values.count; i++) {
		const struct counted *known = c->counted.values.at[i];
		struct process *p = process_of(c, known->pid);

		*PTK_PUSH(p->stretches) = known->stretch;
	}
	PTK_SORT(c->processes.values, compare_processes);
	for (size_t i = 0; i < c->processes.values.count; i++) {
		join_equal(c->processes.values.at[i]);
		emit_modules(&e, c->processes.values.at[i]);
	}
	for (size_t i = 0; i < c->processes.values.count; i++)
		emit_process(&e, c->processes.values.at[i]);
	for (int mode = 0; mode < PTK_MODES; mode++)
		ptk_table_clear(&e.mnemonics[mode]);
	free(e.pending.at);
	ptk_insn_decoder_free(e.decoder);
	ptk_insn_cache_free(e.cache);
}
