/* job-pool.c - decode jobs on several threads, a bounded way ahead. */
#include "decode/job-pool.h"

#include "decode/counts.h"
#include "decode/edges.h"

#include <pthread.h>
#include <stdlib.h>

/* One thread writes the lines, and this many keep it busy. */
#define LINE_WORKERS 3
#define JOBS_AHEAD 4

struct worker {
	struct ptk_pool *pool;
	struct ptk_engine *engine;
	pthread_t thread;
};

struct event_buffer {
	uint64_t *at;
	size_t room;
};

struct ptk_pool {
	struct ptk_session *s;
	struct ptk_engine_options engine_options;
	struct worker own; /* the calling thread's */
	struct worker *workers;
	size_t worker_count, wanted_workers;

	pthread_mutex_t lock;
	pthread_cond_t work, finished;
	PTK_VEC(struct ptk_job *) queue; /* NULL where one was taken */
	size_t next;
	size_t running, ahead, most_ahead;
	bool paused, closing;
	PTK_VEC(struct event_buffer) spare;
};

static void touch_blocks(const struct ptk_decode_options *opt,
			 const struct ptk_map *blocks)
{
	for (size_t i = 0; i < blocks->room; i++) {
		const struct ptk_block *b = blocks->slots[i].value;

		if (b && b->module)
			opt->touch(opt->user, b->module, b->offset,
				   (uint64_t)b->last + b->last_len);
	}
}

static void retire(void *user, struct ptk_graph *graph)
{
	struct ptk_session *s = user;

	if (s->counting && s->edges)
		ptk_edges_collect(s->edges, graph);
	else if (s->counting)
		ptk_counts_collect(s->counts, graph);
	for (int mode = 0; s->opt->touch && mode < PTK_MODES; mode++)
		touch_blocks(s->opt, &graph->blocks[mode]);
}

static bool counts(void *user, int32_t pid, int32_t tid)
{
	const struct ptk_session *s = user;

	return ptk_selection_has_thread(&s->selection, pid, tid);
}

static void decode(struct worker *w, struct ptk_job *job)
{
	if (!w->engine)
		w->engine = ptk_engine_new(&w->pool->engine_options);
	ptk_engine_decode(w->engine, &job->stream, job->periods.at,
			  job->periods.count, &job->flow);
	ptk_engine_trim(w->engine);
	free(job->bytes);
	job->bytes = NULL;
}

/* The rest hold the lock. */

static void spare_events(struct ptk_pool *pool, struct ptk_flow *flow)
{
	if (!flow->events.at ||
	    pool->spare.count > pool->worker_count + JOBS_AHEAD)
		return;
	*PTK_PUSH(pool->spare) =
		(struct event_buffer){ flow->events.at, flow->events.room };
	flow->events.at = NULL;
	flow->events.room = 0;
}

static void run(struct worker *w, struct ptk_job *job)
{
	struct ptk_pool *pool = w->pool;
	uint64_t *exact = NULL;

	pool->queue.at[job->slot] = NULL;
	job->state = PTK_JOB_RUNNING;
	pool->running++;
	pool->ahead++;
	if (pool->spare.count) {
		job->flow.events.at = pool->spare.at[--pool->spare.count].at;
		job->flow.events.room = pool->spare.at[pool->spare.count].room;
	}
	pthread_mutex_unlock(&pool->lock);
	decode(w, job);
	if (job->frugal)
		exact = ptk_memdup(job->flow.events.at,
				   job->flow.events.count * sizeof(*exact));
	pthread_mutex_lock(&pool->lock);
	if (job->frugal || !job->flow.events.count) {
		spare_events(pool, &job->flow);
		free(job->flow.events.at);
		job->flow.events.at = exact;
		job->flow.events.room = job->flow.events.count;
	}
	job->state = PTK_JOB_DONE;
	pool->running--;
	pthread_cond_signal(&pool->finished);
}

static struct ptk_job *next_job(struct ptk_pool *pool)
{
	while (pool->next < pool->queue.count && !pool->queue.at[pool->next])
		pool->next++;
	if (pool->paused || pool->ahead >= pool->most_ahead ||
	    pool->next == pool->queue.count)
		return NULL;
	return pool->queue.at[pool->next];
}

