/* The traced code, cut into blocks once and shared by all decoding threads. */
#pragma once

#include "trace/decode/flow.h"
#include "trace/symbols/machine.h"

struct hr_block_store;

HR_MUST_USE struct hr_error *hr_block_store_create(struct hr_machine *machine,
						   struct hr_block_store **store);
void hr_block_store_destroy(struct hr_block_store *store);

enum {
	HR_CODE_SLOT_BITS = 15,
	HR_CODE_MAPPINGS = 8,
};

/* One thread's way into the store, which takes no lock for code that it has met lately. */
struct hr_code_cache {
	struct hr_block_store *store;
	bool failed; /* memory ran out */
	/* A process's mappings, the last one used first. */
	struct hr_code_mapping {
		struct hr_validity valid;
		const struct hr_dso *dso;
		uint64_t bias; /* from an address to an offset */
		int32_t pid;
	} mappings[HR_CODE_MAPPINGS];
	/* By file and offset; or, with no file, by kernel address and time, as patches come and go.
	 */
	struct hr_code_slot {
		const struct hr_block *block;
		const struct hr_dso *dso;
		uint64_t offset;
		uint64_t from, until;
	} slots[1 << HR_CODE_SLOT_BITS];
};

/* For free(); NULL without memory. */
struct hr_code_cache *hr_code_cache_create(struct hr_block_store *store);

static inline struct hr_code_slot *hr_code_slot(struct hr_code_cache *code,
						const struct hr_dso *dso, uint64_t offset)
{
	uint64_t hash = (offset + (uintptr_t)dso) * 0x9e3779b97f4a7c15ull;

	return &code->slots[hash >> (64 - HR_CODE_SLOT_BITS)];
}

const struct hr_block *hr_code_find_block(struct hr_code_cache *code, int32_t pid, uint64_t ns,
					  enum hr_isa isa, uint64_t ip);

/* What a run of look-ups for one process, time and instruction set has in common. */
struct hr_code_window {
	const struct hr_dso *dso; /* NULL in the kernel */
	uint64_t start, size, bias;
	uint64_t ns;
	enum hr_isa isa;
};

/* The mapping last used if it holds `ip`, and otherwise the kernel. */
static inline struct hr_code_window hr_code_window(const struct hr_code_cache *code, int32_t pid,
						   uint64_t ns, enum hr_isa isa, uint64_t ip)
{
	const struct hr_code_mapping *last = &code->mappings[0];

	if (last->pid != pid || !hr_validity_holds(&last->valid, ns, ip))
		return (struct hr_code_window){ NULL, 0, UINT64_MAX, 0, ns, isa };
	return (struct hr_code_window){
		last->dso, last->valid.start, last->valid.end - last->valid.start, last->bias, ns,
		isa
	};
}

/* NULL if the block is not at hand. */
static inline const struct hr_block *
hr_code_recall(struct hr_code_cache *code, const struct hr_code_window *window, uint64_t ip)
{
	const struct hr_code_slot *slot = hr_code_slot(code, window->dso, ip + window->bias);
	bool holds = window->dso ? ip - window->start < window->size
				 : window->ns - slot->from < slot->until - slot->from;

	return holds && slot->offset == ip + window->bias && slot->dso == window->dso &&
			       slot->block->isa == window->isa
		       ? slot->block
		       : NULL;
}

/* The block that starts at `ip`; NULL if there is no code, or no valid instruction. */
static inline const struct hr_block *hr_code_block(struct hr_code_cache *code, int32_t pid,
						   uint64_t ns, enum hr_isa isa, uint64_t ip)
{
	struct hr_code_window window = hr_code_window(code, pid, ns, isa, ip);

	return hr_code_recall(code, &window, ip) ?: hr_code_find_block(code, pid, ns, isa, ip);
}

/*
 * Adds the steps for the instructions in [start, end), as a format whose trace gives ranges needs.
 * `last` is the final step but for its instructions: kind, to, time and flags. Gives false, and
 * adds nothing more, at code that cannot be read. `ns` is HR_NO_TIME if the trace has no time.
 */
bool hr_code_add_range(struct hr_code_cache *code, int32_t pid, uint64_t ns, enum hr_isa isa,
		       uint64_t start, uint64_t end, const struct hr_step *last,
		       struct hr_flow *flow);
