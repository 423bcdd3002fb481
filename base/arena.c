#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum {
	FIRST_BLOCK = 4096,
	LARGEST_BLOCK = 64 << 10,
};

struct hr_arena_block {
	struct hr_arena_block *older;
	size_t capacity, used;
	char bytes[];
};

static inline void *take(struct hr_arena *arena, size_t size, size_t alignment)
{
	struct hr_arena_block *block = arena->newest;
	size_t at = block ? HR_ALIGN_UP(block->used, alignment) : 0;

	if (!block || at + size > block->capacity) {
		size_t usual =
			block ? HR_MIN(2 * block->capacity, (size_t)LARGEST_BLOCK) : FIRST_BLOCK;
		size_t capacity = HR_MAX(size, usual);

		block = malloc(sizeof(*block) + capacity);
		if (!block)
			return NULL;
		*block = (struct hr_arena_block){ arena->newest, capacity, 0 };
		arena->newest = block;
		at = 0;
	}
	block->used = at + size;
	return block->bytes + at;
}

void *hr_arena_zeros(struct hr_arena *arena, size_t size)
{
	void *piece = take(arena, size, sizeof(uint64_t));

	return piece ? memset(piece, 0, size) : NULL;
}

const char *hr_arena_text(struct hr_arena *arena, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = take(arena, size, 1);

	return copy ? memcpy(copy, text, size) : NULL;
}

void hr_arena_deinit(struct hr_arena *arena)
{
	for (struct hr_arena_block *older; arena->newest; arena->newest = older) {
		older = arena->newest->older;
		free(arena->newest);
	}
}
