#include "base/handover.h"

#include "base/cpus.h"
#include "base/thread.h"

enum {
	WORTH_WAKING = HR_HANDOVER_BATCHES / 2
};

static struct hr_error *take(const struct hr_handover *handover, struct hr_handover_batch *batch,
			     bool drops)
{
	struct hr_error *error = hr_buf_check(&batch->text) ?: hr_buf_check(&batch->items);

	if (!error && !drops && batch->text.size + batch->items.size)
		error = handover->take(handover->context, batch);
	batch->text.size = batch->items.size = 0;
	return error;
}

static void *work(void *context)
{
	struct hr_handover *handover = context;

	hr_thread_allow_broken_pipe();
	pthread_mutex_lock(&handover->lock);
	while (!handover->is_closing) {
		if (handover->taken == handover->passed) {
			pthread_cond_wait(&handover->changed, &handover->lock);
			continue;
		}

		bool drops = handover->error;

		pthread_mutex_unlock(&handover->lock);

		struct hr_error *error = take(
			handover, &handover->waiting[handover->taken % HR_HANDOVER_BATCHES], drops);

		pthread_mutex_lock(&handover->lock);
		handover->error = hr_error_first(handover->error, error);
		if (handover->passed - ++handover->taken <= handover->awaited)
			pthread_cond_signal(&handover->changed);
	}
	pthread_mutex_unlock(&handover->lock);
	return NULL;
}

static void start(struct hr_handover *handover)
{
	pthread_mutex_init(&handover->lock, NULL);
	pthread_cond_init(&handover->changed, NULL);
	handover->has_thread =
		hr_cpus_usable() != 1 && !hr_thread_start(&handover->thread, work, handover);
	handover->is_alone = !handover->has_thread;
}

/* Waits until no more than `most` batches do, or after an error until none does. */
static struct hr_error *await(struct hr_handover *handover, size_t most)
{
	struct hr_error *error;

	pthread_mutex_lock(&handover->lock);
	while (handover->passed - handover->taken > (handover->error ? 0 : most)) {
		handover->awaited = handover->error ? 0 : most / 2;
		pthread_cond_signal(&handover->changed);
		pthread_cond_wait(&handover->changed, &handover->lock);
	}
	error = HR_TAKE(handover->error);
	pthread_mutex_unlock(&handover->lock);
	return error;
}

struct hr_error *hr_handover_pass(struct hr_handover *handover)
{
	if (!handover->has_thread && !handover->is_alone)
		start(handover);
	if (handover->is_alone)
		return take(handover, &handover->next, false);
	HR_TRY(await(handover, HR_HANDOVER_BATCHES - 1));

	struct hr_handover_batch *slot = &handover->waiting[handover->passed % HR_HANDOVER_BATCHES];
	const struct hr_handover_batch emptied = *slot;

	*slot = handover->next;
	handover->next = emptied;
	pthread_mutex_lock(&handover->lock);
	handover->passed++;

	/* Waking a thread takes about as long as making a batch, so it gets several at once. */
	bool wakes = handover->passed - handover->taken >= WORTH_WAKING ||
		     handover->passed <= HR_HANDOVER_SMALL_BATCHES;

	pthread_mutex_unlock(&handover->lock);
	if (wakes)
		pthread_cond_signal(&handover->changed);
	return NULL;
}

struct hr_error *hr_handover_settle(struct hr_handover *handover)
{
	struct hr_error *error = handover->has_thread ? await(handover, 0) : NULL;

	return hr_error_first(error, take(handover, &handover->next, error));
}

static void release(struct hr_handover_batch *batch)
{
	hr_buf_deinit(&batch->text);
	hr_buf_deinit(&batch->items);
}

void hr_handover_deinit(struct hr_handover *handover)
{
	if (handover->has_thread) {
		pthread_mutex_lock(&handover->lock);
		handover->is_closing = true;
		pthread_mutex_unlock(&handover->lock);
		pthread_cond_signal(&handover->changed);
		pthread_join(handover->thread, NULL);
	}
	hr_error_free(handover->error);
	release(&handover->next);
	HR_ARRAY_FOR_EACH(batch, handover->waiting)
		release(batch);
}
