/* Recording Intel Processor Trace. */
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "trace/record/auxtrace.h"
#include "trace/record/open.h"
#include "trace/record/pmu.h"

/* The terms that depend on the CPU, with the files in sysfs that tell what it has. */
static const struct optional_term {
	const char *name;
	const char *capability;
	const char *values; /* a mask of the values beside 0; NULL for a flag */
} optional_terms[] = {
	{ "mtc", "caps/mtc", NULL },
	{ "mtc_period", "caps/mtc", "caps/mtc_periods" },
	{ "cyc", "caps/psb_cyc", NULL },
	{ "cyc_thresh", "caps/psb_cyc", "caps/cycle_thresholds" },
	{ "psb_period", "caps/psb_cyc", "caps/psb_periods" },
	{ "ptw", "caps/ptwrite", NULL },
	{ "fup_on_ptw", "caps/ptwrite", NULL },
	{ "pwr_evt", "caps/power_event_trace", NULL },
	{ "event", "caps/event_trace", NULL },
	{ "notnt", "caps/tnt_disable", NULL },
};

static uint64_t get(const struct hr_event *event, const char *term)
{
	return hr_pmu_get(hr_pmu_format(event->pmu, term), &event->attr);
}

static void set(struct hr_event *event, const char *term, uint64_t value)
{
	hr_pmu_set(hr_pmu_format(event->pmu, term), &event->attr, value);
}

static uint64_t supported_values(const char *pmu, const char *capability, const char *values)
{
	if (!hr_pmu_number(pmu, capability, 10, 1))
		return 0;
	return values ? hr_pmu_number(pmu, values, 16, 0) : 1 << 1;
}

/* 3 suits both periods: else the nearest below it, else the lowest. */
static int usual_period(uint64_t values)
{
	return values & 0xf ? 63 - __builtin_clzll(values & 0xf) : __builtin_ctzll(values);
}

static void set_defaults(struct hr_event *event)
{
	uint64_t mtc_periods = supported_values(event->pmu, "caps/mtc", "caps/mtc_periods");
	uint64_t psb_periods = supported_values(event->pmu, "caps/psb_cyc", "caps/psb_periods");

	set(event, "tsc", 1);
	if (mtc_periods) {
		set(event, "mtc", 1);
		set(event, "mtc_period", usual_period(mtc_periods));
	}
	if (mtc_periods && psb_periods)
		set(event, "psb_period", usual_period(psb_periods));
	set(event, "pt", 1);
	set(event, "branch", 1);
}

static struct hr_error *check_term(const struct hr_event *event, const struct optional_term *term)
{
	uint64_t valid = supported_values(event->pmu, term->capability, term->values) | 1;
	uint64_t value = get(event, term->name);
	struct hr_error *error;

	if (value < 64 && (valid >> value & 1))
		return NULL;
	if (valid == 1)
		return hr_error_new("this CPU does not support the term '%s'", term->name);
	error = hr_error_new("this CPU does not support %s=%llu; it takes 0", term->name,
			     (unsigned long long)value);
	for (int i = 1; i < 64; i++) {
		if (valid >> i & 1)
			error = hr_error_append(error, ", %d", i);
	}
	return error;
}

/* A CPU's trace has no thread ids, so the decoder needs the times of context switches. */
static struct hr_error *track_switches(struct hr_plan *plan)
{
	struct hr_event *event;

	if (!plan->threads.count || !hr_can_watch_cpus(&plan->online)) {
		plan->switch_source =
			plan->threads.count ? HR_SWITCHES_OF_TASKS : HR_SWITCHES_OF_CPUS;
		plan->tracks_switches = true;
		return NULL;
	}
	HR_TRY(hr_add_side_band_event(plan->events, true, &event));
	event->immediate = true;
	event->attr.context_switch = 1;
	event->attr.sample_type |= PERF_SAMPLE_CPU;
	plan->switch_source = HR_SWITCHES_OF_CPUS;
	plan->tracks_switches = false;
	return NULL;
}

