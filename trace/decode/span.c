#include "trace/decode/span.h"

void hr_span_expand(const struct hr_span *span, unsigned int index,
		    const struct hr_machine *machine, struct hr_sample *sample)
{
	const struct hr_block *block = span->block;
	bool last = index + 1 == span->count;

	sample->event = span->event;
	sample->ip = hr_span_ip(span, index);
	sample->addr = last ? span->to : 0;
	sample->flags = last ? span->flags : span->flags & HR_SAMPLE_IN_TX;
	sample->time = span->time;
	sample->period = 1;
	sample->pid = span->pid;
	sample->tid = span->tid;
	sample->cpu = span->cpu;
	sample->call_depth = span->call_depth;
	sample->misc = sample->cpumode =
		hr_machine_is_kernel(machine, sample->ip ? sample->ip : sample->addr)
			? PERF_RECORD_MISC_KERNEL
			: PERF_RECORD_MISC_USER;
	sample->insn_size = block ? hr_block_insn_size(block, span->first + index) : 0;
	if (block) {
		sample->isa = block->isa;
		memcpy(sample->insn, hr_block_bytes(block) + block->starts[span->first + index],
		       sample->insn_size);
	}
}
