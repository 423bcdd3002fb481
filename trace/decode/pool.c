#include "trace/decode/pool.h"

#include <pthread.h>

#include "base/cpus.h"
#include "base/thread.h"

/* One thread merges and one writes, and they cannot keep more than this many busy. */
#define MAX_THREADS 32u

struct worker {
	struct hr_pool *pool;
	pthread_t thread;
};

struct hr_pool {
	pthread_mutex_t lock;
	pthread_cond_t submitted, finished;
	struct hr_job *first, **last;
	bool closing;
	unsigned int size;
	struct worker workers[MAX_THREADS];
};

/* Runs the job that `link` leads to. The pool is locked, but not while the job runs. */
static void run_job(struct hr_pool *pool, struct hr_job **link, unsigned int worker)
{
	struct hr_job *job = *link;

	if (!(*link = job->next))
		pool->last = link;
	pthread_mutex_unlock(&pool->lock);
	job->run(job, worker);
	pthread_mutex_lock(&pool->lock);
	job->pending = false;
	pthread_cond_signal(&pool->finished);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct hr_pool *pool = worker->pool;

	hr_thread_allow_broken_pipe();
	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (pool->first)
			run_job(pool, &pool->first, worker - pool->workers);
		else
			pthread_cond_wait(&pool->submitted, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct hr_error *hr_pool_create(unsigned int size, struct hr_pool **result)
{
	struct hr_pool *pool = *result = HR_OR_NOMEM(calloc(1, sizeof(*pool)));

	if (!size)
		size = (unsigned int)hr_cpus_usable() ?: MAX_THREADS;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->submitted, NULL);
	pthread_cond_init(&pool->finished, NULL);
	pool->last = &pool->first;
	/* With fewer threads than wanted, the work only takes longer. */
	for (pool->size = 1; pool->size < HR_MIN(size, MAX_THREADS); pool->size++) {
		struct worker *worker = &pool->workers[pool->size];

		worker->pool = pool;
		if (hr_thread_start(&worker->thread, work, worker))
			break;
	}
	return NULL;
}

void hr_pool_destroy(struct hr_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->submitted);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 1; i < pool->size; i++)
		pthread_join(pool->workers[i].thread, NULL);
	pthread_cond_destroy(&pool->submitted);
	pthread_cond_destroy(&pool->finished);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

unsigned int hr_pool_size(const struct hr_pool *pool)
{
	return pool->size;
}

void hr_pool_submit(struct hr_pool *pool, struct hr_job *job)
{
	pthread_mutex_lock(&pool->lock);
	job->pending = true;
	job->next = NULL;
	*pool->last = job;
	pool->last = &job->next;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->submitted);
}

void hr_pool_wait(struct hr_pool *pool, struct hr_job *job)
{
	pthread_mutex_lock(&pool->lock);
	while (job->pending) {
		struct hr_job **link = &pool->first;

		/* Any other job would only keep the caller from its own work for longer. */
		while (*link && *link != job)
			link = &(*link)->next;
		if (pool->first)
			run_job(pool, *link ? link : &pool->first, 0);
		else
			pthread_cond_wait(&pool->finished, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
}
