/* ring.h - the buffers that an event shares with the kernel: a ring of
 * records, and for PT the AUX buffer behind it. */
#ifndef PTK_CAPTURE_HARDWARE_RING_H
#define PTK_CAPTURE_HARDWARE_RING_H

#include "capture/hardware/kernel.h"

/* The smallest buffer that is worth having. */
#define PTK_RING_LEAST (4 * PTK_PAGE)

/* All zero is unmapped. */
struct ptk_ring {
	struct perf_event_mmap_page *page;
	const uint8_t *data, *aux;
	size_t size, aux_size; /* powers of two */
	uint64_t head, tail, aux_tail;
	struct ptk_buf joined; /* a record that went round the end */
};

/* With overwrite, the AUX buffer keeps the newest bytes and never fills.
 * Returns 0, or -1 and errno. */
int ptk_ring_map(struct ptk_ring *ring, int fd, size_t size, size_t aux_size,
		 bool overwrite);
void ptk_ring_unmap(struct ptk_ring *ring);

/* Starts a pass over the records that are there now. Returns the room that
 * the kernel has left. */
size_t ptk_ring_begin(struct ptk_ring *ring);
/* The pass's next record, borrowed until the next call, or NULL. */
const struct perf_event_header *ptk_ring_next(struct ptk_ring *ring);

uint64_t ptk_ring_aux_head(const struct ptk_ring *ring);
/* Appends the AUX bytes at the positions from start up to end. */
void ptk_ring_aux_copy(const struct ptk_ring *ring, uint64_t start,
		       uint64_t end, struct ptk_buf *out);
/* Appends those from the tail up to end, and hands their room back. An end
 * that is not ahead takes nothing. Returns how many were taken. */
size_t ptk_ring_aux_take(struct ptk_ring *ring, uint64_t end,
			 struct ptk_buf *out);

#endif
