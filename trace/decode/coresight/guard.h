/*
 * Keeps from OpenCSD 1.3 the packets on which it crashes or hangs, and which garbage holds:
 * one that cancels a branch when none is waiting, an exception without its address or after a
 * return that the return stack cannot serve, and Q. The counts here are lower bounds of its own.
 */
#pragma once

#include "trace/decode/coresight/tree.h"

struct hr_etm_guard {
	uint32_t limit;	     /* how many elements the trace unit may leave uncommitted */
	uint32_t depth;	     /* how many are */
	uint32_t atoms;	     /* of those, the newest that are branches in a row */
	bool has_lost_count; /* until the next sync point */
	bool needs_address;

	bool has_return_stack;
	uint32_t returns;
	bool pops;	   /* the last branch was indirect, and no address has come */
	bool in_exception; /* the range that leads up to one takes no branch */
	bool after_source;
	bool after_atoms; /* rather than after an address */

	bool has_refused; /* for the caller to clear */
};

HR_MUST_USE struct hr_error *hr_etm_guard_attach(struct hr_etm_guard *guard,
						 const struct hr_etm_source *source,
						 dcd_tree_handle_t tree, uint8_t channel);
/* Takes every element that the decoder gives. */
void hr_etm_guard_note(struct hr_etm_guard *guard, const ocsd_generic_trace_elem *element);
