/* Writes a hardware trace's calls as Trace Event JSON, which Perfetto and Chrome open. */
#pragma once

#include "trace/decode/itrace.h"
#include "trace/output/filter.h"

struct hr_timeline;

/* What the decoder must be asked for. */
void hr_timeline_set_options(struct hr_itrace_options *options);

/* Becomes the output of `itrace`. "-" is standard output; a file appears only once it is whole. */
HR_MUST_USE struct hr_error *hr_timeline_create(const char *path, struct hr_itrace *itrace,
						struct hr_machine *machine,
						const struct hr_filter *filter,
						struct hr_timeline **timeline);
HR_MUST_USE struct hr_error *hr_timeline_finish(struct hr_timeline *timeline, uint64_t *calls);
void hr_timeline_destroy(struct hr_timeline *timeline);
HR_DEFINE_CLEANUP(struct hr_timeline, hr_timeline_destroy)
