/* Narrows a search among many sorted addresses, each step of which would wait for memory. */
#pragma once

#include "base/search.h"
#include "base/util.h"

/* Zeroed, it guides nowhere. */
struct hr_guide {
	uint32_t *firsts; /* for each of `count` equal stretches, its first item; then the end */
	uint64_t base;
	size_t count;
	int shift;
};

/* Each item has `stride` bytes, and starts with its address. Without memory, searching only takes
 * longer. */
void hr_guide_make(struct hr_guide *guide, const void *items, size_t stride, size_t count);
void hr_guide_deinit(struct hr_guide *guide);

static inline uint64_t hr_guide_address(const void *items, size_t stride, size_t index)
{
	return *(const uint64_t *)((const char *)items + index * stride);
}

/* Points to two numbers: the first item in the stretch that holds `address`, and the end. */
static inline const uint32_t *hr_guide_stretch(const struct hr_guide *guide, uint64_t address)
{
	uint64_t stretch = (HR_MAX(address, guide->base) - guide->base) >> guide->shift;

	return &guide->firsts[HR_MIN(stretch, guide->count - 1)];
}

/* How many of the items lie at `address` or before it. */
static inline size_t hr_guide_count(const struct hr_guide *guide, const void *items, size_t stride,
				    size_t count, uint64_t address)
{
	const uint32_t *stretch = guide->firsts ? hr_guide_stretch(guide, address) : NULL;
	size_t first = stretch ? stretch[0] : 0, end = stretch ? stretch[1] : count;

	return first + HR_COUNT_LEADING(i, end - first,
					hr_guide_address(items, stride, first + i) <= address);
}
