/* The names of the events that the kernel's interface itself defines. */
#pragma once

#include <linux/perf_event.h>

#include "base/text.h"

/* Sets `type` and `config` for a name such as "cycles", "faults" or "LLC-load-misses". */
bool hr_event_name_find(const char *name, struct perf_event_attr *attr);
void hr_event_names_offer(struct hr_nearest *nearest);
