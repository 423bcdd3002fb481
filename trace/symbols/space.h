/* An address space with its past: what was mapped at each address at each time. */
#pragma once

#include "base/vec.h"
#include "trace/symbols/machine.h"

struct hr_image;

struct hr_mapping {
	struct hr_image *image; /* NULL for something unmapped */
	uint64_t start, end;
	uint64_t offset; /* in the image, of `start` */
	uint64_t time;
};

/* Disjoint ranges in order, each with all that it has held. Zeroed is empty. */
struct hr_space {
	HR_VEC(struct hr_space_range) ranges;
};

HR_MUST_USE struct hr_error *hr_space_map(struct hr_space *space, const struct hr_mapping *mapping);
/* Fills an empty space. The two share their past, so a fork costs little. */
HR_MUST_USE struct hr_error *hr_space_copy(struct hr_space *space, const struct hr_space *original);
void hr_space_deinit(struct hr_space *space);

/* NULL if nothing had been mapped there yet. Narrows `valid` to where the answer holds. */
const struct hr_mapping *hr_space_find(const struct hr_space *space, uint64_t time,
				       uint64_t address, struct hr_validity *valid);
/* What the ranges hold now, counted in order of address; NULL past the last. */
const struct hr_mapping *hr_space_latest(const struct hr_space *space, size_t index);

#define HR_ALWAYS_VALID ((struct hr_validity){ .end = UINT64_MAX, .until = UINT64_MAX })

static inline void hr_validity_clip(struct hr_validity *valid, uint64_t start, uint64_t end)
{
	valid->start = HR_MAX(valid->start, start);
	valid->end = HR_MIN(valid->end, end);
}

/* The same for a range of values, of which `value` is mapped at `address`. */
static inline void hr_validity_around(struct hr_validity *valid, uint64_t address, uint64_t value,
				      uint64_t start, uint64_t end)
{
	hr_validity_clip(valid, address - HR_MIN(value - start, address),
			 address + HR_MIN(end - value, ~address));
}

/* Narrows to the side of [start, end) that `address` is on, and says whether that is the inside. */
static inline bool hr_validity_split(struct hr_validity *valid, uint64_t address, uint64_t start,
				     uint64_t end)
{
	if (start >= end)
		return false;
	if (address < start)
		hr_validity_clip(valid, 0, start);
	else if (address >= end)
		hr_validity_clip(valid, end, UINT64_MAX);
	else
		hr_validity_clip(valid, start, end);
	return address >= start && address < end;
}

/* Narrows to the side of a change that `time` is on, and says whether the change has happened. */
static inline bool hr_validity_after(struct hr_validity *valid, uint64_t time, uint64_t change)
{
	if (change <= time)
		valid->from = HR_MAX(valid->from, change);
	else
		valid->until = HR_MIN(valid->until, change);
	return change <= time;
}
