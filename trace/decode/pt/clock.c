#include "trace/decode/pt/clock.h"

#define TSC_WRAP (1ull << 56)
/* A rate that is this much slower than the core's clock means that the core has paused. */
#define SLOWEST_PLAUSIBLE 1.25

static uint64_t to_ticks(double value)
{
	return value >= 0 && value < 0x1p64 ? (uint64_t)value : 0;
}

static uint64_t crystal_to_tsc(const struct hr_pt_rates *rates, uint64_t count)
{
	uint64_t up = rates->tsc_per_ctc_numerator, down = rates->tsc_per_ctc_denominator;

	return count / down * up + count % down * up / down;
}

static double nominal_cycle(const struct hr_pt_clock *clock, unsigned int ratio)
{
	return (double)clock->rates->base_ratio / ratio;
}

/* Returns the time of an MTC packet. */
static uint64_t advance_crystal(struct hr_pt_crystal *crystal, const struct hr_pt_rates *rates,
				uint8_t mtc)
{
	/* A TMA holds only 16 bits of the crystal's count, which a long period goes beyond. */
	unsigned int known_bits = crystal->fresh ? HR_MIN(8u, 16 - rates->mtc_shift) : 8;
	uint64_t periods = ((mtc - crystal->last_mtc - 1u) & ((1u << known_bits) - 1)) + 1;

	crystal->count += periods << rates->mtc_shift;
	crystal->last_mtc = mtc;
	crystal->fresh = false;
	return crystal->origin + crystal_to_tsc(rates, crystal->count);
}

static bool interrupts_counting(enum hr_pt_type type)
{
	return type <= HR_PT_BAD || type == HR_PT_TSC || type == HR_PT_TMA ||
	       type == HR_PT_TIP_PGD || type == HR_PT_OVF || type == HR_PT_STOP ||
	       (type >= HR_PT_EXSTOP && type <= HR_PT_PWRX);
}

/* Looks ahead to the next MTC that has a cycle count, so that time between the two is even. */
static void measure_cycle(struct hr_pt_clock *clock, struct hr_pt_packets ahead)
{
	struct hr_pt_crystal crystal = clock->crystal;
	struct hr_pt_packet packet = { .type = HR_PT_MTC };
	uint64_t cycles = 0, time = clock->time;
	unsigned int ratio = 0;

	for (bool found = false; !found;) {
		bool after_cyc = packet.type == HR_PT_CYC;

		hr_pt_read(&ahead, &packet);
		if (interrupts_counting(packet.type))
			return;
		if (packet.type == HR_PT_CYC) {
			cycles += packet.payload;
		} else if (packet.type == HR_PT_CBR) {
			if (ratio && ratio != (uint8_t)packet.payload)
				return;
			ratio = (uint8_t)packet.payload;
		} else if (packet.type == HR_PT_MTC) {
			uint64_t next = advance_crystal(&crystal, clock->rates, packet.payload);

			if (next < time)
				return;
			time = next;
			found = after_cyc;
		}
	}
	if (!cycles)
		return;
	ratio = ratio ? ratio : clock->ratio;
	clock->measured_cycle = (double)(time - clock->time) / cycles;
	clock->has_measured_cycle =
		!ratio || clock->measured_cycle <= SLOWEST_PLAUSIBLE * nominal_cycle(clock, ratio);
}

static void restart_cycles(struct hr_pt_clock *clock)
{
	clock->cycle_origin = clock->time;
	clock->cycles_since = 0;
}

static void start_span(struct hr_pt_clock *clock)
{
	clock->span_time = clock->time;
	clock->span_cycles = clock->cycles;
}

static void estimate_cycles(struct hr_pt_clock *clock)
{
	if (clock->counts_cycles)
		return;
	clock->cycles_are_fresh = true;
	if (!clock->tracing || clock->time <= clock->span_time || !clock->rates->base_ratio)
		return;

	double per_tick = clock->ratio / (double)clock->rates->base_ratio;

	clock->cycles = HR_MAX(clock->cycles, to_ticks((clock->time - clock->span_time) * per_tick +
						       clock->span_cycles));
}

