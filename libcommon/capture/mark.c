/* mark.c - the socket between ptk-mark and a capture.
 *
 * A socket is named capture.PID.TARGET.STAMP; the stamp tells apart equal pids
 * of different namespaces. A connection carries one packet each way: a letter,
 * then the mark's text or the cause of a refusal.
 */
#include "capture/mark.h"

#include "chunk/payload.h"
#include "cli/cli.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	ASK_MARK = 'M',
	ASK_SNAPSHOT = 'S',
	DONE = 'Y',
	REFUSED = 'N'
};

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)
#define MAX_SENDERS 64

struct ptk_mark_listener {
	char *directory, *path;
	int directory_fd, socket, epoll;
	int senders[MAX_SENDERS]; /* connected, oldest first */
	size_t sender_count;
	int asking; /* the sender that waits for an answer, or -1 */
};

static void close_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

/* Makes path if need be, and opens it if it is this user's alone. */
static int open_private(const char *path)
{
	struct stat st;
	int fd;

	mkdir(path, 0700);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || (fstat(fd, &st) == 0 && st.st_uid == geteuid() &&
		       !(st.st_mode & (S_IWGRP | S_IWOTH))))
		return fd;
	close(fd);
	errno = EPERM;
	return -1;
}

/* Under sudo the variable may name another user's directory. */
static bool is_own_directory(const char *path)
{
	struct stat st;

	return path && *path == '/' && stat(path, &st) == 0 &&
	       S_ISDIR(st.st_mode) && st.st_uid == geteuid();
}

/* Sets *path, which the caller frees, even on failure. */
static int open_directory(char **path, struct ptk_error *err)
{
	const char *xdg = getenv("XDG_RUNTIME_DIR");
	char login[32];
	int fd;

	snprintf(login, sizeof(login), "/run/user/%u", geteuid());
	if (is_own_directory(xdg))
		*path = ptk_format("%s/ptkit", xdg);
	else if (is_own_directory(login))
		*path = ptk_format("%s/ptkit", login);
	else
		*path = ptk_format("/tmp/ptkit-run-%u", geteuid());
	fd = open_private(*path);
	if (fd < 0)
		return ptk_error_set(err,
				     "%s: no private directory for marks (%s); "
				     "set XDG_RUNTIME_DIR to one of your own",
				     *path, strerror(errno));
	return fd;
}

/* Goes through /proc where the directory's path is too long for an address. */
static struct sockaddr_un address_of(const char *directory, int directory_fd,
				     const char *name)
{
	struct sockaddr_un at = { .sun_family = AF_UNIX };

	if (snprintf(at.sun_path, sizeof(at.sun_path), "%s/%s", directory,
		     name) >= (int)sizeof(at.sun_path))
		snprintf(at.sun_path, sizeof(at.sun_path),
			 "/proc/self/fd/%d/%.64s", directory_fd, name);
	return at;
}

static bool peer_is_same_user(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.uid == geteuid();
}

static void send_packet(int fd, char letter, const char *text)
{
	char packet[1 + PTK_MARK_MAX] = { letter };
	size_t len = strnlen(text, PTK_MARK_MAX);

	memcpy(packet + 1, text, len);
	send(fd, packet, 1 + len, MSG_NOSIGNAL);
}

/* Returns the letter, 0 if the other side has gone, or -1 if nothing has come
 * yet. text holds PTK_MARK_MAX bytes and a NUL. */
static int receive_packet(int fd, char *text)
{
	char packet[1 + PTK_MARK_MAX];
	ssize_t got = recv(fd, packet, sizeof(packet), 0);

	if (got <= 0)
		return got < 0 && (errno == EAGAIN || errno == EINTR) ? -1 : 0;
	memcpy(text, packet + 1, (size_t)got - 1);
	text[got - 1] = '\0';
	return (unsigned char)packet[0];
}

/* Finding captures. */

static bool parse_name(const char *name, struct ptk_mark_capture *capture)
{
	struct ptk_str rest = ptk_str_of(name), word, pid, target;
	uint64_t a, b;

	if (!ptk_parse_field(&rest, '.', &word) ||
	    !ptk_str_is(word, "capture") ||
	    !ptk_parse_field(&rest, '.', &pid) ||
	    !ptk_parse_field(&rest, '.', &target) ||
	    !ptk_parse_number(pid, &a) || !ptk_parse_number(target, &b) ||
	    a > INT_MAX || b > INT_MAX)
		return false;
	capture->pid = (pid_t)a;
	capture->target = (pid_t)b;
	return true;
}

