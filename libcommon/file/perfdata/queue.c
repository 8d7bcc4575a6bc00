/* queue.c - chunks that wait to be yielded. */
#include "file/perfdata/queue.h"

#include <stdlib.h>

struct ptk_chunk *ptk_perf_queue_add(struct ptk_perf_queue *q,
				     enum ptk_chunk_type type,
				     struct ptk_buf *payload)
{
	struct ptk_perf_queued *item = PTK_PUSH(q->items);

	item->payload = (struct ptk_buf){ 0 };
	if (payload) {
		item->payload = *payload;
		*payload = (struct ptk_buf){ 0 };
	}
	item->chunk =
		ptk_chunk_of(type, item->payload.len ? item->payload.data : "",
			     item->payload.len);
	return &item->chunk;
}

uint32_t ptk_perf_queue_module(struct ptk_perf_queue *q,
			       const struct ptk_module_desc *desc)
{
	struct ptk_buf payload = { 0 };

	ptk_module_desc_put(&payload, desc);
	ptk_perf_queue_add(q, PTK_CHUNK_MODULE, &payload)->stream = q->modules;
	return q->modules++;
}

void ptk_perf_queue_damage(struct ptk_perf_queue *q, unsigned flags,
			   const char *text)
{
	struct ptk_buf payload = { 0 };

	ptk_buf_text(&payload, text);
	ptk_buf_cstr(&payload);
	ptk_perf_queue_add(q, PTK_CHUNK_DAMAGE, &payload)->flags = flags;
}

bool ptk_perf_queue_take(struct ptk_perf_queue *q, struct ptk_chunk *chunk)
{
	if (q->taken)
		ptk_buf_free(&q->items.at[q->taken - 1].payload);
	if (q->taken == q->items.count) {
		q->taken = q->items.count = 0;
		return false;
	}
	*chunk = q->items.at[q->taken++].chunk;
	return true;
}

void ptk_perf_queue_clear(struct ptk_perf_queue *q)
{
	struct ptk_chunk chunk;

	while (ptk_perf_queue_take(q, &chunk))
		;
	free(q->items.at);
}
