#include <inttypes.h>

#include "trace/decode/events.h"
#include "trace/output/printer_state.h"
#include "trace/output/tracepoints.h"
#include "trace/output/values.h"

struct hr_error *hr_printer_create(const struct hr_print_options *options,
				   const struct hr_header *header, struct hr_machine *machine,
				   struct hr_printer **printer)
{
	struct hr_printer *self = HR_OR_NOMEM(calloc(1, sizeof(*self)));

	self->options = options;
	self->header = header;
	self->machine = machine;
	self->generation = hr_machine_generation(machine);
	hr_locator_init(&self->locator, machine, true);
	HR_EVENTS_FOR_EACH(event, &header->events)
	self->name_width = HR_MAX(self->name_width, strlen(event->name));
	*printer = self;
	return NULL;
}

void hr_printer_destroy(struct hr_printer *printer)
{
	hr_tracepoint_formats_destroy_ptr(&printer->tracepoints);
	hr_source_files_deinit(&printer->sources);
	HR_VEC_DEINIT(&printer->layouts);
	hr_buf_deinit(&printer->texts);
	hr_buf_deinit(&printer->last_head.text);
	free(printer->memo);
	free(printer);
}

static struct hr_event_layout learn_layout(struct hr_printer *printer,
					   const struct hr_event_info *event)
{
	bool chains = !printer->options->hide_callchains;
	struct hr_event_layout layout = {
		.known = true,
		.fields = hr_fields_of(&printer->options->fields, printer->header, event, chains),
	};

	layout.bare_comm =
		chains && HAS(layout.fields, IP) &&
		((event->attr.sample_type | event->added_sample_type) & PERF_SAMPLE_CALLCHAIN);
	while (printer->layouts.count <= event->index) {
		if (!HR_VEC_ADD(&printer->layouts))
			return layout;
	}
	return printer->layouts.items[event->index] = layout;
}

static inline struct hr_event_layout layout_of(struct hr_printer *printer,
					       const struct hr_event_info *event)
{
	if (HR_LIKELY(event->index < printer->layouts.count &&
		      printer->layouts.items[event->index].known))
		return printer->layouts.items[event->index];
	return learn_layout(printer, event);
}

uint64_t hr_printer_fields(struct hr_printer *printer, const struct hr_event_info *event)
{
	return layout_of(printer, event).fields;
}

/* As "%*d". */
static void add_id(struct hr_buf *out, int32_t id, size_t width)
{
	if (HR_UNLIKELY(id < 0))
		hr_buf_printf(out, "%*d", (int)width, id);
	else
		hr_buf_add_decimal(out, id, width, ' ');
}

static void add_ids(struct hr_buf *out, uint64_t fields, const struct hr_sample *sample)
{
	if (HAS(fields, PID) && HAS(fields, TID)) {
		size_t start;

		add_id(out, sample->pid, 5);
		hr_buf_add_char(out, '/');
		start = out->size;
		add_id(out, sample->tid, 0);
		hr_buf_pad_from(out, start, 5);
	} else {
		add_id(out, HAS(fields, PID) ? sample->pid : sample->tid, 5);
	}
	hr_buf_add_char(out, ' ');
}

static void add_task(struct hr_printer *printer, struct hr_event_layout layout,
		     const struct hr_sample *sample, int32_t named_tid, struct hr_buf *out)
{
	struct hr_cached_task *cached =
		&printer->tasks[(uint32_t)named_tid % HR_ARRAY_SIZE(printer->tasks)];
	const struct hr_task_key key = { *printer->generation, sample->event, sample->pid,
					 sample->tid };
	uint64_t time = hr_sample_moment(sample);
	size_t start = out->size;
	char *end;

	if (HR_LIKELY(cached->task.tid == named_tid && !memcmp(&key, &cached->key, sizeof(key)) &&
		      time >= cached->task.from && time < cached->task.until &&
		      (end = hr_buf_reserve(out, sizeof(cached->text))))) {
		memcpy(end, cached->text, sizeof(cached->text));
		out->size += cached->size;
		return;
	}
	hr_machine_task(printer->machine, named_tid, time, &cached->task);
	if (HAS(layout.fields, COMM)) {
		hr_buf_add_aligned(out, cached->task.comm, strlen(cached->task.comm),
				   layout.bare_comm ? 0 : 16, ' ');
		hr_buf_add_char(out, ' ');
	}
	if (HAS(layout.fields, PID) || HAS(layout.fields, TID))
		add_ids(out, layout.fields, sample);
	cached->key = key;
	cached->size = out->size - start;
	if (cached->size)
		memcpy(cached->text, out->data + start, cached->size);
}

static void add_cpu(struct hr_buf *out, int32_t cpu)
{
	hr_buf_add_char(out, '[');
	if (HR_UNLIKELY(cpu < 0))
		hr_buf_printf(out, "%03d", cpu);
	else
		hr_buf_add_decimal(out, cpu, 3, '0');
	hr_buf_add_str(out, "] ");
}

