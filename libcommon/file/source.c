/* source.c - read a container or a perf.data as a series of chunks. */
#include "file/source.h"

#include "base/file.h"
#include "file/container/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct ptk_kept {
	const struct ptk_source *src;
	struct ptk_chunk_frame frame;
	uint64_t offset; /* of the header */
	void *bytes; /* NULL if they can be read from the file again */
	bool plain; /* bytes are not compressed */
};

struct ptk_source {
	struct ptk_input in;
	char *name, *directory, *path;
	struct ptk_reader *reader; /* a container, or else: */
	const struct ptk_backend *backend;
	void *state;
	PTK_VEC(struct ptk_kept *) kept;
};

/* "perf record --kcore" makes a directory that holds the file "data". */
static int enter_directory(struct ptk_source *src, const char *path,
			   struct ptk_error *err)
{
	char *data = ptk_format("%s/data", path);

	close(src->in.fd);
	src->in.fd = ptk_file_open_regular(data);
	free(data);
	if (src->in.fd < 0 && (errno == ENOENT || errno == EINVAL))
		return ptk_error_set(err,
				     "%s: is a directory, and not one from "
				     "'perf record --kcore'",
				     src->name);
	if (src->in.fd < 0)
		return ptk_error_sys(err, "%s/data: cannot open", src->name);
	src->in.directory = src->directory = ptk_strdup(path);
	return 0;
}

/* Another process must find the same file at that path. */
static char *shared_path(const char *path, const struct stat *opened)
{
	char *real = ptk_file_is_standard(path) ? NULL : realpath(path, NULL);
	struct stat st;

	if (real && stat(real, &st) == 0 && st.st_dev == opened->st_dev &&
	    st.st_ino == opened->st_ino)
		return real;
	free(real);
	return NULL;
}

static int open_input(struct ptk_source *src, const char *path,
		      struct ptk_error *err)
{
	struct ptk_input *in = &src->in;
	struct stat st;

	in->name = src->name = ptk_strdup(ptk_file_input_name(path));
	in->fd = ptk_file_open_input(path, err);
	if (in->fd < 0)
		return -1;
	if (fstat(in->fd, &st) == 0 && S_ISDIR(st.st_mode) &&
	    !ptk_file_is_standard(path) && enter_directory(src, path, err) < 0)
		return -1;
	if (fstat(in->fd, &st) < 0)
		return ptk_error_sys(err, "%s: cannot read", in->name);
	if (S_ISREG(st.st_mode) && lseek(in->fd, 0, SEEK_CUR) == 0) {
		in->seekable = true;
		in->size = (uint64_t)st.st_size;
		src->path = shared_path(path, &st);
	}
	return 0;
}

static int open_format(struct ptk_source *src, struct ptk_error *err)
{
	struct ptk_input *in = &src->in;
	ssize_t got = ptk_file_read(in->fd, in->head, sizeof(in->head));

	if (got < 0)
		return ptk_error_sys(err, "%s: cannot read", in->name);
	if (!got)
		return ptk_error_set(err, "%s: is empty; nothing was recorded",
				     in->name);
	if (memcmp(in->head, "PERFILE2", 8) == 0 ||
	    memcmp(in->head, "2ELIFREP", 8) == 0) {
		src->backend = &ptk_perfdata_backend;
		src->state = src->backend->open(in, err);
		return src->state ? 0 : -1;
	}
	src->reader = PTK_NEW(struct ptk_reader);
	return ptk_reader_open(src->reader, in, (size_t)got, err);
}

struct ptk_source *ptk_source_open(const char *path, struct ptk_error *err)
{
	struct ptk_source *src = PTK_NEW(struct ptk_source);

	if (open_input(src, path, err) == 0 && open_format(src, err) == 0)
		return src;
	ptk_source_close(src);
	return NULL;
}

struct ptk_source *ptk_source_reopen(const struct ptk_source *src,
				     struct ptk_error *err)
{
	struct ptk_source *again = PTK_NEW(struct ptk_source);
	struct stat st;

	again->in = src->in;
	again->in.name = again->name = ptk_strdup(src->name);
	again->in.directory = NULL;
	again->path = src->path ? ptk_strdup(src->path) : NULL;
	again->in.fd = fcntl(src->in.fd, F_DUPFD_CLOEXEC, 3);
	if (again->in.fd >= 0 && fstat(again->in.fd, &st) == 0)
		again->in.size = (uint64_t)st.st_size;
	again->reader = PTK_NEW(struct ptk_reader);
	if (again->in.fd < 0)
		ptk_error_sys(err, "%s: cannot read", src->name);
	else if (ptk_reader_open(again->reader, &again->in,
				 PTK_MIN(sizeof(src->in.head), src->in.size),
				 err) == 0)
		return again;
	ptk_source_close(again);
	return NULL;
}

