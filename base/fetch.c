#include "base/fetch.h"

void hr_expression_offset(struct hr_expression *expression, int64_t offset)
{
	size_t count = expression->count;

	if (!offset || !count || count > HR_FETCH_MAX_STEPS)
		return;

	struct hr_fetch_step *last = &expression->steps[count - 1];

	if (count > 1 && last->code == HR_FETCH_ADD)
		last--;
	if (last->code == HR_FETCH_CONSTANT) {
		last->operand = (int64_t)((uint64_t)last->operand + (uint64_t)offset);
		return;
	}
	hr_expression_push(expression, HR_FETCH_CONSTANT, offset);
	hr_expression_push(expression, HR_FETCH_ADD, 0);
}

bool hr_expression_is_valid(const struct hr_expression *expression)
{
	size_t depth = 0;

	if (expression->count > HR_FETCH_MAX_STEPS)
		return false;
	for (size_t i = 0; i < expression->count; i++) {
		const struct hr_fetch_step *step = &expression->steps[i];

		if (step->code < HR_FETCH_LOAD) {
			depth++;
		} else if (step->code < HR_FETCH_ADD) {
			if (!depth || step->operand < 1 || step->operand > 8)
				return false;
		} else if (step->code > HR_FETCH_SHIFT_SIGNED || depth-- < 2) {
			return false;
		}
	}
	return depth == 1;
}