static void check_snapshot_size(const struct hr_plan *plan)
{
	uint64_t sync_period = 2048ull << get(plan->aux, "psb_period");

	if (plan->options->snapshot && plan->snapshot_bytes <= sync_period + 256)
		hr_warn(plan->options->log,
			"decoding can start only every %llu bytes, so a snapshot of %llu may yield "
			"nothing; raise -S or lower psb_period",
			(unsigned long long)sync_period, (unsigned long long)plan->snapshot_bytes);
}

static struct hr_error *plan_trace(struct hr_plan *plan)
{
	const struct hr_recorder_options *options = plan->options;
	struct hr_event *event = plan->aux;
	bool timed = get(event, "tsc");

	HR_ARRAY_FOR_EACH(term, optional_terms)
		HR_TRY(check_term(event, term));
	/* Without this bit, the kernel would not take the others as they are. */
	set(event, "pt", 1);
	event->attr.exclude_guest =
		hr_pmu_number("/sys/module/kvm_intel/parameters", "pt_mode", 10, 0) == 1;
	if (!options->snapshot)
		event->attr.aux_watermark = HR_MIN(plan->aux_bytes / 4, (uint64_t)UINT32_MAX);
	check_snapshot_size(plan);
	plan->tracks_text_pokes = timed && !event->attr.exclude_kernel && !options->all_user;
	if (timed && !plan->per_thread && options->switch_events != HR_NO)
		return track_switches(plan);
	if (!plan->per_thread && !plan->command && !event->attr.exclude_user)
		hr_warn(options->log,
			"without tsc and switch events, only the kernel's part of the "
			"trace can be decoded; add --per-thread");
	return NULL;
}

/* How many ticks of the time stamp counter there are to the clock of MTC packets. */
static void add_crystal_ratio(struct hr_buf *words)
{
	unsigned int denominator = 0, numerator = 0;
#if defined(__x86_64__) || defined(__i386__)
	unsigned int unused;

	__get_cpuid(0x15, &denominator, &numerator, &unused, &unused);
#endif
	hr_buf_add_u64(words, numerator);
	hr_buf_add_u64(words, denominator);
}

static void describe(const struct hr_plan *plan, const struct hr_time_conv_body *clock,
		     struct hr_buf *words)
{
	const char *pmu = plan->aux->pmu, *filter = plan->aux->filter ?: "";
	const uint64_t leading[] = {
		plan->aux->attr.type,
		clock->shift,
		clock->mult,
		clock->zero,
		clock->mult != 0,
		hr_pmu_format(pmu, "tsc").mask,
		hr_pmu_format(pmu, "noretcomp").mask,
		plan->switch_source,
		plan->options->snapshot,
		!plan->per_thread,
		hr_pmu_format(pmu, "mtc").mask,
		hr_pmu_format(pmu, "mtc_period").mask,
	};
	size_t length = strlen(filter);

	if (!clock->mult)
		hr_warn(plan->options->log, "the kernel does not trust this machine's TSC, so the "
					    "trace cannot be matched with times");
	hr_buf_add(words, leading, sizeof(leading));
	add_crystal_ratio(words);
	hr_buf_add_u64(words, hr_pmu_format(pmu, "cyc").mask);
	hr_buf_add_u64(words, hr_pmu_number(pmu, "max_nonturbo_ratio", 10, 0));
	hr_buf_add_u64(words, length);
	hr_buf_add(words, filter, length);
	hr_buf_fill(words, 0, length ? 8 - length % 8 : 0);
	hr_buf_add_u64(words, hr_pmu_number(pmu, "caps/event_trace", 10, 0));
}

const struct hr_aux_kind hr_aux_intel_pt = {
	.pmu = "intel_pt",
	.title = "Intel PT",
	.where = "it needs an Intel CPU from Broadwell on, and virtual machines seldom pass it on",
	.type = HR_AUXTRACE_INTEL_PT,
	.set_defaults = set_defaults,
	.plan = plan_trace,
	.describe = describe,
};
