// SPDX-License-Identifier: GPL-2.0-or-later
/* link.c - the socket and the ring that lead to the collector. */
#include "tracer.h"

#define SOCK_SEQPACKET 5
#define MSG_DONTWAIT 0x40

struct ptk_tracer_config config;

Int link_socket = -1;

static Int child_socket = -1;
static struct ptk_tracer_ring *ring; /* NULL: the collector has gone */
static ULong last_time;
static struct ptk_reply reply;

Word raw_syscall(Word number, UWord a, UWord b, UWord c, UWord d)
{
	register UWord r10 __asm__("r10") = d;
	Word result;

	for (;;) {
		__asm__ volatile("syscall"
				 : "=a"(result)
				 : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10)
				 : "rcx", "r11", "memory");
		if (result != -VKI_EINTR)
			return result;
	}
}

static void drop_ring(void)
{
	if (ring)
		VG_(am_munmap_valgrind)((Addr)ring,
					PTK_RING_HEADER + ring->size);
	ring = NULL;
}

Bool link_is_open(void)
{
	return ring != NULL;
}

/* One packet, with room for one descriptor. */
struct packet {
	struct vki_msghdr header;
	struct vki_iovec data;
	struct rights {
		struct vki_cmsghdr header;
		Int fd;
	} rights;
};

static void packet_init(struct packet *p, void *data, SizeT size, Int fd)
{
	p->data = (struct vki_iovec){ data, size };
	p->rights = (struct rights){ { sizeof(p->rights.header) + sizeof(fd),
				       VKI_SOL_SOCKET, VKI_SCM_RIGHTS },
				     fd };
	p->header = (struct vki_msghdr){ .msg_iov = &p->data,
					 .msg_iovlen = 1,
					 .msg_control = &p->rights,
					 .msg_controllen = sizeof(p->rights) };
}

static Bool send_request(struct ptk_request *request, Int fd, UWord flags)
{
	struct packet p;

	request->protocol = PTK_TRACER_PROTOCOL;
	request->pid = VG_(getpid)();
	request->tid = VG_(gettid)();
	packet_init(&p, request,
		    offsetof(struct ptk_request, text) +
			    VG_(strlen)(request->text) + 1,
		    fd);
	if (fd < 0)
		p.header.msg_controllen = 0;
	return raw_syscall(__NR_sendmsg, (UWord)link_socket, (UWord)&p.header,
			   VKI_MSG_NOSIGNAL | flags, 0) > 0;
}

/* Returns the descriptor that came with the reply, or -1. */
static Int exchange(struct ptk_request *request, Int fd)
{
	struct packet p;

	reply.is_module = reply.count = reply.obstacle = 0;
	packet_init(&p, &reply, sizeof(reply), -1);
	if (send_request(request, fd, 0) &&
	    raw_syscall(__NR_recvmsg, (UWord)link_socket, (UWord)&p.header, 0,
			0) > 0)
		return p.rights.fd;
	drop_ring();
	return -1;
}

const struct ptk_reply *link_ask(struct ptk_request *request, Int fd)
{
	reply.is_module = reply.count = reply.obstacle = 0;
	if (ring)
		exchange(request, fd);
	return &reply;
}

static void get_ring(struct ptk_request *request)
{
	Int fd = exchange(request, -1);
	struct vg_stat st;
	SysRes mapped;

	if (fd < 0 || VG_(fstat)(fd, &st) < 0)
		return;
	mapped = VG_(am_shared_mmap_file_float_valgrind)(
		(SizeT)st.size, VKI_PROT_READ | VKI_PROT_WRITE, fd, 0);
	VG_(close)(fd);
	tl_assert(!sr_isError(mapped));
	ring = guest_memory(sr_Res(mapped));
	config = ring->config;
}

void link_open(const HChar *program_name)
{
	struct ptk_request request = { .type = PTK_REQUEST_EXEC };

	VG_(strncpy)(request.text, program_name, sizeof(request.text) - 1);
	get_ring(&request);
}

