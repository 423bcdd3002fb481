/* The tracing unit of one core: turns what the core does into packets, as the hardware would. */
#pragma once

#include "tests/support/pt_recording.h"

/* Starts zeroed but for the first four members. */
struct pt_core {
	const struct pt_recording_options *options;
	size_t psb_period;
	bool defers_tips; /* and fills long TNT packets */
	uint64_t tsc;

	struct hr_buf trace;
	size_t since_psb;
	bool on;
	uint64_t last_ip;
	uint64_t bits;
	unsigned int bit_count;
	uint64_t deferred[8];
	unsigned int deferred_count;
	uint64_t returns[64];
	unsigned int top, depth;
	unsigned int ratio;
	uint64_t cycles, tsc_fraction;
};

/* Each of these may first bring pending TNT bits out. */
void pt_core_flush(struct pt_core *core);
void pt_core_psb(struct pt_core *core, uint64_t ip);
void pt_core_tell_time(struct pt_core *core);
void pt_core_set_ratio(struct pt_core *core, unsigned int ratio);
void pt_core_spend(struct pt_core *core, unsigned int cycles);

void pt_core_enable(struct pt_core *core, uint64_t ip);
void pt_core_disable(struct pt_core *core);
/* Before the instruction at `ip`; to `handler`, or out of the trace if that is zero. */
void pt_core_interrupt(struct pt_core *core, uint64_t ip, uint64_t handler);
/* Tracing goes on at `ip`. */
void pt_core_overflow(struct pt_core *core, uint64_t ip);

void pt_core_conditional(struct pt_core *core, bool taken);
void pt_core_indirect(struct pt_core *core, uint64_t to);
void pt_core_call(struct pt_core *core, uint64_t return_address);
void pt_core_return(struct pt_core *core, uint64_t to);
