#include "trace/decode/flow.h"

enum {
	SLACK = 1024,
};

bool hr_flow_grow(struct hr_flow *flow)
{
	/* Memory costs nothing until it is used, while growing would use it twice. */
	size_t capacity =
		flow->capacity ? flow->capacity + flow->capacity / 2 : flow->limit + SLACK;
	struct hr_step *steps = reallocarray(flow->steps, capacity, sizeof(*steps));

	if (!steps) {
		flow->failed = true;
		return false;
	}
	flow->steps = steps;
	flow->capacity = capacity;
	return true;
}
