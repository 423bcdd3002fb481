/*
 * Hands batches of work to a second thread, which takes them in order while the next are made.
 * Only the handover's creator calls these functions.
 */
#pragma once

#include <pthread.h>

#include "base/buf.h"

enum {
	HR_HANDOVER_BATCH_SIZE = 48 << 10,
	HR_HANDOVER_BATCHES = 24,
	HR_HANDOVER_SMALL_BATCHES = 6,
};

struct hr_handover_batch {
	struct hr_buf text, items; /* the two sides agree on what these hold */
};

/* Set the first three members and zero the rest. It must not move once it is used. */
struct hr_handover {
	struct hr_error *(*take)(void *context, const struct hr_handover_batch *batch);
	void *context;
	bool is_alone;		       /* the creator takes its own batches */
	struct hr_handover_batch next; /* add to this */

	bool has_thread, is_closing;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct hr_handover_batch waiting[HR_HANDOVER_BATCHES];
	size_t passed, taken;
	size_t awaited; /* the creator is woken when so few batches wait */
	struct hr_error *error;
};

/* Each of these may give the error of an earlier batch, after which those that wait are dropped. */
HR_MUST_USE struct hr_error *hr_handover_pass(struct hr_handover *handover);
/* Returns when all has been taken. The creator may then touch what `take` works on. */
HR_MUST_USE struct hr_error *hr_handover_settle(struct hr_handover *handover);
void hr_handover_deinit(struct hr_handover *handover);

/* By integers, since a buffer that is still empty has no address. */
static inline __attribute__((always_inline)) void hr_handover_claim(const struct hr_buf *buf,
								    size_t ahead)
{
	const char *line = (void *)((uintptr_t)buf->data + buf->size + ahead);

#ifdef __x86_64__
	/* For x86-64 in general, the compiler would only fetch a copy to read. */
	__asm__("prefetchw %0" ::"m"(*line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* Call it after each whole piece of work. */
HR_MUST_USE static inline struct hr_error *hr_handover_pump(struct hr_handover *handover)
{
	const struct hr_handover_batch *next = &handover->next;
	/* The first are small, so that the second thread starts on its own slow beginning. */
	size_t enough =
		handover->passed < HR_HANDOVER_SMALL_BATCHES && !handover->is_alone
			? HR_HANDOVER_BATCH_SIZE >> (HR_HANDOVER_SMALL_BATCHES - handover->passed)
			: HR_HANDOVER_BATCH_SIZE;
	bool is_full = next->text.size + next->items.size >= enough;

	/* The other thread's CPU still holds this memory, and takes long to give it up. */
	for (size_t ahead = 512; ahead < 768; ahead += 64)
		hr_handover_claim(&next->items, ahead);
	hr_handover_claim(&next->text, 256);
	return is_full || next->text.failed || next->items.failed ? hr_handover_pass(handover)
								  : NULL;
}
