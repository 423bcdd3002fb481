/* The kernel's changes to its own code, from TEXT_POKE records. */
#pragma once

#include "trace/symbols/space.h"

/* Zeroed is empty. */
struct hr_patches {
	struct hr_table cells;
};

HR_MUST_USE struct hr_error *hr_patches_add(struct hr_patches *patches,
					    const struct hr_text_poke_record *poke, uint64_t time);
void hr_patches_deinit(struct hr_patches *patches);

/*
 * Turns `size` bytes, of which the first `known` hold a copy from any time, into what they were at
 * `time`, and returns how many are known now. Only patches within `valid`, the life of the code's
 * mapping, count; it is narrowed to the time between two of them.
 */
size_t hr_patches_apply(const struct hr_patches *patches, uint64_t time, uint64_t address,
			uint8_t *bytes, size_t size, size_t known, struct hr_validity *valid);
