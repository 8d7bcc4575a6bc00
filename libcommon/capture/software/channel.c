/* channel.c - the collector's end of one process's socket and ring. */
#include "capture/software/channel.h"

#include "base/file.h"
#include "cli/cli.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define CLOCKSOURCE                                                            \
	"/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define CALIBRATION_NS 2000000
#define RING_SIZE ((uint64_t)1 << 20)
#define LEAST_RING_SIZE ((uint64_t)16 << 10)

/* The kernel uses the counter only if all CPUs agree on it. */
static bool counter_is_sound(void)
{
	struct ptk_buf name = { 0 };
	bool sound = ptk_file_slurp(CLOCKSOURCE, 64, &name) == 0 &&
		     strcmp(ptk_buf_cstr(&name), "tsc\n") == 0;

	ptk_buf_free(&name);
	return sound;
}

/* Reads both clocks at one moment, as nearly as a few tries allow. */
static struct ptk_tracer_clock read_both(void)
{
	struct ptk_tracer_clock best = { 0 };
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < 16; i++) {
		uint64_t before = ptk_tracer_ticks(), time = ptk_cli_now();
		uint64_t took = ptk_tracer_ticks() - before;

		if (took < least) {
			least = took;
			best.first_tick = before + took / 2;
			best.first_time = time;
		}
	}
	return best;
}

struct ptk_tracer_clock ptk_tracer_clock_start(void)
{
	struct ptk_tracer_clock clock = read_both(), later;

	if (!counter_is_sound())
		return clock;
	nanosleep(&(struct timespec){ .tv_nsec = CALIBRATION_NS }, NULL);
	later = read_both();
	if (later.first_tick > clock.first_tick)
		clock.mult = (uint64_t)((double)(later.first_time -
						 clock.first_time) *
					0x1p32 /
					(double)(later.first_tick -
						 clock.first_tick));
	return clock;
}

uint64_t ptk_tracer_clock_read(const struct ptk_tracer_clock *clock)
{
	return clock->mult ? ptk_tracer_scale(clock) : ptk_cli_now();
}

static void unmap_ring(struct ptk_tracer_channel *ch)
{
	if (ch->ring)
		munmap(ch->ring, PTK_RING_HEADER + ch->size);
	ch->ring = NULL;
}

void ptk_channel_open(struct ptk_tracer_channel *ch, int socket)
{
	const int on = 1;

	*ch = (struct ptk_tracer_channel){ .socket = socket };
	setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
}

void ptk_channel_close(struct ptk_tracer_channel *ch)
{
	unmap_ring(ch);
	close(ch->socket);
}

bool ptk_channel_has_closed(const struct ptk_tracer_channel *ch)
{
	struct pollfd state = { .fd = ch->socket };

	return poll(&state, 1, 0) > 0;
}

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static void take_control(struct ptk_tracer_channel *ch, struct msghdr *packet,
			 int *fd)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(packet); part;
	     part = CMSG_NXTHDR(packet, part)) {
		struct ucred sender;

		if (part->cmsg_type == SCM_RIGHTS)
			memcpy(fd, CMSG_DATA(part), sizeof(*fd));
		if (part->cmsg_type != SCM_CREDENTIALS)
			continue;
		memcpy(&sender, CMSG_DATA(part), sizeof(sender));
		ch->sender = sender.pid;
	}
}

int ptk_channel_request(struct ptk_tracer_channel *ch,
			struct ptk_request *request, int *fd)
{
	const ssize_t text_at = offsetof(struct ptk_request, text);
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct ucred)) +
			   CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	struct msghdr packet = {
		.msg_iov = &(struct iovec){ request, sizeof(*request) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(sizeof(struct ucred)) +
				  CMSG_LEN(sizeof(int)),
	};
	ssize_t got =
		recvmsg(ch->socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (got <= 0)
		return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
	take_control(ch, &packet, fd);
	if (got <= text_at || request->text[got - text_at - 1])
		request->protocol = 0;
	return 1;
}

/* A process that has been killed meanwhile shows at the next request. */
static void send_reply(struct ptk_tracer_channel *ch,
		       const struct ptk_reply *reply, int fd)
{
	size_t size = offsetof(struct ptk_reply, ranges) +
		      reply->count * sizeof(*reply->ranges);
	union one_descriptor control = { 0 };
	struct msghdr packet = {
		.msg_iov = &(struct iovec){ (void *)reply, size },
		.msg_iovlen = 1,
	};

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	sendmsg(ch->socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void ptk_channel_reply(struct ptk_tracer_channel *ch,
		       const struct ptk_reply *reply)
{
	send_reply(ch, reply, -1);
}

/* The limit on the size of files holds for shared memory too. */
static uint64_t ring_size(void)
{
	uint64_t size = RING_SIZE;
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
		while (size > LEAST_RING_SIZE &&
		       PTK_RING_HEADER + size > limit.rlim_cur)
			size /= 2;
	return size;
}

int ptk_channel_give_ring(struct ptk_tracer_channel *ch,
			  const struct ptk_tracer_config *config,
			  struct ptk_error *err)
{
	static const struct ptk_reply empty;
	int fd = memfd_create("ptk-ring", MFD_CLOEXEC);
	uint64_t size = ring_size();
	void *ring = MAP_FAILED;

	unmap_ring(ch);
	if (fd >= 0 && ftruncate(fd, (off_t)(PTK_RING_HEADER + size)) == 0)
		ring = mmap(NULL, PTK_RING_HEADER + size,
			    PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED) {
		ptk_error_sys(err, "cannot make the buffer for a traced "
				   "process (see ulimit -f, -n and -v)");
	} else {
		ch->ring = ring;
		ch->size = size;
		ch->tail = 0;
		ch->ring->config = *config;
		ch->ring->size = size;
		send_reply(ch, &empty, fd);
	}
	if (fd >= 0)
		close(fd);
	return ch->ring ? 0 : -1;
}

uint64_t ptk_channel_head(const struct ptk_tracer_channel *ch)
{
	return ch->ring ? __atomic_load_n(&ch->ring->head, __ATOMIC_ACQUIRE) :
			  ch->tail;
}

static bool take(struct ptk_tracer_channel *ch, uint64_t head, void *out,
		 size_t size)
{
	const uint8_t *base = (const uint8_t *)ch->ring + PTK_RING_HEADER;
	size_t offset = ch->tail & (ch->size - 1);
	size_t first = PTK_MIN(size, ch->size - offset);

	if (head - ch->tail > ch->size || head - ch->tail < size)
		return false;
	memcpy(out, base + offset, first);
	memcpy((uint8_t *)out + first, base, size - first);
	ch->tail += size;
	return true;
}

int ptk_channel_message(struct ptk_tracer_channel *ch, uint64_t head,
			struct ptk_message *message, uint8_t *payload)
{
	if (ch->tail == head)
		return 0;
	if (!take(ch, head, message, sizeof(*message)) ||
	    message->size > PTK_MESSAGE_MAX ||
	    !take(ch, head, payload, message->size))
		return -1;
	payload[message->size] = '\0';
	__atomic_store_n(&ch->ring->tail, ch->tail, __ATOMIC_RELEASE);
	return 1;
}

uint64_t ptk_channel_hold(const struct ptk_tracer_channel *ch)
{
	return ch->ring ? __atomic_load_n(&ch->ring->hold, __ATOMIC_SEQ_CST) :
			  0;
}

void ptk_channel_resync(struct ptk_tracer_channel *ch)
{
	if (ch->ring)
		__atomic_fetch_add(&ch->ring->resync, 1, __ATOMIC_RELAXED);
}
