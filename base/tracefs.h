/* Access to tracefs, whether or not it is mounted. */
#pragma once

#include "base/error.h"

/*
 * Opens tracefs's root for openat(). Where it is not mounted, this makes a mount that is attached
 * nowhere: no other process sees it, and it ends with the descriptor, even on SIGKILL.
 */
HR_MUST_USE struct hr_error *hr_tracefs_open(int *fd);

/* The id of a tracepoint. An unknown one gives ENOENT, and the message suggests the nearest. */
HR_MUST_USE struct hr_error *hr_tracefs_event_id(int tracefs, const char *system, const char *event,
						 uint64_t *id);

/* Calls `visit` for each tracepoint, in sorted order, until it fails. */
typedef struct hr_error *hr_tracepoint_visitor(void *context, const char *system,
					       const char *event);
HR_MUST_USE struct hr_error *hr_tracefs_for_each_event(int tracefs, hr_tracepoint_visitor *visit,
						       void *context);
/* The same for those that perf events can use and that match. A name without wildcards is visited
 * as it is. */
HR_MUST_USE struct hr_error *hr_tracefs_for_each_match(int tracefs, const char *system,
						       const char *event,
						       hr_tracepoint_visitor *visit, void *context);
