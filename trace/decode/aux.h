/* What a first pass over a recording learns about its hardware trace. */
#pragma once

#include "trace/perfdata/reader.h"

/* The payload of one AUXTRACE record, for hr_reader_read_at(). */
struct hr_aux_buffer {
	uint64_t file_offset;
	uint64_t size; /* with up to 7 bytes of padding */
	uint64_t ring_offset;
	uint64_t reference;
};

static inline struct hr_aux_buffer hr_aux_buffer_of(const struct hr_record *record)
{
	const struct hr_auxtrace_body *body = &record->auxtrace;

	return (struct hr_aux_buffer){ record->offset + record->size, body->size, body->offset,
				       body->reference };
}

/* All the trace of one ring, which serves a CPU or a thread. */
struct hr_aux_ring {
	uint32_t index;
	int32_t cpu; /* or -1 */
	int32_t tid; /* or -1 */
	HR_VEC(struct hr_aux_buffer) buffers;
};

/* An AUX record: a part of a ring that the kernel filled. */
struct hr_aux_fragment {
	uint64_t ring_offset, size;
	uint64_t flags; /* PERF_AUX_FLAG_* */
	uint64_t time;
	int32_t cpu, pid, tid;
};

/* From `time` on, a CPU runs this thread. */
struct hr_aux_switch {
	uint64_t time;
	int32_t pid, tid; /* pid is -1 if the record does not say */
	bool announced;	  /* by the thread before, which runs on until the kernel swaps stacks */
};

struct hr_aux_switches {
	HR_VEC(struct hr_aux_switch) list;
};

struct hr_aux {
	struct hr_reader *reader;
	uint32_t type;				  /* enum hr_auxtrace_type */
	HR_VEC(uint64_t) info;			  /* the words of AUXTRACE_INFO */
	HR_VEC(struct hr_aux_ring *) rings;	  /* by index */
	HR_VEC(struct hr_aux_fragment) fragments; /* for Intel PT, only the truncated ones */
	bool has_samples;			  /* recorded ones */
	struct hr_table rings_by_index;
	struct hr_table switches_by_cpu;
};

/* An hr_record_visitor, whose context is an hr_aux with only `reader` set. */
HR_MUST_USE struct hr_error *hr_aux_note(void *aux, const struct hr_record *record);
/* After the last record. */
void hr_aux_finish(struct hr_aux *aux);
void hr_aux_deinit(struct hr_aux *aux);

/* In time order; never NULL. */
const struct hr_aux_switches *hr_aux_switches_of(const struct hr_aux *aux, int32_t cpu);
