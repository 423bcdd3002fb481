/* Threads that run jobs in the order given. The thread that waits for a job works meanwhile. */
#pragma once

#include "base/error.h"

struct hr_pool;

struct hr_job {
	/* `worker` is below hr_pool_size(), and no two running jobs have the same. */
	void (*run)(struct hr_job *job, unsigned int worker);
	struct hr_job *next;
	bool pending;
};

/* `size` counts the caller's thread; zero asks for one a CPU. */
HR_MUST_USE struct hr_error *hr_pool_create(unsigned int size, struct hr_pool **pool);
/* Every job must have been waited for. */
void hr_pool_destroy(struct hr_pool *pool);
unsigned int hr_pool_size(const struct hr_pool *pool);

/* Only the pool's creator calls these, as worker 0. A job that was never submitted is done. */
void hr_pool_submit(struct hr_pool *pool, struct hr_job *job);
void hr_pool_wait(struct hr_pool *pool, struct hr_job *job);
