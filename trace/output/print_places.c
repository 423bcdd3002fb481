#include "trace/output/filter.h"
#include "trace/output/printer_state.h"
#include "trace/output/profile.h"
#include "trace/output/values.h"

#define PLACE_FIELDS (HR_FIELD(SYM) | HR_FIELD(SYMOFF) | HR_FIELD(DSO) | HR_FIELD(SRCLINE))

enum {
	MOST_TEXT = 3 << 19, /* that is remembered */
	ADDRESS_WIDTH = 16,
};

/* The ways in which one address is written. With the fields, they make up a style. */
enum form {
	FORM_IP,
	FORM_TARGET,
	FORM_FRAME,
	FORM_UNWOUND_FRAME = FORM_FRAME + 1,
};

static void add_symbol(const struct hr_place *place, const char *name, bool with_offset,
		       struct hr_buf *out)
{
	if (!place->symbol) {
		hr_buf_add_str(out, "[unknown]");
		return;
	}
	if (name)
		hr_buf_add_str(out, name);
	else
		hr_buf_add(out, place->symbol->name, place->symbol->name_length);
	if (with_offset) {
		hr_buf_add_str(out, "+0x");
		hr_buf_add_hex(out, place->symbol_offset, 0, ' ');
	}
}

static void add_dso(const struct hr_printer *printer, const struct hr_dso *dso, struct hr_buf *out)
{
	size_t width = printer->options->dso_width, start;

	hr_buf_add_char(out, '(');
	start = out->size;
	if (dso)
		hr_buf_add(out, dso->name, dso->name_length);
	else
		hr_buf_add_str(out, "[unknown]");
	if (width && !out->failed) {
		/* perf cuts a long name one short of the width. */
		out->size = HR_MIN(out->size, start + width - 1);
		hr_buf_pad_from(out, start, width);
	}
	hr_buf_add_char(out, ')');
}

static void add_source_line(const struct hr_printer *printer, const struct hr_place *place,
			    const struct hr_source_line *line, const char *before,
			    struct hr_buf *out)
{
	const char *slash;

	if (!place->dso)
		return;
	hr_buf_add_str(out, before);
	if (!line || !line->file) {
		hr_buf_add_str(out, place->dso->short_name);
		hr_buf_add_char(out, '[');
		hr_buf_add_hex(out, place->dso_offset, 0, ' ');
		hr_buf_add_char(out, ']');
		return;
	}
	slash = printer->options->full_source_path ? NULL : strrchr(line->file, '/');
	hr_buf_add_str(out, slash ? slash + 1 : line->file);
	hr_buf_add_char(out, ':');
	hr_buf_add_decimal(out, line->line, 0, ' ');
}

static void add_place(const struct hr_printer *printer, uint64_t fields, uint64_t address,
		      const struct hr_place *place, const struct hr_source_line *line, bool inlined,
		      struct hr_buf *out)
{
	hr_buf_add_hex(out, address, ADDRESS_WIDTH, ' ');
	if (HAS(fields, SYM)) {
		hr_buf_add_char(out, ' ');
		add_symbol(place, inlined ? line->function : NULL, HAS(fields, SYMOFF), out);
	}
	if (HAS(fields, DSO) && !inlined) {
		hr_buf_add_char(out, ' ');
		add_dso(printer, place->dso, out);
	}
	if (HAS(fields, SRCLINE))
		add_source_line(printer, place, line, "\n  ", out);
	if (inlined)
		hr_buf_add_str(out, " (inlined)");
}

static void format_place(struct hr_printer *printer, uint64_t fields, enum form form,
			 uint64_t address, const struct hr_place *place, struct hr_buf *out)
{
	bool with_inlines =
		form == FORM_UNWOUND_FRAME && !printer->options->no_inline && place->symbol;
	const struct hr_source_line *lines = NULL;
	size_t count = 0;

	if (place->dso && (with_inlines || HAS(fields, SRCLINE)))
		count = hr_machine_source(printer->machine, place, &lines);
	if (form == FORM_IP || form == FORM_TARGET) {
		add_place(printer, fields, address, place, count ? lines : NULL, false, out);
		return;
	}
	/* In a call chain, perf shows a user address as the offset in its file. */
	if (place->dso && !place->dso->in_kernel)
		address = place->dso_offset;
	for (size_t i = 0, shown = with_inlines && count ? count : 1; i < shown; i++) {
		hr_buf_add_char(out, '\t');
		add_place(printer, fields, address, place, count ? &lines[i] : NULL, i + 1 < shown,
			  out);
		hr_buf_add_char(out, '\n');
	}
}

