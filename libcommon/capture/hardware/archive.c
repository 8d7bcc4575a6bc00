#include "capture/hardware/archive.h"

#include "base/file.h"
#include "capture/hardware/jit-maps.h"
#include "capture/hardware/process.h"
#include "capture/hardware/remapped.h"
#include "capture/hardware/system.h"
#include "capture/jit-dumps.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Past this many waiting files, the thread opens them itself. */
#define MOST_OPEN 256

enum job_kind {
	JOB_FILE,
	JOB_VDSO,
	JOB_KERNEL,
	JOB_NEW_JIT,
	JOB_JIT_DUMP,
	JOB_JIT_MAPS
};

struct job {
	struct job *next;
	enum job_kind kind;
	uint64_t hold;
	bool with_code;
	int fd; /* the file, or -1 */
	bool unwritten; /* rec is still to be written */
	struct ptk_record rec; /* owns its path */
};

struct ptk_archive {
	struct ptk_capture *cap;
	const struct ptk_capture_clock *clock;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job *first, **end; /* the first may be under way */
	size_t waiting;
	bool closing;

	/* The caller's. */
	struct ptk_table files; /* the build-ids and paths asked for */
	bool has_kernel;
	uint64_t jit_asked; /* when the maps were last asked for; 0: no JIT */

	/* The thread's. */
	struct ptk_table missed; /* the paths warned of */
	struct ptk_jit_maps jit_maps;
	struct ptk_jit_dumps jit_dumps;
	struct ptk_fileless_range fileless;
	struct ptk_build_id vdso;
	int rc;
	struct ptk_error err;
};

static void warn_missing(struct ptk_archive *a, const char *path)
{
	bool first;

	ptk_table_put(&a->missed, path, strlen(path), 1, &first);
	if (first)
		a->cap->warn("%s: cannot be embedded: the file that was mapped "
			     "is gone, replaced or unreadable",
			     path);
}

static int embed_file(struct ptk_archive *a, struct job *job)
{
	struct ptk_mmap *map = &job->rec.mmap;

	if (job->fd < 0)
		job->fd = ptk_mapping_open(map);
	if (job->fd >= 0)
		return (job->with_code ? ptk_embed_file : ptk_embed_names)(
			a->cap->embedder, job->fd, map->path, &map->build_id,
			&a->err);
	warn_missing(a, map->path);
	return 0;
}

static int embed_vdso(struct ptk_archive *a, struct ptk_mmap *map)
{
	/* Ours is no copy of a 32-bit process's. */
	if (map->start <= UINT32_MAX) {
		free((char *)map->path);
		map->path = ptk_strdup("[vdso32]");
		return 0;
	}
	if (!a->vdso.size && ptk_system_embed_vdso(a->cap, &a->vdso, &a->err))
		return -1;
	map->build_id = a->vdso;
	return 0;
}

static int embed_jit_maps(struct ptk_archive *a)
{
	if (ptk_jit_maps_embed(&a->jit_maps, a->cap->embedder, &a->err) < 0)
		return -1;
	return ptk_jit_dumps_embed(
		&a->jit_dumps, a->cap,
		a->clock->native ?
			ptk_jit_dumps_ahead(ptk_clock_now(a->clock)) :
			0,
		&a->err);
}

/* If anonymous code is a copy of a file's, turns the job into a mapping of that
 * file, which comes just after the anonymous one. */
static int embed_remapped(struct ptk_archive *a, struct job *job)
{
	struct ptk_mmap file;

	job->fd = ptk_remapped_open(&job->rec.mmap, &a->fileless, &file);
	if (job->fd < 0)
		return 0;
	free((char *)job->rec.mmap.path);
	job->rec.mmap = file;
	job->rec.time++;
	job->unwritten = job->with_code = true;
	return embed_file(a, job);
}

static int do_job(struct ptk_archive *a, struct job *job)
{
	int rc = 0;

	switch (job->kind) {
	case JOB_FILE:
		rc = embed_file(a, job);
		break;
	case JOB_VDSO:
		rc = embed_vdso(a, &job->rec.mmap);
		break;
	case JOB_KERNEL:
		return ptk_system_embed_kernel(a->cap, job->hold,
					       job->with_code, &a->err);
	case JOB_NEW_JIT:
		ptk_jit_maps_watch(&a->jit_maps, job->rec.mmap.pid);
		rc = embed_remapped(a, job);
		break;
	case JOB_JIT_DUMP:
		if (job->fd < 0)
			warn_missing(a, job->rec.mmap.path);
		else
			ptk_jit_dumps_add(&a->jit_dumps, job->fd,
					  job->rec.mmap.path,
					  job->rec.mmap.pid);
		break;
	case JOB_JIT_MAPS:
		return embed_jit_maps(a);
	}
	if (rc || !job->unwritten)
		return rc;
	return ptk_system_write_record(a->cap->writer, &job->rec, &a->err);
}

/* Ends the job that was under way, unless NULL, and waits for the next. */
static struct job *next_job(struct ptk_archive *a, struct job *done)
{
	struct job *job;

	pthread_mutex_lock(&a->lock);
	if (done) {
		a->first = done->next;
		a->waiting--;
	}
	if (!a->first)
		a->end = &a->first;
	while (!a->first && !a->closing)
		pthread_cond_wait(&a->changed, &a->lock);
	job = a->first;
	pthread_mutex_unlock(&a->lock);
	free(done);
	return job;
}

static void *work(void *arg)
{
	struct ptk_archive *a = arg;

	for (struct job *job = NULL; (job = next_job(a, job));) {
		if (!a->rc)
			a->rc = do_job(a, job);
		if (job->fd >= 0)
			close(job->fd);
		free((char *)job->rec.mmap.path);
	}
	a->rc |= embed_jit_maps(a);
	return NULL;
}