void ptk_source_close(struct ptk_source *src)
{
	if (!src)
		return;
	for (size_t i = 0; i < src->kept.count; i++) {
		free(src->kept.at[i]->bytes);
		free(src->kept.at[i]);
	}
	free(src->kept.at);
	if (src->reader)
		ptk_reader_close(src->reader);
	if (src->state)
		src->backend->close(src->state);
	if (src->in.fd >= 0)
		close(src->in.fd);
	free(src->reader);
	free(src->name);
	free(src->directory);
	free(src->path);
	free(src);
}

int ptk_source_next(struct ptk_source *src, struct ptk_chunk *chunk,
		    struct ptk_error *err)
{
	return src->reader ? ptk_reader_next(src->reader, chunk, err) :
			     src->backend->next(src->state, chunk, err);
}

int ptk_source_load(struct ptk_source *src, struct ptk_chunk *chunk,
		    struct ptk_error *err)
{
	return src->reader ? ptk_reader_load(src->reader, chunk, err) : 0;
}

struct ptk_kept *ptk_source_keep(struct ptk_source *src,
				 const struct ptk_chunk *chunk)
{
	struct ptk_kept *kept = PTK_NEW(struct ptk_kept);
	struct ptk_reader *r = src->reader;

	kept->src = src;
	*PTK_PUSH(src->kept) = kept;
	if (!r || chunk->type == PTK_CHUNK_DAMAGE) {
		kept->frame.chunk = *chunk;
		kept->bytes = ptk_memdup(chunk->data, chunk->size);
		kept->plain = true;
		return kept;
	}
	kept->frame = r->frame;
	kept->offset = r->frame_offset;
	if (!src->in.seekable) {
		struct ptk_cursor c = ptk_window_at(
			&r->window, kept->offset + PTK_HEADER_SIZE, 0);

		kept->bytes = ptk_memdup(c.at, r->frame.packed);
	}
	return kept;
}

int ptk_kept_load(const struct ptk_kept *kept, void *data,
		  struct ptk_error *err)
{
	const struct ptk_chunk_frame *f = &kept->frame;
	uint64_t offset = kept->offset + PTK_HEADER_SIZE;
	const char *fault = "cannot be read";

	if (kept->plain) {
		memcpy(data, kept->bytes, f->chunk.size);
		return 0;
	}
	if (kept->bytes) {
		fault = ptk_frame_unpack(f, kept->bytes, data, NULL);
	} else {
		void *packed = ptk_realloc(NULL, f->packed + 1, 1);

		if (ptk_file_pread(kept->src->in.fd, packed, f->packed,
				   offset) == (ssize_t)f->packed)
			fault = ptk_frame_unpack(f, packed, data, NULL);
		free(packed);
	}
	if (!fault)
		return 0;
	return ptk_error_set(err,
			     "bytes %" PRIu64 "-%" PRIu64 ": the %s chunk %s",
			     kept->offset, offset + f->packed - 1,
			     ptk_chunk_type_name(f->chunk.type), fault);
}

void ptk_source_narrow(struct ptk_source *src, struct ptk_span span)
{
	struct ptk_reader *r = src->reader;

	if (!r || !src->in.seekable)
		return;
	ptk_index_load(&r->index, &r->window);
	ptk_index_narrow(&r->index, span);
}

const struct ptk_index *ptk_source_index(const struct ptk_source *src)
{
	return src->reader ? &src->reader->index : NULL;
}

int ptk_source_shard(struct ptk_source *src, uint64_t k, uint64_t n,
		     struct ptk_span *span, struct ptk_error *err)
{
	struct ptk_reader *r = src->reader;

	if (!r)
		return ptk_error_set(err,
				     "%s: a perf.data has no index to shard "
				     "by; make a container with ptk-import",
				     src->name);
	if (!src->in.seekable)
		return ptk_error_set(err,
				     "%s: a pipe cannot be sharded; save the "
				     "trace to a file first",
				     src->name);
	ptk_index_load(&r->index, &r->window);
	*span = ptk_index_shard(&r->index, k, n);
	return 0;
}

void ptk_source_verify(struct ptk_source *src)
{
	if (src->reader)
		src->reader->verify = true;
}

bool ptk_source_is_container(const struct ptk_source *src)
{
	return src->reader;
}

bool ptk_source_can_seek(const struct ptk_source *src)
{
	return src->in.seekable;
}

uint64_t ptk_source_stored(const struct ptk_source *src)
{
	return src->reader ? PTK_HEADER_SIZE + src->reader->frame.packed : 0;
}

const char *ptk_source_name(const struct ptk_source *src)
{
	return src->name;
}

const char *ptk_source_path(const struct ptk_source *src)
{
	return src->reader ? src->path : NULL;
}

void ptk_source_extent(const struct ptk_source *src, uint64_t *done,
		       uint64_t *total)
{
	*done = src->reader ? src->reader->offset :
			      src->backend->bytes_read(src->state);
	*total = src->in.seekable ? PTK_MAX(src->in.size, *done) : 0;
}