/* An address that the sample's mode does not cover: a branch's end, or a page fault's. */
static void find_anywhere(struct hr_printer *printer, const struct hr_sample *sample,
			  uint64_t address, struct hr_place *place)
{
	hr_machine_find(printer->machine, hr_machine_space(printer->machine, sample->pid, address),
			hr_sample_moment(sample), address, place);
}

void hr_find_ip(struct hr_printer *printer, const struct hr_sample *sample, struct hr_place *place)
{
	hr_machine_find(printer->machine, hr_sample_space(sample), hr_sample_moment(sample),
			sample->ip, place);
}

static bool start_remembering(struct hr_printer *printer)
{
	printer->memo = printer->memo ?: malloc(sizeof(*printer->memo));
	printer->texts.size = 0;
	hr_buf_reserve(&printer->texts, MOST_TEXT);
	if (printer->memo)
		hr_memo_init(printer->memo, printer->machine, &printer->texts);
	return printer->memo;
}

/* Gives NULL without memory. */
static __attribute__((noinline)) struct hr_memo_entry *
remember(struct hr_printer *printer, const struct hr_spot *spot, uint16_t style, uint64_t time)
{
	const char *stop_at = printer->options->stop_at;
	struct hr_memo_entry *entry;
	struct hr_place place;

	if ((!printer->memo || printer->texts.size > MOST_TEXT) && !start_remembering(printer))
		return NULL;
	hr_machine_name(printer->machine, spot, time, &place);
	entry = hr_memo_keep(printer->memo, spot, style, &place.valid);
	entry->at = printer->texts.size;
	format_place(printer, style & PLACE_FIELDS, style & ~PLACE_FIELDS, spot->address, &place,
		     &printer->texts);
	entry->size = printer->texts.size - entry->at;
	entry->flag = stop_at && place.symbol && hr_list_has(stop_at, place.symbol->name);
	if (hr_buf_spare_stride(&printer->texts))
		return entry;
	free(HR_TAKE(printer->memo));
	return NULL;
}

/* The hot path. Returns whether a call chain is to end here. */
static inline __attribute__((always_inline)) bool print_spot(struct hr_printer *printer,
							     const struct hr_spot *spot,
							     uint16_t style, uint64_t time,
							     struct hr_buf *out)
{
	const struct hr_memo_entry *entry =
		printer->memo ? hr_memo_find(printer->memo, spot, time, style) : NULL;
	bool is_frame = (style & ~PLACE_FIELDS) > FORM_TARGET;
	char *at;

	if ((!entry && !(entry = remember(printer, spot, style, time))) ||
	    !(at = hr_buf_reserve(out, entry->size + HR_STRIDE)))
		return out->failed = true;
	out->size += entry->size;
	hr_put_strides(at, printer->texts.data + entry->at, entry->size);
	/* These show the address itself, which is another in each process. */
	if (!is_frame || !spot->dso)
		hr_put_hex(at + is_frame, spot->address, ADDRESS_WIDTH, ' ');
	return entry->flag;
}

void hr_fill_gaps(struct hr_printer *printer, const struct hr_buf *text,
		  const struct hr_name_gap *gaps, size_t count, struct hr_buf *out)
{
	size_t at = 0;

	if (printer->memo) {
		for (size_t i = 0; i < count; i++)
			hr_memo_expect(printer->memo, &gaps[i].spot, gaps[i].style);
		hr_memo_prefetch(printer->memo);
	}
	for (size_t i = 0; i < count; at = gaps[i++].at) {
		if (gaps[i].at > at && text->size - gaps[i].at >= HR_STRIDE)
			hr_buf_add_strides(out, text->data + at, gaps[i].at - at);
		else if (gaps[i].at > at)
			hr_buf_add(out, text->data + at, gaps[i].at - at);
		print_spot(printer, &gaps[i].spot, gaps[i].style, 0, out);
	}
	if (text->size > at)
		hr_buf_add(out, text->data + at, text->size - at);
}

