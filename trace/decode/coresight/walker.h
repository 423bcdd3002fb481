/*
 * Turns OpenCSD's elements into steps. A range of instructions does not say where its last one
 * went, so each is held back until the next element tells.
 */
#pragma once

#include "trace/decode/coresight/guard.h"
#include "trace/decode/coresight/layout.h"

struct hr_etm_range {
	uint64_t start, end; /* the same for an exception between two ranges */
	uint64_t ns;
	int32_t pid;
	uint16_t flags;
	enum hr_isa isa;
	bool taken;
};

struct hr_etm_walker {
	const struct hr_trace *trace;
	/* Set for each call of decode(). */
	struct hr_code_cache *code;
	struct hr_flow *flow;
	size_t first_untimed; /* the steps from here on wait for their first timestamp */

	struct hr_etm_guard guard;
	const struct hr_etm_part *part;
	uint64_t ns; /* for looking code up */
	uint64_t ticks;
	bool has_ticks;
	int32_t pid, tid;
	bool thread_changed;

	struct hr_etm_range held;
	bool is_holding;
	enum hr_gap gap; /* the last one, until code is decoded again; or 0 */
	const struct hr_dso *gap_dso;
};

/* Makes the walker a tree's receiver of elements and its memory. */
HR_MUST_USE struct hr_error *hr_etm_walker_attach(struct hr_etm_walker *walker,
						  dcd_tree_handle_t tree);
void hr_etm_walker_start_part(struct hr_etm_walker *walker, const struct hr_etm_part *part);
void hr_etm_walker_gap(struct hr_etm_walker *walker, enum hr_gap gap);
/* Marks a gap if the guard has refused a packet since the last call. */
void hr_etm_walker_note_refusal(struct hr_etm_walker *walker);
/* At the end of the stream. */
void hr_etm_walker_finish(struct hr_etm_walker *walker);
