#include "tests/support/pt_recording.h"

#include <err.h>

#include "trace/decode/format.h"
#include "trace/perfdata/sections.h"

enum {
	PMU_TYPE = 8,
	CONFIG_PT = 1 << 0,
	CONFIG_CYC = 1 << 1,
	CONFIG_POWER_EVENTS = 1 << 4,
	CONFIG_MTC = 1 << 9,
	CONFIG_TSC = 1 << 10,
	CONFIG_NORETCOMP = 1 << 11,
	CONFIG_BRANCH = 1 << 13,
	MTC_PERIOD_AT = 14,
};

static const struct hr_time_conv_body tsc_clock = { .shift = 31, .mult = 894784853, .zero = 5000 };

void pt_check(struct hr_error *error)
{
	if (error)
		errx(1, "%s", error->message);
}

static void add_event(struct pt_recording *recording)
{
	const struct pt_recording_options *options = &recording->options;
	struct perf_event_attr attr = {
		.type = PMU_TYPE,
		.size = sizeof(attr),
		.config = CONFIG_PT | CONFIG_BRANCH | (options->timeless ? 0 : CONFIG_TSC) |
			  (options->mtc ? CONFIG_MTC | PT_MTC_SHIFT << MTC_PERIOD_AT : 0) |
			  (options->cyc ? CONFIG_CYC : 0) |
			  (options->noretcomp ? CONFIG_NORETCOMP : 0) |
			  (options->power_events ? CONFIG_POWER_EVENTS : 0),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
			       (options->timeless ? 0 : PERF_SAMPLE_TIME) |
			       (options->per_thread ? 0 : PERF_SAMPLE_CPU),
		.exclude_kernel = !options->kernel,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.context_switch = !options->per_thread,
		.mmap2 = 1,
		.comm = 1,
		.task = 1,
	};
	struct hr_event_info *event;

	pt_check(hr_event_set_add(&recording->events, &attr,
				  options->kernel ? "intel_pt//" : "intel_pt//u", &event));
	pt_check(hr_event_set_add_id(&recording->events, event, 1));
	if (!options->samples)
		return;
	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	pt_check(hr_event_set_add(&recording->events, &attr, "cycles", &event));
	pt_check(hr_event_set_add_id(&recording->events, event, 2));
}

void pt_recording_begin(struct pt_recording *recording, int fd,
			const struct pt_recording_options *options)
{
	uint64_t switch_source = options->per_thread ? 0 : options->cpu_wide ? 3 : 2;
	const uint64_t info[] = {
		HR_AUXTRACE_INTEL_PT,
		PMU_TYPE,
		tsc_clock.shift,
		tsc_clock.mult,
		tsc_clock.zero,
		true,
		CONFIG_TSC,
		CONFIG_NORETCOMP,
		switch_source,
		options->snapshots,
		!options->per_thread,
		CONFIG_MTC,
		15 << MTC_PERIOD_AT,
		2 * PT_TSC_PER_CTC,
		2,
		CONFIG_CYC,
		PT_BASE_RATIO,
		0,
	};

	*recording = (struct pt_recording){ .options = *options };
	add_event(recording);
	pt_check(hr_writer_create(&(struct hr_writer_options){ .fd = fd,
							       .name = "output",
							       .events = &recording->events },
				  &recording->writer));
	hr_section_add_string(hr_writer_feature(recording->writer, HR_FEATURE_ARCH), "x86_64");
	for (int i = 0; i < 2; i++)
		hr_buf_add_u32(hr_writer_feature(recording->writer, HR_FEATURE_NRCPUS),
			       options->cpus);
	pt_check(hr_writer_begin(recording->writer));
	hr_writer_add_body(recording->writer, HR_RECORD_AUXTRACE_INFO, info, sizeof(info));
}

void pt_recording_end(struct pt_recording *recording)
{
	pt_check(hr_writer_finish(recording->writer));
	hr_writer_destroy(recording->writer);
	hr_event_set_deinit(&recording->events);
}

