/*
 * Time and cycles from TSC, TMA, MTC, CYC and CBR packets. libipt keeps its own clock private, and
 * rounds otherwise than perf, whose time stamps these are meant to equal.
 */
#pragma once

#include "trace/decode/pt/packet.h"

struct hr_pt_rates {
	uint32_t tsc_per_ctc_numerator, tsc_per_ctc_denominator;
	unsigned int mtc_shift;	 /* an MTC comes every 2^mtc_shift crystal ticks */
	unsigned int base_ratio; /* of the TSC to the bus clock */
};

/* Starts zeroed but for `rates` and `reference`. It depends on the packets alone, not on the code.
 */
struct hr_pt_clock {
	const struct hr_pt_rates *rates;
	uint64_t reference; /* a TSC value near the trace, for the byte that TSC packets lack */
	uint64_t time;	    /* in TSC ticks; zero while unknown */
	uint64_t tsc;	    /* the last TSC packet's */
	uint8_t previous;   /* packet type */
	uint8_t ratio;	    /* of the core's clock to the bus's */

	struct hr_pt_crystal {
		bool aligned; /* a TMA has tied it to the TSC */
		bool fresh;   /* and no MTC has come since */
		uint8_t last_mtc;
		uint64_t origin; /* in TSC ticks */
		uint64_t count;	 /* since then */
	} crystal;

	uint64_t cycle_origin; /* the time from which `cycles_since` counts */
	uint64_t cycles_since;
	double measured_cycle; /* TSC ticks a cycle up to the next MTC */
	bool has_measured_cycle;

	/* Cycles while tracing was on: counted by CYC packets, or else worked out from time. */
	bool tracing, in_psb, counts_cycles;
	bool cycles_are_fresh; /* the caller clears this */
	uint64_t cycles;
	uint64_t span_time, span_cycles;
};

bool hr_pt_clock_take(struct hr_pt_clock *clock, const struct hr_pt_packet *packet,
		      const struct hr_pt_packets *rest);

/* Takes every packet in turn. Returns whether it told the time anew. */
static inline bool hr_pt_clock_feed(struct hr_pt_clock *clock, const struct hr_pt_packet *packet,
				    const struct hr_pt_packets *rest)
{
	bool told = packet->type > HR_PT_TIP && hr_pt_clock_take(clock, packet, rest);

	clock->previous = packet->type;
	return told;
}
