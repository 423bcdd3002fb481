/*
 * Where each source's trace lies in a recording. The kernel restarts the hardware for each AUX
 * record, so those are the units to decode; and CPUs that share a sink write into each other's
 * rings.
 */
#pragma once

#include "trace/decode/coresight/sources.h"
#include "trace/decode/format.h"

/* The part of an AUXTRACE payload that one AUX record describes. */
struct hr_etm_fragment {
	const struct hr_aux_ring *ring;
	uint64_t file_offset, ring_offset;
	uint64_t size; /* 0 if the file lacks the bytes */
	uint64_t time; /* by when it was written; HR_TIME_LATEST if unknown */
	int32_t cpu, tid;
	bool raw;
	bool continues; /* the fragment before, which the end of a payload cut */
	bool truncated;
};

/* One source's share of a fragment. */
struct hr_etm_part {
	const struct hr_etm_fragment *fragment;
	const struct hr_etm_source *source;
	uint8_t first_id; /* in force at its start */
	bool is_garbage;  /* its frames name no known source */
};

/* What one CPU, or one traced thread, ran. */
struct hr_etm_stream {
	const struct hr_trace *trace;
	const void *key;
	HR_VEC(struct hr_etm_part) parts;
	bool is_cut;
};

struct hr_etm_layout {
	struct hr_etm_sources sources;
	HR_VEC(struct hr_etm_fragment) fragments; /* in time order */
	HR_VEC(struct hr_etm_stream) streams;
};

/* With `sources` filled in, finds the rest. */
HR_MUST_USE struct hr_error *hr_etm_layout_build(struct hr_etm_layout *layout,
						 const struct hr_trace *trace);
void hr_etm_layout_deinit(struct hr_etm_layout *layout);

/* The source of a fragment that has no frames to name one. */
const struct hr_etm_source *hr_etm_own_source(const struct hr_etm_layout *layout,
					      const struct hr_etm_fragment *fragment);

/* The packet that every decodable stretch starts with. */
#define HR_ETM_SYNC "\0\0\0\0\0\0\0\0\0\0\0\x80"
enum {
	HR_ETM_SYNC_SIZE = sizeof(HR_ETM_SYNC) - 1
};
