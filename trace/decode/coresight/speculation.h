/*
 * Keeps from OpenCSD a packet that reverses a branch when no branch is waiting to be reversed.
 * Garbage holds such packets, and OpenCSD 1.3 follows a stale pointer on them.
 */
#pragma once

#include "trace/decode/coresight/sources.h"

struct hr_etm_speculation {
	uint32_t limit;	  /* how many elements the trace unit may leave uncommitted */
	uint32_t depth;	  /* at least so many are */
	uint32_t atoms;	  /* of those, the newest that are branches in a row */
	bool has_refused; /* for the caller to clear */
};

HR_MUST_USE struct hr_error *hr_etm_speculation_attach(struct hr_etm_speculation *speculation,
						       const struct hr_etm_source *source,
						       dcd_tree_handle_t tree, uint8_t channel);
