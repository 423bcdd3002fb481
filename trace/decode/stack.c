#include "trace/decode/stack.h"

/* Calls that never return would otherwise pile up without end. */
#define MAX_OPEN_CALLS (1 << 16)

void hr_thread_stack_clear(struct hr_thread_stack *stack)
{
	stack->calls.count = stack->branch_count = stack->interrupted_at = 0;
}

void hr_thread_stack_deinit(struct hr_thread_stack *stack)
{
	HR_VEC_DEINIT(&stack->calls);
	free(stack->branches);
}

/* A longjmp leaves several calls at once; a return whose call was not seen leaves none. */
static void return_to(struct hr_thread_stack *stack, uint64_t address)
{
	for (size_t i = stack->calls.count; i--;) {
		if (stack->calls.items[i].return_address == address) {
			stack->calls.count = i;
			return;
		}
	}
}

static struct hr_error *call(struct hr_thread_stack *stack, struct hr_open_call open)
{
	if (stack->calls.count == MAX_OPEN_CALLS) {
		stack->calls.count /= 2;
		memcpy(stack->calls.items, stack->calls.items + stack->calls.count,
		       stack->calls.count * sizeof(open));
	}
	HR_VEC_PUSH(&stack->calls, open);
	return NULL;
}

struct hr_error *hr_thread_stack_follow_any(struct hr_thread_stack *stack, uint32_t flags,
					    uint64_t next, uint64_t to)
{
	uint64_t interrupted_at = stack->interrupted_at;

	stack->interrupted_at = flags & HR_SAMPLE_ASYNC && flags & HR_SAMPLE_TRACE_END ? next : 0;
	if (flags & HR_SAMPLE_CALL) {
		if (to && to != next)
			return call(stack, (struct hr_open_call){ next, flags & HR_SAMPLE_TRACE_END,
								  flags & HR_SAMPLE_ASYNC });
	} else if (flags & HR_SAMPLE_TRACE_BEGIN) {
		if (to != interrupted_at)
			return_to(stack, to);
		while (stack->calls.count && stack->calls.items[stack->calls.count - 1].untraced)
			stack->calls.count--;
	} else if (flags & HR_SAMPLE_RETURN) {
		return_to(stack, to);
	}
	return NULL;
}

struct hr_error *hr_thread_stack_add_branch(struct hr_thread_stack *stack, struct hr_branch branch)
{
	if (!stack->branches)
		stack->branches = HR_OR_NOMEM(calloc(stack->branch_limit, sizeof(branch)));
	stack->newest = (stack->newest ? stack->newest : stack->branch_limit) - 1;
	stack->branches[stack->newest] = branch;
	stack->branch_count += stack->branch_count < stack->branch_limit;
	return NULL;
}

static uint64_t context_of(const struct hr_machine *machine, uint64_t address)
{
	return hr_machine_is_kernel(machine, address) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
}

size_t hr_thread_stack_callchain(const struct hr_thread_stack *stack,
				 const struct hr_machine *machine, uint64_t ip, bool late,
				 uint64_t *chain, size_t limit)
{
	const struct hr_open_call *calls = stack->calls.items;
	uint64_t context = context_of(machine, ip);
	size_t depth = stack->calls.count, count = 0;

	while (late && depth && calls[depth - 1].return_address != ip &&
	       hr_machine_is_kernel(machine, calls[depth - 1].return_address))
		depth--;
	/* The interrupt that took the sample would return to it. */
	depth -= late && depth && calls[depth - 1].interrupt &&
		 calls[depth - 1].return_address == ip;
	chain[count++] = context;
	chain[count++] = ip;
	while (depth-- && count < limit) {
		uint64_t address = calls[depth].return_address;

		if (context_of(machine, address) != context) {
			if (count + 1 == limit)
				break;
			chain[count++] = context = context_of(machine, address);
		}
		chain[count++] = address;
	}
	return count;
}

static const struct hr_branch *branch_at(const struct hr_thread_stack *stack, size_t age)
{
	size_t at = stack->newest + age;

	return &stack->branches[at < stack->branch_limit ? at : at - stack->branch_limit];
}

static bool led_to(const struct hr_thread_stack *stack, const struct hr_machine *machine,
		   size_t age, uint64_t ip)
{
	const struct hr_branch *branch = branch_at(stack, age);

	if (branch->to && !hr_machine_is_kernel(machine, branch->to))
		return true;
	return hr_machine_is_kernel(machine, ip) &&
	       (!hr_machine_is_kernel(machine, branch->from) ||
		(age && branch->to <= ip && ip <= branch_at(stack, age - 1)->from));
}

size_t hr_thread_stack_branches(const struct hr_thread_stack *stack,
				const struct hr_machine *machine, uint64_t ip, bool late,
				struct hr_branch *branches, size_t limit)
{
	size_t age = 0, count = 0;

	while (late && age < stack->branch_count && !led_to(stack, machine, age, ip))
		age++;
	while (age < stack->branch_count && count < limit)
		branches[count++] = *branch_at(stack, age++);
	return count;
}
