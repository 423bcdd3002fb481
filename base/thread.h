/* Threads that work in the background. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* Starts one that takes no signal, since those are for the main thread. Gives 0 or an errno value.
 */
int hr_thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* For one that writes the output: a write that nobody reads ends the process, whoever makes it. */
void hr_thread_allow_broken_pipe(void);

/* One job that runs while its caller does something else. A zeroed one has none. */
struct hr_aside {
	struct hr_error *(*job)(void *context);
	void *context;
	struct hr_error *error;
	pthread_t thread;
	bool has_thread;
};

/* If no thread can be had, it does the job at once. */
void hr_aside_begin(struct hr_aside *aside, struct hr_error *(*job)(void *context), void *context);
/* Waits for the job, and gives its error. */
HR_MUST_USE struct hr_error *hr_aside_end(struct hr_aside *aside);
/* The same where nobody needs the error. */
void hr_aside_deinit(struct hr_aside *aside);
#define HR_AUTO_ASIDE HR_CLEANUP(hr_aside_deinit)