static void add_time_of_day(const struct hr_printer *printer, uint64_t time, struct hr_buf *out)
{
	struct hr_cursor in = hr_header_section(printer->header, HR_FEATURE_CLOCK_DATA);
	uint64_t wall, clock;

	hr_cursor_u64(&in); /* version and clock id */
	wall = hr_cursor_u64(&in);
	clock = hr_cursor_u64(&in);
	if (in.failed)
		hr_buf_add_str(out, "disabled");
	else
		hr_add_date(out, wall + time - clock, printer->options->nanoseconds);
	hr_buf_add_char(out, ' ');
}

static uint64_t shown_time(struct hr_printer *printer, uint64_t time)
{
	uint64_t origin = printer->time_origin ?: time;

	if (printer->options->time_style == HR_TIME_ABSOLUTE)
		return time;
	printer->time_origin = printer->options->time_style == HR_TIME_DELTA ? time : origin;
	return time > origin ? time - origin : 0;
}

void hr_print_start(struct hr_printer *printer, const struct hr_sample *sample, int32_t named_tid,
		    uint32_t record_type, struct hr_buf *out)
{
	struct hr_event_layout layout = layout_of(printer, sample->event);
	uint64_t fields = layout.fields;

	add_task(printer, layout, sample, named_tid, out);
	if (HAS(fields, CPU))
		add_cpu(out, sample->cpu);
	if (HAS(fields, MISC))
		hr_add_misc(out, record_type, sample->misc);
	if (HAS(fields, TOD))
		add_time_of_day(printer, sample->time, out);
	if (HAS(fields, TIME)) {
		hr_add_time(out, shown_time(printer, sample->time), printer->options->nanoseconds,
			    true);
		hr_buf_add_str(out, ": ");
	}
}

static void add_period_and_event(struct hr_printer *printer, const struct hr_sample *sample,
				 struct hr_buf *out)
{
	uint64_t fields = hr_printer_fields(printer, sample->event);
	const char *name = sample->event->name;

	if (HAS(fields, PERIOD)) {
		hr_buf_add_decimal(out, sample->period, 10, ' ');
		hr_buf_add_char(out, ' ');
	}
	if (HAS(fields, EVENT)) {
		hr_buf_add_aligned(out, name, strlen(name), printer->name_width, ' ');
		hr_buf_add_str(out, ": ");
	}
}

void hr_print_head(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	struct hr_buf *last = &printer->last_head.text;

	hr_print_start(printer, sample, sample->tid, PERF_RECORD_SAMPLE, out);
	if (sample->event != printer->last_head.event ||
	    sample->period != printer->last_head.period) {
		printer->last_head.event = sample->event;
		printer->last_head.period = sample->period;
		last->size = 0;
		add_period_and_event(printer, sample, last);
		hr_buf_spare_stride(last);
	}
	out->failed |= last->failed;
	if (!last->failed)
		hr_buf_add_strides(out, last->data, last->size);
}

void hr_print_flags(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	if (!HAS(hr_printer_fields(printer, sample->event), FLAGS))
		return;
	hr_buf_add_str(out, "  ");
	hr_add_sample_flags(out, sample->flags);
	hr_buf_add_char(out, ' ');
}

static void print_insn(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		       struct hr_buf *out)
{
	const struct hr_print_options *options = printer->options;
	struct hr_sample fetched;

	if (!HAS(fields, INSN) && !HAS(fields, INSNLEN))
		return;
	if (!sample->insn_size && sample->ip) {
		fetched = *sample;
		hr_fetch_insn(printer, &fetched);
		sample = &fetched;
	}
	if (HAS(fields, INSNLEN)) {
		hr_buf_add_str(out, " ilen: ");
		hr_buf_add_decimal(out, sample->insn_size, 0, ' ');
	}
	if (!HAS(fields, INSN) || !sample->insn_size)
		return;
	if (options->disassemble) {
		options->disassemble(options->disassemble_context, sample, out);
		return;
	}
	hr_buf_add_str(out, " insn:");
	for (unsigned int i = 0; i < sample->insn_size; i++) {
		hr_buf_add_char(out, ' ');
		hr_buf_add_hex(out, sample->insn[i], 2, '0');
	}
}

static void print_code(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		       struct hr_buf *out)
{
	print_insn(printer, fields, sample, out);
	if (sample->branch_count && (HAS(fields, BRSTACKINSN) || HAS(fields, BRSTACKINSNLEN)))
		hr_print_branch_code(printer, fields, sample, out);
}

static void print_ipc(uint64_t fields, const struct hr_sample *sample, struct hr_buf *out)
{
	uint64_t hundredths;

	if (!HAS(fields, IPC) || !sample->insn_count || !sample->cycle_count)
		return;
	hundredths = sample->insn_count * 100 / sample->cycle_count;
	hr_buf_printf(out, " \t IPC: %" PRIu64 ".%02" PRIu64 " (%" PRIu64 "/%" PRIu64 ") ",
		      hundredths / 100, hundredths % 100, sample->insn_count, sample->cycle_count);
}

