/* One sample, whether the kernel wrote it or a decoder made it from a hardware trace. */
#pragma once

#include "trace/perfdata/events.h"

/* What a decoded instruction did. The values are those of perf's scripting interface. */
enum hr_sample_flag {
	HR_SAMPLE_BRANCH = 1 << 0,
	HR_SAMPLE_CALL = 1 << 1,
	HR_SAMPLE_RETURN = 1 << 2,
	HR_SAMPLE_CONDITIONAL = 1 << 3,
	HR_SAMPLE_SYSCALL = 1 << 4,
	HR_SAMPLE_ASYNC = 1 << 5,
	HR_SAMPLE_INTERRUPT = 1 << 6,
	HR_SAMPLE_TX_ABORT = 1 << 7,
	HR_SAMPLE_TRACE_BEGIN = 1 << 8,
	HR_SAMPLE_TRACE_END = 1 << 9,
	HR_SAMPLE_IN_TX = 1 << 10,
	HR_SAMPLE_VM_ENTRY = 1 << 11,
	HR_SAMPLE_VM_EXIT = 1 << 12,
	HR_SAMPLE_INTR_DISABLED = 1 << 13,
	HR_SAMPLE_INTR_TOGGLE = 1 << 14,
};

#define HR_NO_TIME UINT64_MAX
#define HR_INSN_MAX 16

/* The kernel's perf_branch_entry, with the bit fields as one word. */
struct hr_branch {
	uint64_t from;
	uint64_t to;
	uint64_t flags;
};

enum {
	HR_BRANCH_MISPREDICTED = 1 << 0,
	HR_BRANCH_PREDICTED = 1 << 1,
	HR_BRANCH_IN_TX = 1 << 2,
	HR_BRANCH_ABORT = 1 << 3,
	HR_BRANCH_CYCLES_SHIFT = 4, /* 16 bits */
	HR_BRANCH_TYPE_SHIFT = 20,  /* 4 bits */
};

struct hr_regs {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE if there are no values */
	uint64_t mask;
	const uint64_t *values; /* one for each bit of the mask, lowest first */
};

/*
 * Pointers lead into the record and last as long as it does. What the event did not sample is zero,
 * but for pid, tid and cpu (-1), time (HR_NO_TIME) and period (the event's own).
 */
struct hr_sample {
	const struct hr_event_info *event;
	uint64_t ip;
	uint64_t addr; /* a data address, or a branch's target */
	uint64_t time;
	uint64_t period;
	uint64_t id;
	uint64_t stream_id;
	int32_t pid;
	int32_t tid;
	int32_t cpu;
	uint16_t misc;
	uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */

	/* Only decoders set these. */
	uint8_t isa; /* enum hr_isa */
	uint8_t insn_size;
	uint8_t insn[HR_INSN_MAX];
	uint32_t flags;	     /* enum hr_sample_flag */
	uint32_t call_depth; /* the indent of -F callindent, in calls */
	uint64_t insn_count; /* with cycle_count, what -F ipc shows */
	uint64_t cycle_count;
	const char *synth; /* what -F synth shows */

	const uint64_t *callchain; /* innermost first, with PERF_CONTEXT_* marks; NULL if none */
	uint64_t callchain_count;
	const struct hr_branch *branches; /* newest first; NULL if none */
	uint64_t branch_count;
	const void *raw; /* aligned to 4 bytes only */
	uint32_t raw_size;

	const uint64_t *read; /* laid out by attr.read_format */
	size_t read_words;
	struct hr_regs user_regs;
	struct hr_regs intr_regs;
	const void *user_stack; /* a copy of the stack, from the stack pointer up */
	uint64_t user_stack_size;
	const void *aux;
	uint64_t aux_size;
	uint64_t weight;
	uint16_t insn_latency;
	uint64_t data_src;
	uint64_t transaction;
	uint64_t phys_addr;
	uint64_t cgroup;
	uint64_t data_page_size;
	uint64_t code_page_size;
};
