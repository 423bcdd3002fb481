/* Prints decoded samples on all cores, in order among themselves and with the other output. */
#pragma once

#include "trace/decode/itrace.h"
#include "trace/output/filter.h"
#include "trace/output/printer.h"
#include "trace/output/text_output.h"

struct hr_itrace_printer;

struct hr_itrace_print_options {
	const struct hr_print_options *print;
	const struct hr_filter *filter;
	struct hr_session *session;
	struct hr_text_output *output; /* flushing it writes all that has been decoded */
};

/* Becomes the output of `itrace`; gives NULL if that is NULL or decodes nothing. */
HR_MUST_USE struct hr_error *hr_itrace_printer_create(struct hr_itrace *itrace,
						      const struct hr_itrace_print_options *options,
						      struct hr_itrace_printer **printer);
void hr_itrace_printer_destroy(struct hr_itrace_printer *printer);
HR_DEFINE_CLEANUP(struct hr_itrace_printer, hr_itrace_printer_destroy)
