#include "trace/symbols/patches.h"

/* Patches are cut into aligned cells, so that a read finds its own by address. */
enum {
	CELL_SIZE = 16
};

struct side {
	uint16_t mask; /* of the bytes that the record gave */
	uint8_t bytes[CELL_SIZE];
};

struct change {
	uint64_t time;
	struct side before, after;
};

struct cell {
	HR_VEC(struct change) changes; /* oldest first */
};

static struct side cut(uint64_t base, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct side side = { 0 };

	for (size_t i = 0; i < CELL_SIZE; i++) {
		if (base + i - address < size) {
			side.mask |= 1u << i;
			side.bytes[i] = bytes[base + i - address];
		}
	}
	return side;
}

struct hr_error *hr_patches_add(struct hr_patches *patches, const struct hr_text_poke_record *poke,
				uint64_t time)
{
	uint64_t first = poke->address / CELL_SIZE;
	size_t size = poke->address % CELL_SIZE + HR_MAX(poke->old_size, poke->new_size);

	for (uint64_t key = first; (key - first) * CELL_SIZE < size; key++) {
		struct cell *cell = hr_table_get(&patches->cells, key);

		if (!cell) {
			HR_AUTO_FREE struct cell *fresh = HR_OR_NOMEM(calloc(1, sizeof(*fresh)));

			HR_TRY(hr_table_put(&patches->cells, key, fresh));
			cell = HR_TAKE(fresh);
		}
		HR_VEC_PUSH(&cell->changes, (struct change){
						    time,
						    cut(key * CELL_SIZE, poke->address,
							poke->old_bytes, poke->old_size),
						    cut(key * CELL_SIZE, poke->address,
							poke->new_bytes, poke->new_size),
					    });
	}
	return NULL;
}

void hr_patches_deinit(struct hr_patches *patches)
{
	HR_TABLE_FOR_EACH(slot, &patches->cells) {
		HR_VEC_DEINIT(&((struct cell *)slot->value)->changes);
		free(slot->value);
	}
	hr_table_deinit(&patches->cells);
}

/* What the latest patch up to `time` wrote to a byte, else what the next one found there. */
static bool byte_at(struct cell *cell, size_t index, uint64_t time, const struct hr_validity *life,
		    struct hr_validity *valid, uint8_t *byte)
{
	bool found = false;

	HR_VEC_FOR_EACH(change, &cell->changes) {
		if (!((change->before.mask | change->after.mask) >> index & 1) ||
		    change->time < life->from || change->time >= life->until)
			continue;

		bool done = hr_validity_after(valid, time, change->time);
		const struct side *side = done ? &change->after : &change->before;

		if ((side->mask >> index & 1) && (done || !found)) {
			*byte = side->bytes[index];
			found = true;
		}
		if (!done)
			break;
	}
	return found;
}

size_t hr_patches_apply(const struct hr_patches *patches, uint64_t time, uint64_t address,
			uint8_t *bytes, size_t size, size_t known, struct hr_validity *valid)
{
	const struct hr_validity life = *valid;
	struct cell *cell = NULL;

	if (!patches->cells.count)
		return known;
	for (size_t i = 0; i < size; i++) {
		size_t index = (address + i) % CELL_SIZE;

		if (!i || !index)
			cell = hr_table_get(&patches->cells, (address + i) / CELL_SIZE);
		if (!(cell && byte_at(cell, index, time, &life, valid, &bytes[i])) && i >= known)
			return i;
	}
	return size;
}