static void end_sample(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		       struct hr_buf *out)
{
	hr_buf_add_char(out, '\n');
	if (HAS(fields, SRCCODE))
		hr_print_srccode(printer, sample, out);
}

void hr_print_branch(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	uint64_t fields = hr_printer_fields(printer, sample->event);
	/* On one line, the source comes after the target. */
	bool source_last =
		HAS(fields, SRCLINE) && !(HAS(fields, IP) && hr_prints_chain(printer, sample));

	if (HAS(fields, IP))
		hr_print_ip(printer, source_last ? fields & ~HR_FIELD(SRCLINE) : fields, sample,
			    out);
	if (HAS(fields, ADDR)) {
		hr_buf_add_str(out, " => ");
		hr_print_addr(printer, fields, sample, out);
	}
	print_ipc(fields, sample, out);
	if (source_last)
		hr_print_srcline(printer, sample, "\n  ", out);
	print_code(printer, fields, sample, out);
	end_sample(printer, fields, sample, out);
}

static void print_trace(struct hr_printer *printer, const struct hr_sample *sample,
			struct hr_buf *out)
{
	if (!printer->tracepoints) {
		HR_AUTO_ERROR struct hr_error *error =
			hr_tracepoint_formats_create(printer->header, printer->machine,
						     printer->options->log, &printer->tracepoints);

		out->failed |= error != NULL; /* only memory can run out */
	}
	if (printer->tracepoints)
		hr_tracepoint_formats_print(printer->tracepoints, sample, out);
}

static void print_memory(struct hr_printer *printer, uint64_t fields,
			 const struct hr_sample *sample, struct hr_buf *out)
{
	if (HAS(fields, ADDR))
		hr_print_addr(printer, fields, sample, out);
	if (HAS(fields, DATA_SRC)) {
		size_t start = out->size;

		hr_add_data_source(out, sample->data_src);
		printer->data_source_width = HR_MAX(printer->data_source_width, out->size - start);
		hr_buf_pad_from(out, start, printer->data_source_width);
	}
	if (HAS(fields, WEIGHT))
		hr_buf_add_decimal(out, sample->weight, 16, ' ');
	if (HAS(fields, INS_LAT))
		hr_buf_add_decimal(out, sample->insn_latency, 16, ' ');
}

static void print_pages(uint64_t fields, const struct hr_sample *sample, struct hr_buf *out)
{
	if (HAS(fields, PHYS_ADDR))
		hr_buf_add_hex(out, sample->phys_addr, 16, ' ');
	if (HAS(fields, DATA_PAGE_SIZE)) {
		hr_buf_add_char(out, ' ');
		hr_add_size(out, sample->data_page_size);
	}
	if (HAS(fields, CODE_PAGE_SIZE)) {
		hr_buf_add_char(out, ' ');
		hr_add_size(out, sample->code_page_size);
	}
}

void hr_print_tail(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	uint64_t fields = hr_printer_fields(printer, sample->event);
	const struct perf_event_attr *attr = &sample->event->attr;

	hr_print_flags(printer, sample, out);
	if (hr_event_is_branches(sample->event)) {
		if (HAS(fields, CALLINDENT))
			hr_buf_fill(out, ' ',
				    hr_call_padding(&printer->call_column,
						    hr_print_call(printer, sample, out)));
		hr_print_branch(printer, sample, out);
		return;
	}
	if (HAS(fields, TRACE) && sample->raw)
		print_trace(printer, sample, out);
	if (HAS(fields, SYNTH) && sample->synth)
		hr_buf_add_str(out, sample->synth);
	if (HAS(fields, SYNTH) && hr_event_is_lines(sample->event))
		hr_print_line(printer, sample, out);
	print_memory(printer, fields, sample, out);
	if (HAS(fields, IP))
		hr_print_ip(printer, fields, sample, out);
	if (HAS(fields, IREGS))
		hr_add_registers(out, hr_machine_arch(printer->machine), &sample->intr_regs);
	if (HAS(fields, UREGS))
		hr_add_registers(out, hr_machine_arch(printer->machine), &sample->user_regs);
	if (sample->branch_count)
		hr_print_branch_stack(printer, fields, sample, out);
	if (HAS(fields, BPF_OUTPUT) && attr->type == PERF_TYPE_SOFTWARE &&
	    attr->config == PERF_COUNT_SW_BPF_OUTPUT)
		hr_add_bpf_output(out, sample->raw, sample->raw_size);
	print_code(printer, fields, sample, out);
	print_pages(fields, sample, out);
	print_ipc(fields, sample, out);
	end_sample(printer, fields, sample, out);
}

void hr_print_sample(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	if (!hr_printer_fields(printer, sample->event))
		return;
	hr_print_head(printer, sample, out);
	hr_print_tail(printer, sample, out);
}
