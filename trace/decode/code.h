/* The traced code, cut into blocks once and shared by all decoding threads. */
#pragma once

#include "trace/decode/flow.h"
#include "trace/symbols/machine.h"

struct hr_block_store;

HR_MUST_USE struct hr_error *hr_block_store_create(struct hr_machine *machine,
						   struct hr_block_store **store);
void hr_block_store_destroy(struct hr_block_store *store);

enum {
	HR_CODE_SLOTS = 1 << 16,
	HR_CODE_INDEX_BITS = 17,
	HR_CODE_MAPPINGS = 8,
};

/*
 * A block by file and offset; or, with no file, by kernel address and time, as patches come and go.
 * Following code waits for memory above all, so one cache line has all that a branch needs.
 */
struct hr_code_slot {
	_Alignas(64) const struct hr_block *block;
	const struct hr_dso *dso;
	uint64_t offset;
	uint64_t from, until;
	/* Guesses at the slots of what follows the block, and of where it jumps. */
	uint16_t next[2];
	int32_t displacement;
	uint16_t size, flags;
	uint8_t count, exit, isa;
	bool pushes, soft_write;
};

/* One thread's way into the store, which takes no lock for code that it has met lately. */
struct hr_code_cache {
	struct hr_code_slot slots[HR_CODE_SLOTS]; /* filled in turn, so that they lie close */
	uint16_t index[1 << HR_CODE_INDEX_BITS];  /* a guess at the slot, by hash */
	uint16_t newest;
	struct hr_block_store *store;
	bool failed; /* memory ran out */
	/* A process's mappings, the last one used first. */
	struct hr_code_mapping {
		struct hr_validity valid;
		const struct hr_dso *dso;
		uint64_t bias; /* from an address to an offset */
		int32_t pid;
	} mappings[HR_CODE_MAPPINGS];
};

/* NULL without memory. */
struct hr_code_cache *hr_code_cache_create(struct hr_block_store *store);
void hr_code_cache_destroy(struct hr_code_cache *code);

static inline uint16_t *hr_code_index(struct hr_code_cache *code, const struct hr_dso *dso,
				      uint64_t offset)
{
	uint64_t hash = (offset + (uintptr_t)dso) * 0x9e3779b97f4a7c15ull;

	return &code->index[hash >> (64 - HR_CODE_INDEX_BITS)];
}

struct hr_code_slot *hr_code_find(struct hr_code_cache *code, int32_t pid, uint64_t ns,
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

static inline bool hr_code_slot_fits(const struct hr_code_slot *slot,
				     const struct hr_code_window *window, uint64_t ip)
{
	return slot->offset == ip + window->bias && slot->dso == window->dso &&
	       slot->isa == window->isa &&
	       (window->dso ? ip - window->start < window->size
			    : window->ns - slot->from < slot->until - slot->from);
}

/* NULL if the block is not at hand. Any `guess` will do, and a wrong one is mended. */
static inline struct hr_code_slot *hr_code_recall(struct hr_code_cache *code,
						  const struct hr_code_window *window, uint64_t ip,
						  uint16_t *guess)
{
	struct hr_code_slot *slot = &code->slots[*guess];

	if (HR_LIKELY(hr_code_slot_fits(slot, window, ip)))
		return slot;
	*guess = *hr_code_index(code, window->dso, ip + window->bias);
	slot = &code->slots[*guess];
	return hr_code_slot_fits(slot, window, ip) ? slot : NULL;
}

/* The slot of the block that starts at `ip`; NULL if there is no code, or no valid instruction. */
static inline struct hr_code_slot *hr_code_follow(struct hr_code_cache *code, int32_t pid,
						  uint64_t ns, enum hr_isa isa, uint64_t ip,
						  uint16_t *guess)
{
	struct hr_code_window window = hr_code_window(code, pid, ns, isa, ip);

	return hr_code_recall(code, &window, ip, guess) ?: hr_code_find(code, pid, ns, isa, ip);
}

static inline const struct hr_block *hr_code_block(struct hr_code_cache *code, int32_t pid,
						   uint64_t ns, enum hr_isa isa, uint64_t ip)
{
	const struct hr_code_slot *slot = hr_code_follow(code, pid, ns, isa, ip, &(uint16_t){ 0 });

	return slot ? slot->block : NULL;
}

/*
 * Adds the steps for the instructions in [start, end), as a format whose trace gives ranges needs.
 * `last` is the final step but for its instructions: kind, to, time and flags. Gives false, and
 * adds nothing more, at code that cannot be read. `ns` is HR_NO_TIME if the trace has no time.
 */
bool hr_code_add_range(struct hr_code_cache *code, int32_t pid, uint64_t ns, enum hr_isa isa,
		       uint64_t start, uint64_t end, const struct hr_step *last,
		       struct hr_flow *flow);
