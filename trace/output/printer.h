/*
 * Formats samples as `perf script` does, into a buffer. A printer caches text and is not shared:
 * each thread makes its own.
 */
#pragma once

#include "base/log.h"
#include "trace/output/fields.h"

struct hr_machine;
struct hr_printer;

enum hr_time_style {
	HR_TIME_ABSOLUTE,
	HR_TIME_RELATIVE,
	HR_TIME_DELTA
};

struct hr_print_options {
	struct hr_field_choice fields;
	enum hr_time_style time_style; /* the other styles need one printer to see every sample */
	bool nanoseconds;
	bool hide_callchains;
	bool no_inline;
	bool full_source_path;
	unsigned int max_stack; /* 0 for no limit */
	unsigned int dso_width; /* DSO names are padded to this */
	const char *stop_at;	/* comma-separated symbols at which call chains end */
	/* If set, -F insn adds what this does in place of " insn:" and the bytes. */
	void (*disassemble)(void *context, const struct hr_sample *sample, struct hr_buf *out);
	void *disassemble_context;
	const struct hr_log *log;
};

/* The arguments must outlive the printer, and synthesized events must be in the header by now. */
HR_MUST_USE struct hr_error *hr_printer_create(const struct hr_print_options *options,
					       const struct hr_header *header,
					       struct hr_machine *machine,
					       struct hr_printer **printer);
void hr_printer_destroy(struct hr_printer *printer);
HR_DEFINE_CLEANUP(struct hr_printer, hr_printer_destroy)

/* A mask of HR_FIELD() bits. Nothing is printed for an event that has none. */
uint64_t hr_printer_fields(struct hr_printer *printer, const struct hr_event_info *event);

/* The head and then the tail. */
void hr_print_sample(struct hr_printer *printer, const struct hr_sample *sample,
		     struct hr_buf *out);
/* comm, pid, tid, cpu, misc, tod, time, period and event. */
void hr_print_head(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out);
/* All the other fields and the final newline. */
void hr_print_tail(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out);

/*
 * The tail of a branch in three parts, whatever of them the fields select. The padding after a
 * callindent depends on earlier lines: `hr_print_call` returns the width to give to
 * `hr_call_padding`, whose `*column` starts at zero and is carried from line to line.
 */
void hr_print_flags(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out);
size_t hr_print_call(struct hr_printer *printer, const struct hr_sample *sample,
		     struct hr_buf *out);
void hr_print_branch(struct hr_printer *printer, const struct hr_sample *sample,
		     struct hr_buf *out);

static inline size_t hr_call_padding(size_t *column, size_t width)
{
	if (width > *column || (width && width + 52 < *column))
		*column = HR_ALIGN_UP(width + 4, 32);
	return *column - width;
}

/* A record other than a sample, as the --show-*-events options print it. */
void hr_print_record(struct hr_printer *printer, const struct hr_record *record,
		     struct hr_buf *out);
/* Any record with its bytes and its offset in `path`, as -D prints it. */
void hr_dump_record(struct hr_printer *printer, const char *path, const struct hr_record *record,
		    struct hr_buf *out);
