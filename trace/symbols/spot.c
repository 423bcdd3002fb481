#include "trace/symbols/spot.h"

#include "trace/symbols/state.h"

void hr_locator_init(struct hr_locator *locator, struct hr_machine *machine, bool is_for_naming)
{
	*locator = (struct hr_locator){ machine, &machine->generation,
					.is_for_naming = is_for_naming };
}

void hr_locator_restart(struct hr_locator *locator, struct hr_region_set *set, int32_t space)
{
	while (set->count)
		set->regions[--set->count].valid = (struct hr_validity){ 0 };
	set->generation = *locator->generation;
	set->space = space;
}

const struct hr_region *hr_locator_learn(struct hr_locator *locator, struct hr_region_set *set,
					 uint64_t time, uint64_t address)
{
	struct hr_validity valid = HR_ALWAYS_VALID;
	uint64_t offset;
	struct hr_image *image =
		hr_machine_locate(locator->machine, set->space, time, address, &offset, &valid);

	if (set->count == HR_LOCATOR_WAYS)
		hr_locator_restart(locator, set, set->space);

	struct hr_region *region = &set->regions[set->count++];

	for (; region > set->regions && region[-1].valid.start > valid.start; region--)
		region[0] = region[-1];
	*region = (struct hr_region){
		.valid = valid,
		.dso = image ? &image->dso : NULL,
		.shift = offset - address,
		.is_lasting =
			!image || !(image->function.name || image->generated || image->stand_in),
	};
	/* Only the thread that feeds may look for a file, since each mapping tells more about it.
	 */
	if (image && region->is_lasting && !image->dso.in_kernel && locator->is_for_naming)
		hr_image_read_symbols(locator->machine, image);
	return region;
}

bool hr_record_renames(const struct hr_record *record)
{
	bool is_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;

	return record->type == HR_RECORD_HEADER_BUILD_ID ||
	       (is_mapping &&
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
}

void hr_memo_init(struct hr_memo *memo, const struct hr_machine *machine,
		  const struct hr_buf *texts)
{
	/* A page that is read before it is written faults twice, and interrupts the other threads.
	 */
	explicit_bzero(memo->entries, sizeof(memo->entries));
	memo->expected_count = 0;
	memo->texts = texts;
	memo->generation = &machine->generation;
	memo->renamings = &machine->renamings;
}

/* False unless a table that is ready names the spot. */
static bool query_for(const struct hr_spot *spot, struct hr_symtab_query *query)
{
	const struct hr_image *image = hr_image_of(spot->dso);

	if (!image || !spot->is_lasting)
		return false;
	query->table = &image->symbols;
	return image->has_symbols && image->symbols.is_ready && image->elf &&
	       image->symbols.guide.firsts &&
	       hr_elf_offset_to_address(image->elf, spot->offset, &query->value);
}

void hr_memo_prefetch(struct hr_memo *memo)
{
	struct hr_symtab_query queries[HR_MEMO_EXPECTED];
	size_t count = 0;

	for (size_t i = 0; i < memo->expected_count; i++) {
		const struct hr_expected_spot *expected = &memo->expected[i];

		if (expected->slot->offset != expected->spot->offset) {
			count += query_for(expected->spot, &queries[count]);
		} else if (memo->texts) {
			__builtin_prefetch(memo->texts->data + expected->slot->at);
			__builtin_prefetch(memo->texts->data + expected->slot->at +
					   expected->slot->size);
		}
	}
	memo->expected_count = 0;
	hr_symtab_prefetch(queries, count);
}
