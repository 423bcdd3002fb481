#include "base/sort.h"

#include <string.h>

enum {
	FEW = 48,
	DIGIT_BITS = 10,
	DIGITS = 1 << DIGIT_BITS,
};

static void insert_each(struct hr_sort_key *keys, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const struct hr_sort_key moved = keys[i];
		size_t to = i;

		for (; to && keys[to - 1].key > moved.key; to--)
			keys[to] = keys[to - 1];
		keys[to] = moved;
	}
}

static void sort_by_digit(const struct hr_sort_key *from, size_t count, int shift,
			  struct hr_sort_key *to)
{
	size_t places[DIGITS] = { 0 }, before = 0;

	for (size_t i = 0; i < count; i++)
		places[(from[i].key >> shift) % DIGITS]++;
	HR_ARRAY_FOR_EACH(place, places) {
		before += *place;
		*place = before - *place;
	}
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* A radix sort. Times and addresses differ in few of their bits, so it needs few passes. */
static void sort_by_digits(struct hr_sort_key *keys, size_t count, struct hr_sort_key *spare)
{
	struct hr_sort_key *const sides[] = { keys, spare };
	uint64_t differing = 0;
	bool side = 0;

	for (size_t i = 1; i < count; i++)
		differing |= keys[i].key ^ keys[0].key;
	for (; differing; side = !side) {
		int shift = __builtin_ctzll(differing);

		sort_by_digit(sides[side], count, shift, sides[!side]);
		differing &= ~((uint64_t)(DIGITS - 1) << shift);
	}
	if (side)
		memcpy(keys, spare, count * sizeof(*keys));
}

void hr_sort_keys(struct hr_sort_key *keys, size_t count, struct hr_sort_key *spare)
{
	size_t sorted = 1;

	if (count <= FEW) {
		insert_each(keys, count);
		return;
	}
	while (sorted < count && keys[sorted - 1].key <= keys[sorted].key)
		sorted++;
	if (sorted < count / 2) {
		sort_by_digits(keys, count, spare);
		return;
	}

	/* Most are in order, as a kernel's own symbols are before those of its modules. */
	size_t rest = count - sorted;

	hr_sort_keys(keys + sorted, rest, spare);
	memcpy(spare, keys + sorted, rest * sizeof(*keys));
	while (rest)
		keys[--count] = sorted && keys[sorted - 1].key > spare[rest - 1].key
					? keys[--sorted]
					: spare[--rest];
}