static void take_tsc(struct hr_pt_clock *clock, uint64_t low)
{
	uint64_t near = clock->time ? clock->time : clock->reference;
	uint64_t tsc = near / TSC_WRAP * TSC_WRAP + low;

	if (near && tsc < near && near - tsc > TSC_WRAP / 2)
		tsc += TSC_WRAP;
	else if (tsc > near && tsc - near > TSC_WRAP / 2 && tsc >= TSC_WRAP)
		tsc -= TSC_WRAP;
	clock->tsc = tsc;
	/* A TSC packet can slip behind an MTC. */
	clock->time = HR_MAX(clock->time, tsc);
	clock->crystal.aligned = false;
	if (clock->previous == HR_PT_CYC) {
		restart_cycles(clock);
		clock->has_measured_cycle = false;
	}
}

static void take_tma(struct hr_pt_clock *clock, const struct hr_pt_packet *packet)
{
	const struct hr_pt_rates *rates = clock->rates;
	uint64_t into_period = packet->payload & ((1u << rates->mtc_shift) - 1);

	if (!rates->tsc_per_ctc_numerator || !rates->tsc_per_ctc_denominator)
		return;
	if (clock->tracing && !clock->in_psb)
		start_span(clock);
	else
		estimate_cycles(clock);
	clock->crystal = (struct hr_pt_crystal){
		.aligned = true,
		.fresh = true,
		.last_mtc = packet->payload >> rates->mtc_shift,
		.origin = clock->tsc - packet->count - crystal_to_tsc(rates, into_period),
	};
}

static bool take_mtc(struct hr_pt_clock *clock, uint8_t mtc, const struct hr_pt_packets *rest)
{
	if (!clock->crystal.aligned)
		return false;
	clock->time = HR_MAX(clock->time, advance_crystal(&clock->crystal, clock->rates, mtc));
	estimate_cycles(clock);
	if (clock->previous == HR_PT_CYC) {
		restart_cycles(clock);
		clock->has_measured_cycle = false;
		measure_cycle(clock, *rest);
	}
	return true;
}

static bool take_cyc(struct hr_pt_clock *clock, uint64_t cycles)
{
	clock->counts_cycles = clock->cycles_are_fresh = true;
	clock->cycles_since += cycles;
	if (clock->tracing)
		clock->cycles += cycles;
	if (!clock->cycle_origin || (!clock->has_measured_cycle && !clock->ratio))
		return false;

	double cycle = clock->has_measured_cycle ? clock->measured_cycle
						 : nominal_cycle(clock, clock->ratio);

	clock->time =
		HR_MAX(clock->time, to_ticks(clock->cycle_origin + clock->cycles_since * cycle));
	return true;
}

static void take_cbr(struct hr_pt_clock *clock, uint8_t ratio)
{
	if (ratio == clock->ratio)
		return;
	clock->ratio = ratio;
	restart_cycles(clock);
	start_span(clock);
}

bool hr_pt_clock_take(struct hr_pt_clock *clock, const struct hr_pt_packet *packet,
		      const struct hr_pt_packets *rest)
{
	switch (packet->type) {
	case HR_PT_TSC:
		take_tsc(clock, packet->payload);
		return true;
	case HR_PT_MTC:
		return take_mtc(clock, packet->payload, rest);
	case HR_PT_CYC:
		return take_cyc(clock, packet->payload);
	case HR_PT_TMA:
		take_tma(clock, packet);
		break;
	case HR_PT_CBR:
		take_cbr(clock, packet->payload);
		break;
	case HR_PT_TIP_PGE:
		start_span(clock);
		/* fall through */
	case HR_PT_FUP:
		clock->tracing = true;
		break;
	case HR_PT_STOP:
		clock->crystal.aligned = false;
		/* fall through */
	case HR_PT_TIP_PGD:
	case HR_PT_OVF:
		clock->tracing = false;
		break;
	case HR_PT_PSB:
	case HR_PT_PSBEND:
		clock->in_psb = packet->type == HR_PT_PSB;
		break;
	}
	return packet->type == HR_PT_OVF;
}