/* Adds the capture behind a name, or removes the name if nothing listens.
 * Returns false if the name has changed since the directory was read. */
static bool try_capture(struct ptk_mark_captures *found, int directory_fd,
			const char *name)
{
	struct ptk_mark_capture capture;
	struct sockaddr_un at;
	struct stat st;
	int cause;

	if (!parse_name(name, &capture))
		return true;
	at = address_of(found->directory, directory_fd, name);
	capture.fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	if (capture.fd < 0)
		return true;
	cause = connect(capture.fd, &at, sizeof(at)) < 0 ? errno : 0;
	if (!cause && peer_is_same_user(capture.fd)) {
		*PTK_PUSH(found->list) = capture;
		return true;
	}
	close(capture.fd);
	capture.fd = -1;
	if (cause == EAGAIN)
		*PTK_PUSH(found->list) = capture;
	if (cause == ECONNREFUSED &&
	    fstatat(directory_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISSOCK(st.st_mode))
		unlinkat(directory_fd, name, 0);
	return cause != ENOENT;
}

static void disconnect(struct ptk_mark_captures *found)
{
	for (size_t i = 0; i < found->list.count; i++)
		close_open(found->list.at[i].fd);
	found->list.count = 0;
}

static int by_pid(const void *a, const void *b)
{
	const struct ptk_mark_capture *x = a, *y = b;

	return PTK_ORDER(x->pid, y->pid);
}

int ptk_mark_find(struct ptk_mark_captures *found, struct ptk_error *err)
{
	int fd = open_directory(&found->directory, err);
	bool settled = false;
	struct dirent *entry;
	DIR *dir;

	if (fd < 0)
		return -1;
	dir = fdopendir(fd);
	if (!dir) {
		close(fd);
		return ptk_error_sys(err, "%s", found->directory);
	}
	for (int tries = 0; !settled && tries < 4; tries++) {
		disconnect(found);
		rewinddir(dir);
		settled = true;
		while ((entry = readdir(dir)))
			settled &= try_capture(found, fd, entry->d_name);
	}
	closedir(dir);
	PTK_SORT(found->list, by_pid);
	return 0;
}

void ptk_mark_captures_free(struct ptk_mark_captures *found)
{
	disconnect(found);
	free(found->list.at);
	free(found->directory);
	*found = (struct ptk_mark_captures){ 0 };
}

int ptk_mark_send(const struct ptk_mark_capture *to, bool snapshot,
		  const char *text, uint64_t timeout, struct ptk_error *err)
{
	struct pollfd answer = { .fd = to->fd, .events = POLLIN };
	char refusal[PTK_MARK_MAX + 1];
	int letter = -1;

	if (to->fd >= 0) {
		send_packet(to->fd, snapshot ? ASK_SNAPSHOT : ASK_MARK, text);
		poll(&answer, 1, (int)PTK_MIN(timeout / 1000000, INT_MAX));
		letter = receive_packet(to->fd, refusal);
	}
	if (letter == DONE)
		return 0;
	if (letter == REFUSED)
		return ptk_error_set(err, "capture %d refused: %s", to->pid,
				     refusal);
	if (letter < 0)
		return ptk_error_set(err,
				     "capture %d does not answer; is it "
				     "stopped, or is its output blocked?",
				     to->pid);
	return ptk_error_set(err, "capture %d ended before it took the mark",
			     to->pid);
}

/* The capture's side. */

static void sweep_directory(void)
{
	struct ptk_mark_captures others = { 0 };
	struct ptk_error ignored;

	ptk_mark_find(&others, &ignored);
	ptk_mark_captures_free(&others);
}

static int publish(struct ptk_mark_listener *l, pid_t target)
{
	char *path = ptk_format("%s/capture.%d.%d.%" PRIx64, l->directory,
				getpid(), target, ptk_cli_now());

	if (rename(l->path, path) < 0) {
		free(path);
		return -1;
	}
	free(l->path);
	l->path = path;
	return 0;
}

static int watch(const struct ptk_mark_listener *l, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(l->epoll, EPOLL_CTL_ADD, fd, &event);
}

/* The socket gets its real name only once it listens, or it would be taken
 * for that of a dead capture. */
static int start_listening(struct ptk_mark_listener *l)
{
	struct sockaddr_un at;
	char name[64];

	snprintf(name, sizeof(name), "new.%d.%" PRIx64, getpid(),
		 ptk_cli_now());
	at = address_of(l->directory, l->directory_fd, name);
	l->path = ptk_format("%s/%s", l->directory, name);
	l->epoll = epoll_create1(EPOLL_CLOEXEC);
	l->socket = socket(AF_UNIX, SOCKET_TYPE, 0);
	if (l->epoll < 0 || l->socket < 0 ||
	    bind(l->socket, &at, sizeof(at)) < 0 ||
	    listen(l->socket, MAX_SENDERS) < 0 || watch(l, l->socket) < 0)
		return -1;
	return publish(l, 0);
}

struct ptk_mark_listener *ptk_mark_listen(struct ptk_error *err)
{
	struct ptk_mark_listener *l = PTK_NEW(struct ptk_mark_listener);

	l->socket = l->epoll = l->asking = -1;
	sweep_directory();
	l->directory_fd = open_directory(&l->directory, err);
	if (l->directory_fd >= 0 && start_listening(l) == 0)
		return l;
	if (l->directory_fd >= 0)
		ptk_error_sys(err, "%s: cannot listen for marks", l->directory);
	ptk_mark_close(l);
	return NULL;
}

void ptk_mark_close(struct ptk_mark_listener *l)
{
	if (!l)
		return;
	if (l->path)
		unlink(l->path);
	for (size_t i = 0; i < l->sender_count; i++)
		close(l->senders[i]);
	close_open(l->asking);
	close_open(l->socket);
	close_open(l->epoll);
	close_open(l->directory_fd);
	free(l->path);
	free(l->directory);
	free(l);
}

void ptk_mark_set_target(struct ptk_mark_listener *l, pid_t target)
{
	if (l)
		publish(l, target);
}

int ptk_mark_fd(const struct ptk_mark_listener *l)
{
	return l ? l->epoll : -1;
}

static int take_sender(struct ptk_mark_listener *l, size_t i)
{
	int fd = l->senders[i];

	epoll_ctl(l->epoll, EPOLL_CTL_DEL, fd, NULL);
	l->sender_count--;
	memmove(&l->senders[i], &l->senders[i + 1],
		(l->sender_count - i) * sizeof(int));
	return fd;
}

/* Returns false if nobody is waiting to connect. */
static bool accept_sender(struct ptk_mark_listener *l)
{
	int fd = accept4(l->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0)
		return false;
	if (!peer_is_same_user(fd) || watch(l, fd) < 0) {
		send_packet(fd, REFUSED, "it belongs to another user");
		close(fd);
		return true;
	}
	if (l->sender_count == MAX_SENDERS)
		close(take_sender(l, 0));
	l->senders[l->sender_count++] = fd;
	return true;
}

/* A sender that has hung up has told its user that no mark was made. */
static bool has_hung_up(int fd)
{
	struct pollfd state = { .fd = fd };

	return poll(&state, 1, 0) > 0;
}

static bool read_request(struct ptk_mark_listener *l,
			 struct ptk_mark_request *req)
{
	for (size_t i = 0; i < l->sender_count;) {
		int letter = receive_packet(l->senders[i], req->text), fd;

		if (letter < 0) {
			i++;
			continue;
		}
		fd = take_sender(l, i);
		if ((letter == ASK_MARK || letter == ASK_SNAPSHOT) &&
		    !has_hung_up(fd)) {
			req->snapshot = letter == ASK_SNAPSHOT;
			l->asking = fd;
			return true;
		}
		close(fd);
	}
	return false;
}

bool ptk_mark_next(struct ptk_mark_listener *l, struct ptk_mark_request *req)
{
	if (!l)
		return false;
	ptk_mark_answer(l, "it could not do that");
	do {
		if (read_request(l, req))
			return true;
	} while (accept_sender(l));
	return false;
}

void ptk_mark_answer(struct ptk_mark_listener *l, const char *refusal)
{
	if (!l || l->asking < 0)
		return;
	send_packet(l->asking, refusal ? REFUSED : DONE,
		    refusal ? refusal : "");
	close(l->asking);
	l->asking = -1;
}

int ptk_mark_write(struct ptk_writer *w, uint64_t time, bool snapshot,
		   const char *text, struct ptk_error *err)
{
	struct ptk_notice notice = { snapshot ? "snapshot" : "mark", text };
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	int rc;

	ptk_notice_put(&payload, &notice);
	chunk = ptk_chunk_of(PTK_CHUNK_MARK, payload.data, payload.len);
	chunk.time_first = chunk.time_last = time;
	rc = ptk_writer_put(w, &chunk, err);
	ptk_buf_free(&payload);
	return rc;
}
