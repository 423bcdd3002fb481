/* A map's entries as a dump needs them: read at one go, with their layouts, in order. */
#pragma once

#include "hooks/maps/layout.h"
#include "hooks/maps/map.h"

struct hr_entry {
	hr_number rank;	    /* larger comes first; equal ranks go by key */
	uint64_t key_start; /* orders as the key does, unless equal; it spares the sort a cache miss
			     */
	size_t index;
	bool has_lookalike; /* another key differs only in bytes that are not shown */
};

/* The value of an entry in a table of statistics. */
struct hr_stats {
	hr_number count, sum, min, max;
	hr_number percentiles[3]; /* the 50th, 90th and 99th */
	double mean;
};

/* That in a table of histograms, whose value layout is the layout of a bucket. */
struct hr_histogram {
	hr_number count, sum;
	size_t first; /* in the entries' `buckets` */
	size_t bucket_count;
};

struct hr_bucket {
	hr_number low, high; /* both included */
	hr_number count;
	bool is_below, is_above; /* the range that the script gave */
};

struct hr_entries {
	struct hr_layout key_layout;
	struct hr_layout value_layout;
	size_t key_size;       /* 0 for a lone value, whose key has no fields */
	struct hr_value shape; /* of one value, without the data */
	struct hr_buf keys;
	struct hr_buf values;
	size_t lookalikes;
	bool has_leftovers; /* some of those differ after the NUL of a text; the others in padding
			     */
	HR_VEC(struct hr_bucket) buckets;
	HR_VEC(struct hr_entry) order;
};

/* A queue or a stack. */
bool hr_map_is_sequence(const struct hr_map *map);
/* Whether a map of this type holds data that can be read. */
bool hr_map_has_entries(const struct hr_map *map);

/*
 * A queue or a stack cannot be read without emptying it, so it is filled again afterwards; its keys
 * are positions. `has_stacks` lets names such as "stack_id" mark a number as a stack.
 */
HR_MUST_USE struct hr_error *hr_entries_read(struct hr_entries *entries, struct hr_map *map,
					     bool has_stacks);
void hr_entries_deinit(struct hr_entries *entries);
HR_MUST_USE struct hr_error *hr_entries_sort(struct hr_entries *entries);

static inline struct hr_value hr_entry_key(const struct hr_entries *entries,
					   const struct hr_entry *entry)
{
	const char *keys = entries->keys.data;

	return (struct hr_value){ keys ? keys + entry->index * entries->key_size : "", 0, 1 };
}

static inline struct hr_value hr_entry_value(const struct hr_entries *entries,
					     const struct hr_entry *entry)
{
	struct hr_value value = entries->shape;

	value.data = entries->values.data + entry->index * value.stride * value.count;
	return value;
}

/* Marks the numbers whose names say that they are stack ids; `name` is that of the whole. */
void hr_layout_guess_stacks(struct hr_layout *layout, const char *name);
