/* Writes the ETMv4 or ETE packets that a trace unit would for an executed path of A64 code. */
#pragma once

#include "base/buf.h"

enum {
	ETM_EXCEPTION_CALL = 2,
	ETM_EXCEPTION_IRQ = 14
};

struct etm_encoder {
	struct hr_buf out;
	bool is_ete;
	bool tid_in_vmid; /* as under a kernel at EL2 */
	int32_t tid;
	uint64_t last_address;
	unsigned int atoms, atom_count; /* not yet written */
};

static inline bool a64_is_system_call(uint32_t instruction)
{
	return (instruction & 0xffe0001f) == 0xd4000001;
}

/* Whether the trace says anything about an instruction. */
bool a64_is_traced(uint32_t instruction);

/* A sync point. If tracing `starts` there, it is a discontinuity too. */
void etm_sync(struct etm_encoder *encoder, uint64_t address, bool starts);
void etm_trace_on(struct etm_encoder *encoder, uint64_t address);
void etm_instruction(struct etm_encoder *encoder, uint64_t address, uint32_t instruction,
		     uint64_t next);
/* `handler` is zero if it is not traced. */
void etm_exception(struct etm_encoder *encoder, unsigned int number, uint64_t return_address,
		   uint64_t handler);
void etm_timestamp(struct etm_encoder *encoder, uint64_t ticks);
void etm_overflow(struct etm_encoder *encoder);
/* Writes the atoms that are waiting. */
void etm_flush(struct etm_encoder *encoder);

/* Puts the bytes of several sources into formatter frames, in turns of a few bytes each. */
void etm_format(const struct hr_buf *const *sources, const uint8_t *ids, size_t count,
		struct hr_buf *out);
