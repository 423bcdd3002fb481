/* Does a recurring job on a thread of its own, but only while the job's owner is late with it. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"

/* Zeroed is not running. */
struct hr_deputy {
	void (*work)(void *context);
	void *context;
	pthread_t thread;
	pthread_mutex_t lock;
	sem_t dismissal;
	uint64_t attended_ns; /* when the owner last did the job */
	bool running;
};

/* The deputy must not move afterwards. It takes no signals. */
HR_MUST_USE struct hr_error *hr_deputy_start(struct hr_deputy *deputy, void (*work)(void *context),
					     void *context);
void hr_deputy_stop(struct hr_deputy *deputy);

/* The owner holds the deputy off around all that touches what `work` does. */
void hr_deputy_hold(struct hr_deputy *deputy);
/* `attended` says that the owner did the job meanwhile. */
void hr_deputy_release(struct hr_deputy *deputy, bool attended);
