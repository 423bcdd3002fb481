/* Writes recordings with Intel PT, as `perf record` would on a 2.4 GHz machine. */
#pragma once

#include <intel-pt.h>

#include "trace/perfdata/writer.h"

enum {
	PT_BASE_RATIO = 24,
	PT_TSC_PER_CTC = 100,
	PT_MTC_SHIFT = 3,
};

struct pt_recording_options {
	unsigned int cpus; /* at least one */
	bool per_thread, timeless, snapshots, kernel, cpu_wide;
	bool mtc, cyc, noretcomp, power_events;
	bool samples; /* of a second event */
};

struct pt_recording {
	struct pt_recording_options options;
	struct hr_event_set events;
	struct hr_writer *writer;
	uint32_t programs;
};

/* Where and when a side-band record is written. */
struct pt_moment {
	int32_t cpu, pid;
	uint64_t tsc;
};

/* Every failure ends the program. */
void pt_check(struct hr_error *error);

void pt_recording_begin(struct pt_recording *recording, int fd,
			const struct pt_recording_options *options);
void pt_recording_end(struct pt_recording *recording);

void pt_put_record(struct pt_recording *recording, struct pt_moment moment,
		   struct hr_record record);
void pt_put_trace(struct pt_recording *recording, struct pt_moment moment, uint64_t ring_offset,
		  const void *data, size_t size);
/* Loads a BPF program with this machine code; `name` is also its symbol's. */
void pt_put_program(struct pt_recording *recording, struct pt_moment moment, const char *name,
		    uint64_t address, const void *code, uint32_t size);
void pt_put_unload(struct pt_recording *recording, struct pt_moment moment, const char *name,
		   uint64_t address, uint32_t size);
/* Adds a page of kernel code that only TEXT_POKE describes, or with `old` patches it. */
void pt_put_patch(struct pt_recording *recording, struct pt_moment moment, const char *name,
		  uint64_t address, const void *old, const void *code, uint16_t size);

/* Encodes a packet with libipt. */
void pt_add_packet(struct hr_buf *trace, struct pt_packet packet);
#define PT_ADD(trace, ...) pt_add_packet(trace, (struct pt_packet){ .type = __VA_ARGS__ })
