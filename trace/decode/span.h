/* Synthesized samples in brief, and where they go. */
#pragma once

#include "trace/decode/flow.h"
#include "trace/symbols/machine.h"

/*
 * One sample of period 1 for each of some instructions of a block; or for one branch, which has no
 * block if no instruction made it. The flags and the target are the last sample's.
 */
struct hr_span {
	const struct hr_event_info *event;
	const struct hr_block *block;
	uint64_t ip; /* of the block */
	uint64_t to;
	uint64_t time;
	int32_t pid, tid, cpu;
	uint32_t call_depth;
	uint8_t first; /* apart from `count`, or gcc would load both at once, and stall */
	uint16_t flags;
	uint8_t count;
};

static inline uint64_t hr_span_ip(const struct hr_span *span, unsigned int index)
{
	return span->block ? span->ip + span->block->starts[span->first + index] : span->ip;
}

/* Sets the fields of a sample that a span determines, and leaves the others. */
void hr_span_expand(const struct hr_span *span, unsigned int index,
		    const struct hr_machine *machine, struct hr_sample *sample);

struct hr_gap_report {
	enum hr_gap cause;
	uint64_t time, ip;
	int32_t pid, tid, cpu;
};

/* In time order, on the main thread. Without `span`, spans go to `sample` one by one. */
struct hr_itrace_output {
	void *context;
	struct hr_error *(*sample)(void *context, const struct hr_sample *sample);
	struct hr_error *(*span)(void *context, const struct hr_span *span);
	struct hr_error *(*gap)(void *context, const struct hr_gap_report *gap); /* or NULL */
};