void link_before_fork(void)
{
	struct ptk_request request = { .type = PTK_REQUEST_FORK };
	Int pair[2] = { -1, -1 };

	if (!ring)
		return;
	if (raw_syscall(__NR_socketpair, VKI_AF_UNIX, SOCK_SEQPACKET, 0,
			(UWord)pair) < 0) {
		WARN_ONCE("a process is out of descriptors, so its child is "
			  "not traced");
		return;
	}
	/* Off the program's numbers at once: its other threads may be opening
	 * files. */
	child_socket = VG_(safe_fd)(pair[1]);
	link_ask(&request, pair[0]);
	VG_(close)(pair[0]);
}

void link_after_fork(void)
{
	if (child_socket >= 0)
		VG_(close)(child_socket);
	child_socket = -1;
}

void link_in_child(void)
{
	struct ptk_request request = { .type = PTK_REQUEST_CHILD };

	drop_ring();
	if (child_socket < 0) {
		VG_(close)(link_socket);
		link_socket = -1;
		return;
	}
	VG_(dup2)(child_socket, link_socket);
	link_after_fork();
	get_ring(&request);
}

ULong link_now(void)
{
	struct vki_timespec ts;
	ULong time;

	if (config.clock.mult) {
		time = ptk_tracer_scale(&config.clock);
	} else {
		VG_(clock_gettime)(&ts, VKI_CLOCK_MONOTONIC);
		time = (ULong)ts.tv_sec * 1000000000 + (ULong)ts.tv_nsec;
	}
	last_time = time > last_time ? time : last_time + 1;
	return last_time;
}

void link_hold(void)
{
	if (!ring)
		return;
	__atomic_store_n(&ring->hold, last_time + 1, __ATOMIC_SEQ_CST);
	/* The clock must not be read before that store is seen. */
	__builtin_ia32_lfence();
}

void link_release(void)
{
	if (ring)
		__atomic_store_n(&ring->hold, 0, __ATOMIC_RELEASE);
}

ULong link_resync(void)
{
	return ring ? __atomic_load_n(&ring->resync, __ATOMIC_RELAXED) : 0;
}

/* Valgrind's memcpy goes byte by byte unless both ends are aligned alike. */
static void copy(void *to, const void *from, SizeT size)
{
	__asm__ volatile("rep movsb"
			 : "+D"(to), "+S"(from), "+c"(size)
			 :
			 : "memory");
}

static ULong ring_write(ULong at, const void *data, SizeT size)
{
	UChar *base = (UChar *)ring + PTK_RING_HEADER;
	SizeT offset = at & (ring->size - 1);
	SizeT first = size < ring->size - offset ? size : ring->size - offset;

	copy(base + offset, data, first);
	copy(base, (const UChar *)data + first, size - first);
	return at + size;
}

static __attribute__((noinline)) void signal_ring(enum ptk_request_type type)
{
	struct ptk_request request = { .type = type };

	if (type == PTK_REQUEST_WAKE)
		send_request(&request, -1, MSG_DONTWAIT);
	else
		exchange(&request, -1);
}

static ULong ring_room(void)
{
	return ring->size - ring->head +
	       __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
}

void link_send(const struct ptk_message *message, const void *payload)
{
	ULong start, end;

	if (ring && ring_room() < sizeof(*message) + message->size)
		signal_ring(PTK_REQUEST_DRAIN);
	if (!ring)
		return;
	start = ring->head;
	end = ring_write(start, message, sizeof(*message));
	end = ring_write(end, payload, message->size);
	__atomic_store_n(&ring->head, end, __ATOMIC_RELEASE);
	if ((start ^ end) >= ring->size / 4)
		signal_ring(PTK_REQUEST_WAKE);
}

void link_event(enum ptk_message_type type, Int tid, ULong value,
		const void *payload, SizeT size)
{
	struct ptk_message message = { .type = (UShort)type,
				       .size = (UInt)size,
				       .tid = tid,
				       .value = value };

	link_hold();
	message.time = link_now();
	link_send(&message, payload);
	link_release();
}

void link_warn(const HChar *text)
{
	link_event(PTK_MESSAGE_WARNING, VG_(gettid)(), 0, text,
		   VG_(strlen)(text) + 1);
}

void link_wait_for_collector(void)
{
	if (ring)
		signal_ring(PTK_REQUEST_DRAIN);
}

void link_end(enum ptk_request_type how)
{
	static Bool ended;

	if (!ended && link_socket >= 0)
		signal_ring(how);
	ended = True;
}