static __attribute__((noinline)) bool print_now(struct hr_printer *printer, struct hr_spot spot,
						uint16_t style, uint64_t time, struct hr_buf *out)
{
	return print_spot(printer, &spot, style, time, out);
}

/* Prints the frames, or leaves gaps for them. */
static void print_places(struct hr_printer *printer, uint64_t fields, enum form form,
			 const struct hr_frame *frame, size_t count, uint64_t time,
			 struct hr_buf *out)
{
	struct hr_buf *gaps = printer->gaps;
	struct hr_name_gap *gap = gaps ? (void *)hr_buf_reserve(gaps, count * sizeof(*gap)) : NULL;
	struct hr_region_set *set = NULL;

	_Static_assert(PLACE_FIELDS <= UINT16_MAX && !(PLACE_FIELDS & 3), "a style holds both");
	for (const struct hr_frame *end = frame + count; frame < end; frame++) {
		if (!set || set->space != frame->space)
			set = hr_locator_set(&printer->locator, frame->space);

		struct hr_spot spot = hr_locate_in(&printer->locator, set, time, frame->address);
		uint16_t style = (fields & PLACE_FIELDS) | (form + frame->unwound);

		/* One remembered text serves all wild addresses. */
		spot.offset = spot.dso ? spot.offset : 0;
		if (HR_LIKELY(gap && spot.is_lasting))
			*gap++ = (struct hr_name_gap){ spot, out->size, style };
		else if (print_now(printer, spot, style, time, out))
			break;
	}
	if (gap)
		gaps->size = (char *)gap - gaps->data;
}

bool hr_prints_chain(const struct hr_printer *printer, const struct hr_sample *sample)
{
	return sample->callchain && !printer->options->hide_callchains;
}

void hr_print_ip(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		 struct hr_buf *out)
{
	uint64_t time = hr_sample_moment(sample);
	size_t count;

	if (!hr_prints_chain(printer, sample)) {
		hr_buf_add_char(out, ' ');
		print_places(printer, fields, FORM_IP,
			     &(struct hr_frame){ .address = sample->ip,
						 .space = hr_sample_space(sample) },
			     1, time, out);
		return;
	}
	count = hr_sample_frames(printer->machine, sample, printer->frames);
	if (printer->options->max_stack)
		count = HR_MIN(count, (size_t)printer->options->max_stack);
	hr_buf_add_char(out, '\n');
	print_places(printer, fields, FORM_FRAME, printer->frames, count, time, out);
}

static bool addr_is_code_or_fault(const struct hr_event_info *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return hr_event_is_branches(event) || (attr->type == PERF_TYPE_SOFTWARE &&
					       (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
						attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
						attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ));
}

void hr_print_addr(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		   struct hr_buf *out)
{
	const struct hr_frame target = { .address = sample->addr,
					 .space = hr_machine_space(printer->machine, sample->pid,
								   sample->addr) };

	if (addr_is_code_or_fault(sample->event))
		print_places(printer, fields & ~HR_FIELD(SRCLINE), FORM_TARGET, &target, 1,
			     hr_sample_moment(sample), out);
	else
		hr_buf_add_hex(out, sample->addr, 16, ' ');
}

static void add_branch_end(struct hr_printer *printer, uint64_t fields,
			   const struct hr_sample *sample, uint64_t address, struct hr_buf *out)
{
	struct hr_place place = { 0 };

	if (HAS(fields, DSO) || !HAS(fields, BRSTACK))
		find_anywhere(printer, sample, address, &place);
	if (!HAS(fields, BRSTACK) && HAS(fields, BRSTACKSYM)) {
		add_symbol(&place, NULL, true, out);
	} else {
		hr_buf_add_str(out, "0x");
		hr_buf_add_hex(out, !HAS(fields, BRSTACK) && place.dso ? place.dso_offset : address,
			       0, ' ');
	}
	if (HAS(fields, DSO))
		add_dso(printer, place.dso, out);
}

