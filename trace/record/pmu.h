/* A PMU as sysfs describes it: its type, the bits behind its terms, and its named events. */
#pragma once

#include <dirent.h>

#include "base/buf.h"
#include "trace/record/event.h"

#define HR_PMU_FOLDER "/sys/bus/event_source/devices"

/* In all of these, `pmu` is the path of its folder. */

const char *hr_pmu_name(const char *pmu);
bool hr_pmu_has(const char *pmu, const char *file);
/* The first line of a file; false if it cannot be read. */
bool hr_pmu_read(const char *pmu, const char *file, struct hr_buf *line);
uint64_t hr_pmu_number(const char *pmu, const char *file, int base, uint64_t fallback);

/* Where a term's value goes. Its bits are spread over the mask, lowest first. */
struct hr_pmu_format {
	unsigned int word; /* 0 for attr.config, 1 for config1, 2 for config2 */
	uint64_t mask;	   /* 0 if the PMU has no such term */
};

struct hr_pmu_format hr_pmu_format(const char *pmu, const char *term);
uint64_t hr_pmu_get(struct hr_pmu_format format, const struct perf_event_attr *attr);
/* False, with no change, if the value is too wide. */
bool hr_pmu_set(struct hr_pmu_format format, struct perf_event_attr *attr, uint64_t value);

/* The sorted names in a folder, but for those with a dot, which in sysfs qualify another. */
struct hr_names {
	struct dirent **entries;
	int count;
};

/* A missing folder has none. */
struct hr_names hr_names_in(const char *folder, const char *subfolder);
void hr_names_deinit(struct hr_names *names);
#define HR_AUTO_NAMES HR_CLEANUP(hr_names_deinit)
/* Ends the message with "; LABEL: a, b, c" if there are any. */
HR_MUST_USE struct hr_error *hr_error_list_names(struct hr_error *error, const char *label,
						 const struct hr_names *names);
