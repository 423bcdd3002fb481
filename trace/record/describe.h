/* Fills the feature sections that tell of the machine, the run and its events. */
#pragma once

#include "trace/perfdata/writer.h"
#include "trace/record/plan.h"

void hr_describe_run(const struct hr_plan *plan, struct hr_writer *writer);
/* TRACING_DATA: the formats of the tracepoints among `events`. Nothing if there are none. */
HR_MUST_USE struct hr_error *hr_describe_tracepoints(const struct hr_event_list *events,
						     struct hr_buf *out);