static void *work(void *arg)
{
	struct worker *w = arg;
	struct ptk_pool *pool = w->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		struct ptk_job *job = next_job(pool);

		if (job)
			run(w, job);
		else
			pthread_cond_wait(&pool->work, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	ptk_engine_free(w->engine);
	return NULL;
}

struct ptk_pool *ptk_pool_new(struct ptk_session *s)
{
	struct ptk_pool *pool = PTK_NEW(struct ptk_pool);
	size_t others = s->opt->jobs > 1 ? s->opt->jobs - 1 : 0;

	pool->s = s;
	pool->own.pool = pool;
	pool->paused = true;
	pool->wanted_workers = s->counting || s->opt->reference ?
				       others :
				       PTK_MIN(others, LINE_WORKERS);
	pool->workers = ptk_alloc(pool->wanted_workers, sizeof(*pool->workers));
	/* Counted steps leave nothing behind that would need a bound. */
	pool->most_ahead =
		s->counting ? SIZE_MAX : pool->wanted_workers + JOBS_AHEAD;
	pool->engine_options = (struct ptk_engine_options){
		.setup = &s->setup,
		.machine = s->machine,
		.reference = s->opt->reference,
		.counts = s->counting ? counts : NULL,
		.span = &s->selection.span,
		.retire = retire,
		.user = s,
	};
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->work, NULL);
	pthread_cond_init(&pool->finished, NULL);
	return pool;
}

void ptk_pool_free(struct ptk_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->work);
	pthread_mutex_unlock(&pool->lock);
	ptk_engine_free(pool->own.engine);
	for (size_t i = 0; i < pool->worker_count; i++)
		pthread_join(pool->workers[i].thread, NULL);
	for (size_t i = 0; i < pool->spare.count; i++)
		free(pool->spare.at[i].at);
	pthread_mutex_destroy(&pool->lock);
	pthread_cond_destroy(&pool->work);
	pthread_cond_destroy(&pool->finished);
	free(pool->spare.at);
	free(pool->queue.at);
	free(pool->workers);
	free(pool);
}

void ptk_pool_pause(struct ptk_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->paused = true;
	while (pool->running)
		pthread_cond_wait(&pool->finished, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

void ptk_pool_add(struct ptk_pool *pool, struct ptk_job *job)
{
	pthread_mutex_lock(&pool->lock);
	job->released = true;
	job->state = PTK_JOB_QUEUED;
	*PTK_PUSH(pool->queue) = job;
	pthread_mutex_unlock(&pool->lock);
}

static int compare_jobs(const void *left, const void *right)
{
	const struct ptk_job *a = *(struct ptk_job *const *)left;
	const struct ptk_job *b = *(struct ptk_job *const *)right;

	return a->span.begin != b->span.begin ?
		       PTK_ORDER(a->span.begin, b->span.begin) :
		       PTK_ORDER(a->serial, b->serial);
}

/* Threads start only when there is work for them. One that cannot start just
 * leaves more to the others. */
static void hire(struct ptk_pool *pool)
{
	while (pool->worker_count <
	       PTK_MIN(pool->wanted_workers, pool->queue.count / 2)) {
		struct worker *w = &pool->workers[pool->worker_count];

		w->pool = pool;
		if (pthread_create(&w->thread, NULL, work, w) == 0)
			pool->worker_count++;
		else
			pool->wanted_workers = pool->worker_count;
	}
}

void ptk_pool_resume(struct ptk_pool *pool)
{
	size_t kept = 0;

	pthread_mutex_lock(&pool->lock);
	for (size_t i = 0; i < pool->queue.count; i++)
		if (pool->queue.at[i])
			pool->queue.at[kept++] = pool->queue.at[i];
	pool->queue.count = kept;
	PTK_SORT(pool->queue, compare_jobs);
	for (size_t i = 0; i < kept; i++)
		pool->queue.at[i]->slot = i;
	pool->next = 0;
	pool->paused = false;
	hire(pool);
	pthread_cond_broadcast(&pool->work);
	pthread_mutex_unlock(&pool->lock);
}

void ptk_pool_wait(struct ptk_pool *pool, struct ptk_job *job)
{
	pthread_mutex_lock(&pool->lock);
	while (job->state != PTK_JOB_DONE) {
		struct ptk_job *next = next_job(pool);

		/* The thread that writes lines leaves to the workers what they
		 * are about to do: each engine has to learn the code anew. */
		if (job->state == PTK_JOB_QUEUED &&
		    (next != job || !pool->worker_count || pool->s->counting))
			run(&pool->own, job);
		else if (next && pool->s->counting)
			run(&pool->own, next);
		else
			pthread_cond_wait(&pool->finished, &pool->lock);
	}
	pool->ahead--;
	pthread_cond_signal(&pool->work);
	pthread_mutex_unlock(&pool->lock);
}

void ptk_job_free(struct ptk_pool *pool, struct ptk_job *job)
{
	if (pool && !job->frugal) {
		pthread_mutex_lock(&pool->lock);
		spare_events(pool, &job->flow);
		pthread_mutex_unlock(&pool->lock);
	}
	ptk_flow_clear(&job->flow);
	free(job->periods.at);
	free(job->bytes);
	free(job);
}
