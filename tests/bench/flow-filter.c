/* flow-filter - write a trace as a processor with an address filter would.
 *
 * Usage: flow-filter IN.PTK MODULE PSB-BYTES compressed|plain >OUT.PTK
 *
 * Only the code of the first module whose name starts with MODULE is left,
 * and "plain" has no return compression. PAD
 * packets keep IP packets inside 8 bytes and start each TIP.PGE at a multiple
 * of 16, which makes about a third of the bytes, as in real filtered traces.
 * Interrupts and PIP packets come at the rates of a recording made by perf.
 * The input must be of one thread.
 */
#include "cli/cli.h"
#include "decode/decode.h"
#include "file/container/writer.h"

#include <stdlib.h>

#define PACKETS_AN_INTERRUPT 550
#define PACKETS_A_PIP 185
#define RETURNS 64
#define CHUNK_BYTES ((size_t)128 << 10)

enum {
	PGD = 0x01,
	TIP = 0x0d,
	PGE = 0x11,
	FUP = 0x1d
};

struct filter {
	struct ptk_consumer consumer;
	const char *module_name;
	const struct ptk_module *module;
	size_t psb_bytes;
	bool compresses;

	struct ptk_buf out;
	size_t last_psb;
	uint64_t bits, last_ip; /* the bits stand below a stop bit */
	uint64_t returns[RETURNS];
	size_t depth;
	long until_interrupt, until_pip; /* in packets */
	bool on;
};

static void put(struct filter *f, uint64_t bytes, size_t size, size_t alignment)
{
	if (alignment > 8 || f->out.len % alignment + size > alignment)
		while (f->out.len % alignment)
			ptk_buf_char(&f->out, 0);
	ptk_buf_le(&f->out, bytes, size);
	f->until_interrupt--;
	f->until_pip--;
}

static void flush_bits(struct filter *f)
{
	if (f->bits > 1)
		put(f, f->bits << 1, 1, 1);
	f->bits = 1;
}

static void put_bit(struct filter *f, bool taken)
{
	f->bits = f->bits << 1 | taken;
	if (f->bits >> 6)
		flush_bits(f);
}

static void put_ip(struct filter *f, unsigned type, uint64_t ip)
{
	unsigned form = (ip ^ f->last_ip) >> 32 ? 3 :
			(ip ^ f->last_ip) >> 16 ? 2 :
						  1;

	flush_bits(f);
	put(f, ip << 8 | form << 5 | type, 1 + 2 * form, type == PGE ? 16 : 8);
	f->last_ip = ip;
}

static void put_pip(struct filter *f)
{
	put(f, 0x123400ULL << 16 | 0x4302, 8, 16);
	f->until_pip = lrand48() % (2L * PACKETS_A_PIP);
}

static void put_psb(struct filter *f, uint64_t ip)
{
	flush_bits(f);
	put(f, 0x8202820282028202, 8, 16);
	f->last_psb = f->out.len;
	put(f, 0x8202820282028202, 8, 8);
	f->last_ip = f->depth = 0;
	put(f, 0x2099, 2, 8);
	if (f->on) {
		put(f, 0x0199, 2, 8);
		put_ip(f, FUP, ip);
	}
	put_pip(f);
	put(f, 0x200302, 4, 16);
	put(f, 0x2302, 2, 8);
}

/* A target of 0 is left out. */
static void turn_off(struct filter *f, uint64_t target)
{
	flush_bits(f);
	if (target)
		put_ip(f, PGD, target);
	else
		put(f, PGD, 1, 1);
	f->on = false;
	f->depth = 0;
}

static void turn_on(struct filter *f, uint64_t ip)
{
	if (!f->out.len || f->out.len - f->last_psb > f->psb_bytes) {
		put_psb(f, 0);
		put(f, 0x0199, 2, 8);
	} else if (f->until_pip < 0) {
		put_pip(f);
	}
	put_ip(f, PGE, ip);
	f->on = true;
}

static bool is_traced(struct filter *f, const struct ptk_block *b)
{
	if (!f->module && b && b->module &&
	    ptk_str_starts(ptk_module_name(b->module), f->module_name))
		f->module = b->module;
	return b && b->module && b->module == f->module;
}

static void put_branch(struct filter *f, const struct ptk_step *step)
{
	const struct ptk_block *b = step->block;

	if (b->kind == PTK_BRANCH_CALL && !ptk_block_only_reads_ip(b)) {
		f->depth %= RETURNS;
		f->returns[f->depth++] = b->ip + b->last + b->last_len;
	}
	if (b->exit == PTK_EXIT_CONDITIONAL) {
		put_bit(f, step->kind != PTK_BRANCH_NONE);
	} else if (b->exit == PTK_EXIT_RETURN && f->compresses && f->depth &&
		   f->returns[--f->depth] == step->next->ip) {
		put_bit(f, true);
	} else if (b->exit > PTK_EXIT_CONDITIONAL) {
		f->depth = b->exit == PTK_EXIT_RETURN ? 0 : f->depth;
		put_ip(f, TIP, step->next->ip);
	}
}

