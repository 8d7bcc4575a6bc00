/* out.c - buffered output whose failures count.
 *
 * write() into a pipe allocates pages and copies into them, which limits a
 * pipeline long before the decoder does. So once there is much to write, the
 * buffer moves to a huge page that is lent to the pipe with vmsplice(). The
 * reader may hold on to such memory for any length of time, so no byte is ever
 * written twice: a used page is dropped and a new one takes its address.
 *
 * Two addresses take turns, so that a page is dropped only once the pipe is
 * done with it. It is then freed on this CPU, and comes straight back from the
 * kernel while it is still in the cache.
 */
#include "base/out.h"

#include "base/alloc.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>

#define SMALL_PAGE ((size_t)4 << 10)
#define REGION_SIZE (3 * PTK_HUGE_PAGE) /* holds two aligned pages */
#define BULK ((uint64_t)4 << 20)
#define PIPE_SIZE (1 << 20)
/* A fast reader takes about half of such a pipe in this time. */
#define NAP_NS 100000

static char *next_page(struct ptk_out *out)
{
	return out->region + (-(uintptr_t)out->region & (PTK_HUGE_PAGE - 1)) +
	       out->pages++ % 2 * PTK_HUGE_PAGE;
}

static void stop_lending(struct ptk_out *out)
{
	if (out->buf.lent)
		ptk_buf_free(&out->buf);
	if (out->region)
		munmap(out->region, REGION_SIZE);
	out->region = NULL;
}

/* Moves the empty buffer to a new page. With small pages, write() is faster. */
static void turn_page(struct ptk_out *out)
{
	char *page = next_page(out);
	unsigned char resident = 0;

	if (madvise(page, PTK_HUGE_PAGE, MADV_DONTNEED) == 0) {
		*page = 0;
		mincore(page + PTK_HUGE_PAGE - SMALL_PAGE, SMALL_PAGE,
			&resident);
	}
	if (resident & 1) {
		ptk_buf_free(&out->buf);
		out->buf = (struct ptk_buf){ .data = page,
					     .room = PTK_HUGE_PAGE,
					     .lent = true };
	} else {
		stop_lending(out);
	}
}

static void start_lending(struct ptk_out *out)
{
	char *region;

	if (fcntl(out->fd, F_GETPIPE_SZ) < 0)
		return;
	region = mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (region == MAP_FAILED)
		return;
	madvise(region, REGION_SIZE, MADV_HUGEPAGE);
	out->region = region;
}

/* Returns how much the pipe took; write() is left to explain a failure.
 *
 * A writer that waits on a full pipe is woken for every few pages that the
 * reader takes. So this one naps, and waits only if the reader is idle. */
static size_t lend(const struct ptk_out *out)
{
	struct iovec rest = { out->buf.data, out->buf.len };
	bool napped = false;

	while (rest.iov_len) {
		ssize_t taken = vmsplice(out->fd, &rest, 1,
					 napped ? 0 : SPLICE_F_NONBLOCK);

		if (taken <= 0 && (napped || errno != EAGAIN))
			break;
		if (taken > 0)
			rest = (struct iovec){ (char *)rest.iov_base + taken,
					       rest.iov_len - (size_t)taken };
		napped = taken <= 0;
		if (napped)
			nanosleep(&(struct timespec){ .tv_nsec = NAP_NS },
				  NULL);
	}
	return out->buf.len - rest.iov_len;
}

static void send_buffer(struct ptk_out *out)
{
	struct ptk_buf *buf = &out->buf;
	size_t len = buf->len, lent = buf->lent ? lend(out) : 0;

	/* A larger pipe lets this command run on while the next starts up. */
	if (out->written < PTK_OUT_BATCH && out->written + len >= PTK_OUT_BATCH)
		fcntl(out->fd, F_SETPIPE_SZ, PIPE_SIZE);
	if (lent < len &&
	    ptk_file_write(out->fd, buf->data + lent, len - lent) < 0)
		out->error = errno;
	if (out->written < BULK && out->written + len >= BULK)
		start_lending(out);
	out->written += len;
	buf->len = 0;
	if (buf->lent) {
		buf->data += len;
		buf->room -= len;
	}
	if (out->region && (!buf->lent || buf->room < PTK_OUT_LEAST_ROOM))
		turn_page(out);
}

bool ptk_out_flush(struct ptk_out *out)
{
	if (!out->error && out->buf.len)
		send_buffer(out);
	out->buf.len = 0;
	return !out->error;
}

bool ptk_out_finish(struct ptk_out *out)
{
	ptk_out_flush(out);
	stop_lending(out);
	ptk_buf_free(&out->buf);
	return !out->error;
}
