/* Many small pieces of memory that are freed together. A zeroed arena is empty. */
#pragma once

#include "base/util.h"

struct hr_arena {
	struct hr_arena_block *newest;
};

/* These give NULL without memory. Zeroed, and aligned for a 64-bit word: */
void *hr_arena_zeros(struct hr_arena *arena, size_t size);
const char *hr_arena_text(struct hr_arena *arena, const char *text);
void hr_arena_deinit(struct hr_arena *arena);
