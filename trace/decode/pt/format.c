/* Intel PT as a trace format: what AUXTRACE_INFO and the event's attributes say about it. */
#include "trace/decode/pt/walker.h"

/* The words of AUXTRACE_INFO. Older recorders wrote only up to PER_CPU. */
enum {
	PMU_TYPE,
	TIME_SHIFT,
	TIME_MULT,
	TIME_ZERO,
	HAS_TIME_ZERO,
	TSC_BIT,
	NORETCOMP_BIT,
	SWITCH_SOURCE,
	SNAPSHOTS,
	PER_CPU,
	MTC_BIT,
	MTC_PERIOD_BITS,
	TSC_PER_CTC_NUMERATOR,
	TSC_PER_CTC_DENOMINATOR,
	CYC_BIT,
	BASE_RATIO,
};

enum {
	SWITCHES_FROM_TRACEPOINT = 1,
	SWITCHES_CPU_WIDE = 3,
	BUS_HZ = 100000000,
};

/* Bits of attr.config that are the same on every processor. */
#define CONFIG_EXPLICIT_BRANCH (1ull << 0)
#define CONFIG_POWER_EVENTS (1ull << 4)
#define CONFIG_BRANCH (1ull << 13)
#define CONFIG_NO_TNT (1ull << 55)

static uint64_t info(const struct hr_trace *trace, size_t word)
{
	return word < trace->aux->info.count ? trace->aux->info.items[word] : 0;
}

static struct hr_error *find_event(struct hr_trace *trace)
{
	bool all_timed = true;

	if (trace->aux->info.count <= PER_CPU)
		return hr_error_new("the recording's description of its trace is cut short");
	HR_VEC_FOR_EACH(event, &trace->header->events.list) {
		all_timed &= !!((*event)->attr.sample_type & PERF_SAMPLE_TIME);
		if (!trace->event && (*event)->attr.type == info(trace, PMU_TYPE))
			trace->event = *event;
	}
	if (!trace->event)
		return hr_error_new("the recording has a trace but no intel_pt event");
	if (trace->event->attr.config & CONFIG_NO_TNT)
		return hr_error_new("a trace that was recorded with notnt cannot be followed");
	trace->timeless = trace->options->timeless || !all_timed || !info(trace, HAS_TIME_ZERO) ||
			  !info(trace, TIME_MULT) ||
			  !(trace->event->attr.config & info(trace, TSC_BIT));
	return NULL;
}

static void set_clocks(struct hr_trace *trace, struct hr_pt_setup *setup)
{
	uint64_t config = trace->event->attr.config, period_bits = info(trace, MTC_PERIOD_BITS);
	struct hr_time_conv_body rate = { .shift = info(trace, TIME_SHIFT),
					  .mult = info(trace, TIME_MULT) };

	trace->clock = rate;
	trace->clock.zero = info(trace, TIME_ZERO);
	trace->base_ratio = (uint8_t)info(trace, BASE_RATIO);
	if (!trace->base_ratio && rate.mult)
		trace->base_ratio =
			(uint8_t)((hr_ns_to_ticks(&rate, 1000000000) + BUS_HZ / 2) / BUS_HZ);
	setup->rates = (struct hr_pt_rates){
		.tsc_per_ctc_numerator = info(trace, TSC_PER_CTC_NUMERATOR),
		.tsc_per_ctc_denominator = info(trace, TSC_PER_CTC_DENOMINATOR),
		.mtc_shift = period_bits
				     ? (config & period_bits) >> __builtin_ctzll(period_bits) & 15
				     : 0,
		.base_ratio = trace->base_ratio,
	};
	setup->carries_clock = config & info(trace, CYC_BIT) || trace->options->cycles;
}

