/* graph.c - the code of one process, decoded as the trace reaches it. */
#include "x86/pt/graph.h"

#include <stdlib.h>

#define READ_STEP 96

struct ptk_graph *ptk_graph_new(const struct ptk_machine *machine,
				struct ptk_insn_cache *insn_cache, int32_t pid,
				struct ptk_revision revision)
{
	struct ptk_graph *g = PTK_NEW(struct ptk_graph);

	atomic_init(&g->references, 1);
	g->machine = machine;
	g->insn_cache = insn_cache;
	g->pid = pid;
	g->revision = revision;
	ptk_path_cache_init(&g->cache);
	return g;
}

void ptk_graph_release(struct ptk_graph *g)
{
	if (!g || atomic_fetch_sub(&g->references, 1) > 1)
		return;
	for (int mode = 0; mode < PTK_MODES; mode++)
		ptk_map_clear(&g->blocks[mode], NULL);
	ptk_path_cache_release(&g->cache);
	ptk_table_clear(&g->others);
	free(g->steps.at);

	ptk_arena_clear(&g->arena);
	ptk_arena_clear(&g->user_arena);
	free(g);
}

size_t ptk_graph_bytes(const struct ptk_graph *g)
{
	return g->arena.total + g->others.arena.total +
	       ptk_path_cache_size(&g->cache) +
	       g->blocks[PTK_MODE_64].room * sizeof(struct ptk_map_slot);
}

static bool locate(struct ptk_graph *g, uint64_t ip, struct ptk_mapping *map)
{
	struct ptk_mapping later;
	bool found = ptk_machine_locate(g->machine, g->pid, g->time, ip, map);

	if (found && map->executable)
		return true;
	/* The code may be found at the later time, because the clock lags or
	 * another thread mapped it while this one ran. */
	g->provisional = true;
	if (ptk_machine_locate(g->machine, g->pid, g->later_time, ip, &later)) {
		*map = later;
		return true;
	}
	return found;
}

size_t ptk_graph_read(struct ptk_graph *g, uint64_t ip, uint8_t *bytes,
		      size_t size)
{
	struct ptk_mapping map;
	size_t done = 0;

	/* Only an instruction that straddles two mappings needs the second. */
	while (done < PTK_MIN(size, PTK_INSN_MAX) &&
	       locate(g, ip + done, &map)) {
		size_t want = PTK_MIN(size - done, map.end - (ip + done));
		size_t got = ptk_module_read(map.module,
					     ip + done - map.start + map.offset,
					     bytes + done, want);

		done += got;
		if (got < want)
			break;
	}
	return done;
}

struct ptk_block *ptk_graph_block(struct ptk_graph *g, enum ptk_mode mode,
				  uint64_t ip)
{
	struct ptk_block *b = ptk_map_get(&g->blocks[mode], ip);
	struct ptk_mapping map = { 0 };

	if (b)
		return b;
	locate(g, ip, &map);
	b = ptk_arena_alloc(&g->arena, sizeof(*b));

	b->ip = ip;
	b->module = map.module;
	b->offset = ip - map.start + map.offset;
	b->mode = (uint8_t)mode;
	ptk_map_put(&g->blocks[mode], ip, b);
	return b;
}

static void add_insn(struct ptk_block *b, size_t distance,
		     const struct ptk_insn *insn)
{
	b->count++;
	b->last = (uint16_t)distance;
	b->last_len = (uint8_t)insn->len;
	b->exit = (uint8_t)insn->exit;
	b->kind = (uint8_t)insn->kind;
	b->traits |= (uint8_t)insn->traits;
	b->target = insn->target;
}

bool ptk_graph_decode(struct ptk_graph *g, struct ptk_block *b)
{
	uint8_t bytes[READ_STEP];
	size_t distance = 0, used = 0, have = 0, limit;
	struct ptk_mapping map;
	int rc = 0;

	if (b->state != PTK_BLOCK_NEW)
		return b->state == PTK_BLOCK_READY;
	limit = locate(g, b->ip, &map) ?
			PTK_MIN(map.end - b->ip, PTK_BLOCK_BYTES) :
			0;
	while (distance < limit && b->exit == PTK_EXIT_FALL) {
		struct ptk_insn insn;

		if (have - used < PTK_INSN_MAX) {
			have = ptk_graph_read(g, b->ip + distance, bytes,
					      sizeof(bytes));
			used = 0;
		}
		rc = ptk_insn_cache_decode(g->insn_cache, b->mode, bytes + used,
					   have - used, b->ip + distance,
					   &insn);
		if (rc <= 0)
			break;
		add_insn(b, distance, &insn);
		distance += insn.len;
		used += insn.len;
	}
	b->state = b->count ? PTK_BLOCK_READY :
		   rc	    ? PTK_BLOCK_BAD_CODE :
			      PTK_BLOCK_NO_CODE;
	return b->count;
}

unsigned ptk_graph_advance(struct ptk_graph *g, const struct ptk_block *b,
			   struct ptk_position *at)
{
	uint64_t ip = b->ip + at->distance;
	struct ptk_insn insn = { .len = 1 };
	uint8_t bytes[PTK_INSN_MAX];
	size_t have = ptk_graph_read(g, ip, bytes, sizeof(bytes));

	ptk_insn_cache_decode(g->insn_cache, b->mode, bytes, have, ip, &insn);
	at->count++;
	at->distance += insn.len;
	return insn.traits;
}

struct ptk_block *ptk_graph_after(struct ptk_graph *g, struct ptk_block *b)
{
	if (!b->after)
		b->after = ptk_graph_block(g, b->mode,
					   b->ip + b->last + b->last_len);
	return b->after;
}

static struct ptk_step *add_step(struct ptk_graph *g, struct ptk_step *step,
				 struct ptk_step model)
{
	*step = model;
	step->hits = 0;
	step->user = NULL;
	*PTK_PUSH(g->steps) = step;
	return step;
}

static struct ptk_step *new_step(struct ptk_graph *g, struct ptk_step model)
{
	return add_step(g, ptk_arena_alloc(&g->arena, sizeof(model)), model);
}

struct ptk_step *ptk_graph_direct(struct ptk_graph *g, struct ptk_block *b,
				  bool taken)
{
	struct ptk_step model;

	if (b->steps[taken])
		return b->steps[taken];
	model = ptk_step_through(
		b, taken ? ptk_graph_block(g, b->mode, b->target) :
			   ptk_graph_after(g, b));
	if (!taken)
		model.kind = PTK_BRANCH_NONE;
	return b->steps[taken] = new_step(g, model);
}

struct ptk_step *ptk_graph_step(struct ptk_graph *g, struct ptk_step model)
{
	const uint64_t key[] = {
		(uintptr_t)model.block,
		(uintptr_t)model.next,
		(uint64_t)model.count << 48 | (uint64_t)model.from << 32 |
			(uint64_t)model.kind << 16 | (uint64_t)model.len << 8 |
			model.off,
	};
	bool added;
	struct ptk_step *step = ptk_table_put(&g->others, key, sizeof(key),
					      sizeof(*step), &added);

	return added ? add_step(g, step, model) : step;
}
