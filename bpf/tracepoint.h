/*
 * Programs on the tracepoints that perf events reach. Letting go of one waits for two RCU grace
 * periods, which is longer than a whole short run, so the kernel is left to do that afterwards.
 */
#pragma once

#include "base/vec.h"

/* All but the kernel's own can be deleted, which must be possible as soon as the run has ended. */
enum hr_tracepoint_origin {
	HR_TRACEPOINT_BUILT_IN,
	HR_TRACEPOINT_PROBE, /* a kprobe or a uprobe, whose programs get registers */
	HR_TRACEPOINT_OTHER,
};

/* `name` is "system:event". */
enum hr_tracepoint_origin hr_tracepoint_origin(int tracefs, const char *name);

struct hr_tracepoint {
	int event;
	int link; /* -1 if the event itself holds the program, or there is none */
	bool removable;
};

/* Zeroed is empty. */
struct hr_tracepoints {
	HR_VEC(struct hr_tracepoint) held;
	size_t unlinked_programs;
};

/* The program must be gated: it may stay attached for a moment after the close. */
HR_MUST_USE struct hr_error *hr_tracepoints_attach(struct hr_tracepoints *tracepoints,
						   enum hr_tracepoint_origin origin, uint64_t id,
						   int program);
/* Keeps a tracepoint in use, so that closing other events on it does not wait. Best effort. */
void hr_tracepoints_hold(struct hr_tracepoints *tracepoints, const char *name, uint64_t id);
void hr_tracepoints_close(struct hr_tracepoints *tracepoints);
