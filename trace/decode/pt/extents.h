/* Which bytes of a ring's AUXTRACE payloads make up its Intel PT stream, and where it breaks. */
#pragma once

#include "trace/decode/aux.h"

/* How an extent follows the one before it. */
enum hr_pt_joint {
	HR_PT_JOINED,
	HR_PT_NEW_SNAPSHOT, /* also the first extent */
	HR_PT_TRUNCATED,    /* the kernel lost trace, and an AUX record says so */
	HR_PT_HOLE,	    /* trace is missing, and nothing says so */
};

struct hr_pt_extent {
	uint64_t file_offset;
	uint64_t size;
	uint64_t start;	 /* in the stream */
	uint64_t offset; /* as perf counts it, with padding */
	uint64_t reference;
	enum hr_pt_joint joint;
};

struct hr_pt_extents {
	HR_VEC(struct hr_pt_extent) list;
};

/* Leaves out padding, which may split a packet, and what a snapshot repeats of the one before. */
HR_MUST_USE struct hr_error *hr_pt_plan_extents(const struct hr_aux *aux,
						const struct hr_aux_ring *ring, bool snapshots,
						struct hr_pt_extents *extents);

/* The offset that perf shows for a position in the stream. */
uint64_t hr_pt_extents_offset(const struct hr_pt_extents *extents, uint64_t position);