static void submit(struct ptk_archive *a, struct job job)
{
	struct job *copy = ptk_memdup(&job, sizeof(job));

	if (job.rec.mmap.path)
		copy->rec.mmap.path = ptk_strdup(job.rec.mmap.path);
	pthread_mutex_lock(&a->lock);
	*a->end = copy;
	a->end = &copy->next;
	a->waiting++;
	pthread_cond_signal(&a->changed);
	pthread_mutex_unlock(&a->lock);
}

struct ptk_archive *ptk_archive_open(struct ptk_capture *cap,
				     const struct ptk_capture_clock *clock,
				     struct ptk_error *err)
{
	struct ptk_archive *a = PTK_NEW(struct ptk_archive);

	a->cap = cap;
	a->clock = clock;
	a->end = &a->first;
	pthread_mutex_init(&a->lock, NULL);
	pthread_cond_init(&a->changed, NULL);
	errno = pthread_create(&a->thread, NULL, work, a);
	if (!errno)
		return a;
	ptk_error_sys(err, "cannot start a thread to embed modules");
	free(a);
	return NULL;
}

int ptk_archive_close(struct ptk_archive *a, struct ptk_error *err)
{
	int rc;

	if (!a)
		return 0;
	pthread_mutex_lock(&a->lock);
	a->closing = true;
	pthread_cond_signal(&a->changed);
	pthread_mutex_unlock(&a->lock);
	pthread_join(a->thread, NULL);
	rc = a->rc;
	if (rc)
		*err = a->err;
	pthread_cond_destroy(&a->changed);
	pthread_mutex_destroy(&a->lock);
	ptk_table_clear(&a->files);
	ptk_table_clear(&a->missed);
	ptk_jit_maps_clear(&a->jit_maps);
	ptk_jit_dumps_clear(&a->jit_dumps);
	free(a);
	return rc;
}

/* Opens the file at once: its process, and its root, may soon be gone. */
static int open_early(struct ptk_archive *a, const struct ptk_mmap *map)
{
	bool room;

	pthread_mutex_lock(&a->lock);
	room = a->waiting < MOST_OPEN;
	pthread_mutex_unlock(&a->lock);
	return room ? ptk_mapping_open(map) : -1;
}

static void ask_for_file(struct ptk_archive *a, struct job job)
{
	const struct ptk_mmap *map = &job.rec.mmap;
	struct ptk_buf key = { 0 };
	bool *have;

	ptk_buf_add(&key, map->build_id.bytes, map->build_id.size);
	ptk_buf_text(&key, map->path);
	have = ptk_table_put(&a->files, key.data, key.len, sizeof(*have), NULL);
	ptk_buf_free(&key);
	if (*have && !job.unwritten)
		return;
	job.fd = open_early(a, map);
	*have = job.fd >= 0;
	submit(a, job);
}

int ptk_archive_mapping(struct ptk_archive *a, const struct ptk_record *rec,
			bool with_code, uint64_t hold, struct ptk_error *err)
{
	const struct ptk_mmap *map = &rec->mmap;
	struct job job = {
		.hold = hold, .with_code = with_code, .fd = -1, .rec = *rec
	};

	job.rec.raw = NULL;
	if (map->executable && ptk_path_is_jitdump(map->path)) {
		job.kind = JOB_JIT_DUMP;
		job.fd = ptk_mapping_open(map);
		a->jit_asked = a->jit_asked ? a->jit_asked : hold;
		submit(a, job);
	} else if (ptk_mapping_is_file_code(map)) {
		job.kind = JOB_FILE;
		job.unwritten = !map->build_id.size;
		ask_for_file(a, job);
	} else if (strcmp(map->path, "[vdso]") == 0) {
		job.kind = JOB_VDSO;
		job.unwritten = true;
		submit(a, job);
	} else if (map->executable && !map->kernel) {
		job.kind = JOB_NEW_JIT;
		a->jit_asked = a->jit_asked ? a->jit_asked : hold;
		submit(a, job);
	}
	if (job.unwritten)
		return 0;
	return rec->raw ? ptk_writer_record(a->cap->writer, rec->raw, rec->time,
					    err) :
			  ptk_system_write_record(a->cap->writer, rec, err);
}

void ptk_archive_kernel(struct ptk_archive *a, bool with_code, uint64_t hold)
{
	if (a->has_kernel)
		return;
	a->has_kernel = true;
	submit(a, (struct job){ .kind = JOB_KERNEL,
				.hold = hold,
				.with_code = with_code,
				.fd = -1 });
}

void ptk_archive_kernel_again(struct ptk_archive *a, uint64_t hold)
{
	if (a->has_kernel)
		submit(a, (struct job){
				  .kind = JOB_KERNEL, .hold = hold, .fd = -1 });
}

void ptk_archive_jit_maps(struct ptk_archive *a, uint64_t now)
{
	if (!a->jit_asked)
		return;
	submit(a, (struct job){ .kind = JOB_JIT_MAPS,
				.hold = a->jit_asked,
				.fd = -1 });
	a->jit_asked = now;
}

uint64_t ptk_archive_hold(struct ptk_archive *a)
{
	uint64_t hold = a->jit_asked ? a->jit_asked : PTK_END_OF_TIME;

	pthread_mutex_lock(&a->lock);
	for (const struct job *job = a->first; job; job = job->next)
		hold = PTK_MIN(hold, job->hold);
	pthread_mutex_unlock(&a->lock);
	return hold;
}
