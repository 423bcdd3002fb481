/*
 * A look-up in two halves, for readers of many samples. The first half finds the file at an
 * address, and needs the machine as it stands. The second names the offset in that file, which is
 * the same in every process. So it can be remembered, and another thread can do it later.
 */
#pragma once

#include "trace/symbols/machine.h"

struct hr_spot {
	uint64_t address;
	const struct hr_dso *dso; /* NULL where nothing is mapped */
	uint64_t offset;
	int32_t space;
	bool is_lasting; /* its name depends on `dso` and `offset` alone; a JIT's does not */
};

/* A stretch of one mapping. */
struct hr_region {
	struct hr_validity valid;
	const struct hr_dso *dso;
	uint64_t shift;
	int32_t space;
	bool is_lasting;
};

enum {
	HR_LOCATOR_SETS = 16,
	HR_LOCATOR_WAYS = 4,
};

/* The regions that one thread has met since the machine was last fed. */
struct hr_locator {
	struct hr_machine *machine;
	const uint64_t *generation;
	bool is_for_naming;
	struct hr_region_set {
		uint64_t generation;
		size_t added;
		struct hr_region regions[HR_LOCATOR_WAYS];
	} sets[HR_LOCATOR_SETS + 1]; /* the last is the kernel's */
};

void hr_locator_init(struct hr_locator *locator, struct hr_machine *machine, bool is_for_naming);
const struct hr_region *hr_locator_learn(struct hr_locator *locator, struct hr_region_set *set,
					 int32_t space, uint64_t time, uint64_t address);

static inline struct hr_spot hr_locate(struct hr_locator *locator, int32_t space, uint64_t time,
				       uint64_t address)
{
	struct hr_region_set *set =
		&locator->sets[space == HR_KERNEL_PID ? HR_LOCATOR_SETS
						      : (uint32_t)space % HR_LOCATOR_SETS];
	const struct hr_region *region = set->regions, *end = region + HR_LOCATOR_WAYS;

	while (region < end &&
	       !(hr_validity_holds(&region->valid, time, address) && region->space == space))
		region++;
	if (HR_UNLIKELY(region == end || set->generation != *locator->generation))
		region = hr_locator_learn(locator, set, space, time, address);
	return (struct hr_spot){ address, region->dso, address + region->shift, space,
				 region->is_lasting };
}

/*
 * Fills `place` as hr_machine_find() would. For a lasting spot, only the times of the validity
 * hold, and any thread may call it while the machine is fed, except with a record that renames.
 */
void hr_machine_name(struct hr_machine *machine, const struct hr_spot *spot, uint64_t time,
		     struct hr_place *place);
/* Whether feeding it may change the names of lasting spots. Few records do. */
bool hr_record_renames(const struct hr_record *record);

/* What a thread has worked out about a spot, in one of several ways that it numbers. */
struct hr_memo_entry {
	uintptr_t owner;
	uint64_t offset;
	uint64_t from, until;
	uint32_t version;
	uint16_t way;
	bool flag; /* this and the value are the caller's */
	union {
		const void *pointer;
		struct {
			uint32_t at, size;
		};
	};
};

enum {
	HR_MEMO_BITS = 15,
	HR_MEMO_EXPECTED = 128,
};

/* Zeroed, with hr_memo_init(), it takes memory only as it is used. */
struct hr_memo {
	const struct hr_machine *machine;
	const uint64_t *generation, *renamings;
	size_t expected_count;
	struct hr_expected_spot {
		const struct hr_spot *spot;
		const struct hr_memo_entry *slot;
	} expected[HR_MEMO_EXPECTED];
	struct hr_memo_entry entries[1 << HR_MEMO_BITS];
};

void hr_memo_init(struct hr_memo *memo, const struct hr_machine *machine);

/* No DSO lies at an odd address, nor at 2. */
static inline uintptr_t hr_spot_owner(const struct hr_spot *spot)
{
	if (!spot->is_lasting)
		return (uintptr_t)(uint32_t)spot->space << 1 | 1;
	return spot->dso ? (uintptr_t)spot->dso : (uintptr_t)(spot->space == HR_KERNEL_PID) << 1;
}

static inline uint64_t hr_spot_key(const struct hr_spot *spot)
{
	return spot->is_lasting ? spot->offset : spot->address;
}

/* Where the answer would be. */
static inline struct hr_memo_entry *hr_memo_slot(struct hr_memo *memo, const struct hr_spot *spot,
						 uint16_t way)
{
	uint64_t mixed = hr_spot_key(spot) + (hr_spot_owner(spot) << 20) + ((uint64_t)way << 48);

	return &memo->entries[mixed * 0x9e3779b97f4a7c15ull >> (64 - HR_MEMO_BITS)];
}

/*
 * A look-up mostly waits for memory, and many can wait at once. So whoever knows which spots come
 * next passes each to hr_memo_expect(), and then calls hr_memo_prefetch().
 */
void hr_memo_prefetch(struct hr_memo *memo);

static inline void hr_memo_expect(struct hr_memo *memo, const struct hr_spot *spot, uint16_t way)
{
	const struct hr_memo_entry *slot = hr_memo_slot(memo, spot, way);

	__builtin_prefetch(slot);
	__builtin_prefetch(&slot->pointer);
	memo->expected[memo->expected_count++] = (struct hr_expected_spot){ spot, slot };
	if (memo->expected_count == HR_MEMO_EXPECTED)
		hr_memo_prefetch(memo);
}

/* Whether `*entry` holds the answer. If not, work that out, and then call hr_memo_keep(). */
static inline bool hr_memo_find(struct hr_memo *memo, const struct hr_spot *spot, uint64_t time,
				uint16_t way, struct hr_memo_entry **entry)
{
	uintptr_t owner = hr_spot_owner(spot);
	uint32_t version = *(spot->is_lasting ? memo->renamings : memo->generation);
	uint64_t offset = hr_spot_key(spot);
	struct hr_memo_entry *found = *entry = hr_memo_slot(memo, spot, way);

	if (HR_LIKELY(found->offset == offset && found->owner == owner && found->way == way &&
		      found->version == version && time >= found->from && time < found->until))
		return true;
	*found = (struct hr_memo_entry){ owner, offset, .version = version, .way = way };
	return false;
}

static inline void hr_memo_keep(struct hr_memo_entry *entry, const struct hr_place *place)
{
	entry->from = place->valid.from;
	entry->until = place->valid.until;
}
