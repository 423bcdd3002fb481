#include "trace/decode/flow.h"

bool hr_flow_grow(struct hr_flow *flow)
{
	size_t capacity = flow->capacity ? flow->capacity + flow->capacity / 2 : 1024;
	struct hr_step *steps = reallocarray(flow->steps, capacity, sizeof(*steps));

	if (!steps) {
		flow->failed = true;
		return false;
	}
	flow->steps = steps;
	flow->capacity = capacity;
	return true;
}
