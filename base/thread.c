#include "base/thread.h"

#include <sched.h>
#include <signal.h>

/* In a virtual machine, a new thread and its creator may share a CPU for milliseconds. */
static bool start_elsewhere(pthread_t *thread, void *(*run)(void *), void *context)
{
	HR_CLEANUP(pthread_attr_destroy) pthread_attr_t settings;
	cpu_set_t allowed, others;

	pthread_attr_init(&settings);
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return false;
	others = allowed;
	CPU_CLR(sched_getcpu(), &others);
	if (!CPU_COUNT(&others) ||
	    pthread_attr_setaffinity_np(&settings, sizeof(others), &others) ||
	    pthread_create(thread, &settings, run, context))
		return false;
	pthread_setaffinity_np(*thread, sizeof(allowed), &allowed);
	return true;
}

int hr_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all, before;
	int result;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = start_elsewhere(thread, run, context) ? 0
						       : pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

void hr_thread_allow_broken_pipe(void)
{
	sigset_t broken_pipe;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
}

static void *do_job(void *context)
{
	struct hr_aside *aside = context;

	aside->error = aside->job(aside->context);
	return NULL;
}

void hr_aside_begin(struct hr_aside *aside, struct hr_error *(*job)(void *context), void *context)
{
	*aside = (struct hr_aside){ .job = job, .context = context };
	aside->has_thread = !hr_thread_start(&aside->thread, do_job, aside);
	if (!aside->has_thread)
		do_job(aside);
}

struct hr_error *hr_aside_end(struct hr_aside *aside)
{
	if (aside->has_thread)
		pthread_join(aside->thread, NULL);
	aside->has_thread = false;
	return HR_TAKE(aside->error);
}

void hr_aside_deinit(struct hr_aside *aside)
{
	hr_error_free(hr_aside_end(aside));
}
