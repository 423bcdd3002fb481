#include "base/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/util.h"

enum {
	HUGE_PAGE = 2 << 20,
	LARGEST_BLOCK = 32 << 20,     /* glibc maps a larger one by itself */
	RESERVED = 2 * LARGEST_BLOCK, /* as addresses only */
};

void hr_heap_use_huge_pages(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
	mallopt(M_TOP_PAD, RESERVED);

	/* This makes the heap grow, and the padding keeps it from shrinking again. */
	HR_AUTO_FREE char *block = malloc(HUGE_PAGE);

	if (block)
		madvise((void *)HR_ALIGN_UP((uintptr_t)block, HUGE_PAGE), RESERVED, MADV_HUGEPAGE);
}
