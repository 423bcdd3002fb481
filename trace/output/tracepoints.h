/*
 * Formats a tracepoint's fields with libtraceevent. That library trusts its input, so formats are
 * tried in a child process first, and a fault while it prints a record is caught. For one thread.
 */
#pragma once

#include "trace/symbols/machine.h"

struct hr_tracepoints;

HR_MUST_USE struct hr_error *hr_tracepoints_create(const struct hr_header *header,
						   struct hr_machine *machine,
						   const struct hr_log *log,
						   struct hr_tracepoints **tracepoints);
void hr_tracepoints_destroy(struct hr_tracepoints *tracepoints);
HR_DEFINE_CLEANUP(struct hr_tracepoints, hr_tracepoints_destroy)

/* Where the format is missing or does not fit the record, this adds the bytes and warns once. */
void hr_tracepoints_print(struct hr_tracepoints *tracepoints, const struct hr_sample *sample,
			  struct hr_buf *out);
