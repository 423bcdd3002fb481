/* Describes what was there before the recording began, in the records that the kernel would use. */
#pragma once

#include "trace/perfdata/writer.h"
#include "trace/record/plan.h"

/* Such records belong to the first event, and have the time 0, which readers take as "always". */
struct hr_synthesizer {
	struct hr_writer *writer;
	const struct hr_event_info *event;
};

static inline struct hr_record hr_synthetic_record(const struct hr_synthesizer *synthesizer,
						   uint32_t type, uint16_t cpumode)
{
	return (struct hr_record){ .type = type,
				   .misc = cpumode,
				   .sample.event = synthesizer->event };
}

/* The kernel's image and its modules. `found` is false if their addresses are hidden. */
HR_MUST_USE struct hr_error *hr_synthesize_kernel(const struct hr_synthesizer *synthesizer,
						  bool *found);
/* The threads and maps of the plan's target, or of every process if it tracks them all. */
HR_MUST_USE struct hr_error *hr_synthesize_tasks(const struct hr_synthesizer *synthesizer,
						 const struct hr_plan *plan);
