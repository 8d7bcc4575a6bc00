/* packet-queue.c - the buffers of a packet queue. */
#include "x86/pt/packet-queue.h"

#include <stdlib.h>

static void free_windows(struct ptk_packet_queue *queue)
{
	free(queue->bytes);
	free(queue->windows);
	free(queue->tnt.bits);
	free(queue->tnt.before_word);
	free(queue->tnt.within_word);
}

void ptk_packet_queue_reserve(struct ptk_packet_queue *queue, size_t windows)
{
	size_t bytes = 2 * windows * PTK_WINDOW + PTK_WINDOW_SLACK;

	if (windows <= queue->window_room)
		return;
	free_windows(queue);
	queue->window_room = 2 * windows;
	queue->bytes = ptk_alloc(bytes, 1);
	queue->windows = ptk_alloc(2 * windows, sizeof(*queue->windows));
	queue->tnt = (struct ptk_tnt_bits){
		ptk_alloc(bytes, 1),
		ptk_alloc(bytes / 8, sizeof(*queue->tnt.before_word)),
		ptk_alloc(bytes, 1),
	};
}

bool ptk_packet_queue_defers(const struct ptk_packet_queue *queue,
			     const struct ptk_queued_packet *item, size_t bit)
{
	size_t at = item->end;

	while (ptk_tnt_bits_before(&queue->tnt, at) == item->bit)
		at--;
	while (queue->bytes[at] & 1) /* inside a long TNT */
		at--;
	return ptk_tnt_bits_before(&queue->tnt, at) <= bit;
}

void ptk_packet_queue_clear(struct ptk_packet_queue *queue)
{
	free_windows(queue);
	free(queue->items.at);
	free(queue->marks.at);
	free(queue->pebs.at);
	*queue = (struct ptk_packet_queue){ 0 };
}