void hr_print_branch_stack(struct hr_printer *printer, uint64_t fields,
			   const struct hr_sample *sample, struct hr_buf *out)
{
	if (!HAS(fields, BRSTACK) && !HAS(fields, BRSTACKSYM) && !HAS(fields, BRSTACKOFF))
		return;
	for (size_t i = 0; i < sample->branch_count; i++) {
		if (HAS(fields, BRSTACK) || !HAS(fields, BRSTACKSYM))
			hr_buf_add_char(out, ' ');
		add_branch_end(printer, fields, sample, sample->branches[i].from, out);
		hr_buf_add_char(out, '/');
		add_branch_end(printer, fields, sample, sample->branches[i].to, out);
		hr_add_branch_flags(out, sample->branches[i].flags);
	}
}

size_t hr_print_call(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	uint64_t fields = hr_printer_fields(printer, sample->event), address = 0;
	struct hr_place place;
	size_t start;

	if (!HAS(fields, CALLINDENT))
		return 0;
	hr_find_ip(printer, sample, &place);
	if (HAS(fields, DSO) && !HAS(fields, IP) && !HAS(fields, ADDR)) {
		add_dso(printer, place.dso, out);
		hr_buf_add_char(out, '\t');
	}
	if (sample->flags & (HR_SAMPLE_CALL | HR_SAMPLE_TRACE_BEGIN))
		find_anywhere(printer, sample, address = sample->addr, &place);
	else if (sample->flags & (HR_SAMPLE_RETURN | HR_SAMPLE_TRACE_END))
		address = sample->ip;
	if (!address)
		return 0;
	start = out->size;
	hr_buf_fill(out, ' ', (size_t)sample->call_depth * 4);
	if (place.symbol)
		hr_buf_add(out, place.symbol->name, place.symbol->name_length);
	else
		hr_buf_add_hex(out, address, 16, ' ');
	if (sample->synth)
		hr_buf_printf(out, " = %s", sample->synth);
	return out->size - start;
}

static const struct hr_source_line *source_of(struct hr_printer *printer,
					      const struct hr_place *place)
{
	const struct hr_source_line *lines;

	return place->dso && hr_machine_source(printer->machine, place, &lines) ? lines : NULL;
}

void hr_print_srcline(struct hr_printer *printer, const struct hr_sample *sample,
		      const char *before, struct hr_buf *out)
{
	struct hr_place place;

	hr_find_ip(printer, sample, &place);
	add_source_line(printer, &place, source_of(printer, &place), before, out);
}

void hr_print_line(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out)
{
	const struct hr_source_line *line;
	struct hr_place place;
	const char *function;

	hr_find_ip(printer, sample, &place);
	line = source_of(printer, &place);
	if (!line || !line->file)
		return;
	function = line->function ?: place.symbol ? place.symbol->name : "[unknown]";
	hr_buf_add_source_line(out, hr_without_bpf_tag(function),
			       printer->options->full_source_path ? line->file
								  : basename(line->file),
			       line->line, hr_source_text(&printer->sources, line) ?: "");
}

void hr_print_srccode(struct hr_printer *printer, const struct hr_sample *sample,
		      struct hr_buf *out)
{
	struct hr_shown_source *shown =
		&printer->shown[(uint32_t)sample->tid % HR_ARRAY_SIZE(printer->shown)];
	const struct hr_source_line *line;
	struct hr_place place;
	const char *text;

	hr_find_ip(printer, sample, &place);
	line = source_of(printer, &place);
	text = line ? hr_source_text(&printer->sources, line) : NULL;
	if (!text || (shown->text == text && shown->tid == sample->tid))
		return;
	*shown = (struct hr_shown_source){ sample->tid, text };
	hr_buf_printf(out, "|%-8u %s\n", line->line, text);
}
