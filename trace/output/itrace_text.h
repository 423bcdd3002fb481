/* Prints spans by copying text that the general printer made the first time round. */
#pragma once

#include "trace/decode/span.h"
#include "trace/output/printer.h"

/* One thread's cache, of bounded size. */
struct hr_span_text;

HR_MUST_USE struct hr_error *hr_span_text_create(struct hr_printer *printer,
						 struct hr_machine *machine,
						 struct hr_span_text **text);
void hr_span_text_destroy(struct hr_span_text *text);

/* Adds what hr_print_sample() would for each of its samples. */
void hr_span_text_add(struct hr_span_text *text, const struct hr_span *spans, size_t count,
		      struct hr_buf *out);

/* For hr_print_options.disassemble. */
void hr_print_disassembly(void *context, const struct hr_sample *sample, struct hr_buf *out);
