/* The section that holds copies of tracefs's files: the format of each recorded tracepoint. */
#pragma once

#include "trace/perfdata/header.h"

struct hr_tracepoint_format {
	const char *system;
	struct hr_cursor text;
	uint64_t id;
	char name[128];
};

/* Points into the header. */
struct hr_tracing_data {
	uint8_t long_size;
	uint32_t page_size;
	HR_VEC(struct hr_tracepoint_format) formats;
	struct hr_cursor printk_formats;
	bool damaged; /* the section ends early; what came before is here */
};

/* A header without the section gives no formats. */
HR_MUST_USE struct hr_error *hr_tracing_data_parse(const struct hr_header *header,
						   struct hr_tracing_data *data);
void hr_tracing_data_deinit(struct hr_tracing_data *data);

/* Gives "system:name" to the tracepoints that the recording left without a name. */
HR_MUST_USE struct hr_error *hr_header_name_tracepoints(struct hr_header *header);
