#include "trace/symbols/spot.h"

#include "trace/symbols/state.h"

void hr_locator_init(struct hr_locator *locator, struct hr_machine *machine, bool is_for_naming)
{
	*locator = (struct hr_locator){ machine, &machine->generation,
					.is_for_naming = is_for_naming };
}

const struct hr_region *hr_locator_learn(struct hr_locator *locator, struct hr_region_set *set,
					 int32_t space, uint64_t time, uint64_t address)
{
	struct hr_validity valid = HR_ALWAYS_VALID;
	uint64_t offset;
	struct hr_image *image =
		hr_machine_locate(locator->machine, space, time, address, &offset, &valid);

	if (set->generation != *locator->generation)
		*set = (struct hr_region_set){ .generation = *locator->generation };

	/* Stacks without frame pointers are full of wild addresses, which must not push code out.
	 */
	struct hr_region *region =
		&set->regions[image ? set->added++ % (HR_LOCATOR_WAYS - 1) : HR_LOCATOR_WAYS - 1];

	*region = (struct hr_region){
		.valid = valid,
		.dso = image ? &image->dso : NULL,
		.shift = offset - address,
		.space = space,
		.is_lasting =
			!image || !(image->function.name || image->generated || image->stand_in),
	};
	/* Only the thread that feeds may look for a file, since each mapping tells more about it.
	 */
	if (image && region->is_lasting && !image->dso.in_kernel && locator->is_for_naming)
		hr_image_symbols(locator->machine, image);
	return region;
}

bool hr_record_renames(const struct hr_record *record)
{
	bool is_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;

	return record->type == HR_RECORD_HEADER_BUILD_ID ||
	       (is_mapping &&
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
}

void hr_memo_init(struct hr_memo *memo, const struct hr_machine *machine)
{
	memo->machine = machine;
	memo->generation = &machine->generation;
	memo->renamings = &machine->renamings;
}

/* False unless a table that is ready names the spot. */
static bool query_for(const struct hr_machine *machine, const struct hr_spot *spot,
		      struct hr_symtab_query *query)
{
	const struct hr_image *image = hr_image_of(spot->dso);

	if (!image || !spot->is_lasting)
		return false;
	query->table = &image->symbols;
	if (image->dso.kind == HR_DSO_KERNEL && machine->kernel.loaded)
		query->value = spot->offset + machine->kernel.shift;
	else if (!image->has_symbols || !image->elf ||
		 !hr_elf_offset_to_address(image->elf, spot->offset, &query->value))
		return false;
	return image->symbols.guide.firsts;
}

void hr_memo_prefetch(struct hr_memo *memo)
{
	struct hr_symtab_query queries[HR_MEMO_EXPECTED];
	size_t count = 0;

	for (size_t i = 0; i < memo->expected_count; i++) {
		const struct hr_expected_spot *expected = &memo->expected[i];

		if (expected->slot->offset != expected->spot->offset)
			count += query_for(memo->machine, expected->spot, &queries[count]);
	}
	memo->expected_count = 0;
	hr_symtab_prefetch(queries, count);
}