static void set_wants(const struct hr_itrace_options *options, struct hr_pt_setup *setup)
{
	bool only_calls = !options->branches || options->calls || options->returns;

	setup->wants_runs = options->instructions || options->lines || options->cycles;
	setup->wants_returns = options->returns;
	setup->wanted_flags = HR_SAMPLE_BRANCH;
	if (only_calls && !setup->wants_runs && !options->last_branch_count)
		setup->wanted_flags = HR_SAMPLE_CALL | HR_SAMPLE_RETURN | HR_SAMPLE_ASYNC |
				      HR_SAMPLE_TRACE_BEGIN | HR_SAMPLE_TRACE_END;
}

static struct hr_error *add_stream(struct hr_trace *trace, const struct hr_aux_ring *ring)
{
	const struct hr_pt_setup *setup = trace->state;
	struct hr_trace_stream *entry = HR_OR_NOMEM(HR_VEC_ADD(&trace->streams));
	struct hr_pt_stream *stream = HR_OR_NOMEM(calloc(1, sizeof(*stream)));
	static const struct hr_aux_switches none;

	*entry = (struct hr_trace_stream){ stream, ring->cpu, ring->tid };
	stream->setup = setup;
	stream->ring = ring;
	stream->switches = ring->cpu < 0 ? &none : hr_aux_switches_of(trace->aux, ring->cpu);
	return hr_pt_plan_extents(trace->aux, ring, setup->snapshots, &stream->extents);
}

static struct hr_error *pt_open(struct hr_trace *trace)
{
	struct hr_pt_setup *setup = trace->state = HR_OR_NOMEM(calloc(1, sizeof(*setup)));

	HR_TRY(find_event(trace));

	uint64_t config = trace->event->attr.config, source = info(trace, SWITCH_SOURCE);

	setup->trace = trace;
	setup->compresses_returns = !(config & info(trace, NORETCOMP_BIT));
	setup->follows_code = !(config & CONFIG_EXPLICIT_BRANCH) || config & CONFIG_BRANCH;
	setup->snapshots = info(trace, SNAPSHOTS);
	set_clocks(trace, setup);
	set_wants(trace->options, setup);
	trace->per_cpu = info(trace, PER_CPU);
	trace->has_no_code = !setup->follows_code;
	trace->events = (1 << (config & CONFIG_POWER_EVENTS ? HR_EVENT_COUNT : HR_EVENT_MWAIT)) - 1;
	if (trace->per_cpu && !trace->timeless && !trace->event->attr.exclude_kernel &&
	    (source == SWITCHES_FROM_TRACEPOINT || source == SWITCHES_CPU_WIDE) &&
	    !hr_machine_kernel_symbol(trace->machine, "__switch_to", &setup->switch_ip))
		setup->switch_ip = 0;
	HR_VEC_FOR_EACH(ring, &trace->aux->rings)
		HR_TRY(add_stream(trace, *ring));
	return NULL;
}

static void pt_close(struct hr_trace *trace)
{
	HR_VEC_FOR_EACH(stream, &trace->streams) {
		if (stream->state)
			hr_pt_stream_deinit(stream->state);
		free(stream->state);
	}
	free(trace->state);
}

static struct hr_error *pt_cut(void *stream, void **result)
{
	struct hr_pt_piece *piece;

	HR_TRY(hr_pt_stream_cut(stream, &piece));
	*result = piece;
	return NULL;
}

static struct hr_error *pt_decode(void *piece, struct hr_code_cache *code, struct hr_flow *flow,
				  bool *more)
{
	return hr_pt_walk(piece, code, flow, more);
}

static void pt_free_piece(void *piece)
{
	free(((struct hr_pt_piece *)piece)->walker);
	free(piece);
}

static void pt_dump(const struct hr_trace *trace HR_UNUSED,
		    const struct hr_aux_ring *ring HR_UNUSED, const struct hr_aux_buffer *buffer,
		    const uint8_t *data, struct hr_buf *out)
{
	hr_pt_dump(data, buffer->size, out);
}

const struct hr_trace_format hr_intel_pt_format = {
	.type = HR_AUXTRACE_INTEL_PT,
	.name = "Intel PT",
	.open = pt_open,
	.close = pt_close,
	.cut = pt_cut,
	.decode = pt_decode,
	.free_piece = pt_free_piece,
	.dump = pt_dump,
};
