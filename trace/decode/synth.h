/* Makes samples from the steps of any trace format, as the letters of --itrace ask. */
#pragma once

#include "trace/decode/events.h"
#include "trace/decode/gaps.h"
#include "trace/decode/lines.h"
#include "trace/decode/stack.h"

/* The counts at an event's last sample that showed instructions per cycle. */
struct hr_ipc_mark {
	uint64_t instructions, cycles;
};

/* A stream, as far as it has been read. */
struct hr_track {
	const struct hr_step *next, *end;
	uint64_t ticks;
	struct hr_span now; /* the time and the thread, and the last instructions */
	uint64_t switch_order;
	uint64_t run; /* names this stretch of unbroken trace */
	struct hr_thread_stack *stack;
	struct hr_line_seen line;
	uint8_t ratio;
	bool handed_over; /* hr_synth_end() has sampled `now` */

	uint64_t instructions, instructions_sampled;
	uint64_t instructions_skipped; /* which perf adds to the first sample that it shows */
	/* For a period in time: the last one that was sampled, and how far the next sample is. */
	uint64_t sampled_period, countdown;
	bool period_runs;
	bool block_was_cut; /* the last one ended for its length, so the count goes on */
	uint64_t cycles;
	bool cycles_are_exact, cycles_stay_exact;
	struct hr_ipc_mark instruction_mark, branch_mark;
};

struct hr_synth {
	const struct hr_trace *trace;
	struct hr_synth_events events;
	struct hr_itrace_output output;
	struct hr_gaps gaps;

	uint64_t period; /* in instructions, or a power of two in ticks */
	bool period_in_ticks;
	bool spans_suffice; /* samples carry nothing that a span lacks */
	bool keeps_calls, follows_only_calls;
	uint16_t branch_flags; /* a branch needs one of these */
	uint64_t skip, runs;
	struct hr_table stacks;
	struct hr_sample sample;
	uint64_t *callchain;
	struct hr_branch *branches;
	struct hr_buf text;
	struct hr_buf result; /* for the next return or run; or empty */
	struct hr_line_cache lines;
	bool has_shown_line;
};

/* `synth` is zeroed. The events are added to `set`. */
HR_MUST_USE struct hr_error *hr_synth_init(struct hr_synth *synth, const struct hr_trace *trace,
					   struct hr_event_set *set);
void hr_synth_deinit(struct hr_synth *synth);
void hr_synth_start(struct hr_synth *synth, struct hr_track *track,
		    const struct hr_trace_stream *stream);

/* The time of a step that comes next on the track. */
static inline uint64_t hr_track_time_of(const struct hr_track *track, const struct hr_step *step)
{
	return step->estimated || step->time > track->ticks ? step->time : track->ticks;
}

/* Takes the track's steps up to the first whose time is beyond `last`. */
HR_MUST_USE struct hr_error *hr_synth_run(struct hr_synth *synth, struct hr_track *track,
					  uint64_t last);
/* At the end of its stream. */
HR_MUST_USE struct hr_error *hr_synth_end(struct hr_synth *synth, struct hr_track *track);
HR_MUST_USE struct hr_error *hr_synth_gap(struct hr_synth *synth, const struct hr_gap_report *gap);

/* Gives a recorded sample the call chain and last branches that G and L ask for. */
const struct hr_sample *hr_synth_enrich(struct hr_synth *synth, const struct hr_sample *sample);
/* Frees a thread's stack, now or when the track that it runs on leaves it. */
void hr_synth_forget(struct hr_synth *synth, int32_t tid);
