/* Recording hardware traces: what is common to their kinds, and a table of what is not. */
#pragma once

#include "trace/perfdata/writer.h"
#include "trace/record/plan.h"
#include "trace/record/ring.h"

struct hr_aux_kind {
	const char *pmu;
	const char *title;
	const char *where; /* which machines have it */
	enum hr_auxtrace_type type;
	/* Before the user's terms are applied. May be NULL. */
	void (*set_defaults)(struct hr_event *event);
	/* Checks the terms against the hardware, and asks for the side-band that decoding needs. */
	struct hr_error *(*plan)(struct hr_plan *plan);
	/* Appends the words of AUXTRACE_INFO. */
	void (*describe)(const struct hr_plan *plan, const struct hr_time_conv_body *clock,
			 struct hr_buf *words);
};

extern const struct hr_aux_kind hr_aux_intel_pt, hr_aux_cs_etm;

/* NULL for a PMU or an event that is no hardware trace. */
const struct hr_aux_kind *hr_aux_kind_find(const char *pmu);
const struct hr_aux_kind *hr_aux_kind_of(const struct hr_event *event);

/* Finds the plan's hardware trace, if it has one, and sets it up. */
HR_MUST_USE struct hr_error *hr_aux_plan(struct hr_plan *plan);

/* Adds the records that a decoder needs before any trace: TIME_CONV, ID_INDEX, AUXTRACE_INFO. */
HR_MUST_USE struct hr_error *
hr_aux_describe(const struct hr_plan *plan, const struct hr_rings *rings, struct hr_writer *writer);

/* Copies what the AUX rings gained since the last call, and adds its size to `bytes`. */
HR_MUST_USE struct hr_error *hr_aux_copy(const struct hr_plan *plan, struct hr_rings *rings,
					 struct hr_writer *writer, uint64_t *bytes);

/*
 * Turns filters such as "filter main @ /bin/ls, stop schedule" into the kernel's form, which has
 * only numbers. `most` is how many the hardware has room for.
 */
HR_MUST_USE struct hr_error *hr_address_filters_resolve(const char *text, uint64_t most,
							char **resolved);