void pt_put_record(struct pt_recording *recording, struct pt_moment moment, struct hr_record record)
{
	record.sample.event = recording->events.list.items[record.type == PERF_RECORD_SAMPLE];
	record.sample.pid = record.sample.tid = moment.pid;
	record.sample.cpu = moment.cpu;
	record.sample.time = hr_ticks_to_ns(&tsc_clock, moment.tsc);
	hr_writer_put(recording->writer, &record);
}

void pt_put_trace(struct pt_recording *recording, struct pt_moment moment, uint64_t ring_offset,
		  const void *data, size_t size)
{
	bool per_thread = recording->options.per_thread;
	struct hr_auxtrace_body body = { .offset = ring_offset,
					 .reference = moment.tsc,
					 .index = moment.cpu,
					 .tid = per_thread ? moment.pid : -1,
					 .cpu = per_thread ? -1 : moment.cpu };

	hr_writer_add_aux(recording->writer, &body, &(struct iovec){ (void *)data, size }, 1);
}

static void put_symbol(struct pt_recording *recording, struct pt_moment moment,
		       struct hr_ksymbol_record symbol)
{
	pt_put_record(recording, moment,
		      (struct hr_record){ .type = PERF_RECORD_KSYMBOL, .ksymbol = symbol });
}

void pt_put_program(struct pt_recording *recording, struct pt_moment moment, const char *name,
		    uint64_t address, const void *code, uint32_t size)
{
	struct bpf_prog_info info = { .id = ++recording->programs,
				      .jited_prog_len = size,
				      .jited_prog_insns = (uintptr_t)code,
				      .nr_jited_ksyms = 1,
				      .jited_ksyms = (uintptr_t)&address,
				      .nr_jited_func_lens = 1,
				      .jited_func_lens = (uintptr_t)&size };

	hr_writer_add_bpf_program(recording->writer, &info);
	put_symbol(
		recording, moment,
		(struct hr_ksymbol_record){ address, size, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, name });
	pt_put_record(recording, moment,
		      (struct hr_record){
			      .type = PERF_RECORD_BPF_EVENT,
			      .bpf_event = { PERF_BPF_EVENT_PROG_LOAD, 0, info.id, info.tag } });
}

void pt_put_unload(struct pt_recording *recording, struct pt_moment moment, const char *name,
		   uint64_t address, uint32_t size)
{
	put_symbol(recording, moment,
		   (struct hr_ksymbol_record){ address, size, PERF_RECORD_KSYMBOL_TYPE_BPF,
					       PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, name });
}

void pt_put_patch(struct pt_recording *recording, struct pt_moment moment, const char *name,
		  uint64_t address, const void *old, const void *code, uint16_t size)
{
	if (!old)
		put_symbol(recording, moment,
			   (struct hr_ksymbol_record){ address, size, PERF_RECORD_KSYMBOL_TYPE_OOL,
						       0, name });
	pt_put_record(
		recording, moment,
		(struct hr_record){ .type = PERF_RECORD_TEXT_POKE,
				    .misc = PERF_RECORD_MISC_KERNEL,
				    .text_poke = { address, old ? size : 0, size, old, code } });
}

void pt_add_packet(struct hr_buf *trace, struct pt_packet packet)
{
	static uint8_t bytes[32];
	static struct pt_encoder *encoder;

	if (!encoder) {
		struct pt_config config;

		pt_config_init(&config);
		config.begin = bytes;
		config.end = bytes + sizeof(bytes);
		encoder = pt_alloc_encoder(&config);
	}
	pt_enc_sync_set(encoder, 0);

	int size = pt_enc_next(encoder, &packet);

	if (size < 0)
		errx(1, "cannot encode a packet of type %d: %s", packet.type,
		     pt_errstr(pt_errcode(size)));
	hr_buf_add(trace, bytes, size);
}
