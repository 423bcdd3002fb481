/* Counts the gaps in a trace, and describes them. */
#pragma once

#include "trace/decode/span.h"

struct hr_missing_file {
	const struct hr_dso *dso; /* NULL for code where nothing is mapped */
	const char *problem;
	uint64_t gaps;
};

/* Zeroed, there are none. */
struct hr_gaps {
	uint64_t counts[HR_GAP_END];
	HR_VEC(struct hr_missing_file) files;
};

HR_MUST_USE struct hr_error *hr_gaps_add(struct hr_gaps *gaps, struct hr_machine *machine,
					 const struct hr_gap_report *gap);
/* Adds the counts by cause and a line for each missing file; nothing if there are no gaps. */
void hr_gaps_summarize(struct hr_gaps *gaps, struct hr_buf *out);
void hr_gaps_deinit(struct hr_gaps *gaps);

/* The line that perf prints for it. */
void hr_gap_describe(const struct hr_gap_report *gap, struct hr_buf *out);
/* In a few words. */
const char *hr_gap_cause(enum hr_gap gap);
