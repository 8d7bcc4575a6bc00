#include "capture/hardware/ring.h"

#include <errno.h>

int ptk_ring_map(struct ptk_ring *ring, int fd, size_t size, size_t aux_size,
		 bool overwrite)
{
	int code;

	*ring = (struct ptk_ring){ .size = size, .aux_size = aux_size };
	ring->page = ptk_kernel_map(fd, PTK_PAGE + size, 0, true);
	if (!ring->page)
		return -1;
	ring->data = (const uint8_t *)ring->page + PTK_PAGE;
	if (!aux_size)
		return 0;
	ring->page->aux_offset = PTK_PAGE + size;
	ring->page->aux_size = aux_size;
	/* The kernel overwrites a buffer whose tail cannot be stored. */
	ring->aux = ptk_kernel_map(fd, aux_size, PTK_PAGE + size, !overwrite);
	if (ring->aux)
		return 0;
	code = errno;
	ptk_ring_unmap(ring);
	errno = code;
	return -1;
}

void ptk_ring_unmap(struct ptk_ring *ring)
{
	if (ring->aux)
		ptk_kernel_unmap((void *)ring->aux, ring->aux_size);
	if (ring->page)
		ptk_kernel_unmap(ring->page, PTK_PAGE + ring->size);
	ptk_buf_free(&ring->joined);
	*ring = (struct ptk_ring){ 0 };
}

static void copy_around(const uint8_t *base, size_t size, uint64_t start,
			size_t count, struct ptk_buf *out)
{
	size_t offset = start & (size - 1);
	size_t first = PTK_MIN(count, size - offset);

	ptk_buf_add(out, base + offset, first);
	ptk_buf_add(out, base, count - first);
}

size_t ptk_ring_begin(struct ptk_ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return ring->size - PTK_MIN(ring->head - ring->tail, ring->size);
}

const struct perf_event_header *ptk_ring_next(struct ptk_ring *ring)
{
	size_t offset = ring->tail & (ring->size - 1);
	/* Records are aligned to 8, so a header is never split. */
	const struct perf_event_header *header =
		(const void *)(ring->data + offset);
	uint64_t left = ring->head - ring->tail;

	/* The record before this one is no longer needed. The tail moves in
	 * large steps, since the kernel reads its cache line for every record.
	 */
	if (!left || ring->tail - ring->page->data_tail >= ring->size / 8)
		__atomic_store_n(&ring->page->data_tail, ring->tail,
				 __ATOMIC_RELEASE);
	if (!left)
		return NULL;
	if (header->size < sizeof(*header) || header->size > left) {
		ring->tail = ring->head;
		return NULL;
	}
	if (offset + header->size > ring->size) {
		ring->joined.len = 0;
		copy_around(ring->data, ring->size, ring->tail, header->size,
			    &ring->joined);
		header = (const void *)ring->joined.data;
	}
	ring->tail += header->size;
	return header;
}

uint64_t ptk_ring_aux_head(const struct ptk_ring *ring)
{
	return __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE);
}

void ptk_ring_aux_copy(const struct ptk_ring *ring, uint64_t start,
		       uint64_t end, struct ptk_buf *out)
{
	copy_around(ring->aux, ring->aux_size, start, end - start, out);
}

size_t ptk_ring_aux_take(struct ptk_ring *ring, uint64_t end,
			 struct ptk_buf *out)
{
	size_t count = end - ring->aux_tail;

	if (end <= ring->aux_tail || count > ring->aux_size)
		return 0;
	ptk_ring_aux_copy(ring, ring->aux_tail, end, out);
	ring->aux_tail = end;
	/* The PT driver puts its stop mark by whole pages from the head. With a
	 * tail inside a page the mark can be a lap too far. */
	__atomic_store_n(&ring->page->aux_tail, end & ~(PTK_PAGE - 1),
			 __ATOMIC_SEQ_CST);
	return count;
}
