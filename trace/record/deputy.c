#include "trace/record/deputy.h"

#include <time.h>

#include "base/file.h"
#include "base/thread.h"

#define NS_PER_SECOND 1000000000ull
#define PATIENCE_NS (NS_PER_SECOND / 2)
#define WORK_PERIOD_NS (NS_PER_SECOND / 50)

static bool is_dismissed_before(struct hr_deputy *deputy, uint64_t ns)
{
	const struct timespec deadline = { ns / NS_PER_SECOND, ns % NS_PER_SECOND };

	return !sem_clockwait(&deputy->dismissal, CLOCK_MONOTONIC, &deadline);
}

/* Returns when to look again. */
static uint64_t stand_in(struct hr_deputy *deputy)
{
	uint64_t due_ns = 0;

	/* It never waits for the lock, which a hook that was cut short may have kept. */
	if (!pthread_mutex_trylock(&deputy->lock)) {
		due_ns = deputy->attended_ns + PATIENCE_NS;
		if (hr_now_ns() >= due_ns)
			deputy->work(deputy->context);
		pthread_mutex_unlock(&deputy->lock);
	}
	return HR_MAX(due_ns, hr_now_ns() + WORK_PERIOD_NS);
}

static void *serve(void *deputy)
{
	uint64_t next_ns = hr_now_ns() + PATIENCE_NS;

	while (!is_dismissed_before(deputy, next_ns))
		next_ns = stand_in(deputy);
	return NULL;
}

struct hr_error *hr_deputy_start(struct hr_deputy *deputy, void (*work)(void *context),
				 void *context)
{
	int result;

	*deputy = (struct hr_deputy){ .work = work,
				      .context = context,
				      .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				      .attended_ns = hr_now_ns() };
	sem_init(&deputy->dismissal, 0, 0);
	result = hr_thread_start(&deputy->thread, serve, deputy);
	deputy->running = !result;
	return result ? hr_error_errno(result, "cannot start a thread") : NULL;
}

void hr_deputy_stop(struct hr_deputy *deputy)
{
	if (!deputy->running)
		return;
	sem_post(&deputy->dismissal);
	pthread_join(deputy->thread, NULL);
	deputy->running = false;
}

void hr_deputy_hold(struct hr_deputy *deputy)
{
	if (deputy->running)
		pthread_mutex_lock(&deputy->lock);
}

void hr_deputy_release(struct hr_deputy *deputy, bool attended)
{
	if (!deputy->running)
		return;
	if (attended)
		deputy->attended_ns = hr_now_ns();
	pthread_mutex_unlock(&deputy->lock);
}
