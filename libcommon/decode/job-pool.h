/* job-pool.h - decode jobs on several threads, a bounded way ahead. */
#ifndef PTK_DECODE_JOB_POOL_H
#define PTK_DECODE_JOB_POOL_H

#include "decode/session.h"

enum ptk_job_state {
	PTK_JOB_HELD,
	PTK_JOB_QUEUED,
	PTK_JOB_RUNNING,
	PTK_JOB_DONE
};

/* Consecutive periods of one stream. */
struct ptk_job {
	struct ptk_job *next; /* in its stream */
	struct ptk_stamp stream;
	uint8_t *bytes;
	PTK_VEC(struct ptk_period) periods;
	struct ptk_span span; /* begin never goes back within a stream */
	uint64_t serial;
	bool after_hole;
	bool frugal; /* many like it may be half written at a time */

	bool released; /* to the pool, which then owns the next two */
	enum ptk_job_state state;
	size_t slot;
	struct ptk_flow flow;
};

struct ptk_pool;

struct ptk_pool *ptk_pool_new(struct ptk_session *s);
/* Retires every graph, so the edges are complete afterwards. */
void ptk_pool_free(struct ptk_pool *pool);

/* A pool starts paused. While it is, no worker looks at the session. */
void ptk_pool_pause(struct ptk_pool *pool);
/* Only while paused. */
void ptk_pool_add(struct ptk_pool *pool, struct ptk_job *job);
void ptk_pool_resume(struct ptk_pool *pool);

/* Returns once the job's flow is there. Only while not paused. */
void ptk_pool_wait(struct ptk_pool *pool, struct ptk_job *job);
/* Frees a job that was waited for or never added, or any if pool is NULL. */
void ptk_job_free(struct ptk_pool *pool, struct ptk_job *job);

#endif
