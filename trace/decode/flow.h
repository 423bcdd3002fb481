/* Control flow, as each trace format's decoder hands it to the synthesizer. */
#pragma once

#include "trace/decode/block.h"

enum hr_step_kind {
	HR_STEP_RUN,	/* instructions that end in no taken branch */
	HR_STEP_BRANCH, /* instructions, the last of which went to `to`; or a branch with none */
	HR_STEP_THREAD, /* later steps belong to `thread`; with `detail`, on the CPU `ip` */
	HR_STEP_BREAK,	/* what follows does not continue what came before: stacks start afresh */
	HR_STEP_GAP,	/* trace is missing at `ip`; `detail` is an enum hr_gap */
	HR_STEP_CYCLES, /* `value` cycles had run in all at the end of the next step; with `detail`,
			   of all up to the next such */
	HR_STEP_EVENT,	/* `detail` is an enum hr_flow_event, with `value`; `ip` may be zero */
	HR_STEP_RESULT, /* of the next return or run: `value` if `detail` is set, and any `name` */
};

/* The numbers are perf's error codes, as far as it has any. */
enum hr_gap {
	HR_GAP_BAD_PACKET = 3,
	HR_GAP_NO_CODE = 5,
	HR_GAP_MISMATCH = 6,
	HR_GAP_OVERFLOW = 7,
	HR_GAP_LOST = 8,
	HR_GAP_ENDLESS_LOOP = 10,
	HR_GAP_BAD_WRITE = 11,
	HR_GAP_CUT = 32,
	HR_GAP_UNFINISHED,
	HR_GAP_LOST_RUNS,
	HR_GAP_END,
};

enum hr_flow_event {
	HR_EVENT_TRANSACTION,
	HR_EVENT_PTWRITE,
	HR_EVENT_CBR,
	HR_EVENT_PSB,
	HR_EVENT_MWAIT,
	HR_EVENT_PWRE,
	HR_EVENT_EXSTOP,
	HR_EVENT_PWRX,
	HR_EVENT_RUN, /* of the BPF program at `ip`, which took `value` nanoseconds */
	HR_EVENT_COUNT,
};

/*
 * Instructions are `count` of `block`, from its `first` on, with the block loaded at `ip`. A branch
 * with none (an interrupt, the start of tracing) comes from `ip`, and an interrupt returns there.
 * A call pushes its return address, and a return pops down to its target. A call with `detail`
 * stands for its return too, if nothing came between them and no return is to be shown.
 */
struct hr_step {
	union {
		const struct hr_block *block;
		const char *name;
	};
	uint64_t ip;
	union {
		uint64_t to; /* zero where tracing stops */
		uint64_t value;
		struct {
			int32_t pid, tid;
		} thread;
	};
	uint64_t time; /* in the format's ticks; the synthesizer keeps it from going back */
	/*
	 * Instructions: the tick at which the first one counts for a sampling period in time.
	 * THREAD: a number that grows with each switch, so that a stale one is ignored; or zero.
	 */
	uint64_t pace;
	uint16_t flags; /* enum hr_sample_flag, of the last instruction */
	uint8_t first;
	uint8_t count;
	uint8_t kind;
	uint8_t detail;
	bool estimated; /* `time` is a guess that stands even if it goes back */
	bool exact_ip;	/* an EVENT's address came with it */
};

/* A failed allocation sticks, so a decoder adds freely. */
struct hr_flow {
	struct hr_step *steps;
	size_t count;
	size_t capacity;
	size_t limit;	       /* a decoder pauses soon after this many */
	uint64_t instructions; /* how many ran, also in steps that nobody wanted */
	bool failed;
	struct hr_step spare;
};

bool hr_flow_grow(struct hr_flow *flow);

/* The next step, for the caller to fill in. */
static inline struct hr_step *hr_flow_add(struct hr_flow *flow)
{
	if (HR_UNLIKELY(flow->count == flow->capacity) && !hr_flow_grow(flow))
		return &flow->spare;
	return &flow->steps[flow->count++];
}

static inline bool hr_flow_is_full(const struct hr_flow *flow)
{
	return flow->count >= flow->limit || flow->failed;
}
