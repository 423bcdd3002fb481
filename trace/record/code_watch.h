/*
 * Hears at once of all code that the kernel loads or drops, whoever asked for it. A task's own
 * events would miss other tasks' BPF programs, which run in its context all the same. The watch's
 * event is not in the recording: its records are passed off as the first event's.
 */
#pragma once

#include "trace/record/bpf_saver.h"
#include "trace/record/ring.h"

/* Zeroed is closed. */
struct hr_code_watch {
	struct hr_event_list events;
	struct hr_event_set layout;
	struct hr_rings rings;
	struct hr_bpf_saver *programs;
	struct hr_error *error;
};

/* Without the privilege for it, the watch stays closed. */
HR_MUST_USE struct hr_error *hr_code_watch_open(struct hr_code_watch *watch,
						const struct hr_plan *plan,
						struct hr_bpf_saver *programs, int epoll);
HR_MUST_USE struct hr_error *hr_code_watch_drain(struct hr_code_watch *watch);
/* How many records found no room. */
uint64_t hr_code_watch_lost(const struct hr_code_watch *watch);
void hr_code_watch_deinit(struct hr_code_watch *watch);

static inline bool hr_code_watch_is_open(const struct hr_code_watch *watch)
{
	return watch->rings.list.count;
}
