/* A hash table from 64-bit keys to non-NULL pointers, which it does not own. Zeroed is empty. */
#pragma once

#include "base/error.h"

struct hr_table_slot {
	uint64_t key;
	void *value;
};

struct hr_table {
	struct hr_table_slot *slots;
	size_t count;
	size_t capacity; /* zero or a power of two */
};

static inline size_t hr_table_home(const struct hr_table *table, uint64_t key)
{
	return (key * 0x9e3779b97f4a7c15ull) >> (64 - __builtin_ctzll(table->capacity));
}

/* The slot that holds `key`, or the free one where it would go. The table must have slots. */
static inline struct hr_table_slot *hr_table_probe(const struct hr_table *table, uint64_t key)
{
	size_t at = hr_table_home(table, key);

	while (table->slots[at].value && table->slots[at].key != key)
		at = (at + 1) & (table->capacity - 1);
	return &table->slots[at];
}

static inline void *hr_table_get(const struct hr_table *table, uint64_t key)
{
	return table->count ? hr_table_probe(table, key)->value : NULL;
}

/* Adds or replaces. Fails only without memory. */
HR_MUST_USE struct hr_error *hr_table_put(struct hr_table *table, uint64_t key, void *value);
/* Returns the value that was there, or NULL. */
void *hr_table_remove(struct hr_table *table, uint64_t key);
void hr_table_deinit(struct hr_table *table);

/* The table must not change during the loop. */
#define HR_TABLE_FOR_EACH(slot, table)                                                             \
	for (struct hr_table_slot *slot = hr_table_next(table, NULL); slot;                        \
	     slot = hr_table_next(table, slot))

struct hr_table_slot *hr_table_next(const struct hr_table *table, struct hr_table_slot *after);

/* A key for bytes or a string. Different bytes can share one, so compare them after a hit. */
uint64_t hr_hash_bytes(const void *data, size_t size);
