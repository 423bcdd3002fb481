#include "trace/symbols/space.h"

/* Newest first. Ranges that were split, and spaces that were forked, share the older layers. */
struct layer {
	struct hr_mapping mapping;
	struct layer *older;
	size_t references;
};

struct hr_space_range {
	uint64_t start, end;
	struct layer *top;
};

static struct layer *share(struct layer *layer)
{
	if (layer)
		layer->references++;
	return layer;
}

/* The index of the first range that ends after `address`. */
static size_t first_after(const struct hr_space *space, uint64_t address)
{
	size_t low = 0, high = space->ranges.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (space->ranges.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct hr_error *insert(struct hr_space *space, size_t at, struct hr_space_range range)
{
	HR_OR_NOMEM(HR_VEC_ADD(&space->ranges));

	struct hr_space_range *slot = &space->ranges.items[at];

	memmove(slot + 1, slot, (space->ranges.count - 1 - at) * sizeof(*slot));
	*slot = range;
	share(range.top);
	return NULL;
}

static struct hr_error *split_at(struct hr_space *space, uint64_t address)
{
	size_t at = first_after(space, address);

	if (at == space->ranges.count || space->ranges.items[at].start >= address)
		return NULL;
	HR_TRY(insert(space, at, space->ranges.items[at]));
	space->ranges.items[at].end = space->ranges.items[at + 1].start = address;
	return NULL;
}

struct hr_error *hr_space_map(struct hr_space *space, const struct hr_mapping *mapping)
{
	uint64_t address = mapping->start;

	HR_TRY(split_at(space, mapping->start));
	HR_TRY(split_at(space, mapping->end));
	for (size_t at = first_after(space, address); address < mapping->end; at++) {
		uint64_t next =
			at < space->ranges.count ? space->ranges.items[at].start : UINT64_MAX;

		if (next > address)
			HR_TRY(insert(space, at,
				      (struct hr_space_range){ address, HR_MIN(next, mapping->end),
							       NULL }));

		struct hr_space_range *range = &space->ranges.items[at];
		struct layer *layer = HR_OR_NOMEM(malloc(sizeof(*layer)));

		*layer = (struct layer){ *mapping, range->top, 1 };
		range->top = layer;
		address = range->end;
	}
	return NULL;
}

struct hr_error *hr_space_copy(struct hr_space *space, const struct hr_space *original)
{
	for (size_t i = 0; i < original->ranges.count; i++)
		HR_TRY(insert(space, i, original->ranges.items[i]));
	return NULL;
}

void hr_space_deinit(struct hr_space *space)
{
	HR_VEC_FOR_EACH(range, &space->ranges) {
		for (struct layer *layer = range->top, *older; layer && !--layer->references;
		     layer = older) {
			older = layer->older;
			free(layer);
		}
	}
	HR_VEC_DEINIT(&space->ranges);
}

const struct hr_mapping *hr_space_find(const struct hr_space *space, uint64_t time,
				       uint64_t address, struct hr_validity *valid)
{
	size_t at = first_after(space, address);

	if (at)
		hr_validity_clip(valid, space->ranges.items[at - 1].end, UINT64_MAX);
	if (at == space->ranges.count)
		return NULL;

	const struct hr_space_range *range = &space->ranges.items[at];

	if (!hr_validity_split(valid, address, range->start, range->end))
		return NULL;
	for (const struct layer *layer = range->top; layer; layer = layer->older)
		if (hr_validity_after(valid, time, layer->mapping.time))
			return &layer->mapping;
	return NULL;
}
