/* The events that decoded samples belong to, and the text of those that are not code. */
#pragma once

#include "trace/decode/format.h"

/* NULL for what was not asked for. */
struct hr_synth_events {
	const struct hr_event_info *instructions, *branches;
	const struct hr_event_info *others[HR_EVENT_COUNT];
};

/* Adds them to the recording's own. */
HR_MUST_USE struct hr_error *hr_synth_events_add(struct hr_synth_events *events,
						 const struct hr_trace *trace,
						 struct hr_event_set *set);

/* What -F synth shows for an EVENT step. */
void hr_synth_event_describe(const struct hr_trace *trace, const struct hr_step *step,
			     struct hr_buf *out);