static void interrupt(struct filter *f, uint64_t ip)
{
	put_ip(f, FUP, ip);
	turn_off(f, 0);
	f->until_interrupt = lrand48() % (2L * PACKETS_AN_INTERRUPT);
}

static void take_step(struct filter *f, const struct ptk_step *step)
{
	bool stays = !step->off && is_traced(f, step->next);

	if (f->on && !step->len && step->kind != PTK_BRANCH_NONE)
		interrupt(f, step->block->ip + step->from);
	else if (f->on && !step->len)
		return; /* part of a block, up to a PSB */
	else if (f->on && !stays)
		turn_off(f, step->off ? 0 : step->next->ip);
	else if (f->on)
		put_branch(f, step);
	if (f->on && f->until_interrupt < 0)
		interrupt(f, step->next->ip);
	else if (f->on &&
		 f->out.len - f->last_psb > PTK_MAX(f->psb_bytes, 4096))
		put_psb(f, step->next->ip);
	if (!f->on && stays)
		turn_on(f, step->next->ip);
}

static const uint64_t *take_steps(struct ptk_consumer *c,
				  const struct ptk_run *run,
				  const uint64_t *event, const uint64_t *end)
{
	(void)run;
	for (; event < end && ptk_flow_is_steps(*event); event++) {
		const struct ptk_path *path = ptk_flow_pointer(*event);

		if (ptk_flow_type(*event) == PTK_FLOW_STEP)
			take_step((struct filter *)c, ptk_flow_pointer(*event));
		else
			for (size_t i = 0; i < path->step_count; i++)
				take_step((struct filter *)c, path->steps[i]);
	}
	return event;
}

static void ignore_record(struct ptk_consumer *c,
			  const struct ptk_trace_record *rec)
{
	(void)c;
	(void)rec;
}

static int put_trace(struct ptk_writer *w, struct ptk_chunk chunk,
		     const struct ptk_buf *trace, struct ptk_error *err)
{
	if (ptk_writer_watermark(w, PTK_END_OF_TIME, err) < 0)
		return -1;
	chunk.time_first = chunk.time_last = PTK_NO_TIME;
	for (size_t at = 0, end; at < trace->len; at = end) {
		end = ptk_packet_find_psb(trace->data, trace->len,
					  at + CHUNK_BYTES, true);
		chunk.data = (const uint8_t *)trace->data + at;
		chunk.size = end - at;
		chunk.position = at;
		chunk.flags = PTK_CHUNK_SYNCED |
			      (end == trace->len ? PTK_CHUNK_LAST : 0);
		if (ptk_writer_put(w, &chunk, err) < 0)
			return -1;
	}
	return ptk_writer_finish(w, err);
}

/* The new trace has no times, so it goes after all the rest, as in an
 * import. */
static int copy(struct ptk_source *src, struct ptk_writer *w,
		const struct ptk_buf *trace, struct ptk_error *err)
{
	struct ptk_chunk chunk, pt = { 0 };
	int rc;

	while ((rc = ptk_source_next(src, &chunk, err)) > 0) {
		if (chunk.type == PTK_CHUNK_PT)
			pt = chunk;
		else if (ptk_source_load(src, &chunk, err) < 0 ||
			 ptk_writer_put(w, &chunk, err) < 0)
			return -1;
	}
	return rc < 0 ? -1 : put_trace(w, pt, trace, err);
}

int main(int argc, char **argv)
{
	static const struct ptk_search search = { .warn = ptk_cli_warn };
	static const struct ptk_decode_options opt = { .warn = ptk_cli_warn };
	static struct filter f = { .consumer = { .record = ignore_record,
						 .steps = take_steps },
				   .bits = 1 };
	struct ptk_modules *mods = ptk_modules_new(&search);
	struct ptk_source *src, *again = NULL;
	struct ptk_writer *w = NULL;
	struct ptk_error err = { 0 };
	int rc = -1;

	if (argc != 5)
		ptk_cli_usage("name a trace, a module, a PSB period, and "
			      "compressed or plain");
	f.module_name = argv[2];
	f.psb_bytes = strtoul(argv[3], NULL, 0);
	f.compresses = strcmp(argv[4], "compressed") == 0;
	srand48(1);
	src = ptk_source_open(argv[1], &err);
	if (src && ptk_decode(src, mods, &opt, &f.consumer, &err) == PTK_OK &&
	    (again = ptk_source_open(argv[1], &err)) &&
	    (w = ptk_writer_open(1, "standard output", 6, &err)))
		rc = copy(again, w, &f.out, &err);
	if (!rc && !f.module)
		rc = ptk_error_set(&err, "nothing ran in %s", f.module_name);
	ptk_writer_close(w);
	ptk_modules_free(mods);
	ptk_source_close(again);
	ptk_source_close(src);
	ptk_buf_free(&f.out);
	return rc < 0 ? ptk_cli_fail(&err) : 0;
}
