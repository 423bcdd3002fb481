/*
 * Keeps from OpenCSD 1.3 the packets that recovery from a crash is no answer to. It spoils the heap
 * on a misprediction when no branch is waiting and on an exception without its address, and spins
 * on an absurd depth of speculation. Q is refused too. The counts here are lower bounds of its own.
 */
#pragma once

#include "trace/decode/coresight/tree.h"

struct hr_etm_guard {
	uint32_t limit;	     /* how many elements the trace unit may leave uncommitted */
	uint32_t depth;	     /* how many are */
	uint32_t atoms;	     /* of those, the newest that are branches in a row */
	bool has_lost_count; /* until the next sync point */
	bool needs_address;
	bool has_refused;     /* for the caller to clear */
	ocsd_trc_index_t end; /* of the last packet, which tells how far a crashed decoder came */
};

HR_MUST_USE struct hr_error *hr_etm_guard_attach(struct hr_etm_guard *guard,
						 const struct hr_etm_source *source,
						 dcd_tree_handle_t tree, uint8_t channel);
