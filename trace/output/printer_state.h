/* What the printer's files share. */
#pragma once

#include "base/digits.h"
#include "trace/frames.h"
#include "trace/output/printer.h"
#include "trace/output/source_files.h"
#include "trace/symbols/spot.h"

#define HAS(fields, name) (((fields) & HR_FIELD(name)) != 0)

struct hr_event_layout {
	bool known;
	bool bare_comm; /* the sample takes several lines, so nothing is gained by aligning it */
	uint64_t fields;
};

struct hr_cached_task {
	struct hr_task_key {
		uint64_t generation;
		const struct hr_event_info *event;
		int32_t pid, tid;
	} key;
	struct hr_task task;
	size_t size;
	char text[64]; /* room for the longest name and two ids */
};

struct hr_shown_source {
	int32_t tid;
	const char *text;
};

struct hr_name_gap {
	struct hr_spot spot;
	uint32_t at; /* in the text */
	uint16_t style;
};

struct hr_printer {
	const struct hr_print_options *options;
	const struct hr_header *header;
	struct hr_machine *machine;
	const uint64_t *generation;
	HR_VEC(struct hr_event_layout) layouts; /* by the event's index */
	size_t name_width, data_source_width, call_column;
	uint64_t time_origin;
	struct hr_cached_task tasks[64];
	struct {
		const struct hr_event_info *event;
		uint64_t period;
		struct hr_buf text;
	} last_head; /* what followed the time, which seldom changes */
	struct hr_locator locator;
	struct hr_memo *memo; /* leads to `texts` */
	struct hr_buf texts;
	struct hr_buf *gaps; /* if set, lasting spots are listed here and not printed */
	struct hr_tracepoint_formats *tracepoints;
	struct hr_source_files sources;
	struct hr_shown_source shown[64]; /* -F srccode does not repeat a thread's last line */
	struct hr_frame frames[HR_FRAME_LIMIT];
};

/* printer.c: the fields up to the time, with which other records start too. */
void hr_print_start(struct hr_printer *printer, const struct hr_sample *sample, int32_t named_tid,
		    uint32_t record_type, struct hr_buf *out);

/* print_places.c: addresses and their names. The first copies `text`, with its gaps filled. */
void hr_fill_gaps(struct hr_printer *printer, const struct hr_buf *text,
		  const struct hr_name_gap *gaps, size_t count, struct hr_buf *out);
void hr_print_ip(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		 struct hr_buf *out);
void hr_print_addr(struct hr_printer *printer, uint64_t fields, const struct hr_sample *sample,
		   struct hr_buf *out);
void hr_print_branch_stack(struct hr_printer *printer, uint64_t fields,
			   const struct hr_sample *sample, struct hr_buf *out);
void hr_print_srcline(struct hr_printer *printer, const struct hr_sample *sample,
		      const char *before, struct hr_buf *out);
void hr_print_srccode(struct hr_printer *printer, const struct hr_sample *sample,
		      struct hr_buf *out);
void hr_print_line(struct hr_printer *printer, const struct hr_sample *sample, struct hr_buf *out);
bool hr_prints_chain(const struct hr_printer *printer, const struct hr_sample *sample);
void hr_find_ip(struct hr_printer *printer, const struct hr_sample *sample, struct hr_place *place);

/* print_code.c. The first fills the sample's instruction in, and returns whether it is a branch. */
bool hr_fetch_insn(struct hr_printer *printer, struct hr_sample *sample);
void hr_print_branch_code(struct hr_printer *printer, uint64_t fields,
			  const struct hr_sample *sample, struct hr_buf *out);
