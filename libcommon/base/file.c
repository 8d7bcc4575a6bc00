/* file.c - file descriptors: whole reads and writes, and careful opens. */
#include "base/file.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whether a failed call is worth making again. An inherited descriptor may
 * be non-blocking. */
static bool retry(int fd, short events)
{
	struct pollfd wait = { .fd = fd, .events = events };

	if (errno != EAGAIN)
		return errno == EINTR;
	return poll(&wait, 1, -1) >= 0 || errno == EINTR;
}

static ssize_t read_all(int fd, char *data, size_t size, const uint64_t *offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = offset ? pread(fd, data + done, size - done,
					     (off_t)(*offset + done)) :
				       read(fd, data + done, size - done);

		if (got > 0)
			done += (size_t)got;
		else if (!got)
			break;
		else if (!retry(fd, POLLIN))
			return -1;
	}
	return (ssize_t)done;
}

ssize_t ptk_file_read(int fd, void *data, size_t size)
{
	return read_all(fd, data, size, NULL);
}

ssize_t ptk_file_pread(int fd, void *data, size_t size, uint64_t offset)
{
	return read_all(fd, data, size, &offset);
}

int ptk_file_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const char *)data + done, size - done);

		if (put >= 0)
			done += (size_t)put;
		else if (!retry(fd, POLLOUT))
			return -1;
	}
	return 0;
}

bool ptk_file_is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

const char *ptk_file_input_name(const char *path)
{
	return ptk_file_is_standard(path) ? "standard input" : path;
}

/* Returns NULL, or why fd cannot be an input. */
static const char *input_fault(int fd)
{
	struct stat in, out;

	/* See ptk_cli_option(). */
	if (fcntl(fd, F_GETFL) & O_PATH)
		return "is closed; name a file or add a pipe";
	if (fstat(fd, &in) < 0 || fstat(STDOUT_FILENO, &out) < 0 ||
	    !S_ISREG(in.st_mode) || in.st_dev != out.st_dev ||
	    in.st_ino != out.st_ino)
		return NULL;
	return in.st_size ? "is also the output; write to another file" :
			    "is also the output, so the shell has emptied it; "
			    "write to another file";
}

int ptk_file_open_input(const char *path, struct ptk_error *err)
{
	const char *name = ptk_file_input_name(path), *fault;
	int fd = ptk_file_is_standard(path) ?
			 fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) :
			 open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return ptk_error_sys(err, "%s: cannot open", name);
	fault = input_fault(fd);
	if (!fault)
		return fd;
	close(fd);
	return ptk_error_set(err, "%s %s", name, fault);
}

int ptk_file_open_regular(const char *path)
{
	struct stat st;

	/* Look first: merely opening a device can act on it. */
	if (stat(path, &st) < 0)
		return -1;
	if (S_ISREG(st.st_mode)) {
		int fd = open(path,
			      O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

		if (fd < 0 || (fstat(fd, &st) == 0 && S_ISREG(st.st_mode)))
			return fd;
		close(fd);
	}
	errno = EINVAL;
	return -1;
}

int ptk_file_slurp(const char *path, size_t limit, struct ptk_buf *out)
{
	const size_t step = 65536;
	size_t start = out->len;
	int fd = ptk_file_open_regular(path), code = 0;
	struct stat st;
	ssize_t got;

	if (fd < 0)
		return -1;
	if (fstat(fd, &st) == 0 && (uint64_t)st.st_size <= limit)
		ptk_buf_expect(out, (size_t)st.st_size + step);
	while (!code && (got = read(fd, ptk_buf_reserve(out, step), step))) {
		if (got < 0)
			code = errno == EINTR ? 0 : errno;
		else if ((out->len += (size_t)got) - start > limit)
			code = EFBIG;
	}
	close(fd);
	errno = code;
	return code ? -1 : 0;
}

const char *ptk_file_temporary_dir(void)
{
	const char *dir = getenv("TMPDIR");

	return dir && *dir ? dir : "/tmp";
}

int ptk_file_open_temporary(void)
{
	char *path = ptk_format("%s/ptkit-XXXXXX", ptk_file_temporary_dir());
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0)
		unlink(path);
	free(path);
	return fd;
}

const char *ptk_file_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* Returns path if it is, or can be made, a directory of this user's own. */
static char *own_directory(char *path)
{
	char *slash = strrchr(path, '/');
	struct stat st;

	*slash = '\0';
	mkdir(path, 0700);
	*slash = '/';
	mkdir(path, 0700);
	if (lstat(path, &st) == 0 && S_ISDIR(st.st_mode) &&
	    st.st_uid == geteuid() && access(path, W_OK) == 0)
		return path;
	free(path);
	return NULL;
}

char *ptk_file_cache_dir(struct ptk_error *err)
{
	const char *xdg = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	const char *tmp = getenv("TMPDIR");
	char *dir = NULL;

	if (xdg && *xdg == '/')
		dir = own_directory(ptk_format("%s/ptkit", xdg));
	if (!dir && home && *home == '/')
		dir = own_directory(ptk_format("%s/.cache/ptkit", home));
	if (!dir)
		dir = own_directory(ptk_format(
			"%s/ptkit-%u", tmp && *tmp == '/' ? tmp : "/tmp",
			geteuid()));
	if (!dir)
		ptk_error_set(err, "no cache directory can be made; set "
				   "XDG_CACHE_HOME to a writable directory");
	return dir;
}
