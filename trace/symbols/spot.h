/*
 * A look-up in two halves, for readers of many samples. The first half finds the file at an
 * address, and needs the machine as it stands. The second names the offset in that file, which is
 * the same in every process. So it can be remembered, and another thread can do it later.
 */
#pragma once

#include "base/buf.h"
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
	bool is_lasting;
};

enum {
	HR_LOCATOR_SETS = 32,
	HR_LOCATOR_WAYS = 16, /* stacks without frame pointers are full of wild addresses */
};

/* The regions that one thread has met since the machine was last fed. */
struct hr_locator {
	struct hr_machine *machine;
	const uint64_t *generation;
	bool is_for_naming;
	struct hr_region_set {
		uint64_t generation;
		int32_t space;
		uint32_t count;
		struct hr_region regions[HR_LOCATOR_WAYS]; /* by address, and then zeroed ones */
	} sets[HR_LOCATOR_SETS + 1];			   /* the last is the kernel's */
};

void hr_locator_init(struct hr_locator *locator, struct hr_machine *machine, bool is_for_naming);
void hr_locator_restart(struct hr_locator *locator, struct hr_region_set *set, int32_t space);
const struct hr_region *hr_locator_learn(struct hr_locator *locator, struct hr_region_set *set,
					 uint64_t time, uint64_t address);

static inline struct hr_region_set *hr_locator_set(struct hr_locator *locator, int32_t space)
{
	struct hr_region_set *set =
		&locator->sets[space == HR_KERNEL_PID ? HR_LOCATOR_SETS
						      : (uint32_t)space % HR_LOCATOR_SETS];

	if (HR_UNLIKELY(set->space != space || set->generation != *locator->generation))
		hr_locator_restart(locator, set, space);
	return set;
}

/* For several addresses of one space, whose set lasts until another is asked for. */
static inline struct hr_spot hr_locate_in(struct hr_locator *locator, struct hr_region_set *set,
					  uint64_t time, uint64_t address)
{
	const struct hr_region *region = set->regions;

	/* No branch here could be predicted. */
#pragma GCC unroll 4
	for (size_t step = HR_LOCATOR_WAYS / 2; step; step /= 2)
		region = (const void *)((const char *)region +
					(step * sizeof(*region) &
					 -(size_t)(region[step].valid.start - 1 < address)));
	if (HR_UNLIKELY(!hr_validity_holds(&region->valid, time, address)))
		region = hr_locator_learn(locator, set, time, address);
	return (struct hr_spot){ address, region->dso, address + region->shift, set->space,
				 region->is_lasting };
}

static inline struct hr_spot hr_locate(struct hr_locator *locator, int32_t space, uint64_t time,
				       uint64_t address)
{
	return hr_locate_in(locator, hr_locator_set(locator, space), time, address);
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
	uint32_t version;
	uint16_t way;
	bool flag; /* this and the value are the caller's */
	union {
		const void *pointer;
		struct {
			uint32_t at, size; /* in `texts` */
		};
	};
};

enum {
	HR_MEMO_BITS = 15,
	HR_MEMO_EXPECTED = 128,
};

/* Zeroed, with hr_memo_init(), it takes memory only as it is used. */
struct hr_memo {
	const uint64_t *generation, *renamings;
	const struct hr_buf *texts; /* NULL if the values are pointers */
	size_t expected_count;
	struct hr_expected_spot {
		const struct hr_spot *spot;
		const struct hr_memo_entry *slot;
	} expected[HR_MEMO_EXPECTED];
	struct hr_memo_entry entries[1 << HR_MEMO_BITS];
	struct hr_memo_times {
		uint64_t from, until;
	} times[1 << HR_MEMO_BITS]; /* of the entries that are not lasting */
};

void hr_memo_init(struct hr_memo *memo, const struct hr_machine *machine,
		  const struct hr_buf *texts);

/* No DSO lies at an odd address, nor at 2 or 4. An entry that is unused has 0. */
static inline uintptr_t hr_spot_owner(const struct hr_spot *spot)
{
	if (!spot->is_lasting)
		return (uintptr_t)(uint32_t)spot->space << 1 | 1;
	return spot->dso ? (uintptr_t)spot->dso : (uintptr_t)2 << (spot->space == HR_KERNEL_PID);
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

static inline uint32_t hr_memo_version(const struct hr_memo *memo, const struct hr_spot *spot)
{
	return *(spot->is_lasting ? memo->renamings : memo->generation);
}

/* If this gives NULL, work the answer out, and put it in the entry that hr_memo_keep() gives. */
static inline const struct hr_memo_entry *
hr_memo_find(struct hr_memo *memo, const struct hr_spot *spot, uint64_t time, uint16_t way)
{
	const struct hr_memo_entry *entry = hr_memo_slot(memo, spot, way);
	const struct hr_memo_times *times = &memo->times[entry - memo->entries];

	return entry->offset == hr_spot_key(spot) && entry->owner == hr_spot_owner(spot) &&
			       entry->way == way && entry->version == hr_memo_version(memo, spot) &&
			       (spot->is_lasting || (time >= times->from && time < times->until))
		       ? entry
		       : NULL;
}

static inline struct hr_memo_entry *hr_memo_keep(struct hr_memo *memo, const struct hr_spot *spot,
						 uint16_t way, const struct hr_validity *valid)
{
	struct hr_memo_entry *entry = hr_memo_slot(memo, spot, way);

	*entry = (struct hr_memo_entry){ hr_spot_owner(spot), hr_spot_key(spot),
					 .version = hr_memo_version(memo, spot), .way = way };
	if (!spot->is_lasting)
		memo->times[entry - memo->entries] =
			(struct hr_memo_times){ valid->from, valid->until };
	return entry;
}
