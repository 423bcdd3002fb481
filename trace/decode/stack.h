/* What a thread's branches have shown so far: the calls that are open, and its last branches. */
#pragma once

#include "trace/symbols/machine.h"

struct hr_open_call {
	uint64_t return_address;
	bool untraced; /* it ended the trace, so its return will not be seen */
	bool interrupt;
};

/* Zeroed but for `branch_limit`, it is empty. */
struct hr_thread_stack {
	HR_VEC(struct hr_open_call) calls;
	struct hr_branch *branches; /* a ring */
	size_t branch_limit, branch_count, newest;
	uint64_t
		interrupted_at; /* where an interrupt ended the trace; no return leads back there */
	uint64_t run;		/* of unbroken trace, which all this comes from */
	unsigned int tracks;	/* that are on this thread now */
	bool exited;
};

void hr_thread_stack_clear(struct hr_thread_stack *stack);
void hr_thread_stack_deinit(struct hr_thread_stack *stack);

/* `flags` are a sample's, and `next` is where a call or an interrupt would return. */
HR_MUST_USE struct hr_error *hr_thread_stack_follow_any(struct hr_thread_stack *stack,
							uint32_t flags, uint64_t next, uint64_t to);

/* The same, but plain calls and returns cost no call. */
HR_MUST_USE static inline struct hr_error *
hr_thread_stack_follow(struct hr_thread_stack *stack, uint32_t flags, uint64_t next, uint64_t to)
{
	struct hr_open_call *calls = stack->calls.items;
	size_t count = stack->calls.count;

	if (flags == (HR_SAMPLE_BRANCH | HR_SAMPLE_CALL) && to && to != next &&
	    count < stack->calls.capacity)
		calls[stack->calls.count++] = (struct hr_open_call){ .return_address = next };
	else if (flags == (HR_SAMPLE_BRANCH | HR_SAMPLE_RETURN) && count &&
		 calls[count - 1].return_address == to)
		stack->calls.count--;
	else
		return hr_thread_stack_follow_any(stack, flags, next, to);
	stack->interrupted_at = 0;
	return NULL;
}

HR_MUST_USE struct hr_error *hr_thread_stack_add_branch(struct hr_thread_stack *stack,
							struct hr_branch branch);

/*
 * These fill at most `limit` entries for a sample at `ip`, and return how many. A sample that the
 * kernel recorded is `late`: the trace had by then gone on into the handler that wrote it.
 */
size_t hr_thread_stack_callchain(const struct hr_thread_stack *stack,
				 const struct hr_machine *machine, uint64_t ip, bool late,
				 uint64_t *chain, size_t limit);
size_t hr_thread_stack_branches(const struct hr_thread_stack *stack,
				const struct hr_machine *machine, uint64_t ip, bool late,
				struct hr_branch *branches, size_t limit);
